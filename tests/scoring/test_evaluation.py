import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from nearwise import Finding, NearwiseError
from nearwise.scoring import (
    ClassTally,
    NumberTally,
    evaluation_from_state,
    score_classes,
    score_numbers,
    tallies,
)
from nearwise.views import Section, as_text


def votes(rows, classes, k=9, seed=0):
    rng = np.random.default_rng(seed)
    actual = rng.integers(0, classes, rows)
    leaning = rng.dirichlet(np.ones(classes), rows) + 0.3 * np.eye(classes)[actual]
    leaning /= leaning.sum(axis=1, keepdims=True)
    probabilities = rng.multinomial(k, leaning) / k if k else leaning
    return actual, probabilities.argmax(axis=1), probabilities


def of_classes(actual, predicted, probabilities=None, positive=None, batch=None, guess=None):
    actual, predicted = np.asarray(actual), np.asarray(predicted)
    if probabilities is None:
        probabilities = np.eye(max(actual.max(), predicted.max(), 1) + 1)[predicted]
    classes = probabilities.shape[1]
    tally = ClassTally([f"c{i}" for i in range(classes)], positive, guess or [1] * classes)
    return fed(tally, batch, actual, predicted, probabilities)


def fed(tally, batch, *arrays):
    batch = batch or len(arrays[0])
    for start in range(0, len(arrays[0]), batch):
        tally.add(*(array[start : start + batch] for array in arrays))
    return tally.evaluation([Finding("leak", ("x",), "Watch x.")])


def leaves(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [value] if isinstance(value, int | float) else []


def assert_same(first, second):
    assert str(first) == str(second)
    assert leaves(first.to_dict()) == pytest.approx(leaves(second.to_dict()), rel=1e-10)


def test_the_auc_and_its_delong_interval_equal_procs(shared):
    expected = json.loads((shared / "reference/presidential.json").read_text())
    table = pl.read_csv(shared / "data/course/presidential.csv", infer_schema_length=None)
    actual = np.delete(table["Win/Loss"].to_numpy(), expected["train_rows"])
    of_one = np.array(expected["test_probability_of_1"])
    result = of_classes(actual, (of_one > 0.5) * 1, np.column_stack([1 - of_one, of_one]), 1)
    assert result.scores["roc_auc"] == pytest.approx(expected["test_auc"], rel=1e-9)
    interval = result.auc.select("lower", "upper").row(0)
    assert interval == pytest.approx(expected["test_auc_delong_ci"], rel=1e-9)


@pytest.mark.parametrize("k", [5, None])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, None), (4, 2)])
def test_scores_and_baseline_are_those_of_tuning(classes, positive, k):
    actual, predicted, probabilities = votes(400, classes, k)
    shares = np.arange(1, classes + 1) / sum(range(classes + 1))
    result = of_classes(actual, predicted, probabilities, positive, guess=list(shares))
    both = score_classes(
        actual,
        np.array([predicted, np.full(400, classes - 1)]),
        np.array([probabilities, np.tile(shares, (400, 1))]),
        positive,
    )
    assert result.scores == pytest.approx({name: v[0] for name, v in both.items()})
    assert result.baseline == pytest.approx({name: v[1] for name, v in both.items()})
    assert len(result.auc) == (1 if classes == 2 else classes)


def test_the_curves_equal_scikit_learns():
    actual, predicted, probabilities = votes(300, 3, k=10)
    result = of_classes(actual, predicted, probabilities)
    belongs, p = actual == 1, probabilities[:, 1]
    roc, pr, bins = (
        table.filter(pl.col("class") == "c1")
        for table in (result.roc, result.precision_recall, result.calibration)
    )
    false_rate, true_rate, cuts = metrics.roc_curve(belongs, p, drop_intermediate=False)
    np.testing.assert_allclose(roc[:, 2:], np.column_stack([false_rate, true_rate]))
    assert roc["threshold"].to_list() == [None, *cuts[1:]]
    precision, recall, _ = metrics.precision_recall_curve(belongs, p)
    np.testing.assert_allclose(pr[:, 2:], np.column_stack([recall, precision])[-2::-1])
    tenths = np.minimum(np.rint(p * 10), 9)
    rows = [tenths == tenth for tenth in np.unique(tenths)]
    np.testing.assert_allclose(
        bins[:, 1:], [(p[r].mean(), belongs[r].mean(), r.sum()) for r in rows]
    )


@pytest.mark.parametrize("k", [5, None])
@pytest.mark.parametrize("batch", [7, 333])
def test_batches_change_nothing(k, batch):
    arrays = votes(1000, 3, k)
    assert_same(of_classes(*arrays, batch=batch), of_classes(*arrays))


