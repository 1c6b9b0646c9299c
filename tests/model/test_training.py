import dataclasses
import inspect

import numpy as np
import plain_knn
import polars as pl
import pytest

import nearwise as nw
from nearwise.model.options import TrainOptions


def codes(model):
    return [finding.code for finding in model.findings]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([True, False], "classification"),
        ([0.5, 2.25], "classification"),
        (range(10), "classification"),
        ([1.0, 2.0, 3.0], "classification"),
        (range(11), "regression"),
        ([0.5, 1, 2], "regression"),
    ],
)
def test_the_task_follows_the_target(values, task):
    y = [values[n % len(values)] for n in range(60)]
    model = nw.train({"x": np.sin(range(60)), "y": y}, "y")
    assert model.task == task
    assert task in str(model)


def test_whole_numbers_seen_too_rarely_are_a_number():
    table = {"x": np.sin(range(40)), "y": np.arange(40) % 10}
    assert nw.train(table, "y").task == "regression"
    assert nw.train(table, "y", task="classification").labels == list(range(10))


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [(1, 0, 1), (True, False, True), ("Yes", "No", "Yes"), ("<=50K", "high risk", "high risk")],
)
def test_labels_come_back_as_given(common, rare, positive):
    table = {"x": np.sqrt(range(60)), "y": [common] * 40 + [rare] * 20}
    model = nw.train(table, "y")
    predictions = model.predict({"x": [0, 9]})
    assert predictions["prediction"].to_list() == [common, rare]
    assert type(predictions["prediction"][0]) is type(common)
    assert set(predictions.columns) == {"prediction", f"p_{common}", f"p_{rare}"}
    assert model.positive == positive


def test_the_test_score_is_that_of_a_model_of_the_training_rows(customers):
    training, testing = nw.split(customers, "churn", seed=3)
    from_share = nw.train(customers, "churn", seed=3, auto=False)
    from_table = nw.train(training, "churn", test=testing, seed=3, auto=False)
    assert from_share.tuning.equals(from_table.tuning)
    assert from_share.holdout.scores == from_table.holdout.scores
    assert (len(from_share.predictor.rows), len(from_table.predictor.rows)) == (200, 160)
    assert "refitted on all 200 rows" in str(from_share)


def test_the_test_rows_teach_nothing(customers):
    _, testing = nw.split(customers, "churn")
    held = pl.col("customer").is_in(testing["customer"].implode())
    altered = customers.with_columns(
        bill=pl.when(held).then(1e6 * pl.col("bill")).otherwise("bill")
    )
    assert nw.train(altered, "churn").tuning.equals(nw.train(customers, "churn").tuning)


def test_rows_with_no_target_are_left_out_and_keep_the_numbering(customers):
    table = customers.with_columns(customers["churn"].clone().scatter([0, 5, 6], None))
    model = nw.train(table, "churn", k=1)
    assert "Left out 3 rows with no value for 'churn'." in map(str, model.findings)
    assert model.explain(table[10]).neighbors["row"].to_list() == [10]


def test_a_class_with_one_row_trains_with_a_finding(customers):
    table = customers.with_columns(customers["churn"].clone().scatter(9, "maybe"))
    model = nw.train(table, "churn")
    assert "rare_class" in codes(model)
    assert model.holdout.scores["balanced_accuracy"] > 0.6
    assert model.tuning["roc_auc"].min() > 0.5


@pytest.mark.parametrize("auto", [False, True])
def test_heavy_ties_take_linear_memory(auto):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=200_000)
    y = x ^ (rng.random(200_000) < 0.2)
    shares = nw.train({"x": x, "y": y}, "y", auto=auto).predict({"x": [0, 1]})["p_1"]
    expected = [y[x == 0].mean(), y[x == 1].mean()]
    np.testing.assert_allclose(shares, expected, atol=0.01 if auto else 1e-12)


def test_a_log_target_comes_back_in_its_own_units():
    table = {"x": [0.0, 1.0, 50.0], "price": [1, 100, 7]}
    model = nw.train(table, "log(price)", k=2, resampling=None, test=0)
    assert model.predict({"x": 0.5})["prediction"][0] == pytest.approx(10)
    assert model.evaluate({"x": 0.5, "price": 13}).scores["mae"] == pytest.approx(3)


def test_the_largest_k_winning_is_a_finding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    assert "k_at_edge" in codes(
        nw.train({"x": x, "y": x + 3 * rng.normal(size=500)}, "y", k=[1, 3, 5])
    )


@pytest.fixture
def rare_positives():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.06).astype(int)
    return pl.DataFrame(
        {"x": rng.normal(size=1500) + 1.5 * y, "w": rng.integers(4, size=1500), "y": y}
    )


