import tracemalloc

import numpy as np
import pytest
from sklearn import metrics, neighbors

from nearwise import NearwiseError
from nearwise.scoring import MOST_CLASSES, SCORES, score_classes, score_numbers

BUILT_IN = [name for name, score in SCORES.items() if not score.is_template]


def votes(seed, rows, classes, k, settings=3):
    """Shares of k votes that lean to the truth; with no k, probabilities that all differ."""
    rng = np.random.default_rng(seed)
    actual = rng.permutation(np.arange(rows) % classes)
    leaning = rng.dirichlet(np.ones(classes), (settings, rows)) + 0.3 * np.eye(classes)[actual]
    leaning /= leaning.sum(axis=2, keepdims=True)
    probabilities = rng.multinomial(k, leaning) / k if k else leaning
    return actual, probabilities.argmax(axis=2), probabilities


def by_scikit_learn(actual, predicted, probabilities, positive, weights=None):
    scored = np.unique(actual) if positive is None else [positive]
    w = {"sample_weight": weights}

    def mean(score):
        return np.mean([score(actual == c, predicted == c, probabilities[:, c]) for c in scored])

    labels = range(probabilities.shape[1])
    return {
        "accuracy": metrics.accuracy_score(actual, predicted, **w),
        "kappa": metrics.cohen_kappa_score(actual, predicted, **w),
        "balanced_accuracy": metrics.recall_score(
            actual, predicted, labels=np.unique(actual), average="macro", **w
        ),
        "roc_auc": mean(lambda a, _, p: metrics.roc_auc_score(a, p, **w)),
        "pr_auc": mean(lambda a, _, p: metrics.average_precision_score(a, p, **w)),
        "log_loss": metrics.log_loss(actual, probabilities, labels=labels, **w),
        "sensitivity": mean(lambda a, b, _: metrics.recall_score(a, b, **w)),
        "specificity": mean(lambda a, b, _: metrics.recall_score(~a, ~b, **w)),
        "f1": mean(lambda a, b, _: metrics.f1_score(a, b, **w)),
        "precision": mean(lambda a, b, _: metrics.precision_score(a, b, zero_division=0, **w)),
        "brier": metrics.brier_score_loss(actual, probabilities, labels=labels, **w),
        "mcc": metrics.matthews_corrcoef(actual, predicted, **w),
    }


def known_to(expected, scores, setting):
    """Only the scores that have an independent answer here, so that adding one breaks nothing."""
    return {name: scores[name][setting] for name in expected}


@pytest.mark.parametrize("k", [1, 7, None])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (5, None), (5, 3)])
def test_weighted_class_scores_equal_scikit_learns(classes, positive, k):
    actual, predicted, probabilities = votes(3, 120, classes, k, settings=2)
    weights = np.random.default_rng(0).exponential(size=120) * (np.arange(120) % 7 > 0)
    scores = score_classes(actual, predicted, probabilities, positive, weights=weights)
    for s in range(2):
        expected = by_scikit_learn(actual, predicted[s], probabilities[s], positive, weights)
        assert known_to(expected, scores, s) == pytest.approx(expected)


def test_a_whole_weight_is_that_many_copies_of_the_row():
    actual, predicted, probabilities = votes(0, 60, 3, 5)
    weights = np.random.default_rng(0).integers(0, 4, 60) * (actual != 2)
    rows, numbers = np.repeat(np.arange(60), weights), probabilities[..., 0]
    weighted = score_classes(actual, predicted, probabilities, None, weights=weights)
    weighted |= score_numbers(actual + 1.0, numbers, weights=weights)
    copied = score_classes(actual[rows], predicted[:, rows], probabilities[:, rows], None)
    copied |= score_numbers(actual[rows] + 1.0, numbers[:, rows])
    for name in BUILT_IN:
        np.testing.assert_allclose(weighted[name], copied[name], err_msg=name)


@pytest.mark.parametrize("only", [0, 1])
def test_rounding_of_weights_defines_no_score_that_is_undefined(only):
    _, predicted, probabilities = votes(0, 50, 2, 5)
    arrays, weights = (np.full(50, only), predicted, probabilities, 1), np.linspace(0.1, 3, 50)
    plain, weighted = score_classes(*arrays), score_classes(*arrays, weights=weights)
    assert all((np.isnan(plain[name]) == np.isnan(weighted[name])).all() for name in plain)


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan], [1, np.inf]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights must be 2 finite numbers"):
        score_numbers(np.ones(2), np.ones((1, 2)), weights=np.array(weights))


@pytest.mark.parametrize(
    ("name", "theirs"), [(s.name, theirs) for s in SCORES.values() for theirs in s.sklearn_names]
)
def test_a_scikit_learn_name_means_the_same(name, theirs):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(80, 2)), rng.integers(1, 3, 80), rng.uniform(size=80)
    if SCORES[name].task == "regression":
        model = neighbors.KNeighborsRegressor().fit(X, y)
        ours = score_numbers(y, model.predict(X)[None], weights=weights)
    else:
        y -= 1
        model = neighbors.KNeighborsClassifier().fit(X, y)
        said = model.predict(X)[None], model.predict_proba(X)[None]
        ours = score_classes(y, *said, 1, weights=weights)
    expected = metrics.get_scorer(theirs)(model, X, y, sample_weight=weights)
    assert ours[name][0] == pytest.approx(expected if SCORES[name].higher_is_better else -expected)


