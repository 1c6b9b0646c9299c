"""Planted leaks are found, and honest tables are left alone, by `audit` and within `train`."""

import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

import nearwise as nw
from nearwise.checks import audit_training
from nearwise.tuning import Dataset, ParameterGrid, hold_out

N = 600


def as_in_train(data, target, recipe=None, seed=0, **options):
    """The audit as `train` runs it."""
    data = Dataset.of(nw.read(data), target, recipe=recipe, **options)
    training = data.take(hold_out(data.partition, 0.2, seed)[0])
    score = "roc_auc" if data.outcome.labels else "rmse"
    return audit_training(training, ParameterGrid.of(7).settings()[0], score, seed)


def in_full(data, target, recipe=None, **options):
    return nw.audit(data, target, recipe, k=7, **options)


both_ways = pytest.mark.parametrize("audited", [as_in_train, in_full])


def flagged(result, code="leak"):
    return {column for f in result.findings if f.code == code for column in f.columns}


def message(result, code="leak"):
    return next(f.message for f in result.findings if f.code == code)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, columns=3, rows=N):
    return {f"noise{i}": rng.normal(size=rows) for i in range(columns)}


def flipped(rng, y, share):
    return y ^ (rng.random(len(y)) < share)


@both_ways
@pytest.mark.parametrize("leak", [lambda y: 2 * y, np.log, lambda y: -(y**3)])
def test_a_monotone_function_of_a_skewed_target(audited, leak, rng):
    y = rng.lognormal(0, 3, N)
    assert flagged(audited(noise(rng) | {"leak": leak(y), "y": y}, "y")) == {"leak"}


@both_ways
def test_a_copy_of_a_trending_target_under_forward_folds(audited, rng):
    y = np.arange(N) + rng.normal(0, 3, N)
    table = noise(rng) | {"day": np.arange(N), "leak": 2 * y, "y": y}
    assert flagged(audited(table, "y", time="day")) == {"leak"}


@both_ways
@pytest.mark.parametrize("classes", [2, 5])
def test_a_number_missing_exactly_when_y_is_1(audited, classes, rng):
    y = rng.integers(classes, size=N)
    hidden = np.where(y == 1, np.nan, rng.integers(3, size=N))  # the median is a usual value
    result = audited(noise(rng) | {"hidden": hidden, "y": y}, "y")
    assert flagged(result) == {"hidden"}
    told = ["where it is blank, 'y' is 1", "where it is filled in, 'y' is 0"]
    assert any(fact in message(result) for fact in told)


@both_ways
@pytest.mark.parametrize("blank", [lambda y: y == 0, lambda y: y > 1])
def test_a_blank_that_tells_a_number(audited, blank, rng):
    y = rng.normal(size=N).clip(0)
    table = noise(rng) | {"paid": np.where(blank(y), np.nan, rng.normal(size=N)), "y": y}
    assert flagged(audited(table, "y")) == {"paid"}


@both_ways
def test_blanks_that_only_lean_to_a_class_are_no_leak(audited, rng):
    y = rng.integers(2, size=N)
    blank = rng.random(N) < np.where(y, 0.4, 0.1)
    table = noise(rng) | {"income": np.where(blank, np.nan, rng.normal(size=N)), "y": y}
    assert not flagged(audited(table, "y"))


@pytest.mark.parametrize("wrong", [0, 0.02])
def test_a_leak_drowned_among_2000_columns(wrong, rng):
    y = rng.random(300) < 0.5
    table = noise(rng, 2000, 300) | {"leak": flipped(rng, y, wrong) + rng.random(300) / 2, "y": y}
    result = as_in_train(table, "y")
    assert flagged(result) == {"leak"}
    assert len(result.importance) < 50
    assert len(result.importance) + result.unmeasured == 2001


@pytest.mark.parametrize("positives", [2, 5, 25])
def test_no_noise_column_is_flagged_by_luck(positives, rng):
    table = noise(rng, 1000, 50) | {"y": np.arange(50) < positives}
    assert as_in_train(table, "y").findings == []


@both_ways
def test_a_leak_of_a_rare_class(audited, rng):
    y = np.arange(3000) % 100 == 0
    table = noise(rng, 2, 3000) | {"leak": y + rng.random(3000) / 2, "y": y}
    assert flagged(audited(table, "y")) == {"leak"}


@both_ways
@pytest.mark.parametrize(("rows", "wrong", "copied"), [(N, 0, 1), (200, 0.02, 1), (N, 0.02, 0)])
def test_a_redundant_pair(audited, rows, wrong, copied, rng):
    y = rng.random(rows) < 0.5
    first = flipped(rng, y, wrong)
    second = first if copied else flipped(rng, y, wrong)
    table = noise(rng, 3, rows) | {"a": first, "b": np.where(second, "on", "off"), "y": y}
    assert flagged(audited(table, "y")) == {"a", "b"}


@both_ways
def test_a_leak_with_more_levels_than_lumping_keeps(audited, rng):
    level = rng.integers(300, size=3000)
    table = noise(rng, 2, 3000) | {"reason": [f"r{n}" for n in level], "y": level % 2}
    assert flagged(audited(table, "y")) == {"reason"}
    assert flagged(audited(table | {"site": level}, "y", group="site")) == set()


@both_ways
@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_one_honest_column_that_does_all_the_work(audited, task, rng):
    x = rng.normal(size=N)
    y = x + rng.normal(0, 0.45, N)
    table = noise(rng) | {"x": x, "y": y > 0 if task == "classes" else y}
    assert audited(table, "y").findings == []


