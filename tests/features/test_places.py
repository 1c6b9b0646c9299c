"""A latitude and a longitude as one place, against scikit-learn's haversine distance."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import nearwise as nw

RECIPE = nw.Recipe(place=("lat", "lon"))
REGIONS = {
    "globe": ((-90, 90), (-180, 180)),
    "date line": ((-20, -15), (177, 183)),
    "pole": ((88, 90), (-180, 180)),
    "town": ((48.1, 48.11), (11.5, 11.51)),
}


def places(region, rows=120):
    rng = np.random.default_rng(0)
    lat, lon = (rng.uniform(*span, rows) for span in REGIONS[region])
    return pl.DataFrame({"lat": lat, "lon": (lon + 180) % 360 - 180, "y": lon + lat})


@pytest.mark.parametrize("region", REGIONS)
def test_unscaled_distances_are_chords_in_kilometres(region):
    table = places(region).drop("y")
    points = nw.Recipe(place="lat,lon", scale=None).fit(table).transform(table).to_numpy()
    chords = 2 * 6371.0088 * np.sin(haversine_distances(np.radians(table.to_numpy())) / 2)
    np.testing.assert_allclose(cdist(points, points), chords, atol=1e-7)
    assert sum(RECIPE.fit(table).transform(table).var().row(0)) == pytest.approx(2)


@pytest.mark.parametrize("region", REGIONS)
def test_neighbors_are_the_nearest_over_the_surface(region):
    table = places(region)
    model = nw.train(table[:100], "y", recipe=RECIPE, k=4, audit=False)
    radians = np.radians(table.drop("y").to_numpy())
    expected = haversine_distances(radians[100:], radians[:100]).argsort(axis=1)[:, :4]
    assert model.explain(table[100:]).neighbors["row"].to_list() == expected.ravel().tolist()


def test_one_place_is_one_point_however_it_is_written():
    new = {"lat": [10, 10, 90, 90, 5, 5, None, 1], "lon": [180, -180, 3, 77, -90, 270, 1, None]}
    points = RECIPE.fit(places("globe"), "y").transform(new).rows()
    assert points[::2] == points[1::2]
    assert points[-1] == (0, 0, 0)


@pytest.mark.parametrize("options", [{"k": 3}, {}], ids=["plain", "blend"])
def test_a_model_with_a_place_is_whole(options, tmp_path):
    table = places("date line").with_columns(
        pl.when(pl.int_range(120) != 3).then("lon").name.keep()
    )
    model = nw.train(table, "y", recipe=RECIPE, **options)
    assert "1 place" in " ".join(str(model).split())
    assert model.holdout.scores["r2"] > 0.8
    model.save(tmp_path / "m.nw")
    assert_frame_equal(nw.load(tmp_path / "m.nw").predict(table[:5]), model.predict(table[:5]))
    assert set(model.explain(table[:1]).reasons["column"]) == {"lat", "lon"}
    assert set(nw.audit(table, "y", recipe=RECIPE).importance["column"]) == {"lat", "lon"}


def test_several_places_and_a_constant_longitude():
    table = {"a": [1, 2, 3], "b": [5, 5, 5], "c": [3, 1, 2], "d": [7, 9, 8]}
    recipe = nw.Recipe(place=[("a", "b"), ("c", "d")])
    assert recipe == nw.Recipe(place=["a,b", "c,d"]) == nw.Recipe.from_state(recipe.to_state())
    assert recipe.fit(table).sources == list("abacdc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"place": "lat"}, "needs a latitude and a longitude"),
        ({"place": "lon,lat"}, "names the latitude first"),
        ({"place": "lat,lat"}, "twice"),
        ({"place": "lat,lon", "drop": "lon"}, "Drop both or neither"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.Recipe(**options).fit(places("date line"), "y")
