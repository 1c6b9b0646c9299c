"""On data without ties, a change of import changes no answer."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from nearwise import KNNClassifier, KNNRegressor, NearwiseError
from nearwise.estimators import fitted_rows

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(150, 4)), rng.normal(size=(40, 4))
NUMBERS = X[:, :2] + rng.normal(size=(150, 2))
LABELS = np.array(["low", "mid", "top"])[np.digitize(NUMBERS[:, 0], [-0.5, 0.5])]

SETTINGS = [
    {},
    {"weights": None, "n_neighbors": 1},
    {"weights": "distance", "algorithm": "ball_tree", "leaf_size": 3, "n_jobs": 1},
    {"weights": lambda distances: np.exp(-distances / distances.max(axis=1, keepdims=True))},
    *({"p": p} for p in (1, 1.5, 3, np.inf)),
    *({"metric": name} for name in ("l1", "l2", "cityblock", "chebyshev", "infinity", "cosine")),
    {"p": None, "metric_params": {"p": 3, "w": np.array([1.0, 0, 2, 5])}},
    {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 9, 2, 5])}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4) + 0.7}},
    {"metric": "mahalanobis", "metric_params": {"V": np.eye(4) + 0.7}},
]


def fitted(y, settings, *estimators):
    # scikit-learn can change the metric_params that it is given.
    return [estimator(**deepcopy(settings)).fit(X, y) for estimator in estimators]


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_neighbors_means_and_shares(settings, queries):
    ours, theirs = fitted(NUMBERS, settings, KNNRegressor, KNeighborsRegressor)
    assert_allclose(ours.predict(queries), theirs.predict(queries))
    assert_allclose(ours.kneighbors(queries, 7), theirs.kneighbors(queries, 7))
    assert ours.effective_metric_ == theirs.effective_metric_
    np.testing.assert_equal(ours.effective_metric_params_, theirs.effective_metric_params_)
    ours, theirs = fitted(LABELS, settings, KNNClassifier, KNeighborsClassifier)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


@pytest.mark.parametrize("y", [NUMBERS[:, 0], NUMBERS[:, :1], NUMBERS])
def test_predictions_take_the_shape_of_y(y):
    ours, theirs = KNNRegressor().fit(X, y), KNeighborsRegressor().fit(X, y)
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)
    assert ours.score(None, y) == pytest.approx(theirs.score(None, y))


@pytest.mark.parametrize("y", [LABELS, NUMBERS > 0, np.column_stack([LABELS, NUMBERS[:, 1] > 0])])
def test_labels_stay_as_given_in_every_output(y):
    ours, theirs = (c(weights="distance").fit(X, y) for c in (KNNClassifier, KNeighborsClassifier))
    assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)
    for pair in zip(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES), strict=True):
        assert_allclose(*pair)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
def test_the_graph(mode, queries):
    ours, theirs = (
        c().fit(X, LABELS).kneighbors_graph(queries, 3, mode)
        for c in (KNNClassifier, KNeighborsClassifier)
    )
    assert type(ours) is type(theirs)
    assert_allclose(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, sparse.coo_array, np.asfortranarray, np.float32, list]
)
def test_every_kind_of_table(container):
    expected = KNeighborsRegressor().fit(X, NUMBERS).predict(QUERIES)
    assert_allclose(KNNRegressor().fit(container(X), NUMBERS).predict(container(QUERIES)), expected)


@pytest.mark.parametrize("queries", [sparse.csr_array(QUERIES), None], ids=["new", "own"])
def test_batches_change_nothing(monkeypatch, queries):
    model = KNNRegressor().fit(X, NUMBERS)
    predictions, neighbors = model.predict(queries), model.kneighbors(queries)
    monkeypatch.setattr(fitted_rows, "_CELLS_PER_BATCH", 40)
    assert_array_equal(model.predict(queries), predictions)
    assert_array_equal(model.kneighbors(queries), neighbors)


def test_k_and_weights_can_change_without_a_new_fit():
    settings = {"n_neighbors": 9, "weights": "distance"}
    expected = KNeighborsRegressor(**settings).fit(X, NUMBERS).predict(QUERIES)
    changed = KNNRegressor().fit(X, NUMBERS).set_params(**settings)
    assert_allclose(changed.predict(QUERIES), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "precomputed"}, "Negative values"),
        ({"metric": np.dot}, "must give a number of at least 0"),
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
        ({"metric": "inner_product", "weights": "distance"}, "can be negative"),
        ({"p": 0}, "p must be a number above 0"),
        ({"metric": "seuclidean"}, "needs 'V' in metric_params"),
        ({"metric_params": {"w": [1, 2]}}, r"shape \(4,\)"),
        ({"metric_params": {"q": 1}}, "metric_params for minkowski cannot be 'q'"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(4)}}, "positive definite"),
        ({"weights": "distanse"}, "Did you mean 'distance'"),
        ({"algorithm": "fast"}, "algorithm cannot be 'fast'"),
        ({"n_neighbors": 0}, "n_neighbors must be a whole number"),
        ({"n_neighbors": 151}, "only 150 fitted rows"),
        ({"class_weight": {"lwo": 2}}, "'lwo', which is not a label"),
        ({"class_weight": [{}, {}]}, "a dict for each output"),
    ],
)
def test_refusals_name_the_setting(settings, message):
    with pytest.raises(NearwiseError, match=message):
        KNNClassifier(**settings).fit(X, LABELS).predict(QUERIES)


def test_a_sparse_table_too_large_to_make_dense_is_refused():
    huge = sparse.eye_array(100_000, 10**8, format="csr")
    with pytest.raises(NearwiseError, match="TruncatedSVD"):
        KNNRegressor(metric="chebyshev").fit(huge, np.zeros(100_000))


@pytest.mark.parametrize("bad", [np.full((1, 4), np.nan), np.zeros((1, 3)), np.zeros(4)])
def test_bad_plain_arrays_are_refused(bad):
    with pytest.raises(NearwiseError, match=r"NaN|3 features|2D array"):
        KNNRegressor().fit(X, NUMBERS).predict(bad)
