import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsRegressor

import nearwise as nw
from nearwise.model.effects import effect_of

AS_GIVEN = {"resampling": None, "test": 0, "audit": False}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    zone = rng.choice(["north", "south", "east"], 400, p=[0.5, 0.3, 0.2])
    return pl.DataFrame({"x": x, "noise": noise, "zone": zone, "y": 2 * x + 3 * (zone == "east")})


def test_it_is_the_partial_dependence_of_rows_predicted_without_their_folds(table):
    model = nw.train(table.drop("zone"), "y", k=3, recipe=nw.Recipe(scale=None), **AS_GIVEN)
    effect, folds = effect_of(model.predictor, "x", 0), model.predictor.folds
    points, y = table.select("x", "noise").to_numpy(), table["y"].to_numpy()
    for value, _, found in effect.rows():
        varied = np.column_stack([np.full(400, value), points[:, 1]])
        parts = [
            KNeighborsRegressor(3)
            .fit(points[folds != f], y[folds != f])
            .predict(varied[folds == f])
            for f in np.unique(folds)
        ]
        assert found == pytest.approx(np.concatenate(parts).mean())
    assert effect["rows"].sum() == 400
    assert set(effect["value"]) < set(table["x"])
    assert table["x"].min() < effect["value"][0] < effect["value"][-1] < table["x"].max()


def test_a_blend_shows_the_true_effects(table):
    predictor = nw.train(table, "y", test=0, audit=False).predictor
    x, zone, noise = (effect_of(predictor, name, 0) for name in ("X", "zone", "noise"))
    assert np.polyfit(x["value"], x["prediction"], 1)[0] == pytest.approx(2, abs=0.1)
    assert zone["value"].to_list() == ["north", "south", "east"]
    assert zone["prediction"][2] - zone["prediction"][0] == pytest.approx(3, abs=0.2)
    assert np.ptp(noise["prediction"].to_numpy()) < 0.1


def test_values_are_those_that_enough_rows_have(table):
    row = pl.int_range(400)
    odd = table.with_columns(
        x=pl.when(row >= 30).then("x"),
        zone=pl.when(row >= 2).then("zone").otherwise(pl.lit("west")),
        day=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=row % 90),
        gain=pl.when(row < 8).then(row * 1.5).otherwise(0),
        y=pl.col("y") > 0,
    )
    predictor = nw.train(odd, "y", k=5, time=False, **AS_GIVEN).predictor
    x, zone, day, gain = (effect_of(predictor, name, 0) for name in ("x", "zone", "day", "gain"))
    assert x.row(-1)[:2] == (None, 30)
    assert "west" not in zone["value"]
    assert day["value"].dtype == pl.Date
    assert len(gain) == 8
    np.testing.assert_allclose(x["p_False"] + x["p_True"], 1)
    with pytest.raises(nw.NearwiseError, match="Did you mean 'zone'"):
        effect_of(predictor, "zome", 0)


def test_a_derived_column_follows_the_one_that_is_varied(table):
    recipe = nw.Recipe(derive={"double": "2 * x"})
    model = nw.train(table.drop("noise"), "y", k=5, recipe=recipe, **AS_GIVEN)
    effect = model.effect("x")
    assert np.polyfit(effect["value"], effect["prediction"], 1)[0] == pytest.approx(2, abs=0.2)
    assert set(model.explain(table[0]).reasons["column"]) == {"x", "double", "zone"}


def test_a_date_stands_for_its_period_and_not_its_weekday():
    days = pl.date_range(datetime.date(2020, 1, 1), datetime.date(2021, 12, 31), eager=True)
    table = pl.DataFrame({"day": days, "y": 10.0 * (days.dt.weekday() > 5) + np.arange(731) / 731})
    predictor = nw.train(table, "y", time=False, test=0, audit=False).predictor
    assert np.ptp(effect_of(predictor, "day", 0)["prediction"].to_numpy()) < 3


@pytest.mark.parametrize("name", ["classes", "gower", "numbers", "threshold"])
def test_models_of_format_1_have_effects(name):
    predictor = nw.load(Path(__file__).parent / "format_1" / f"{name}.nw").predictor
    for column in predictor.recipe.schema.keys() - {"notes"}:
        assert not effect_of(predictor, column, 0)[:, -1].has_nulls()
