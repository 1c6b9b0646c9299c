import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw


def draw(n, seed):
    """The noise grows with the value, and the classes overlap."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(1, 10, n), rng.normal(size=n)
    kind = np.digitize(x + rng.normal(0, 2, n), [4, 7])
    return pl.DataFrame(
        {"x": x, "z": z, "y": x * rng.lognormal(0, 0.2, n), "kind": np.array(list("abc"))[kind]}
    )


NEW = draw(4000, seed=1)


@pytest.fixture(scope="module")
def classifier():
    return nw.train(draw(3000, 0).drop("y"), "kind", weights="gaussian", k=15, audit=False)


@pytest.mark.parametrize("target", ["y", "log(y)"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_at_their_level_for_small_and_large_values(target, level):
    predictions = nw.train(draw(3000, 0).drop("kind"), target, audit=False).predict(NEW, level)
    covered = NEW["y"].is_between(predictions["lower"], predictions["upper"])
    assert covered.mean() == pytest.approx(level, abs=0.03)
    assert covered.filter(NEW["x"] > 7).mean() == pytest.approx(level, abs=0.06)


def test_label_sets_cover_at_their_level(classifier):
    predictions = classifier.predict(NEW, level=0.9).with_columns(NEW["kind"])
    within = predictions.select(
        pl.col("labels").list.contains(pl.col(c)).alias(c) for c in ("kind", "prediction")
    )
    assert within["kind"].mean() == pytest.approx(0.9, abs=0.03)
    assert within["prediction"].all()
    assert 1 < predictions["labels"].list.len().mean() < 2.2


def test_only_remote_queries_are_far(classifier):
    assert classifier.predict(NEW, level=0.9)["far"].mean() < 0.02
    assert classifier.predict({"x": [5, 15], "z": [0, 0]}, 0.9)["far"].to_list() == [False, True]


def test_copied_rows_do_not_make_every_query_far():
    table = draw(500, 0).drop("y")
    model = nw.train(pl.concat([table, table]), "kind", audit=False)
    assert model.predict(NEW, level=0.9)["far"].mean() < 0.03


def test_smoothing_calibrates_and_changes_no_prediction(classifier):
    raw = nw.train(
        draw(3000, 0).drop("y"), "kind", weights="gaussian", k=15, smooth=False, audit=False
    )
    smoothed = classifier.predict(NEW)
    assert smoothed["prediction"].equals(raw.predict(NEW)["prediction"])
    assert smoothed["p_a"].min() > 0 == raw.predict(NEW)["p_a"].min()
    assert classifier.evaluate(NEW).scores["log_loss"] < raw.evaluate(NEW).scores["log_loss"]
    sure = smoothed["p_a"] > 0.7
    observed = (NEW["kind"] == "a").filter(sure).mean()
    assert smoothed["p_a"].filter(sure).mean() == pytest.approx(observed, abs=0.05)


def test_uncertainty_survives_saving(classifier, tmp_path):
    classifier.save(tmp_path / "model.nw")
    assert_frame_equal(
        nw.load(tmp_path / "model.nw").predict(NEW, 0.8), classifier.predict(NEW, 0.8)
    )


def test_a_row_with_no_prediction_has_no_labels(classifier):
    with pytest.warns(nw.NearwiseWarning, match="No prediction"):
        predictions = classifier.predict({"x": [None, 2.0], "z": [None, 0.0]}, 0.9)
    assert set(predictions.row(0)) == {None}
    assert "a" in predictions["labels"][1]


@pytest.mark.parametrize(
    ("options", "level", "message"),
    [
        ({}, 90, "share between 0 and 1"),
        ({}, 0.99, r"40 held-out rows, which can vouch for a level of 97\.56% at most"),
        ({"k": 3, "resampling": None}, 0.9, "trained with no resampling"),
    ],
)
def test_a_level_that_cannot_be_kept_is_refused(options, level, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train(draw(50, 0), "y", **options).predict(NEW, level)


def test_label_sets_stay_small_where_one_neighbor_votes():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 6000)
    table = pl.DataFrame({"x": x, "y": np.clip(x + rng.normal(0, 0.3, 6000), 0, 9.9).astype(int)})
    model, new = nw.train(table[:3000], "y", k=1, test=0, audit=False), table[3000:]
    sets = model.predict(new, level=0.9)["labels"]
    assert sets.list.len().mean() < 3
    by_class = new.with_columns(holds=pl.lit(sets).list.contains(pl.col("y"))).group_by("y")
    assert by_class.agg(pl.col("holds").mean())["holds"].min() > 0.87
