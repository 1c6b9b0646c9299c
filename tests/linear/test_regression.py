import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COLUMNS = "term estimate std_error statistic p_value lower upper effect meaning"


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    x, z, g = rng.uniform(1, 5, n), rng.normal(size=n), rng.choice(["b", "a", "c"], n)
    y = np.exp(0.3 * x + 0.1 * z + 0.4 * (g == "b") + rng.normal(0, 0.2, n))
    return pl.DataFrame({"y": y, "x": x, "z": z, "g": g, "firm": rng.integers(0, 40, n)})


def peer(table, formula, **options):
    return smf.ols(formula, pd.DataFrame(table.to_dict(as_series=False))).fit(use_t=True, **options)


def term(result, name):
    return result.terms.filter(term=name).row(0, named=True)


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize("formula", ["y ~ g * x + z", "y ~ 0 + g + x", "y ~ 0 + x"])
@pytest.mark.parametrize("errors", ["classical", "HC3", "clustered"])
def test_estimates_match_statsmodels_own_formulas(table, formula, errors):
    ours, theirs = {
        "classical": ({"robust": False}, {}),
        "HC3": ({"robust": True}, {"cov_type": "HC3"}),
        "clustered": (
            {"cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": table["firm"].to_numpy()}},
        ),
    }[errors]
    result, expected = nw.regress(table, formula, level=0.9, **ours), peer(table, formula, **theirs)
    wanted = np.c_[expected.params, expected.bse, expected.pvalues, expected.conf_int(0.1)]
    found = result.terms.sort("estimate")["estimate", "std_error", "p_value", "lower", "upper"]
    np.testing.assert_allclose(found, wanted[wanted[:, 0].argsort()], rtol=1e-7)
    assert result.statistics["errors"].item() == errors
    assert result.rmse == pytest.approx(np.sqrt(np.mean(expected.resid**2)))
    if "g" not in formula or "0" not in formula:  # statsmodels centres R² for an implied constant
        assert result.r_squared == pytest.approx(expected.rsquared)
        assert result.statistics["adjusted_r_squared"][0] == pytest.approx(expected.rsquared_adj)


def test_terms_have_the_promised_columns_first(table):
    assert nw.regress(table, "y ~ x").terms.columns[:9] == COLUMNS.split()
    assert nw.regress(table, "y ~ x", by="g").terms.columns[:10] == ["g", *COLUMNS.split()]
    assert (
        nw.regress(table.rename({"g": "term"}), "y ~ x", by="term").terms.columns[0] == "term_group"
    )


@pytest.mark.parametrize(
    ("formula", "name", "effect", "words"),
    [
        (
            "y ~ x",
            "x",
            lambda b: b,
            "Each extra unit of x goes with {:.4g} more in y (95% interval",
        ),
        ("log(y) ~ x", "x", lambda b: 100 * np.expm1(b), "unit of x goes with {:.4g}% more in y"),
        ("y ~ log(x)", "log(x)", lambda b: b / 100, "Each 1% more in x goes with {:.4g} more in y"),
        ("log(y) ~ log(x)", "log(x)", lambda b: b, "Each 1% more in x goes with {:.4g}% more in y"),
        ("y ~ g", "gb", lambda b: b, "g 'b' goes with {:.4g} more in y than the baseline 'a'"),
        ("log(y) ~ g", "gb", lambda b: 100 * np.expm1(b), "{:.4g}% more in y than the baseline"),
        ("sqrt(y) ~ x", "x", lambda b: b, "{:.4g} more in sqrt(y)"),
        ("y ~ x * g", "x", lambda b: b, "Where g is 'a', each extra unit of x goes with {:.4g}"),
        (
            "y ~ x * g",
            "x:gb",
            lambda b: b,
            "baseline 'a', each extra unit of x goes with a further",
        ),
        ("y ~ log(x) * g", "gb", lambda b: b, "Where x is 1 (outside the data), having g 'b'"),
        ("y ~ x * z", "x", lambda b: b, "Where z is 0, each"),
        ("y ~ g + g:x", "gc:x", lambda b: b, "Where g is 'c', each extra unit of x"),
        ("y ~ x + z", "x", lambda b: b, "other things being equal"),
    ],
)
def test_effects_and_their_sentences(table, formula, name, effect, words):
    row = term(nw.regress(table, formula), name)
    found = [row["effect"], row["effect_lower"], row["effect_upper"]]
    assert found == pytest.approx([effect(row[key]) for key in ["estimate", "lower", "upper"]])
    assert words.format(row["effect"]) in row["meaning"]