def test_class_and_row_weights_match_brute_force(rare_positives):
    balance = nw.Balance(classes="balanced", rows="w")
    model = nw.train(rare_positives, "y", k=15, balance=balance, test=0)
    x, w, y = rare_positives.filter(pl.col("w") > 0).to_numpy().T
    weights = w / np.bincount(y.astype(int), w)[y.astype(int)]
    queries = np.linspace(-1, 3, 21)
    predicted = model.predict({"x": queries})
    shares, weighted = (
        np.array([plain_knn.average(abs(x - query), y, 15, row_weights=each) for query in queries])
        for each in (w, weights)
    )
    np.testing.assert_allclose(predicted["p_1"], shares)
    np.testing.assert_array_equal(predicted["prediction"], weighted > 0.5)
    np.testing.assert_array_equal(predicted["prediction"] == 1, shares > w @ y / w.sum())
    assert "zero_weight" in codes(model)


def test_a_tuned_threshold_finds_the_rare_class(rare_positives):
    options = {"k": 35, "score": "balanced_accuracy", "recipe": nw.Recipe(drop="w")}
    plain = nw.train(rare_positives, "y", **options)
    tuned = nw.train(rare_positives, "y", balance=nw.Balance(threshold="tune"), **options)
    assert (
        tuned.holdout.scores["balanced_accuracy"] > plain.holdout.scores["balanced_accuracy"] + 0.1
    )
    predictions = tuned.predict(rare_positives)
    assert (predictions["prediction"] == (predictions["p_1"] >= tuned.threshold)).all()
    at_half = tuned.tuning.filter(threshold=0.5)
    assert at_half["kappa"][0] == plain.tuning["kappa"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "chrun"}, "Did you mean 'churn'"),
        ({"target": "log(plan)"}, "Classes have no log"),
        ({"score": "auc"}, "Did you mean 'roc_auc' or 'pr_auc'"),
        ({"score": "rmse"}, "is classification, which rmse does not score"),
        ({"task": "regression"}, "Regression needs numbers, and 'churn' is text"),
        ({"positive": "maybe"}, "not one of the classes"),
        ({"target": "bill", "positive": 1}, "predicted as a number"),
        ({"k": 0}, "k must be a whole number of at least 1, not 0"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"k": []}, "k is an empty list"),
        ({"k": [3, 5], "resampling": None}, "nothing to choose a setting by"),
        ({"k": 161, "resampling": None}, "k = 161 is more than the 160 rows"),
        ({"weights": "distnce"}, "Did you mean 'distance'"),
        ({"p": 3}, "p is the power of distance 'minkowski'"),
        ({"select": "worst"}, "select cannot be 'worst'"),
        ({"test": 1}, "test must be a share from 0 to below 1"),
        ({"test": None}, "test must be a share"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"group": "churn"}, "cannot also be the group column"),
        ({"time": "plan"}, "'plan' is text, whose order in time is unknown"),
        ({"recipe": {"drop": "bill"}}, r"recipe must be nw.Recipe"),
        ({"balance": nw.Balance(classes={"ye": 2})}, "Did you mean 'yes'"),
        ({"balance": nw.Balance(rows="plan")}, "must be a number of 0 or more, and row 0"),
        (
            {"target": "plan", "balance": nw.Balance(threshold=0.3)},
            "needs a target with two classes",
        ),
    ],
)
def test_bad_options_are_refused(customers, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train(customers, **{"target": "churn"} | options)


@pytest.mark.parametrize(
    ("columns", "target", "message"),
    [
        ({"y": ["a"] * 4}, "y", "'y' is 'a' in every row"),
        ({"y": [1.0, None, None, None]}, "y", "has 1 usable row"),
        ({"y": [1, 2, np.inf, 4.0]}, "y", "'y' is infinite in row 2"),
        ({"y": [3, 0, 1, 4]}, "log(y)", "log of 'y' is undefined in row 1"),
        ({"y": [None, 0, 1, 1], "x": [1, 2, 3, -np.inf]}, "y", r"'x'.*row 3"),
    ],
)
def test_bad_tables_are_refused(columns, target, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train({"x": [1.5, 2.5, 4.0, 9.0]} | columns, target)


def test_too_many_classes_are_refused():
    with pytest.raises(nw.NearwiseError, match="limit is 50,000 classes"):
        nw.train({"x": np.sin(range(50_001)), "y": [f"c{n}" for n in range(50_001)]}, "y")


def test_the_summary_fits_one_screen(model):
    lines = str(model).splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert f"Which k won: {model.k}" in lines


def test_the_options_have_the_names_and_defaults_of_train():
    defaults = {name: each.default for name, each in inspect.signature(nw.train).parameters.items()}
    options = {field.name: field.default for field in dataclasses.fields(TrainOptions)}
    assert options == {n: v for n, v in defaults.items() if n not in ("data", "target", "executor")}


def test_a_generator_of_k_is_tuned_and_recorded(customers):
    model = nw.train(customers, "churn", k=(k for k in (3, 9)), audit=False)
    assert model.tuning["k"].to_list() == [3, 9]
    assert "k=[3, 9]" in model.record.call