@both_ways
@pytest.mark.parametrize("seed", range(5))
def test_iris_has_no_findings(audited, seed):
    iris = load_iris()
    table = dict(zip(iris.feature_names, iris.data.T, strict=True)) | {"species": iris.target}
    assert audited(table, "species", seed=seed).findings == []


@pytest.mark.parametrize("name", ["it's $(x)", "two\nlines\x1b", "long " * 30 + "name", "done?"])
def test_the_option_can_be_pasted_and_removes_the_leak(name, rng):
    y = rng.integers(2, size=N)
    table = pl.DataFrame(noise(rng) | {name: 2 * y, "y": y})
    text = message(as_in_train(table, "y"))
    [word] = shlex.split(text[text.index("--drop") :])
    option, pattern = word.split("=", 1)
    assert option == "--drop"
    after = as_in_train(table, "y", nw.Recipe(drop=pattern))
    assert after.findings == []
    assert set(after.importance["column"]) == {"noise0", "noise1", "noise2"}


def test_long_names_with_one_stem_share_an_option(rng):
    y, stem = rng.integers(2, size=N), "score_from_last_years_model_of_"
    table = noise(rng) | {stem + "yes": y, stem + "no": 1 - y, "y": y}
    assert message(as_in_train(table, "y")).endswith("drop them: --drop='score_from_last_years_*'")


@both_ways
def test_noise_that_drags_the_model_down_does_not_flag_an_honest_column(audited, rng):
    y = rng.random(N) < 0.5
    honest = {"a": flipped(rng, y, 0.03), "b": flipped(rng, y, 0.09)}
    table = noise(rng, 30) | honest | {"y": y}
    assert not flagged(audited(table, "y"))


def test_the_message_gives_both_scores_and_asks(rng):
    y = rng.integers(2, size=N)
    result = in_full(noise(rng) | {"leak": 2 * y, "y": y}, "y")
    without = result.importance.filter(column="leak")["without"].item()
    assert message(result) == (
        "'leak' all but gives away 'y': alone it scores kappa 1.00. A quick plain kNN scores kappa "
        f"{result.full:.2f} with it and {without:z.2f} without. Will this be known when you "
        "predict? If not, drop it: --drop=leak"
    )


def sites(rng, count, chance_of_1):
    """Rows from sites that differ in their outcomes, each with its own spot on two dials."""
    site = rng.integers(count, size=N)
    return noise(rng, 1) | {
        "site": [f"secret{n}" for n in site],
        "dial1": site % 3 + rng.normal(0, 0.1, N),
        "dial2": site // 3 + rng.normal(0, 0.1, N),
        "y": rng.random(N) < chance_of_1(site),
    }


@both_ways
def test_columns_that_stand_in_together_for_groups_that_span_the_classes(audited, rng):
    table = sites(rng, 9, lambda site: np.where(site % 2, 0.85, 0.15))
    result = audited(table, "y", nw.Recipe(drop="site"))
    assert flagged(result, "proxy") == {"site"}
    assert message(result, "proxy").endswith("by grouped folds: --group site")
    assert "secret" not in str(result.to_state())
    assert not flagged(audited(table, "y", nw.Recipe(drop="site"), group="site"), "proxy")


@both_ways
def test_a_column_that_stands_in_for_groups_of_one_class_each(audited, rng):
    result = audited(sites(rng, 3, lambda site: site == 0), "y", nw.Recipe(drop="site"))
    assert flagged(result, "proxy") == {"dial1", "site"}
    assert "cannot tell the two apart" in message(result, "proxy")
    assert "--group" not in message(result, "proxy")


@both_ways
def test_no_proxy_for_a_column_that_does_not_predict_the_target(audited, rng):
    result = audited(sites(rng, 3, lambda site: 0.5), "y", nw.Recipe(drop="site"))
    assert not flagged(result, "proxy")


@both_ways
def test_a_good_model_is_no_proxy_for_a_dropped_copy_of_its_target(audited, rng):
    table = noise(rng, 2)
    y = table["noise0"] + table["noise1"] > 0
    assert audited(table | {"copy": 2 * y, "y": y}, "y", nw.Recipe(drop="copy")).findings == []


@pytest.mark.parametrize(
    ("file", "target", "leaks"),
    [
        ("course/pinot.csv", "province", ["taster_name"]),
        ("messy/titanic3.xls", "survived", ["boat", "body"]),
        ("messy/bank_churners.csv", "Attrition_Flag", ["mon_1", "mon_2"]),
        ("course/presidential.csv", "Win/Loss", []),
        ("messy/penguins.csv", "species", []),
        ("suite/diamonds.parquet", "price", []),
        ("suite/letter.parquet", "lettr", []),
        ("suite/telco.parquet", "Churn", []),
    ],
)
def test_public_tables(shared, file, target, leaks, recwarn):
    table = nw.read(shared / "data" / file)
    expected = {name for name in table.columns if name.endswith(tuple(leaks))}
    assert len(expected) == len(leaks)
    for seed in range(2):
        assert flagged(as_in_train(table, target, seed=seed)) == expected


def test_the_pinot_descriptions_stand_in_for_the_taster(shared):
    pinot = nw.read(shared / "data/course/pinot.csv")
    with_text = as_in_train(pinot, "province", nw.Recipe(drop="taster_name", text="description"))
    assert flagged(with_text, "proxy") == {"description", "taster_name"}
    assert "cannot tell the two apart" in message(with_text, "proxy")
    assert as_in_train(pinot, "province", nw.Recipe(drop="taster_name")).findings == []
