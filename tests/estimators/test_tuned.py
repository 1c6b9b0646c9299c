"""The CV estimators against GridSearchCV."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import nearwise as nw
from nearwise import KNNClassifier, KNNClassifierCV, KNNRegressor, KNNRegressorCV, NearwiseError

rng = np.random.default_rng(0)
X = np.column_stack([rng.normal(size=(120, 3)) * [1, 2, 0.5], np.ones(120)])
NUMBERS = X[:, :2] + rng.normal(size=(120, 2))
BINARY, THREE = (NUMBERS[:, 0] > 0.3) * 1, np.digitize(NUMBERS[:, 0], [-0.5, 0.5])
IMPORTANCES, GROUPS = rng.uniform(0.1, 3, 120), np.arange(120) % 9
KS = [1, 5, 11]


def assert_same_search(tuned, estimator, y, scoring=None, sign=1, cv=None, **fit):
    search = selection.GridSearchCV(
        estimator, {"n_neighbors": KS}, scoring=scoring or tuned.scoring, cv=cv or tuned.cv
    )
    ours, theirs = tuned.fit(X, y, **fit).cv_results_, search.fit(X, y, **fit).cv_results_
    for key in ["mean_test_score", *(f"split{n}_test_score" for n in range(search.n_splits_))]:
        assert_allclose(sign * ours[key], theirs[key], atol=1e-12)
    assert_allclose(ours["std_test_score"], theirs["std_test_score"], atol=1e-12)
    assert ours["params"] == theirs["params"]
    assert sign * tuned.best_score_ == pytest.approx(search.best_score_)
    level = np.isclose(theirs["mean_test_score"], search.best_score_)
    assert tuned.n_neighbors_ == np.array(KS)[level].max()
    assert ours["rank_test_score"][search.best_index_] <= level.sum()
    fit.pop("groups", None)
    refitted = estimator.set_params(**tuned.best_params_).fit(X, y, **fit)
    assert_allclose(tuned.predict(X + 0.1), refitted.predict(X + 0.1))


@pytest.mark.parametrize(
    "scoring", [None, "balanced_accuracy", "roc_auc", "f1", "neg_log_loss", "neg_brier_score"]
)
def test_two_classes(scoring):
    assert_same_search(KNNClassifierCV(KS, scoring=scoring), KNeighborsClassifier(), BINARY)


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc_ovr"])
def test_three_classes(scoring):
    tuned = KNNClassifierCV(KS, cv=3, scoring=scoring, weights="distance")
    assert_same_search(tuned, KNeighborsClassifier(weights="distance"), THREE)


@pytest.mark.parametrize("y", [NUMBERS[:, 0], NUMBERS], ids=["one", "two"])
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_median_absolute_error",
        lambda estimator, X, y: -np.abs(estimator.predict(X) - y).max(),
    ],
)
def test_numbers(scoring, y):
    assert_same_search(KNNRegressorCV(KS, cv=3, scoring=scoring), KNeighborsRegressor(), y)


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "cosine"},
        {"p": 1, "weights": lambda distances: np.exp(-distances)},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 4, 9, 1])}},
    ],
)
@pytest.mark.parametrize(
    "cv",
    [selection.RepeatedKFold(n_splits=3, n_repeats=3, random_state=0), selection.TimeSeriesSplit()],
)
def test_metrics_and_splitters(settings, cv):
    tuned = KNNRegressorCV(KS, cv=cv, **settings)
    assert_same_search(tuned, KNeighborsRegressor(**settings), NUMBERS[:, 0])


@pytest.mark.parametrize("fit", [{}, {"sample_weight": IMPORTANCES}], ids=["", "weighted"])
@pytest.mark.parametrize(
    ("name", "theirs", "sign", "y"),
    [
        ("kappa", metrics.make_scorer(metrics.cohen_kappa_score), 1, THREE),
        ("sensitivity", "recall_macro", 1, THREE),
        ("specificity", metrics.make_scorer(metrics.recall_score, pos_label=0), 1, BINARY),
        ("pr_auc", "average_precision", 1, BINARY),
        ("log_loss", "neg_log_loss", -1, THREE),
        ("mae", "neg_mean_absolute_error", -1, NUMBERS[:, 0]),
    ],
)
def test_our_own_scores_keep_their_direction(name, theirs, sign, y, fit):
    tuned, fixed = (
        (KNNRegressorCV, KNNRegressor) if name == "mae" else (KNNClassifierCV, KNNClassifier)
    )
    assert_same_search(tuned(KS, cv=3, scoring=name), fixed(), y, theirs, sign, **fit)


def test_squared_correlation_is_the_same_under_equal_weights():
    plain, weighted = (
        KNNRegressorCV(KS, scoring="r2_corr").fit(X, NUMBERS[:, 0], weights).cv_results_
        for weights in (None, 0.3)
    )
    assert_allclose(plain["mean_test_score"], weighted["mean_test_score"])


def test_counts_with_zeros_and_class_weights_are_applied_inside_each_fold():
    cv = selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    tuned = KNNClassifierCV(KS, cv=cv, scoring="accuracy", class_weight="balanced")
    counts = np.arange(120) % 4
    assert_same_search(tuned, KNNClassifier(class_weight="balanced"), THREE, sample_weight=counts)


def test_with_balanced_classes_the_default_score_is_balanced_too():
    y = np.arange(120) % 4 == 0  # so that every fold has the same class shares
    tuned = KNNClassifierCV(KS, class_weight="balanced")
    assert_same_search(tuned, KNNClassifier(class_weight="balanced"), y, "balanced_accuracy")


def test_groups_stay_in_one_fold():
    by_group = selection.GroupKFold(3)
    tuned = KNNRegressorCV(KS, cv=3)
    assert_same_search(tuned, KNeighborsRegressor(), NUMBERS, cv=by_group, groups=GROUPS)


@pytest.mark.parametrize("cv", [selection.LeaveOneOut(), nw.LeaveOneOut()])
def test_leave_one_out_scores_all_predictions_together(cv):
    y = NUMBERS[:, 0]
    expected = [KNeighborsRegressor(k).fit(X, y).score(None, y) for k in KS]
    assert_allclose(KNNRegressorCV(KS, cv=cv).fit(X, y).cv_results_["mean_test_score"], expected)


def test_our_own_folds_keep_copies_together():
    twice, noise = np.vstack([X, X]), np.tile(np.random.default_rng(3).integers(2, size=120), 2)
    assert KNNClassifierCV(1, cv=nw.CV()).fit(twice, noise).best_score_ < 0.7


def test_the_default_range_widens_while_larger_values_win():
    noise = np.random.default_rng(4).normal(size=(600, 3))
    tuned = KNNRegressorCV(scoring="rmse").fit(noise[:, 1:], noise[:, 0])
    results = tuned.cv_results_
    assert tuned.n_neighbors_ > 35
    assert results["mean_test_score"].argmin() == tuned.best_index_
    splits = [results[f"split{n}_test_score"] for n in range(5)]
    assert_allclose(np.mean(splits, axis=0), results["mean_test_score"])
    assert_array_equal(tuned.kneighbors(noise[:1, 1:])[1].shape, (1, tuned.n_neighbors_))


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("settings", "fit", "message"),
    [
        ({"scoring": "acuracy"}, {}, "Did you mean 'accuracy'"),
        ({"scoring": "rmse"}, {}, "not for classification"),
        ({"cv": "five"}, {}, "cv must be a number of folds"),
        ({"n_neighbors": []}, {}, "n_neighbors is empty"),
        ({"n_neighbors": [3, 100]}, {}, "at most 96"),
        ({"cv": selection.KFold()}, {"groups": GROUPS}, "a group on both sides"),
        ({}, {"groups": [1, 2]}, "one group for each row"),
        ({}, {"groups": [None] + ["a"] * 119}, "missing or mixed"),
        ({"scoring": "roc_auc", "n_neighbors": 3}, {"y": np.ones(120)}, "'roc_auc' is undefined"),
        ({}, {"y": NUMBERS > 0}, "MultiOutputClassifier"),
    ],
)
def test_refusals(settings, fit, message):
    with pytest.raises(NearwiseError, match=message):
        KNNClassifierCV(**settings).fit(X, **{"y": BINARY, **fit})
