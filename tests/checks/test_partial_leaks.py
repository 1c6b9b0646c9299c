"""Leaks that no column shows by a near-perfect score: pure values, noisy copies and formulas."""

import numpy as np
import polars as pl
import pytest

import nearwise as nw

N = 2000
SEEDS = range(3)

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")


def honest_table(seed, positives=0.5):
    """A table whose honest kappa is about 0.3."""
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=N) for name in ("x", "z", "w")}
    risk = table["x"] + 0.5 * table["z"] + rng.normal(0, 1.8, N)
    y = (risk > np.quantile(risk, 1 - positives)).astype(int)
    return table | {"y": y}, y, rng


def findings(table, target="y", code="leak", **options):
    model = nw.train(table, target, k=15, **options)
    return [finding for finding in model.findings if finding.code == code]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("positives", [0.1, 0.5, 0.8])
def test_a_level_that_occurs_with_one_outcome_only(seed, positives):
    table, y, rng = honest_table(seed, positives)
    cancelled = (y == 1) & (rng.random(N) < 0.7)
    table["status"] = np.where(cancelled, "cancelled", rng.choice(["active", "paused"], N))
    [leak] = findings(table)
    assert leak.columns == ("status",)
    assert "where it is 'cancelled', 'y' is 1" in leak.message
    assert findings(table, recipe=nw.Recipe(drop="status")) == []


def test_several_small_levels_with_one_outcome_are_joined():
    table, y, rng = honest_table(0)
    ended = rng.choice(["cancelled", "refunded", "disputed", "lapsed"], N)
    running = rng.choice(["active", "paused"], N)
    table["status"] = np.where((y == 1) & (rng.random(N) < 0.6), ended, running)
    [leak] = findings(table)
    assert "'cancelled'" in leak.message
    assert "'lapsed'" in leak.message


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.4, 0.7, 1])
def test_a_number_that_is_zero_unless_y_is_1(seed, share):
    table, y, rng = honest_table(seed, 0.3)
    table["refund"] = y * (rng.random(N) < share) * rng.lognormal(3, 1, N)
    assert [leak.columns for leak in findings(table)] == [("refund",)]


def test_two_partial_leaks_do_not_excuse_each_other():
    table, y, rng = honest_table(0)
    table["status"] = np.where(y * (rng.random(N) < 0.7), "cancelled", "active")
    table["refund"] = y * (rng.random(N) < 0.7) * rng.lognormal(3, 1, N)
    assert {leak.columns for leak in findings(table)} == {("status",), ("refund",)}


def test_a_value_that_settles_a_number():
    table, y, rng = honest_table(0)
    table["y"] = y * rng.lognormal(3, 1, N)
    table["closed"] = np.where((y == 0) & (rng.random(N) < 0.7), "no claim", "open")
    [leak] = findings(table)
    assert "where it is 'no claim', 'y' is 0" in leak.message


def test_a_pure_level_of_a_few_groups_could_be_luck():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(10), 60)
    table = {"site": site, "x": rng.normal(size=600), "coastal": site < 3, "y": site < 5}
    assert [
        leak.columns for leak in findings(table, recipe=nw.Recipe(drop="site"), group="site")
    ] == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("positives", [0.1, 0.3, 0.5])
def test_the_target_with_8_percent_flipped(seed, positives):
    table, y, rng = honest_table(seed, positives)
    table["copy"] = np.where(y ^ (rng.random(N) < 0.08), "b", "a")
    assert [leak.columns for leak in findings(table)] == [("copy",)]


@pytest.mark.parametrize("classes", [True, False])
def test_a_copy_of_many_classes_or_of_a_number_with_some_values_swapped(classes):
    table, _, rng = honest_table(0)
    y = table["x"] + rng.normal(0, 1.5, N)
    y = np.digitize(y, [-2, 0, 2]) if classes else y
    copy = np.where(rng.random(N) < 0.125, rng.permutation(y), y)
    [leak] = findings(table | {"y": y, "copy": copy})
    assert leak.columns == ("copy",)
    assert "noisy copy" in leak.message


def test_a_noisy_copy_that_is_blurred_into_a_measurement():
    table, y, rng = honest_table(0)
    table["score"] = (y ^ (rng.random(N) < 0.08)) + rng.random(N) / 2
    assert [leak.columns for leak in findings(table)] == [("score",)]


