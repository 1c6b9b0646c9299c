"""Columns of vectors, from every kind of table to every result of a model."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsClassifier

import nearwise as nw

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=150)
VECTORS = (RNG.normal(size=(3, 6))[LABELS] + RNG.normal(size=(150, 6))) * [5, 3, 2, 1, 1, 1]
TABLE = pl.DataFrame({"v": VECTORS, "x": RNG.normal(size=150), "y": LABELS})
LISTS = TABLE.to_dict(as_series=False)


def _written(path, text):
    path.write_text(text)
    return path


SOURCES = {
    "array": lambda _: TABLE,
    "list": lambda _: pl.DataFrame(LISTS),
    "arrow": lambda _: pa.table(LISTS),
    "arrow of fixed size": lambda _: TABLE.to_arrow(),
    "pandas arrays": lambda _: pd.DataFrame(LISTS | {"v": list(VECTORS)}),
    "pandas lists": lambda _: pd.DataFrame(LISTS),
    "tuples": lambda _: LISTS | {"v": list(map(tuple, VECTORS))},
    "matrix": lambda _: LISTS | {"v": VECTORS},
    "rows": lambda _: TABLE.to_dicts(),
    "json": lambda at: _written(at / "t.json", json.dumps(TABLE.to_dicts())),
    "csv": lambda at: _written(at / "t.csv", pd.DataFrame(LISTS).to_csv(index=False)),
    "parquet": lambda at: TABLE.write_parquet(at / "t.parquet") or at / "t.parquet",
}


@pytest.fixture(scope="module", params=[{"k": 5}, {}], ids=["plain", "blend"])
def model(request):
    blanked = TABLE.with_columns(pl.when(pl.int_range(150) != 7).then("v").name.keep())
    return nw.train(blanked, "y", **request.param)


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_a_block_with_one_scale(source, tmp_path):
    table = SOURCES[source](tmp_path)
    fitted = nw.Recipe(drop="x").fit(table, "y")
    expected = (VECTORS - VECTORS.mean(axis=0)) / np.sqrt(VECTORS.var(axis=0, ddof=1).sum() / 4)
    assert fitted.sources == ["v"] * 6
    np.testing.assert_allclose(fitted.transform(table).to_numpy(), expected, atol=1e-12)


@pytest.mark.parametrize(("distance", "scale"), [("euclidean", "standard"), ("cosine", None)])
def test_votes_are_scikit_learns_on_the_vectors_as_given(distance, scale):
    recipe = nw.Recipe(drop="x", scale=scale)
    model = nw.train(TABLE[:100], "y", recipe=recipe, k=5, distance=distance, weights="uniform")
    theirs = KNeighborsClassifier(5, metric=distance).fit(VECTORS[:100], LABELS[:100])
    found = model.explain(TABLE[100:]).neighbors["row"].to_numpy().reshape(50, 5)
    np.testing.assert_array_equal(found, theirs.kneighbors(VECTORS[100:])[1])


def test_lists_that_are_not_vectors_stay_text():
    table = {"orders": [[1], [2, 3], [4, 5, 6], [7]], "band": ["[0, 10]", "[10, 20]"] * 2}
    assert nw.read(table).dtypes == [pl.String, pl.String]


def test_what_is_missing_takes_the_mean():
    fitted = nw.Recipe(scale=None).fit({"v": [[1.0, 2.0], [3.0, None], None, [5.0, 6.0]]})
    new = {"v": [None, [], [np.nan, 1.0], [0.0, None]]}
    assert fitted.transform(new).rows() == [(3, 4), (3, 4), (3, 1), (0, 4)]


def test_the_file_and_one_row_predict_the_same(model, tmp_path):
    model.save(tmp_path / "m.nw")
    expected = model.predict(TABLE[:3])
    assert_frame_equal(nw.load(tmp_path / "m.nw").predict(TABLE[:3]), expected)
    for vector in (VECTORS[0], VECTORS[0].tolist(), json.dumps(VECTORS[0].tolist())):
        assert_frame_equal(model.predict({"v": vector, "x": TABLE["x"][0]}), expected[:1])
    assert model.predict({"v": None, "x": 0.0})["prediction"][0] in (0, 1, 2)
    assert model.augment(TABLE[:3])["prediction"].equals(expected["prediction"])


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1.0, 2.0], "2 numbers in row 1, where its vectors need 6"),
        ([np.inf] * 6, "infinity .* in row 1"),
        ("tall", "in row 1, where the model needs a list of numbers"),
        (3.5, "in row 1, where the model needs a list of numbers"),
    ],
)
def test_a_bad_vector_is_refused_by_its_row(model, vector, message):
    with pytest.raises(nw.NearwiseError, match=message):
        model.predict([{"v": [0.0] * 6, "x": 0}, {"v": vector, "x": 0}])


def test_a_wrong_length_in_training_is_refused_by_its_row():
    with pytest.raises(nw.NearwiseError, match="1 number in row 149"):
        nw.train(LISTS | {"v": [*LISTS["v"][:-1], [1.0]]}, "y", k=3)


def test_it_is_one_column_of_the_model(model):
    summary = " ".join(str(model).split())
    assert "1 column of vectors" in summary
    assert "blanks with the mean vector" in summary
    assert model.importance["column"].to_list() == ["v", "x"]
    larger = model.add({"v": [9.0] * 6, "x": 0.0, "y": 2})
    assert 150 in larger.explain({"v": [9.0] * 6, "x": 0.0}).neighbors["row"]


def test_describe_and_the_audit():
    assert nw.describe(TABLE).row(0)[:5] == ("v", "vector", "vector", 0, 150)
    assert nw.audit(TABLE, "y").importance["column"].to_list() == ["v", "x"]
    dropped = nw.audit(TABLE, "y", recipe=nw.Recipe(drop="v"))
    assert dropped.importance["column"].to_list() == ["x"]


def test_it_is_explained_and_reported(model, tmp_path):
    explanation = model.explain(TABLE[:1])
    shown = "[" + "".join(f"{each:.3g}, " for each in VECTORS[0, :3]) + "...]"
    assert explanation.reasons.filter(column="v")["value"].item() == shown
    assert f"v = {shown}" in " ".join(str(explanation).split())
    nw.report(model, tmp_path / "model.html")
    assert "1 column of vectors" in (tmp_path / "model.html").read_text()