@pytest.mark.parametrize("sharpness", [1, 6])
def test_past_the_limit_the_auc_stays_within_its_bound(monkeypatch, sharpness):
    actual, predicted, probabilities = votes(20_000, 2, k=None)
    probabilities **= sharpness  # crowds them against 0 and 1
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    exact = of_classes(actual, predicted, probabilities, 1)
    monkeypatch.setattr(tallies, "CELLS_IN_ALL", 1)
    coarse = of_classes(actual, predicted, probabilities, 1)
    assert exact.auc["error_bound"][0] == 0
    error = abs(coarse.scores["roc_auc"] - exact.scores["roc_auc"])
    assert 0 < error <= coarse.auc["error_bound"][0] < 2e-3
    assert "counted as ties" in str(coarse)
    assert_same(of_classes(actual, predicted, probabilities, 1, batch=900), coarse)


def test_a_label_never_seen_is_a_miss():
    tally = ClassTally(["a", "b"], 1, [0.5, 0.5])
    for labels in (["a", "z", None], ["b", "x", "z"]):
        predicted = np.array([0 if labels[0] == "a" else 1] * 3)
        tally.add(tally.codes(pl.Series(labels)), predicted, np.eye(2)[predicted])
    result = tally.evaluation()
    assert tally.unseen == ["x", "z"]
    assert (result.n, result.left_out, result.scores["accuracy"]) == (5, 1, 0.4)
    assert result.confusion.counts.rows()[:2] == [("a", 1, 0, 0, 1), ("b", 0, 1, 1, 1)]
    assert result.scores["log_loss"] == pytest.approx(-0.6 * np.log(np.finfo(float).eps))


def test_an_unseen_class_scores_as_one_with_probability_zero():
    actual, _, probabilities = votes(200, 4)
    probabilities[:, 3] = 0
    predicted = probabilities.argmax(axis=1)
    tally = ClassTally([0, 1, 2], None, [1, 1, 1])
    tally.add(tally.codes(pl.Series(actual)), predicted, probabilities[:, :3])
    padded = score_classes(actual, predicted[None], probabilities[None], None)
    assert tally.evaluation().scores == pytest.approx({name: v[0] for name, v in padded.items()})


@pytest.mark.parametrize(
    ("labels", "series", "codes"),
    [
        ([False, True], pl.Series([True, None, False]), [1, -1, 0]),
        ([0, 1], pl.Series([1.0, float("nan"), -0.0, 0.0, 0.5]), [1, -1, 0, 0, 2]),
        (["low", "high"], pl.Series(["high", "low"]), [1, 0]),
        (["high", "low"], pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"])), [0, 1]),
        (["a", "b"], pl.Series([None], dtype=pl.String), [-1]),
    ],
)
def test_codes_follow_the_models_labels(labels, series, codes):
    assert ClassTally(labels, 1, [1, 1]).codes(series).tolist() == codes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("only", "count"), [(0, 8), (1, 6)])
def test_an_undefined_score_has_its_reason(only, count):
    result = of_classes([only] * 4, [0, 1, 0, 1], positive=1)
    assert set(result.undefined) == {name for name, v in result.scores.items() if v is None}
    assert len(result.undefined) == count
    assert f"No ROC AUC: every row is of the class 'c{only}'." in str(result)
    assert not result.beats_guessing
    assert result.roc.is_empty()
    assert_same(evaluation_from_state(result.to_state()), result)


def test_no_rows_are_refused():
    numbers = NumberTally(0)
    numbers.add(np.array([np.nan]), np.array([1.0]))
    for tally in (numbers, ClassTally([0, 1], 1, [1, 1])):
        with pytest.raises(NearwiseError, match="nothing to score"):
            tally.evaluation()


@pytest.mark.parametrize(
    ("rows", "shares"),
    [(12, [0.5, 0.5]), (200, [0.5, 0.5]), (100, [0.96, 0.04]), (60, [0.8, 0.1, 0.05, 0.05])],
)
def test_luck_seldom_beats_guessing(rows, shares):
    draws = np.random.default_rng(0).choice(len(shares), (200, 2, rows), p=shares)
    assert np.mean([of_classes(*pair).beats_guessing for pair in draws]) <= 0.07


def test_finding_a_rare_class_beats_guessing_even_at_lower_accuracy():
    actual = np.repeat([0, 0, 1, 1], [850, 100, 10, 40])
    predicted = np.repeat([0, 1, 0, 1], [850, 100, 10, 40])
    result = of_classes(actual, predicted, positive=1, guess=[0.95, 0.05])
    assert result.beats_guessing
    assert "always naming 'c0' is at least as accurate" in result.verdict


def test_never_naming_the_rare_class_does_not_beat_guessing():
    actual = np.repeat([0, 1], [950, 50])
    of_one = 0.1 + 0.2 * actual
    result = of_classes(actual, 0 * actual, np.column_stack([1 - of_one, of_one]), 1)
    assert not result.beats_guessing
    assert "probabilities rank rows better than chance" in result.verdict


@pytest.mark.parametrize(("classes", "has_matrix"), [(2, True), (3, True), (26, False)])
def test_the_headline_is_short_and_has_the_tuned_score(classes, has_matrix):
    text = as_text([Section("", of_classes(*votes(500, classes)).headline("log_loss"))])
    assert len(text.splitlines()) <= 10
    assert "log loss" in text
    assert ("predicted c0" in text) == has_matrix


