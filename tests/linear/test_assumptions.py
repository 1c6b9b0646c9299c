import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats import diagnostic

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def draws(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(1, 5, n), rng.normal(size=n), rng.normal(size=n)


def checks(x, z, y, formula="y ~ x + z"):
    table = nw.regress({"x": x, "z": z, "y": y}, formula).assumptions
    return {row["assumption"]: row for row in table.to_dicts()}


def with_verdict(found, verdict):
    return [name for name, row in found.items() if row["verdict"] == verdict]


def advice(x, y):
    findings = nw.regress({"x": x, "y": y}, "y ~ x").findings
    return "".join(f.message for f in findings if f.code == "transform_outcome")


def carried_over(noise, share):
    return noise + share * np.roll(noise, 1)


@pytest.mark.parametrize(("n", "seeds", "most"), [(30, 100, 8), (300, 100, 5), (20_000, 5, 0)])
def test_clean_data_rarely_raises_an_alarm(n, seeds, most):
    samples = (draws(n, seed) for seed in range(seeds))
    alarms = [with_verdict(checks(x, z, 2 * x + z + e), "violated") for x, z, e in samples]
    assert sum(map(bool, alarms)) <= most


@pytest.mark.parametrize("n", [500, 20_000])
@pytest.mark.parametrize(
    ("assumption", "outcome", "words"),
    [
        ("linearity", lambda x, z, e: x + 0.4 * x**2 + e, "A curve in x"),
        ("linearity", lambda x, z, e: 50 * x + 0.3 * z**2 + e, "A curve in z"),
        ("independence", lambda x, z, e: x + carried_over(e, 0.7), "cluster"),
        ("independence", lambda x, z, e: x + carried_over(e, -0.7), "correlates -0."),
        ("normality", lambda x, z, e: x + np.exp(e / 2), "skewed to the right"),
        ("normality", lambda x, z, e: x + np.sign(e) + e / 5, "flat or in clumps"),
        ("normality", lambda x, z, e: x + e * np.abs(e), "heavy-tailed"),
        ("equal_variance", lambda x, z, e: x + x * e, "robust"),
    ],
)
def test_each_violation_is_caught_alone(n, assumption, outcome, words):
    x, z, e = draws(n)
    found = checks(x, z, outcome(x, z, e))
    assert with_verdict(found, "violated") == [assumption]
    assert words in found[assumption]["meaning"]


def test_slight_departures_on_a_large_table_are_minor():
    x, z, e = draws(200_000)
    noise = carried_over(e + 0.03 * e**2, 0.04) * (1 + 0.03 * x)
    assert len(with_verdict(checks(x, z, x + 0.03 * x**2 + noise), "minor")) == 4


def test_a_small_level_with_a_wide_spread_is_caught():
    _, z, e = draws(2000)
    rare = z > 1.5
    found = checks(rare, z, e * (1 + 2 * rare), "y ~ x")
    assert found["equal_variance"]["size"] == pytest.approx(3, rel=0.15)
    assert found["linearity"]["verdict"] == "unchecked"


def test_statistics_match_statsmodels_and_scipy():
    x, z, e = draws(200)
    y = x + 0.1 * x**2 + e
    peer, found = sm.OLS(y, sm.add_constant(x)).fit(), checks(x, z, y, "y ~ x")
    expected = {
        "linearity": diagnostic.linear_reset(peer, 3, use_f=True).pvalue,
        "normality": stats.shapiro(peer.resid).pvalue,
        "equal_variance": diagnostic.het_breuschpagan(peer.resid, peer.model.exog)[1],
    }
    assert {name: found[name]["p_value"] for name in expected} == pytest.approx(expected)


def test_reset_is_the_f_test_of_the_added_curves():
    x, z, e = draws(200)
    y = x + 0.2 * z**2 + e
    small = sm.OLS(y, sm.add_constant(np.c_[x, z])).fit()
    curves = np.c_[x**2, z**2, small.fittedvalues**2, small.fittedvalues**3]
    expected = sm.OLS(y, np.c_[small.model.exog, curves]).fit().compare_f_test(small)
    found = checks(x, z, y)["linearity"]
    assert (found["statistic"], found["p_value"]) == pytest.approx(expected[:2])


def test_durbin_watson_p_value_matches_a_simulation():
    """Pairs with a level each: their residuals alternate, so the statistic centres near 3."""
    _, z, e = draws(60)
    pairs = np.arange(60) // 2
    found = checks(pairs, z, e, "y ~ factor(x)")["independence"]
    noise = np.random.default_rng(1).normal(size=(20_000, 30, 2))
    residuals = (noise - noise.mean(axis=2, keepdims=True)).reshape(-1, 60)
    null = (np.diff(residuals) ** 2).sum(axis=1) / (residuals**2).sum(axis=1)
    expected = np.mean(np.abs(null - null.mean()) > abs(found["statistic"] - null.mean()))
    assert found["p_value"] == pytest.approx(expected, abs=0.03)
    assert found["verdict"] == "ok"


def test_sorting_by_the_outcome_is_not_dependence():
    x, z, e = draws(300)
    order = np.argsort(x + e)
    found = checks(x[order], z[order], (x + e)[order])
    assert "sorted by the outcome" in found["independence"]["meaning"]
    growing = checks(np.arange(300), z, np.cumsum(np.abs(e)), "y ~ x")
    assert growing["independence"]["verdict"] == "violated"


def test_too_few_rows_are_not_declared_fine():
    assert len(with_verdict(checks(*draws(8)), "unchecked")) == 4


def test_the_transform_that_made_the_data_is_advised():
    x, _, e = draws(3000)
    assert "Using log(y)" in advice(x, np.exp(0.5 * x + 0.4 * e))
    assert "Using sqrt(y)" in advice(x, (2 * x + 0.4 * e) ** 2)
    assert "Box-Cox transform of y with lambda -1 " in advice(x, 1 / (x + 0.15 * e))
    assert "Using log(y)" in advice(x, np.exp(x))


def test_no_transform_is_advised_where_none_helps():
    x, _, e = draws(3000)
    assert advice(x, 20 + x + e) == ""
    assert advice(x, 20 + (x - 3) ** 2 + e) == ""
    assert advice(x, np.exp(x + e) - 5) == ""