def test_a_fall_and_a_doubt_are_worded_as_such():
    falling = {"x": [1, 2, 3, 4, 5], "y": [10.1, 7.9, 6, 3.9, 2.1]}
    assert (
        "2 less in y (95% interval 1.884 to 2.116)"
        in term(nw.regress(falling, "y~x"), "x")["meaning"]
    )
    said = term(nw.regress(falling | {"y": [1, 5, 2, 4, 3]}, "y ~ x"), "x")["meaning"]
    assert "(95% interval 1.453 less to 2.053 more). That could be chance." in said


def test_a_curve_is_read_by_its_slope_at_the_mean(table):
    result = nw.regress(table, "y ~ x + I(x^2)")
    _, linear, square = result.terms["estimate"]
    assert (
        f"{linear + 2 * square * table['x'].mean():.4g} more in y" in term(result, "x")["meaning"]
    )
    assert "cannot be read alone" in term(result, "I(x^2)")["meaning"]


def test_offsets_and_scales_cost_no_digits(table):
    plain = nw.regress(table, "y ~ firm + z").terms
    moved = table.with_columns(pl.col("firm") + 1.7e12, pl.col("z") * 1e-12)
    found = nw.regress(moved, "y ~ firm + z").terms
    np.testing.assert_allclose(found["statistic"][1:], plain["statistic"][1:], rtol=1e-6)


def test_dates_count_days_and_ordered_levels_keep_their_order():
    days = [date(2024, 1, 1) + timedelta(i) for i in range(6)]
    sizes = pl.Series(["small", "big"] * 3, dtype=pl.Enum(["small", "big"]))
    frame = pl.DataFrame({"day": days, "size": sizes, "y": [0.0, 7.1, 4, 10.8, 8, 15.1]})
    result = nw.regress(frame, "y ~ day + size")
    assert "Each extra day of day goes with 2 more" in term(result, "day")["meaning"]
    assert result.baselines.rows() == [("size", "small")]
    np.testing.assert_allclose(
        result.predict(frame)["prediction"], result.rows["fitted"], atol=1e-9
    )


def test_rows_keep_their_numbers_and_gaps_are_counted(table):
    gappy = table.with_columns(
        x=table["x"].clone().scatter([0, 5], None), g=table["g"].clone().scatter(7, None)
    )
    result = nw.regress(gappy, "log(y) ~ x", by="g", where="firm >= 0 AND y < 7")
    kept = gappy.with_row_index().filter(pl.col("y") < 7)
    used = kept.drop_nulls()
    assert result.rows["row"].to_list() == used["index"].to_list()
    assert result.rows["g"].equals(used["g"])
    assert (result.n, result.left_out) == (used.height, kept.height - used.height)
    assert f"missing 'x' or 'g': {result.left_out} rows" in str(result)
    expected = peer(used.filter(g="c"), "np.log(y) ~ x")
    np.testing.assert_allclose(result.rows.filter(g="c")["residual"], expected.resid, atol=1e-12)
    assert result.r_squared["c"] == pytest.approx(expected.rsquared)


def test_predictions_match_statsmodels(table):
    new = {"x": [2.0, 9.0], "g": ["c", "a"]}
    expected = peer(table, "np.log(y) ~ x * g")
    frame = np.exp(expected.get_prediction(pd.DataFrame(new)).summary_frame(0.2))
    found = nw.regress(table, "log(y) ~ x * g").predict(new, level=0.8)
    wanted = frame[["mean", "obs_ci_lower", "obs_ci_upper", "mean_ci_lower", "mean_ci_upper"]]
    np.testing.assert_allclose(found.drop("mean"), wanted)
    np.testing.assert_allclose(found["mean"], frame["mean"] * np.exp(expected.resid).mean())


@pytest.mark.parametrize(("formula", "typical"), [("log(y) ~ 1", 10), ("sqrt(y) ~ 1", 30.25)])
def test_the_typical_value_and_the_mean_are_each_named(formula, typical):
    result = nw.regress({"y": [1, 100]}, formula)
    assert result.predict({"y": [0]})["typical", "mean"].row(0) == pytest.approx((typical, 50.5))
    assert f"The typical y is {typical} " in result.terms["meaning"][0]
    assert "the mean is 50.5" in result.terms["meaning"][0]


