import numpy as np
import pytest
import statsmodels.api as sm

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# From a normal draw: the predictor, and the width of the noise.
SPREADS = {
    "proportional": lambda x: (np.exp(x), np.exp(x)),
    "wide at both ends": lambda x: (x, np.abs(x)),
    "a small wide group": lambda x: (x > 1, 1 + 2 * (x > 1)),
    "equal": lambda x: (x, 1),
}


def samples(spread, count, rows=200):
    normal, noise = np.random.default_rng(0).normal(size=(2, count * rows))
    x, width = SPREADS[spread](normal)
    return {"x": x, "y": width * noise, "sample": np.arange(count * rows) // rows}


def rejected(result):
    return result.terms["p_value"][1::2] < 0.05


@pytest.mark.parametrize("spread", SPREADS)
def test_a_true_slope_is_rejected_about_once_in_twenty(spread):
    table = samples(spread, 400)
    result = nw.regress(table, "y ~ x", by="sample")
    assert 0.02 < rejected(result).mean() < 0.09
    if spread == "equal":
        assert (result.statistics["errors"] == "classical").mean() > 0.95
    else:
        assert rejected(nw.regress(table, "y ~ x", by="sample", robust=False)).mean() > 0.2


def test_the_summary_says_which_errors_were_chosen():
    table = samples("proportional", 1)
    ols = sm.OLS(table["y"], sm.add_constant(table["x"])).fit()
    chosen, classical = (nw.regress(table, "y ~ x", robust=robust) for robust in (None, False))
    np.testing.assert_allclose(chosen.terms["std_error"], ols.HC3_se)
    np.testing.assert_allclose(classical.terms["std_error"], ols.bse)
    assert "spread is unequal, so the standard errors are robust" in " ".join(str(chosen).split())
    assert "HC3" not in str(classical)
    assert "HC3" not in str(nw.regress(samples("equal", 1), "y ~ x"))


def test_errors_are_robust_whenever_the_check_finds_unequal_spread():
    result = nw.regress(samples("a small wide group", 60, rows=60), "y ~ x", by="sample")
    found = result.assumptions.filter(assumption="equal_variance")["p_value"] < 0.01
    assert 0 < found.sum() < 60
    assert (result.statistics["errors"].filter(found) == "HC3").all()


def test_a_lone_rows_level_is_not_given_a_tiny_error():
    y = np.random.default_rng(0).normal(size=201)
    result = nw.regress({"y": y, "g": ["a"] * 200 + ["b"]}, "y ~ g", robust=True)
    assert result.terms["std_error"][1] == pytest.approx(y[:200].std(), rel=0.02)