@pytest.mark.parametrize("seed", SEEDS)
def test_honest_columns_are_left_alone(seed):
    table, y, rng = honest_table(seed)
    table["symptom"] = y ^ (rng.random(N) < 0.22)
    table["rare_level"] = np.where((y == 1) & (rng.random(N) < 0.06), "rare", "usual")
    assert findings(table) == []


@pytest.mark.parametrize("spoiled", [False, True])
@pytest.mark.parametrize(
    ("formula", "relation"),
    [
        (lambda a, b: a + b, "their sum"),
        (lambda a, b: a - b, "their difference"),
        (lambda a, b: (1.2 * a + 3 * b).round(2), "their weighted sum"),
        (lambda a, b: a * b, "their product"),
        (lambda a, b: a / b, "their ratio"),
    ],
)
def test_a_target_that_follows_from_two_columns(formula, relation, spoiled):
    table, _, rng = honest_table(0)
    a, b = rng.uniform(10, 100, (2, N))
    y = formula(a, b)
    if spoiled:
        y[::50] *= 1.3
        a[::7], b[::300] = np.nan, 9999
    [leak] = findings(table | {"A": a, "B": b, "y": y})
    assert leak.columns == ("A", "B")
    assert relation in leak.message
    assert leak.message.endswith("--drop=A or --drop=B")
    assert findings(table | {"A": a, "B": b, "y": y}, recipe=nw.Recipe(drop="B")) == []


@pytest.mark.parametrize("time", [None, "admission"])
@pytest.mark.parametrize(("unit", "longest"), [("D", 30), ("D", 7), ("ms", 30)])
def test_a_stay_is_discharge_less_admission(unit, longest, time):
    table, _, rng = honest_table(0)
    day = np.timedelta64(1, "D").astype(f"m8[{unit}]").astype(int)
    admission = np.datetime64("2020-01-01", unit) + rng.integers(1500 * day, size=N)
    stay = rng.integers(day, longest * day, N)
    table |= {"admission": admission, "discharge": admission + stay, "y": stay // day}
    [leak] = findings(pl.DataFrame(table), time=time)
    assert leak.columns == ("admission", "discharge")
    assert "their difference" in leak.message
    assert ("--drop=admission" in leak.message) == (time is None)


def test_a_sum_with_honest_noise_is_no_formula():
    table, _, rng = honest_table(0)
    assert findings(table | {"y": table["x"] + table["z"] + rng.normal(0, 0.15, N)}) == []


@pytest.mark.parametrize("others_know", [False, True])
def test_columns_that_are_blank_together_share_a_finding(others_know):
    table, y, rng = honest_table(0)
    blank = (y == 1) & (table["x"] > 0.5 if others_know else rng.random(N) < 0.3)
    if others_know:
        table["y"] = (table["x"] > 0).astype(int)
        table["twin"] = table["x"] + rng.normal(0, 0.1, N)
    table |= {name: np.where(blank, np.nan, rng.normal(size=N)) for name in "abc"}
    codes = [f.code for f in nw.train(table, "y", k=15).findings if {*"abc"} & {*f.columns}]
    assert codes == ["informative_missing" if others_know else "leak"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_soybean_blanks_are_no_leak(shared, seed):
    found = nw.train(shared / "data/projects/soybean.csv", "Class", k=5, seed=seed).findings
    assert [f.columns for f in found if f.code == "leak"] == []
    [blanks] = [f for f in found if f.code == "informative_missing"]
    assert {"crop.hist", "plant.growth", "stem"} <= set(blanks.columns)


@pytest.mark.parametrize("seed", range(2, 6))
def test_the_titanics_body_is_a_leak_at_any_seed(shared, seed):
    leaks = findings(shared / "data/messy/titanic3.xls", "survived", seed=seed)
    assert [leak.columns for leak in leaks] == [("boat",), ("body",)]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("adult", "class"),
        ("ames", "SalePrice"),
        ("churners", "Attrition_Flag"),
        ("covertype", "Cover_Type"),
        ("email", "spam"),
        ("mortgage", "deny"),
        ("mpg", "mpg"),
        ("orange_juice", "Purchase"),
    ],
)
def test_honest_public_tables_with_nearly_pure_levels(shared, name, target):
    path = shared / f"data/suite/{name}.parquet"
    assert findings(path, target, resampling=None) == []


def test_a_level_that_only_confirms_the_common_class_is_quiet_at_any_seed(shared):
    email = nw.read(shared / "data/suite/email.parquet")
    assert email.filter(sent_email=1)["spam"].n_unique() == 1
    for seed in range(12):
        assert findings(email, "spam", resampling=None, seed=seed) == []