@pytest.mark.parametrize(("formula", "by"), [("y ~ log(x) + g", None), ("y ~ log(x)", "g")])
def test_predictions_line_up_with_one_warning(table, formula, by):
    result = nw.regress(table, formula, by)
    new = {"G": ["c", "new", "a", "a", None, "b"], "x": [2, 2, None, 0, 2, 3]}
    with pytest.warns(nw.NearwiseWarning, match="No prediction for 4 rows") as caught:
        found = result.predict(new)
    assert len(caught) == 1
    assert [sum(v is None for v in row) for row in found.rows()] == [0, 5, 5, 5, 5, 0]
    assert found.row(5) == pytest.approx(result.predict({"g": "b", "x": 3}).row(0))
    with pytest.raises(nw.NearwiseError, match="'x'"):
        result.predict({"g": ["a"]})


def test_a_fraction_is_no_level_of_whole_numbers(table):
    with pytest.warns(nw.NearwiseWarning, match="'firm'"):
        found = nw.regress(table, "y ~ factor(firm)").predict({"firm": [1.0, 1.5]})
    assert found["prediction"].to_list() == [pytest.approx(table.filter(firm=1)["y"].mean()), None]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ log(z)", {}, r"'z' is 0 or less in \d+ rows, first in row \d+"),
        ("log(firm) ~ x", {"by": "g"}, "'firm' is 0 or less .* where g is 'a'"),
        ("y ~ sqrt(z)", {}, "'z' is below 0"),
        ("y ~ endless", {}, "'endless' is infinite or too large in 1 row, first in row 3"),
        ("y ~ I(x / firm)", {}, r"'x/firm' is undefined in \d+ rows"),
        ("y ~ I(log(z) > 0)", {}, r"is undefined in \d+ rows"),
        ("y ~ huge", {}, "'huge' has values too large"),
        ("y ~ x + z + total", {}, "'total' can be worked out from 'x' and 'z'"),
        ("y ~ g + copy", {}, "'copyb' can be worked out from 'gb',"),
        ("y ~ tenth", {}, "'tenth' is the same in every row"),
        ("tenth ~ x", {}, "'tenth' is the same in every row"),
        ("y ~ g", {"where": "g = 'a'"}, "'g' is 'a' in every row"),
        ("y ~ name", {}, "400 complete rows.*'name' has 400 levels"),
        ("y ~ name * factor(firm)", {}, "more than 2,000 coefficients.*'name' has 400 levels"),
        ("y ~ x", {"by": "name"}, "No group of 'name' can be used. Too few rows"),
        ("y ~ blank", {}, "Every row lacks a value for 'blank'"),
        ("y ~ x", {"by": ["g", "firm"]}, "one column's name"),
        ("y ~ x", {"cluster": "tenth"}, "'tenth' has one value"),
        ("y ~ g", {"cluster": "g"}, "errors clustered by it would all be zero"),
        ("y ~ x", {"level": 95}, "between 0 and 1"),
    ],
)
def test_refusals_name_the_culprit(table, formula, options, message):
    odd = table.with_columns(
        total=pl.col("x") + 2 * pl.col("z"),
        copy="g",
        tenth=0.1,
        huge=pl.col("x") * 1e200,
        endless=table["x"].clone().scatter(3, np.inf),
        name=pl.format("n{}", pl.int_range(pl.len())),
        blank=pl.lit(None, pl.Float64),
    )
    with pytest.raises(nw.NearwiseError, match=message):
        nw.regress(odd, formula, **options)


def test_a_group_too_small_is_skipped_by_name(table):
    lone = table.with_columns(g=table["g"].clone().scatter(0, "tiny"))
    with pytest.warns(nw.NearwiseWarning, match="Too few rows to fit where g is 'tiny'"):
        result = nw.regress(lone, "y ~ x", by="g")
    assert result.statistics["g"].to_list() == ["a", "b", "c"]
    assert "group_skipped" in codes(result)
    assert "lone_row" in codes(nw.regress(lone, "y ~ g", robust=True))


