import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import nearwise as nw
from nearwise.tuning import Dataset, draw_resamples

SCHEMES = [nw.CV(5, 2), nw.Bootstrap(5), nw.LeaveOneOut()]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "x": rng.normal(size=300),
            "z": rng.normal(size=300),
            "clinic": rng.integers(25, size=300),
            "day": rng.integers(60, size=300),
            "y": rng.permutation(["a"] * 210 + ["b"] * 60 + ["c"] * 30),
        }
    )


def resamples_of(table, scheme, **options):
    data = Dataset.of(table, "y", **options)
    drawn = draw_resamples(scheme, data.partition, data.actual, np.random.default_rng(0))
    return [tuple(table[rows] for rows in drawn[number]) for number in range(len(drawn))]


def in_both(left, right, column):
    return set(left[column]) & set(right[column])


def test_split_keeps_the_share_of_each_class(table):
    training, testing = nw.split(table, "y", test=0.3)
    assert dict(testing["y"].value_counts().rows()) == {"a": 63, "b": 18, "c": 9}
    assert pl.concat([training, testing]).sort("x").equals(table.sort("x"))


def test_split_of_a_number_is_even_across_its_quantiles(table):
    _, testing = nw.split(table, "x")
    deciles = np.quantile(table["x"], np.linspace(0, 1, 11))
    assert np.histogram(testing["x"], deciles)[0].tolist() == [6] * 10


def test_the_seed_decides_the_split(table):
    first, again, other = (nw.split(table, "y", seed=seed)[1] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_a_class_with_one_row_stays_in_training(table):
    table = table.with_columns(table["y"].clone().scatter(7, "lone"))
    assert all("lone" in nw.split(table, "y", 0.5, seed=seed)[0]["y"] for seed in range(10))


def test_folds_hold_each_row_out_once_a_repeat_and_are_stratified(table):
    held = [held for _, held in resamples_of(table, nw.CV(10, 2))]
    assert sorted(pl.concat(held[:10])["x"]) == sorted(table["x"])
    assert not held[0].equals(held[10])
    assert all(dict(fold["y"].value_counts().rows()) == {"a": 21, "b": 6, "c": 3} for fold in held)


def test_bootstrap_holds_out_the_rows_it_missed(table):
    for fitted, held in resamples_of(table, nw.Bootstrap(3)):
        assert len(fitted) == len(table) > fitted.n_unique()
        assert set(held["x"]) == set(table["x"]) - set(fitted["x"])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_copies_stay_together_despite_their_identifiers(table, scheme):
    twice = pl.concat([table, table]).with_columns(ID=pl.int_range(600))
    for fitted, held in [nw.split(twice, "y"), *resamples_of(twice, scheme)]:
        assert not in_both(fitted, held, "x")


def test_copies_of_a_single_measurement_stay_together(table):
    twice = pl.concat([table, table]).select("x", "y")
    assert not in_both(*nw.split(twice, "y"), "x")


@pytest.mark.parametrize("values", [2, 40])
def test_copies_that_arise_by_chance_are_split_like_any_rows(values):
    x = np.random.default_rng(0).integers(values, size=2000)
    training, testing = nw.split({"x": x, "y": x % 2}, "y")
    assert len(testing) == 400
    assert len(in_both(training, testing, "x")) == values


@pytest.mark.parametrize("scheme", [*SCHEMES, GroupKFold(3)])
def test_groups_stay_together(table, scheme):
    pairs = [nw.split(table, "y", group="clinic"), *resamples_of(table, scheme, group="clinic")]
    assert not any(in_both(fitted, held, "clinic") for fitted, held in pairs)


def test_time_runs_forward(table):
    dated = table.with_columns(day=datetime.date(2024, 1, 1) + pl.duration(days="day"))
    training, testing = nw.split(dated, "y", time="day")
    assert len(testing) == pytest.approx(60, abs=6)
    folds = resamples_of(dated, nw.CV(5), time="day")
    assert len(folds) == 5
    assert all(fit["day"].max() < held["day"].min() for fit, held in [(training, testing), *folds])


def test_a_splitter_sees_the_rows_in_order_of_time(table):
    folds = resamples_of(table, TimeSeriesSplit(3), time="day")
    assert all(fitted["day"].max() <= held["day"].min() for fitted, held in folds)


def test_group_and_time_both_hold(table):
    with pytest.warns(nw.NearwiseWarning, match="neither table"):
        sides = nw.split(table, "y", group="clinic", time="day")
    for fitted, held in [sides, *resamples_of(table, nw.CV(4), group="clinic", time="day")]:
        assert fitted["day"].max() < held["day"].min()
        assert not in_both(fitted, held, "clinic")


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ([([0, 1, 2], [2, 3])], {}, "holds out a row that it also fits on"),
        ([([0, 1], [300])], {}, "row number from 0 to 299"),
        ([([0, 1], [-1])], {}, "row number from 0 to 299"),
        ([([0, 1], [])], {}, "at least one row number"),
        ([], {}, "list of resamples is empty"),
        (5, {}, "resampling must be CV"),
        (KFold(400), {}, "KFold cannot split these rows"),
        pytest.param(
            KFold(3),
            {"group": "clinic"},
            "has a group on both sides",
            marks=pytest.mark.filterwarnings("ignore:The groups parameter"),
        ),
        (KFold(3), {"time": "day"}, "later in time"),
        (nw.Bootstrap(3), {"time": "day"}, "would predict earlier rows from later ones"),
        (nw.CV(3, 2), {"time": "day"}, "the same on every repeat"),
    ],
)
def test_unsound_resamples_are_refused(table, scheme, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        resamples_of(table, scheme, **options)


def test_a_missing_group_is_refused(table):
    table = table.with_columns(table["clinic"].clone().scatter(3, None))
    with pytest.raises(nw.NearwiseError, match="'clinic' is missing in 1 row"):
        nw.split(table, "y", group="clinic")