@pytest.mark.parametrize("k", [1, 7, None])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (5, None), (5, 3)])
@pytest.mark.parametrize("rows", [11, 300])
def test_class_scores_equal_scikit_learns(rows, classes, positive, k):
    actual, predicted, probabilities = votes(rows, rows, classes, k, settings=2)
    scores = score_classes(actual, predicted, probabilities, positive)
    for s in range(2):
        expected = by_scikit_learn(actual, predicted[s], probabilities[s], positive)
        assert known_to(expected, scores, s) == pytest.approx(expected)


def test_means_leave_out_a_class_with_no_actual_rows():
    actual, predicted, probabilities = votes(0, 200, 4, 5, settings=1)
    actual[actual == 2] = 0
    scores = score_classes(actual, predicted, probabilities, None)
    expected = by_scikit_learn(actual, predicted[0], probabilities[0], None)
    assert known_to(expected, scores, 0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("only", "defined"),
    [
        (0, {"accuracy", "log_loss", "brier", "specificity"}),
        (1, {"accuracy", "log_loss", "brier", "sensitivity", "f1", "precision"}),
    ],
)
def test_rows_of_one_class_leave_scores_undefined_not_zero(only, defined):
    _, predicted, probabilities = votes(0, 20, 2, 5, settings=1)
    scores = score_classes(np.full(20, only), predicted, probabilities, 1)
    assert {name for name, values in scores.items() if not np.isnan(values[0])} == defined


@pytest.mark.filterwarnings("error")
def test_no_rows_leave_every_score_undefined():
    nothing = np.empty(0, int)
    scores = score_classes(nothing, np.empty((2, 0), int), np.empty((2, 0, 3)), None)
    scores |= score_numbers(np.empty(0), np.empty((2, 0)))
    assert list(scores) == BUILT_IN
    assert np.isnan(list(scores.values())).all()


def test_a_setting_that_finds_no_positive_scores_zero():
    actual, _, probabilities = votes(0, 20, 2, 5, settings=1)
    scores = score_classes(actual, np.zeros((1, 20), int), probabilities, 1)
    assert scores["f1"] == scores["precision"] == scores["mcc"] == [0]


def test_rounding_noise_does_not_break_ties():
    actual, predicted, probabilities = votes(1, 500, 3, 8)
    noise = np.random.default_rng(0).uniform(0, 1e-14, probabilities.shape)
    names = ["roc_auc", "pr_auc"]
    clean = score_classes(actual, predicted, probabilities, None, names)
    noisy = score_classes(actual, predicted, probabilities + noise, None, names)
    assert list(noisy) == names
    assert all((clean[name] == noisy[name]).all() for name in names)


def test_a_thousand_classes_need_no_matrix():
    actual, predicted, probabilities = votes(0, 40, 1000, 5, settings=20)
    score_classes(actual, predicted, probabilities, None)
    tracemalloc.start()
    score_classes(actual, predicted, probabilities, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 1000 * 8


@pytest.mark.parametrize("code", [-1, 2])
def test_a_code_of_no_class_is_refused(code):
    good, bad, probabilities = np.array([0, 1]), np.array([0, code]), np.full((1, 2, 2), 0.5)
    for actual, predicted in [(good, bad), (bad, good)]:
        with pytest.raises(ValueError, match="codes must lie in 0 to 1"):
            score_classes(actual, predicted[None], probabilities, 1)


def test_the_last_of_the_most_classes_is_ranked_too():
    actual = np.array([MOST_CLASSES - 1, *range(MOST_CLASSES)])
    probabilities = np.eye(MOST_CLASSES)[actual][None]
    assert score_classes(actual, actual[None], probabilities, None)["roc_auc"] == [1]


def test_a_score_of_the_other_task_is_refused():
    with pytest.raises(NearwiseError, match="score for regression cannot be 'kappa'"):
        score_numbers(np.ones(2), np.ones((1, 2)), names=["kappa"])


@pytest.mark.parametrize("offset", [0, 1e12])
def test_number_scores_equal_scikit_learns_at_any_offset(offset):
    rng = np.random.default_rng(0)
    actual = rng.integers(0, 800, 200) / 8
    predicted = actual + rng.integers(-80, 160, (3, 200)) / 8
    scores = score_numbers(actual + offset, predicted + offset)
    for s, row in enumerate(predicted):
        expected = {
            "rmse": metrics.root_mean_squared_error(actual, row),
            "mae": metrics.mean_absolute_error(actual, row),
            "r2": metrics.r2_score(actual, row),
            "r2_corr": np.corrcoef(actual, row)[0, 1] ** 2,
        }
        assert known_to(expected, scores, s) == pytest.approx(expected, rel=1e-12)


@pytest.mark.filterwarnings("error")
def test_r2_is_undefined_without_variation():
    flat, varied = np.full(7, 0.1), np.arange(7.0)
    scores = score_numbers(flat, varied[None])
    assert np.isnan([scores["r2"], scores["r2_corr"]]).all()
    scores = score_numbers(varied, np.array([flat, [0.1 + 0.2] * 3 + [0.3] * 4]))
    assert np.isnan(scores["r2_corr"]).all()
    assert (scores["r2"] < 0).all()