def test_cautions(table):
    near = table.with_columns(twin=pl.col("x") + pl.col("z") / 50, double=2 * pl.col("x"))
    assert "near_collinear" in codes(nw.regress(near, "y ~ x + twin"))
    assert codes(nw.regress(near, "double ~ x")) == ["exact_fit"]
    assert "cluster_is_term" in codes(nw.regress(table, "y ~ x + factor(firm)", cluster="firm"))
    assert "few_clusters" in codes(nw.regress(table, "y ~ x", cluster="g"))
    assert codes(nw.regress(table, "log(y) ~ x * g + z + I(x^2)", cluster="firm")) == []


def test_a_pair_of_levels_without_rows_is_left_out(table):
    sparse = table.with_columns(high=(pl.col("z") > 0) & (pl.col("g") != "c"))
    result = nw.regress(sparse, "y ~ g * high")
    assert "gc:highTRUE" not in result.terms["term"]
    assert "empty_cells" in codes(result)
    cell_means = sparse.select(pl.col("y").mean().over("g", "high"))["y"]
    np.testing.assert_allclose(result.rows["fitted"], cell_means)


def test_views_keep_users_text_as_text(table):
    odd = table.with_columns(pl.col("g").replace("a", "<script>\x1b[2J"))
    result = nw.regress(odd, "y ~ x", by="g")
    assert "\x1b" not in str(result)
    assert "<script>" not in result._repr_html_()
    values = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert values["terms"] == result.terms.to_dicts()
    assert values["r_squared"] == result.r_squared


def test_names_that_look_like_patterns_are_only_names(table, monkeypatch):
    # The table is typed already. How the reader treats such names is its own matter.
    for reader in ["regression.as_table", "correlations.as_table", "predictions.read_as"]:
        monkeypatch.setattr(f"nearwise.linear.{reader}", lambda frame, *_: frame)
    odd = table.rename({"y": "*", "x": "^x.*$", "g": "^.*$"})
    found = nw.regress(odd, "`*` ~ `^x.*$`", by="^.*$", where='"^x.*$" > 2')
    expected = nw.regress(table, "y ~ x", by="g", where="x > 2")
    assert found.rows.rows() == expected.rows.rows()
    assert found.terms["estimate"].equals(expected.terms["estimate"])
    assert str(found).count("^.*$ = ") == 6
    assert found.predict(odd).equals(expected.predict(table))
    assert str(nw.correlation(odd, "*", "^x.*$", by="^.*$")).count("Higher * goes") == 3
    with pytest.raises(nw.NearwiseError, match="holds 'a', 'b' and 'c'"):
        nw.regress(odd, "`*` ~ z", where="`^.*$` = 'd'")


def test_terms_may_be_any_expression(table):
    result = nw.regress(table, "I(y / x) ~ log(x + 1) + I(x * z) + I(z > 0)")
    expected = peer(table, "I(y / x) ~ np.log(x + 1) + I(x * z) + I(1.0 * (z > 0))")
    assert result.terms["term"][1:].to_list() == ["log(x + 1)", "I(x * z)", "I(z > 0)TRUE"]
    np.testing.assert_allclose(result.terms["estimate"], expected.params)
    np.testing.assert_allclose(result.predict(table)["prediction"], expected.fittedvalues)


@pytest.mark.parametrize("name", ["ln", "log2", "log10"])
def test_a_logs_base_changes_no_effect_or_prediction(table, name):
    natural = nw.regress(table, "log(y) ~ log(x) + z + g")
    result = nw.regress(table, f"{name}(y) ~ {name}(x) + z + g")
    assert result.terms["meaning"].equals(natural.terms["meaning"])
    np.testing.assert_allclose(result.predict(table), natural.predict(table))
    means = [nw.group_means(table, f"{f}(y)", "g").table for f in (name, "log")]
    np.testing.assert_allclose(*(each["percent_difference"] for each in means))


def test_log1p_is_turned_back():
    found = nw.regress({"y": [0, 99]}, "log1p(y) ~ 1").predict({"y": [0]})
    assert found["typical", "mean"].row(0) == pytest.approx((9, 49.5))


def test_a_row_stays_if_its_missing_value_is_filled_in(table):
    gappy = table.with_columns(z=table["z"].clone().scatter([0, 5], None))
    result = nw.regress(gappy, "y ~ coalesce(z, 0)")
    assert (result.n, nw.regress(gappy, "y ~ abs(z)").n) == (400, 398)
    expected = peer(gappy.fill_null(0), "y ~ z").params
    np.testing.assert_allclose(result.terms["estimate"], expected)
