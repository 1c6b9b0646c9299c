"""Wild cells and missing-value codes are named, and long tails are left alone."""

import re

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.checks.outliers import outlier_findings
from nearwise.tuning import Dataset


def table(rows=500, seed=0, **columns):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return {"x": x, "z": rng.normal(size=rows), "y": x + rng.normal(0, 0.6, rows) > 0} | columns


def found(columns, **options):
    return list(outlier_findings(Dataset.of(nw.read(columns), "y", **options)))


@pytest.mark.parametrize(("value", "code"), [(9999, "missing_code"), (-412.5, "outlier")])
@pytest.mark.parametrize("tested", [True, False])
def test_a_wild_cell_is_named_wherever_its_row_lands(value, code, tested):
    columns = table(row=np.arange(500))
    row = nw.split(columns, "y")[tested]["row"][3]
    columns["x"][row] = value
    model = nw.train(columns, "y", k=5, audit=False)
    [finding] = [each for each in model.findings if each.code == code]
    assert finding.columns == ("x",)
    assert f"'x' is {value} in row {row}," in finding.message


def test_rows_are_numbered_as_in_the_source_and_a_numeric_target_is_checked():
    y = np.random.default_rng(1).normal(size=500)
    y[:10], y[[40, 77]] = np.nan, [300, 5000]
    [finding] = found(table(y=y))
    assert "'y' is 300 in row 40 and 5000 in row 77" in finding.message


def test_one_wild_cell_in_a_long_table():
    columns = table(200_000)
    columns["z"][123_456] = 150
    assert "'z' is 150 in row 123,456" in found(columns)[0].message


@pytest.mark.parametrize(
    ("low", "high", "codes", "share"),
    [
        (0, 40, [-999], 0.05),
        (0, 200_000, [-999], 0.05),
        (0, 30, [999], 0.9),
        (1, 8, [98, 99], 0.1),
        (18, 100, [999], 0.02),
        (-20, 20, [-99.9], 0.3),
    ],
)
def test_codes_are_named_and_the_option_removes_them(low, high, codes, share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(500) < share, rng.choice(codes, 500), rng.integers(low, high, 500))
    [finding] = found(table(v=values))
    options = re.findall(r"--missing=(\S+)", finding.message)
    assert (finding.code, list(map(float, options))) == ("missing_code", codes)
    text = pl.DataFrame(table(v=values)).with_columns(pl.col("v").cast(str))
    mended = nw.read(text, missing=options)
    assert mended["v"].null_count() == np.isin(values, codes).sum()
    assert found(mended) == []


def test_the_option_is_not_advised_where_it_would_erase_real_values():
    rating, age = np.r_[np.arange(490) % 5, [99] * 10], np.arange(500) % 100
    [finding] = found(table(rating=rating, age=age))
    assert finding.columns == ("rating",)
    assert "leave those cells blank" in finding.message


def test_columns_that_are_not_used_as_numbers_are_never_quoted():
    secret = np.r_[np.arange(499) % 7, 9999]
    assert found(table(v=secret), recipe=nw.Recipe(drop="v")) == []
    assert found(table(v=secret), recipe=nw.Recipe(categorical="v")) == []


def test_long_tails_and_sparse_columns_are_seldom_flagged():
    rng = np.random.default_rng(0)
    draws = [
        lambda: rng.lognormal(0, 1.5, 500),
        lambda: rng.standard_t(3, 500),
        lambda: rng.poisson(0.1, 500),
        lambda: rng.exponential(size=500) * (rng.random(500) < 0.02),
        lambda: rng.integers(100, size=500),
    ]
    columns = {f"c{i}": draws[i % 5]() for i in range(200)}
    assert sum(len(finding.columns) for finding in found(table(**columns))) <= 2


def test_the_column_with_minus_999_is_mended_and_not_dropped(shared):
    path = shared / "data/faults/minus_999.csv"
    before = nw.train(path, "fan", k=5)
    assert before.findings[0].message.endswith("--missing=-999")
    assert "--drop" not in str(before.findings)
    after = nw.train(path, "fan", k=5, reading=nw.ReadOptions(missing=["-999"]))
    assert after.findings == []
    assert after.holdout.scores["kappa"] > 0.6


@pytest.mark.parametrize("seed", range(1, 8))
def test_nor_is_it_dropped_whichever_side_of_the_split_the_codes_fall(shared, seed):
    model = nw.train(shared / "data/faults/minus_999.csv", "fan", k=5, seed=seed)
    assert "--drop" not in str(model.findings)


def test_nor_is_it_dropped_from_a_long_table():
    columns = table(2000)
    columns["y"] = columns["x"] > 0
    columns["x"][::20] = -999
    codes = [finding.code for finding in nw.train(columns, "y", k=5).findings]
    assert "missing_code" in codes
    assert "leak" not in codes


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_columns_neither_fail_nor_warn():
    awkward = {
        "huge": np.r_[np.arange(499) % 9, 1e300],
        "nearly_blank": np.r_[[np.nan] * 497, 1, 2, 9999],
        "only_codes": np.r_[[99, 999] * 250],
        "big_whole": np.r_[np.arange(499) % 9, 2**62],
    }
    [finding] = found(table(**awkward))
    assert finding.columns == ("huge", "big_whole")
