import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

rng = np.random.default_rng(0)
X = rng.integers(1, 20, 90)
Y = np.exp(X / 20 + rng.normal(0, 0.6, 90))
TABLE = pl.DataFrame({"x": X, "price (usd)": Y, "g": ["b", "a", "c"] * 30})


def test_pearson_matches_scipy():
    found = nw.correlate(TABLE, "x", "log(`price (usd)`)", by="g", level=0.9)
    assert found.columns == ["g", "n", "correlation", "lower", "upper", "p_value"]
    peer = stats.pearsonr(X[1::3], np.log(Y[1::3]))
    expected = ("a", 30, peer.statistic, *peer.confidence_interval(0.9), peer.pvalue)
    assert found.row(0) == pytest.approx(expected)


def test_spearman_matches_scipy_with_ties():
    found = nw.correlate(TABLE, "x", "price (usd)", where="x > 2", method="spearman")
    expected = stats.spearmanr(X[X > 2], Y[X > 2])
    assert found["correlation", "p_value"].row(0) == pytest.approx(tuple(expected))


def test_spearman_intervals_cover():
    x, noise = np.random.default_rng(1).normal(size=(2, 40_000))
    samples = {"x": x, "y": 0.8 * x + 0.6 * noise, "sample": np.arange(40_000) // 50}
    found = nw.correlate(samples, "x", "y", by="sample", method="spearman")
    truth = float(6 / np.pi * np.arcsin(0.4))
    assert 0.93 < ((found["lower"] < truth) & (truth < found["upper"])).mean() < 0.98


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_a_perfect_correlation_at_any_scale(scale):
    found = nw.correlate({"x": X * float(scale), "y": -2 * X}, "x", "y")
    assert found.row(0) == pytest.approx((90, -1, -1, -1, 0))


def test_a_group_without_a_correlation_keeps_its_row():
    table = {"x": [1, 2, 3, 4, 5, 5, 5, 1], "y": [1, 3, 2, 4, 1, 2, 3, None], "g": [*"aaaabbbc"]}
    with pytest.warns(nw.NearwiseWarning, match="'x' is the same in every row where g is 'b'"):
        result = nw.correlation(table, "x", "y", by="g")
    assert result.table["n"].to_list() == [4, 3, 0]
    assert result.table["correlation"].to_list() == [pytest.approx(0.8), None, None]
    assert "Too few rows for a correlation where g is 'c'" in str(result)
    assert "show no clear straight-line link" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["left_out"] == 1


def test_the_sentence_gives_direction_and_strength():
    result = nw.correlation({"x": X, "y": Y - X}, "x", "y")
    assert "Higher x goes strongly with lower y" in str(result)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ("g", {}, "'g' is a category"),
        ("price usd", {}, r"Did you mean 'price \(usd\)'"),
        ("log(x) +", {}, "Cannot read x"),
        (3, {}, "no column 3"),
        ("x", {"method": "spearmann"}, "Did you mean 'spearman'"),
        ("x", {"where": "x = 19 OR x > 19"}, "the same in every row"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.correlate(TABLE, x, "price (usd)", **options)


def test_group_means_match_scipy():
    result = nw.group_means(TABLE, "price (usd)", "g")
    a, b = Y[1::3], Y[::3]
    own = stats.ttest_1samp(b, 0).confidence_interval()
    apart = stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    share = 100 * (b.mean() / a.mean() - 1)
    expected = ("b", 30, b.mean(), *own, b.mean() - a.mean(), *apart, share)
    assert result.table.row(1) == pytest.approx(expected)
    assert f"where g is 'b' is {abs(share):.4g}% " in str(result)


def test_percent_differences_of_logs_and_of_signed_values():
    table = {"v": [1, 100, 20, 20, 5], "signed": [-1, 3, 4, 6, 0], "g": [*"aabbc"]}
    logged = nw.group_means(table, "log(v)", "g")
    assert logged.table["percent_difference"].to_list() == pytest.approx([0, 100, -50])
    assert "The typical v where g is 'b' is 100% higher" in str(logged)
    signed = nw.group_means(table, "signed", "g")
    assert signed.table["percent_difference"].null_count() == 3
    assert "is 4 higher" in str(signed)
