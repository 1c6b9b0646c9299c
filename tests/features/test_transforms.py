"""Transforms, against scipy."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import nearwise as nw
from nearwise.features import Target

GRID = np.arange(-20, 21) / 10
YEARS = [1955, 1996, 2001, 2006, 2008]


def skewed(seed):
    rng = np.random.default_rng(seed)
    return rng.gamma(rng.uniform(1, 20), size=80) ** rng.uniform(-2, 2)


def transformed(values, transform, scale=None):
    fitted = nw.Recipe(transform=transform, scale=scale).fit({"x": values})
    return fitted.transform({"x": values})["x"].to_numpy(), fitted


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_boxcox_finds_the_likeliest_lambda(seed):
    values = skewed(seed)
    assert nw.boxcox(values).lam == max(GRID, key=lambda lam: stats.boxcox_llf(lam, values))


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.booleans())
def test_yeo_johnson_equals_scipy(seed, centered):
    values = skewed(seed)
    values = values / values.std() - centered * np.median(values / values.std())
    lam = max(GRID, key=lambda lam: stats.yeojohnson_llf(lam, values))
    found, fitted = transformed(values, "yeojohnson")
    assert fitted.summary()["lambda"][0] == lam
    np.testing.assert_allclose(found, stats.yeojohnson(values, lam), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(
    ("lam", "expected"),
    [
        (-0.2, np.log),
        (0.2, np.log),
        (0.8, lambda x: x),
        (1.2, lambda x: x),
        (0.3, lambda x: special.boxcox(x, 0.3)),
        (-2, lambda x: special.boxcox(x, -2)),
    ],
)
def test_a_given_lambda(lam, expected):
    values = np.array([0.5, 2.0, 30.0])
    found, returned = nw.boxcox(values, lam)
    assert returned == lam
    np.testing.assert_allclose(found, expected(values))
    np.testing.assert_allclose(transformed(values, f"boxcox:{lam}")[0], expected(values))


@pytest.mark.parametrize("scale", ["standard", None])
@pytest.mark.parametrize("name", ["boxcox", "boxcox:-2", "yeojohnson", "yeojohnson:-2"])
@pytest.mark.parametrize("factor", [1, 1e6, 1e200])
def test_years_and_larger_stay_finite_distinct_and_in_order(factor, name, scale):
    found, _ = transformed(np.array(YEARS) * float(factor), name, scale)
    assert np.isfinite(found).all()
    assert (np.diff(found) > 0).all()


def test_boxcox_of_one_column_keeps_blanks_and_order():
    found, _ = nw.boxcox([*YEARS, None])
    assert (np.diff(found[:-1]) > 0).all()
    assert np.isnan(found[-1])


@pytest.mark.parametrize("name", ["boxcox", "log"])
def test_zero_in_training_is_a_finding(name):
    with pytest.warns(nw.NearwiseWarning, match="'x' has values of 0 or less"):
        found, fitted = transformed([0, 1, 5], name)
    assert [(f.code, f.columns) for f in fitted.findings] == [("not_positive", ("x",))]
    lam = fitted.summary()["lambda"][0] or 0
    np.testing.assert_allclose(found, stats.yeojohnson(np.array([0.0, 1, 5]), lam))


def test_zero_in_one_column_is_a_warning():
    with pytest.warns(nw.NearwiseWarning, match="'dose' has some that are not"):
        found, _ = nw.boxcox(pl.Series("dose", [0, 1, 5]))
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("name", ["boxcox", "log"])
def test_zero_first_seen_in_prediction_counts_as_the_smallest_value(name):
    known, fitted = transformed([2, 3, 10, 400], name, "standard")
    with pytest.warns(nw.NearwiseWarning, match="transform of 'x' needs values above 0"):
        assert fitted.transform({"x": [0, -4]})["x"].to_list() == [known[0]] * 2


@pytest.mark.parametrize(("length", "tolerance"), [(200, 1e-12), (30_000, 1e-3)])
def test_ranks(length, tolerance):
    values = np.maximum(np.random.default_rng(0).normal(size=length), -0.5)
    found, fitted = transformed(values, "rank")
    np.testing.assert_allclose(found, (stats.rankdata(values) - 1) / (length - 1), atol=tolerance)
    assert fitted.transform({"x": [-9.0, 9.0]})["x"].to_list() == [found.min(), 1]


def test_transforms_by_column_win_over_the_general_one():
    table = {"a": [1.0, 4, 9], "b": [1.0, 4, 9], "c": [1.0, 4, 9], "flag": [0, 1, 1]}
    fitted = nw.Recipe(transform=["log", "b=rank", "c=none"], scale=None).fit(table)
    assert fitted.transformed == ["a", "b"]
    assert fitted.transform(table).row(1) == pytest.approx((np.log(4), 0.5, 4, 1))


def test_values_before_and_after():
    table = {"x": [1.0, None, 100.0], "kind": ["a", "b", "a"]}
    fitted = nw.Recipe(transform="log").fit(table)
    assert fitted.before_and_after(table, "x").rows() == [(1, 0), (100, pytest.approx(np.log(100)))]
    with pytest.raises(nw.NearwiseError, match="'kind' is not used as a number"):
        fitted.before_and_after(table, "kind")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"],), "needs numbers"),
        (([],), "at least one number"),
        (([1, np.inf],), "row 1 holds inf"),
        (([1, 2], np.nan), "Lambda must be a number"),
    ],
)
def test_boxcox_refusals(arguments, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.boxcox(*arguments)


def test_a_logged_target():
    target = Target.parse(" Log( price )", ["Price"])
    assert (target, str(target)) == (Target("Price", "log"), "log(Price)")
    assert target.backward(target.forward([1, 100]).mean()) == pytest.approx(10)
    assert Target.parse("log(x)", ["x", "log(x)"]) == Target("log(x)")
    with pytest.raises(nw.NearwiseError, match="'Price' is 0 or less in 1 row"):
        target.forward([0, 1])
    with pytest.raises(nw.NearwiseError, match="Did you mean 'Price'"):
        Target.parse("log(prize)", ["Price"])
