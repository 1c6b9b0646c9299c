"""scikit-learn's own checks, and its tools around the estimators."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from nearwise import (
    KNNClassifier,
    KNNClassifierCV,
    KNNImputer,
    KNNRegressor,
    KNNRegressorCV,
    KNNTransformer,
    NearestNeighbors,
)

ALL = [KNNClassifier(), KNNRegressor(), KNNClassifierCV(), KNNRegressorCV()]
UNSUPERVISED = [NearestNeighbors(), KNNTransformer(), KNNImputer()]
VARIANTS = [
    KNNImputer(add_indicator=True),
    KNNClassifier(metric="precomputed"),
    KNNRegressor(metric="nan_euclidean"),
]
PAIRS = [(KNNClassifier, KNeighborsClassifier), (KNNRegressor, KNeighborsRegressor)]

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3)) * [1, 10, 100]
y = (X[:, 0] + rng.normal(size=120) > 0).astype(int)


@parametrize_with_checks(ALL + UNSUPERVISED + VARIANTS)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ALL + UNSUPERVISED, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_parameters_and_fitted_attributes_are_scikit_learns(ours, theirs):
    assert theirs().get_params().items() <= ours().get_params().items()
    fitted = ours(p=3).fit(X, y)
    for name, value in vars(theirs(p=3).fit(X, y)).items():
        if not name.startswith("_") and name.endswith("_"):
            np.testing.assert_equal(getattr(fitted, name), value)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_a_grid_search_over_a_pipeline_agrees(ours, theirs):
    def scores(estimator):
        pipeline = make_pipeline(StandardScaler(), estimator)
        grid = {f"{pipeline.steps[1][0]}__n_neighbors": [1, 5, 9]}
        return GridSearchCV(pipeline, grid, cv=3).fit(X, y).cv_results_["mean_test_score"]

    np.testing.assert_allclose(scores(ours()), scores(theirs()))


@pytest.mark.parametrize("estimator", ALL, ids=repr)
def test_a_pickled_pipeline_predicts_the_same(estimator):
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    predictions = pipeline.predict(X + 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X + 1), predictions)
    assert cross_val_predict(pipeline, X, y, cv=2).shape == y.shape


def test_groups_are_routed_through_a_pipeline():
    groups = np.arange(120) // 7
    direct = KNNClassifierCV().fit(X, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(KNNClassifierCV().set_fit_request(groups=True))
        assert pipeline.fit(X, y, groups=groups)[0].best_score_ == direct.best_score_
