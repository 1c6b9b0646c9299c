"""Filling and scaling, against numpy and exact arithmetic."""

import datetime
import statistics

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearwise as nw
from nearwise.features import plan_columns

SCALES = ["standard", "range", "robust", None]


def prepared(columns, **options):
    frame = pl.DataFrame(columns)
    return plan_columns(frame, nw.Recipe(**options)).prepare(frame)


def coordinates(columns, **options):
    return nw.Recipe(**options).fit(columns).transform(columns)


def plainly_scaled(fitted, everyone, scale):
    median = np.nanmedian(fitted, axis=0)
    fitted, everyone = (np.where(np.isnan(x), median, x) for x in (fitted, everyone))
    q0, q1, q2, q3, q4 = np.quantile(fitted, [0, 0.25, 0.5, 0.75, 1], axis=0)
    center, spread = {
        "standard": (fitted.mean(axis=0), fitted.std(axis=0, ddof=1)),
        "range": (q0, q4 - q0),
        "robust": (q2, q3 - q1),
        None: (0, 1),
    }[scale]
    return (everyone - center) / spread


@given(st.integers(0, 10**6), st.sampled_from(SCALES))
def test_a_bootstrap_fills_and_scales_as_numpy_does(seed, scale):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 9)) * 10.0 ** rng.integers(-3, 4, 9)
    values[:, :5][rng.random((60, 5)) < 0.15] = np.nan
    rows = rng.integers(0, 60, 60)
    data = prepared(pl.DataFrame(values).fill_nan(None), scale=scale)
    expected = plainly_scaled(values[rows], values, scale)
    np.testing.assert_allclose(data.fit(rows).apply(data), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "values",
    [
        [1e15, 1e15 + 1, 1e15 + 3],
        [1e299, -1e299, 5e298],
        [1e-290, 2e-290, 4e-290],
        [1e9, *np.linspace(0, 1, 5000)],
    ],
)
def test_deviation_survives_offsets_magnitudes_and_a_wild_first_row(values):
    fitted = nw.Recipe().fit({"x": values})
    assert fitted.scales[0] == pytest.approx(statistics.stdev(values), rel=1e-12)
    found = fitted.transform({"x": values})["x"].to_numpy()
    np.testing.assert_allclose(np.diff(found), np.diff(values) / fitted.scales[0], rtol=1e-6)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("transform", [None, "boxcox", "yeojohnson", "log", "rank"])
@pytest.mark.parametrize("start", [[0.1] * 3, [None] * 3, [0.1, None, 0.1], [1e200] * 3])
def test_a_column_that_does_not_vary_in_the_fit_counts_for_nothing(start, transform, scale):
    data = prepared({"x": [*start, 5.0, 9.0]}, scale=scale, transform=transform)
    assert data.fit([0, 1, 2]).apply(data).tolist() == [[0.0]] * 5


def test_rounding_is_not_variation():
    data = prepared({"x": [0.3, 0.1 + 0.2, 0.3, 7.0]})
    assert not data.fit([0, 1, 2]).apply(data).any()


def test_robust_scaling_keeps_a_column_whose_quartiles_meet():
    values = [0.0] * 9 + [4.0]
    found = coordinates({"x": values}, scale="robust")["x"]
    assert found[-1] == pytest.approx(4 / statistics.stdev(values))


def test_a_median_that_no_training_row_needed_comes_from_the_fit_rows():
    data = prepared({"x": [1.0, 2.0, 10.0, 500.0, 600.0]}, scale=None)
    rows = np.array([0, 1, 2])
    fitted = data.fit(rows)
    rows[:] = 4
    assert fitted.transform({"x": [None, 3.0]})["x"].to_list() == [2.0, 3.0]


def test_a_boolean_is_one_unscaled_column_and_a_blank_lies_halfway():
    fitted = nw.Recipe().fit({"on": [True, False, False]})
    assert fitted.transform({"on": [True, False, None]})["on"].to_list() == [1, 0, 0.5]


def test_a_boolean_with_blanks_in_training_has_them_as_a_level():
    found = coordinates({"on": [True, False, None]})
    assert found.columns == ["on_false", "on_true", "on_missing"]


def test_dates_and_times_count_days():
    days = [datetime.date(1970, 1, 2), datetime.date(1970, 2, 1)]
    times = [datetime.datetime(1970, 1, 1, 12), datetime.datetime(1970, 1, 3)]
    assert coordinates({"d": days, "t": times}, scale=None).rows() == [(1, 0.5), (31, 2)]


@pytest.mark.parametrize("length", [3, 9000])
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_is_refused_by_column_and_row(length, infinity):
    good = pl.DataFrame({"a": np.arange(length) / 2, "b": np.arange(length) / 3})
    bad = good.with_columns(b=good["b"].clone().scatter(length - 1, infinity).scatter(0, None))
    with pytest.raises(nw.NearwiseError, match=f"'b' holds infinity in row {length - 1},"):
        nw.Recipe().fit(bad)
    with pytest.raises(nw.NearwiseError, match=f"'b' holds infinity in row {length + 99},"):
        nw.Recipe().fit(good).encode(bad, first_row=100)


def test_the_row_of_an_infinity_counts_rows_without_a_target():
    with pytest.raises(nw.NearwiseError, match="in row 2,"):
        nw.Recipe().fit({"x": [1.0, 2.0, np.inf], "y": [None, "a", "b"]}, "y")


def test_a_query_far_beyond_the_training_rows_stays_finite():
    fitted = nw.Recipe().fit({"x": [1e-200, 2e-200]})
    assert fitted.transform({"x": [1e290, -1e290]})["x"].is_finite().all()
