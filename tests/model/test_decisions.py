"""Row-level predictions, segments, costs, thresholds and functions as scores."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.neighbors import KNeighborsRegressor

import nearwise as nw

COSTS = {"yes": 6, "no": 1}
BOTH = pytest.mark.parametrize("auto", [False, True])


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.nw")
    return nw.load(tmp_path / "model.nw")


def cost_of(actual, predicted, costs):
    return np.mean([costs.get(a, 1) * (a != p) for a, p in zip(actual, predicted, strict=True)])


@pytest.fixture(scope="module")
def fresh(customers):
    return customers.with_columns(pl.col("tenure") * 1.07, pl.col("bill") + 3)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "blend"])
def costed(request, customers):
    balance = nw.Balance(costs=COSTS)
    return nw.train(customers, "churn", id="customer", balance=balance, auto=request.param)


def test_every_row_is_predicted_once_under_its_source_number(costed, customers, tmp_path):
    tested, folded = costed.holdout.predictions, costed.out_of_fold
    assert tested.columns == ["row", "customer", "actual", "prediction", "p_no", "p_yes"]
    both = pl.concat([tested, folded]).sort("row")
    assert both["row"].to_list() == list(range(200))
    assert both.select("customer", "actual").rows() == customers.select("customer", "churn").rows()
    assert costed.holdout.scores["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(tested["actual"], tested["p_yes"])
    )
    loaded = reloaded(costed, tmp_path)
    assert_frame_equal(loaded.out_of_fold, folded)
    assert (str(loaded), loaded.to_dict()) == (str(costed), costed.to_dict())
    assert len(json.loads(json.dumps(costed.to_dict()))["holdout"]["predictions"]) == 40


def test_out_of_fold_is_what_scikit_learn_predicts_from_the_other_rows(customers):
    table = customers.select("tenure", "bill")
    rows = np.arange(200)
    pairs = [(rows[rows % 4 != fold], rows[rows % 4 == fold]) for fold in range(4)]
    table = table.with_columns(pl.col("tenure") + np.random.default_rng(0).random(200) / 100)
    model = nw.train(table, "bill", k=5, resampling=pairs, test=0)
    x, y = table.select("tenure").to_numpy(), table["bill"].to_numpy()
    for fitted, held in pairs:
        expected = KNeighborsRegressor(5).fit(x[fitted], y[fitted]).predict(x[held])
        assert model.out_of_fold["prediction"][held].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("resampling", [nw.Bootstrap(8), nw.CV(5, 3), nw.LeaveOneOut()])
def test_no_row_is_out_of_fold_twice(customers, resampling):
    model = nw.train(customers, "churn", k=5, resampling=resampling, audit=False)
    assert model.out_of_fold["row"].is_unique().all()
    assert not set(model.out_of_fold["row"]) & set(model.holdout.predictions["row"])


def test_the_time_is_kept_unless_it_was_dropped(customers, tmp_path):
    days = [date(2020, 1, 1) + timedelta(n) for n in range(200)]
    table = customers.with_columns(day=pl.Series(days))
    model = reloaded(nw.train(table, "churn", k=5, time="day"), tmp_path)
    assert model.holdout.predictions["day"].to_list() == days[160:]
    model = nw.train(table, "churn", k=5, time="day", recipe=nw.Recipe(drop="day"))
    assert "day" not in model.holdout.predictions.columns + model.out_of_fold.columns


def test_a_separate_test_table_has_predictions_that_are_not_saved(customers, tmp_path):
    model = nw.train(customers[:150], "churn", k=5, id="customer", test=customers[150:])
    assert model.holdout.predictions["customer"].to_list() == customers["customer"][150:].to_list()
    assert reloaded(model, tmp_path).holdout.predictions is None


def test_scores_by_a_column_match_those_of_its_rows(costed, customers):
    rows = pl.concat([costed.out_of_fold, costed.holdout.predictions]).sort("row")
    by_plan = costed.scores_by("plan")
    assert by_plan["level"].to_list() == ["basic", "plus", "pro"]
    for level in by_plan.to_dicts():
        own = rows.filter(customers["plan"] == level["level"])
        assert level["n"] == len(own)
        assert level["accuracy"] == pytest.approx((own["actual"] == own["prediction"]).mean())
        assert level["cost"] == pytest.approx(cost_of(own["actual"], own["prediction"], COSTS))
        assert level["mean_predicted"] == pytest.approx(own["p_yes"].mean())
    assert costed.scores_by("bill")["n"].to_list() == [40] * 5


def test_the_training_table_lends_a_column_and_keeps_the_honest_predictions(customers, tmp_path):
    table = customers.with_columns(site=pl.when(pl.col("bill") > 50).then(pl.col("plan")))
    table.write_csv(path := tmp_path / "table.csv")
    model = nw.train(path, "tenure", k=1, recipe=nw.Recipe(drop="site"))
    with pytest.raises(nw.NearwiseError, match="holds no values of 'site'"):
        model.scores_by("site")
    by_site = model.scores_by("site", path)
    rows = pl.concat([model.out_of_fold, model.holdout.predictions]).sort("row")
    blank = rows.filter(table["site"].is_null())
    assert by_site["level"][-1] is None
    assert by_site["mae"][-1] == pytest.approx((blank["actual"] - blank["prediction"]).abs().mean())


@pytest.mark.parametrize("labels", [[False, True], [0, 1], [0.5, 1.5]])
def test_labels_of_any_type_have_costs_and_segments(customers, tmp_path, labels):
    table = customers.with_columns(pl.col("churn").replace_strict(["no", "yes"], labels))
    model = nw.train(table, "churn", k=9, balance=nw.Balance(costs={labels[1]: 3}), test=0)
    model, rows = reloaded(model, tmp_path), model.out_of_fold
    expected, by_plan = (
        cost_of(rows["actual"], rows["prediction"], {labels[1]: 3}),
        model.scores_by("plan"),
    )
    assert np.average(by_plan["cost"], weights=by_plan["n"]) == pytest.approx(expected)
    assert model.thresholds(model.threshold)["cost"].item() == pytest.approx(expected)


def test_segments_survive_a_class_that_is_added_or_was_never_seen(model, fresh):
    unsure = fresh.with_columns(fresh["churn"].clone().scatter(range(20), "maybe"))
    by_plan = model.scores_by("plan", unsure)
    accuracy = np.average(by_plan["accuracy"], weights=by_plan["n"])
    assert accuracy == pytest.approx(model.evaluate(unsure).scores["accuracy"])
    with pytest.warns(nw.NearwiseWarning, match="new class"):
        larger = model.add(unsure)
    assert larger.scores_by("plan")["accuracy"].equals(model.scores_by("plan")["accuracy"])


def test_new_rows_are_scored_by_any_column(model, fresh, tmp_path):
    fresh.with_columns(week=pl.int_range(200) % 11).write_csv(path := tmp_path / "new.csv")
    evaluation = model.evaluate(path, by="week")
    assert evaluation.segments["level"].to_list() == list(map(str, range(11)))
    right = model.predict(fresh)["prediction"] == fresh["churn"]
    assert evaluation.segments["accuracy"][3] == pytest.approx(right[3::11].mean())
    assert_frame_equal(model.scores_by("week", path), evaluation.segments)
    assert "Scores by 'week'" in str(evaluation)


@BOTH
def test_costs_choose_the_least_expected_cost_among_three_classes(customers, fresh, auto):
    costs = {"basic": 1, "plus": 2.5, "pro": 1.7}
    model = nw.train(customers, "plan", balance=nw.Balance(costs=costs), auto=auto)
    predicted = model.predict(fresh)
    risks = predicted.drop("prediction").to_numpy() * list(costs.values())
    expected_costs = risks.sum(axis=1, keepdims=True) - risks
    chosen = [model.labels.index(label) for label in predicted["prediction"]]
    assert expected_costs[np.arange(200), chosen] == pytest.approx(expected_costs.min(axis=1))
    assert model.evaluate(fresh).scores["cost"] == pytest.approx(
        cost_of(fresh["plan"], predicted["prediction"], costs)
    )


def test_the_summary_sets_the_cost_beside_the_best_blanket_rule(costed):
    rows, holdout = costed.holdout.predictions, costed.holdout
    blanket = min(cost_of(rows["actual"], [label] * len(rows), COSTS) for label in COSTS)
    assert holdout.scores["cost"] == pytest.approx(
        cost_of(rows["actual"], rows["prediction"], COSTS)
    )
    assert holdout.baseline["cost"] == pytest.approx(blanket)
    assert costed.baselines.filter(model="guessing")["cost"].item() == pytest.approx(blanket)
    assert costed.threshold == pytest.approx(1 / 7)
    assert "blanket rule" in " ".join(str(costed).split())
    assert len(str(costed).splitlines()) <= 40


def test_no_threshold_is_tuned_on_top_of_costs(customers):
    rare = customers.filter((pl.col("churn") == "no") | (pl.int_range(200) % 3 == 0))
    model = nw.train(rare, "churn", balance=nw.Balance(costs=COSTS), score="f1")
    assert model.threshold == pytest.approx(1 / 7)
    assert "threshold" not in model.tuning.columns
    assert "imbalance" not in [finding.code for finding in model.findings]


def test_thresholds_count_the_out_of_fold_rows(costed):
    rows, table = costed.out_of_fold, costed.thresholds()
    assert len(table) == 102
    actual = (rows["actual"] == "yes").to_numpy()
    for cut in table[::9].to_dicts():
        flagged = rows["p_yes"].to_numpy() >= cut["threshold"] - 1e-12
        counts = metrics.confusion_matrix(actual, flagged).ravel().tolist()
        names = "true_negatives", "false_positives", "false_negatives", "true_positives"
        assert [cut[name] for name in names] == counts
        assert cut["cost"] == pytest.approx((counts[1] + 6 * counts[2]) / len(rows))
        if flagged.any():
            assert cut["lift"] == pytest.approx(actual[flagged].mean() / actual.mean())
    assert costed.thresholds(0, costs={"no": 2})["cost"].item() == pytest.approx(
        2 * (~actual).mean()
    )


def test_a_threshold_moves_the_decision_and_not_the_probabilities(costed, fresh, tmp_path):
    usual, moved = costed.predict(fresh), costed.predict(fresh, threshold=0.61)
    assert_frame_equal(usual.drop("prediction"), moved.drop("prediction"))
    assert (moved["prediction"] == "yes").equals(moved["p_yes"] >= 0.61)
    accuracy = (moved["prediction"] == fresh["churn"]).mean()
    assert costed.evaluate(fresh, threshold=0.61).scores["accuracy"] == pytest.approx(accuracy)
    costed.predict_to(fresh, tmp_path / "out.csv", threshold=0.61)
    assert pl.read_csv(tmp_path / "out.csv")["prediction"].equals(moved["prediction"])


@pytest.mark.parametrize(
    ("target", "function", "name", "same_as"),
    [
        ("bill", metrics.mean_absolute_error, "custom_loss", "mae"),
        ("bill", metrics.r2_score, "custom_score", "r2"),
        ("churn", metrics.roc_auc_score, "custom_score", "roc_auc"),
        (
            "plan",
            lambda actual, predicted: np.mean(actual == predicted),
            "custom_score",
            "accuracy",
        ),
    ],
)
def test_a_function_tunes_like_the_score_it_equals(
    customers, tmp_path, target, function, name, same_as
):
    model = nw.train(customers, target, score=function, k=[1, 5, 15, 41])
    assert model.k == nw.train(customers, target, score=same_as, k=[1, 5, 15, 41]).k
    assert model.tuning[name].to_numpy() == pytest.approx(model.tuning[same_as].to_numpy())
    assert model.holdout.scores[name] == pytest.approx(model.holdout.scores[same_as])
    assert model.holdout.baseline[name] == pytest.approx(model.holdout.baseline[same_as])
    assert str(reloaded(model, tmp_path)) == str(model)


def test_a_function_sets_the_threshold_of_a_blend(customers):
    def profit(actual, predicted):
        return np.sum((predicted == "yes") * np.where(actual == "yes", 9, -1))

    rare = customers.filter((pl.col("churn") == "no") | (pl.int_range(200) % 2 == 0))
    model = nw.train(rare, "churn", score=profit)
    rows = model.holdout.predictions
    assert model.threshold < 0.5
    assert model.holdout.scores["custom_score"] == profit(
        *rows["actual", "prediction"].to_numpy().T
    )
    assert "score=profit" in model.record.call


def test_top_gives_the_likeliest_labels(customers, fresh):
    model = nw.train(customers, "plan", k=6)
    full, top = model.predict(fresh), model.predict(fresh, top=2)
    assert top.columns == ["prediction", "label_1", "probability_1", "label_2", "probability_2"]
    assert top["label_1"].equals(full["prediction"])
    expected = -np.sort(-full.drop("prediction").to_numpy(), axis=1)[:, :2]
    assert top["probability_1", "probability_2"].to_numpy() == pytest.approx(expected)
    for whole, some in zip(full.to_dicts(), top.to_dicts(), strict=True):
        assert whole[f"p_{some['label_2']}"] == some["probability_2"]
    assert model.predict(fresh[0], top=9).width == 7


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("churn", {"score": "cost"}, "needs the cost of each mistake"),
        ("churn", {"balance": nw.Balance(costs={"yse": 2})}, "cost for 'yse', which is not a"),
        ("bill", {"balance": nw.Balance(costs={1: 2})}, "Costs need classes"),
        ("bill", {"score": lambda actual: 1}, "function given as score failed"),
        ("bill", {"score": lambda actual, predicted: 1}, "cannot tell them apart"),
    ],
)
def test_bad_training_options_are_refused(customers, target, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train(customers, target, k=5, **options)


def test_bad_decisions_are_refused(model, customers, tissues):
    numbers = nw.train(customers, "bill", k=5, audit=False)
    for call, message in [
        (lambda: nw.Balance(costs={"yes": -1}), "each above 0"),
        (lambda: nw.Balance(costs=COSTS, threshold="tune"), "already decide"),
        (lambda: model.predict(customers[0], threshold=30), "probability from 0 to 1"),
        (lambda: model.scores_by("plna"), "no column 'plna'"),
        (numbers.thresholds, "two classes"),
        (lambda: numbers.predict(customers[0], top=2), "lists classes"),
        (tissues.thresholds, "no resampling"),
    ]:
        with pytest.raises(nw.NearwiseError, match=message):
            call()
