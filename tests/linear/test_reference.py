"""Every published figure for the course tables, against R."""

import json

import pytest

import nearwise as nw

FIGURES = ["estimate", "std_error", "statistic", "p_value", "lower", "upper"]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/oregon_varieties.json").read_text())


@pytest.fixture(scope="module")
def varieties(shared):
    return nw.read(shared / "data/course/oregon_varieties.csv")


@pytest.fixture(scope="module")
def oregon(shared):
    return nw.read(shared / "data/course/oregon.csv")


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("place", range(5))
def test_models_match_r(reference, varieties, place):
    expected = reference["models"][place]
    result = nw.regress(varieties, expected["formula"], robust=False)
    assert result.terms["term"].to_list() == [term["term"] for term in expected["terms"]]
    for name in FIGURES:
        assert result.terms[name].to_list() == close([term[name] for term in expected["terms"]])
    assert result.r_squared == close(expected["r_squared"])
    checks = {row["assumption"]: row for row in result.assumptions.to_dicts()}
    assert checks["equal_variance"]["p_value"] == close(expected["breusch_pagan_p"])
    assert checks["independence"]["statistic"] == close(expected["durbin_watson"])


def test_figures_by_variety_match_r(reference, varieties):
    expected = {
        key: [row[key] for row in reference["by_variety"]] for key in reference["by_variety"][0]
    }
    correlations = nw.correlate(varieties, "log(price)", "points", by="variety")
    assert correlations["variety"].to_list() == expected["variety"]
    assert correlations["correlation"].to_list() == close(expected["correlation"])
    means = nw.group_means(varieties, "points", "variety").table
    assert means["mean"].to_list() == close(expected["mean_points"])
    slopes = nw.regress(varieties, "log(price) ~ points", by="variety").terms.filter(term="points")
    assert slopes["effect"].to_list() == close(expected["percent_per_point"])


@pytest.mark.parametrize(
    ("formula", "by"), [("log(price) ~ points", "variety"), ("log(price) ~ points * variety", None)]
)
def test_each_varietys_percent_is_said(varieties, formula, by):
    said = " ".join(nw.regress(varieties, formula, by).terms["meaning"])
    for share in ["11.34%", "5.463%", "10.27%"]:
        assert f"extra unit of points goes with {share} more in price" in said


def test_wine_correlations(shared):
    wine = nw.read(shared / "data/course/wine.csv")
    found = [nw.correlate(wine, "points", y)["correlation"].item() for y in ["price", "log(price)"]]
    assert found == pytest.approx([0.404, 0.624], abs=5e-4)


def test_oregon_slopes_and_effects(oregon):
    percent = nw.regress(oregon, "log(price) ~ points").terms
    assert percent["estimate"][1] == close(0.09396111)
    assert round(percent["effect"][1], 2) == 9.85
    units = nw.regress(oregon, "price ~ log(points)").terms
    assert units["estimate"].round(1).to_list() == [-1419.0, 324.4]
    assert round(units["effect"][1], 2) == 3.24
    both = nw.regress(oregon, "log(price) ~ log(points)").terms
    assert both["estimate"].round(3).to_list() == [-33.770, 8.298]
    assert round(both["effect"][1], 1) == 8.3


def test_oregon_price_is_told_that_a_log_would_help(oregon):
    assert "Using log(price) as the outcome would help" in str(nw.regress(oregon, "price ~ points"))
    logged = nw.regress(oregon, "log(price) ~ points")
    assert "transform_outcome" not in [finding.code for finding in logged.findings]