def numbers(rows, noise=1.0, offset=0.0):
    rng = np.random.default_rng(0)
    actual = rng.normal(offset, 2, rows)
    return actual, actual + rng.normal(0, noise, rows)


@pytest.mark.parametrize("offset", [0, 1e12])
@pytest.mark.parametrize("batch", [7, 700])
def test_number_batches_change_nothing(batch, offset):
    actual, predicted = numbers(2500, offset=offset)
    result = fed(NumberTally(offset + 1), batch, actual, predicted)
    assert_same(result, fed(NumberTally(offset + 1), None, actual, predicted))
    bulk = score_numbers(actual, predicted[None])
    assert result.scores == pytest.approx({name: v[0] for name, v in bulk.items()}, rel=1e-10)
    assert result.baseline["mae"] == pytest.approx(np.abs(actual - (offset + 1)).mean())
    assert len(result.sample) == tallies.SAMPLE_ROWS
    assert set(result.sample.rows()) <= set(zip(actual, predicted, strict=True))


@pytest.mark.parametrize(
    ("noise", "words"), [(0.5, "beats guessing"), (1.3, "could be luck"), (4, "no better")]
)
def test_numbers_meet_guessing_in_a_paired_permutation_test(noise, words):
    actual, predicted = numbers(40, noise)
    result = fed(NumberTally(0), None, actual, predicted)
    gains = actual**2 - (actual - predicted) ** 2
    test = stats.permutation_test(
        [gains], np.mean, permutation_type="samples", alternative="greater", rng=0
    )
    assert result.guessing_p_value == pytest.approx(test.pvalue, abs=0.03)  # both are sampled
    assert result.beats_guessing == (test.pvalue < 0.05)
    assert words in result.verdict


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("actual", "predicted", "reason"),
    [
        ([0.1], [2.0], "the actual values are all the same"),
        ([0.1, 0.1, 0.1], [1.0, 2.0, 3.0], "the actual values are all the same"),
        ([1.0, 2.0, 3.0], [0.1, 0.1, 0.1], "the predictions are all the same"),
        ([1e200, -1e200], [0.0, 1.0], "too large"),
    ],
)
def test_an_undefined_r2_has_its_reason(actual, predicted, reason):
    result = fed(NumberTally(1), 2, np.array(actual), np.array(predicted))
    assert result.scores["r2_corr"] is None
    assert reason in result.undefined["r2_corr"]
    assert reason in str(result)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_the_state_is_small_and_gives_the_same_evaluation(task):
    if task == "classes":
        result = of_classes(*votes(50_000, 2, k=None), positive=1)
    else:
        result = fed(NumberTally(0), None, *numbers(50_000))
    text = json.dumps(result.to_state(), default=np.ndarray.tolist, sort_keys=True)
    assert len(text) < 100_000
    loaded = evaluation_from_state(json.loads(text))
    assert (str(loaded), loaded.to_dict()) == (str(result), result.to_dict())
    json.dumps(loaded.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.update(task="ranking"),
        lambda state: state.update(guess=7),
        lambda state: state["scores"].update(kappa="high"),
        lambda state: state["confusion"].update(labels=["only"]),
        lambda state: state["confusion"].update(positive=5),
        lambda state: state["curves"]["points"].pop("precision"),
        lambda state: state["curves"]["areas"].update({"class": [2]}),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = of_classes(*votes(50, 2), positive=1).to_state()
    damage(state)
    with pytest.raises((ValueError, KeyError, TypeError)):
        evaluation_from_state(state)


def test_a_state_from_before_a_score_was_added_opens():
    state = of_classes(*votes(50, 2), positive=1).to_state()
    del state["scores"]["mcc"], state["baseline"]["mcc"], state["has_rows"]
    loaded = evaluation_from_state(state)
    assert loaded.scores == state["scores"]
    assert loaded.has_rows
    assert "MCC" not in str(loaded)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_without_rows_prints_the_same_and_stores_no_rows_value(task):
    if task == "classes":
        arrays = votes(12, 2, k=None)
        result, values = of_classes(*arrays, positive=1), arrays[2]
    else:
        values = np.array(numbers(12))
        result = fed(NumberTally(0), None, *values)

    def stored(evaluation):
        return json.loads(json.dumps(evaluation.to_state(), default=np.ndarray.tolist))

    assert set(leaves(stored(result))) & set(values.flat)
    assert not set(leaves(stored(result.without_rows()))) & set(values.flat)
    loaded = evaluation_from_state(stored(result.without_rows()))
    assert (str(loaded), loaded.scores, loaded.has_rows) == (str(result), result.scores, False)
    json.dumps(loaded.to_dict(), allow_nan=False)


def test_scoring_loads_no_slow_library():
    code = (
        "import sys, nearwise as nw; str(nw.confusion([0, 1], [1, 1]));"
        "print({'scipy.stats', 'sklearn', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "set()"
