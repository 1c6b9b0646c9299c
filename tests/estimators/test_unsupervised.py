"""NearestNeighbors and KNNTransformer, beside scikit-learn's and inside the tools that use them."""

import pickle
import tracemalloc

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from search_oracle import brute_distances
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import nearwise as nw

rng = np.random.default_rng(0)
X, QUERIES = rng.uniform(-1, 1, size=(2, 150, 2))
y = (X[:, 0] > 0.5).astype(int)


def scaled_gaps(a, b, factor):
    return factor * np.abs(a - b).sum()


SETTINGS = [
    {},
    {"metric": "haversine"},
    {"metric": "canberra"},
    {"metric": "nan_euclidean"},
    {"metric": scaled_gaps, "metric_params": {"factor": 2}},
    {"p": 0.5},
    {"p": 0.5, "metric_params": {"w": np.array([1.0, 3.0])}},
]


@pytest.mark.filterwarnings("ignore:Mind that for 0 < p < 1")
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_neighbors_and_graphs_are_scikit_learns(settings, queries):
    ours, theirs = (
        c(radius=0.3, **settings).fit(X) for c in (nw.NearestNeighbors, neighbors.NearestNeighbors)
    )
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    within = (each.radius_neighbors(queries, sort_results=True) for each in (ours, theirs))
    for mine, expected in zip(*within, strict=True):
        assert_allclose(np.concatenate(mine), np.concatenate(expected))
    for mode in "distance", "connectivity":
        graphs = (each.radius_neighbors_graph(queries, mode=mode) for each in (ours, theirs))
        assert_allclose(*(graph.toarray() for graph in graphs))


def test_each_query_may_have_its_own_radius():
    radii = np.linspace(0, 1, len(QUERIES))
    graph = nw.NearestNeighbors().fit(X).radius_neighbors_graph(QUERIES, radii)
    assert_array_equal(graph.toarray(), cdist(QUERIES, X) <= radii[:, None])


def test_smote_makes_the_same_rows():
    ours = SMOTE(k_neighbors=nw.NearestNeighbors(n_neighbors=6), random_state=0)
    assert_allclose(ours.fit_resample(X, y)[0], SMOTE(random_state=0).fit_resample(X, y)[0])


@pytest.mark.parametrize(
    ("step", "settings", "method"),
    [
        (neighbors.LocalOutlierFactor, {"n_neighbors": 10}, "fit_predict"),
        (DBSCAN, {"eps": 0.15}, "fit_predict"),
        (
            TSNE,
            {"perplexity": 5, "init": "random", "random_state": 0, "max_iter": 250},
            "fit_transform",
        ),
    ],
)
def test_a_graph_feeds_the_next_step(step, settings, method):
    chain = make_pipeline(nw.KNNTransformer(n_neighbors=30), step(metric="precomputed", **settings))
    assert_allclose(getattr(chain, method)(X), getattr(step(**settings), method)(X))


def test_a_graph_or_a_table_feeds_a_vote():
    weights = rng.integers(0, 3, len(X))
    expected = nw.KNNRegressor(weights="distance").fit(X, X[:, 1], weights)
    graph = nw.KNNTransformer(n_neighbors=25).fit(X)
    for measure in graph.transform, lambda rows: cdist(rows, X):
        model = nw.KNNRegressor(weights="distance", metric="precomputed")
        model.fit(measure(X), X[:, 1], weights)
        assert_allclose(model.predict(measure(QUERIES)), expected.predict(QUERIES))
        assert_allclose(model.predict(None), expected.predict(None))
    with pytest.raises(nw.NearwiseError, match="graph needs 30 neighbors"):
        model.set_params(n_neighbors=30).predict(graph.transform(QUERIES))
    with pytest.raises(nw.NearwiseError, match="must be square"):
        model.fit(cdist(X, X[:9]), y)


def test_gower_takes_categories_and_missing_values():
    mixed = np.column_stack([X, rng.integers(0, 3, len(X))])
    mixed[::7, 0] = np.nan
    settings = {"metric": "gower", "metric_params": {"categorical": [False, False, True]}}
    apart = brute_distances(mixed, mixed, "gower", [False, False, True])
    found = nw.NearestNeighbors(**settings).fit(mixed).kneighbors(mixed)
    assert_allclose(found[0], np.sort(apart)[:, :5])
    grid = GridSearchCV(nw.KNNClassifier(**settings), {"n_neighbors": [3, 9]}).fit(mixed, y)
    tuned = nw.KNNClassifierCV([3, 9], **settings).fit(mixed, y)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (grid, tuned)))


def test_votes_by_inner_product():
    expected = y[np.argsort(-QUERIES @ X.T)[:, :5]].mean(axis=1)
    assert_allclose(nw.KNNRegressor(metric="inner_product").fit(X, y).predict(QUERIES), expected)


def test_a_row_that_shares_no_column_gets_the_vote_of_all():
    model = nw.KNNRegressor(weights="distance", metric="nan_euclidean").fit(X, y)
    assert_allclose(model.predict([[np.nan, np.nan]]), y.mean())


@pytest.mark.parametrize("settings", [{"p": 0.5}, {"metric": "inner_product"}, {"metric": max}])
def test_tuning_refuses_what_it_cannot_search(settings):
    with pytest.raises(nw.NearwiseError, match="Use KNNClassifier in GridSearchCV"):
        nw.KNNClassifierCV(**settings).fit(X, y)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_rows_too_wide_to_make_dense(metric):
    narrow = sparse.random_array((400, 300), density=0.08, format="csr", rng=0)
    wide = sparse.csr_array((narrow.data, narrow.indices * 10**5, narrow.indptr), (400, 10**8))
    target = rng.normal(size=400)
    theirs = neighbors.KNeighborsRegressor(metric=metric).fit(narrow[:300], target[:300])
    ours = nw.KNNRegressor(metric=metric).fit(wide[:300], target[:300])
    assert_allclose(ours.predict(wide[300:]), theirs.predict(narrow[300:]))
    assert_allclose(ours.predict(None), theirs.predict(None))
    tuned = (
        nw.KNNRegressorCV([2, 9], cv=nw.CV(4, 3), metric=metric).fit(rows, target)
        for rows in (wide, narrow.toarray())
    )
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in tuned))


def peak_bytes(work):
    tracemalloc.start()
    result = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_fifty_thousand_classes():
    labels = np.arange(150_000) // 3
    points = labels[:, None] + rng.uniform(0, 0.1, (len(labels), 1))
    model = nw.KNNClassifier(4).fit(points, labels)
    model.predict(points[:5000])
    predicted, peak = peak_bytes(lambda: model.predict(points[::30]))
    assert_array_equal(predicted, labels[::30])
    assert peak < 30e6
    assert_array_equal(
        model.predict_proba(points[[0, -1]])[:, [0, 1, -2, -1]],
        [[0.75, 0.25, 0, 0], [0, 0, 0.25, 0.75]],
    )


@pytest.mark.parametrize("queries", [np.round(QUERIES, 1), None], ids=["new", "own"])
def test_counting_only_the_listed_classes_changes_nothing(monkeypatch, queries):
    model = nw.KNNClassifier(4, class_weight="balanced").fit(
        np.round(X, 1), rng.integers(0, 40, len(X))
    )
    expected = model.predict(queries), model.predict_proba(queries)
    monkeypatch.setattr("nearwise.estimators.fitted_rows._CELLS_PER_BATCH", 200)
    assert_array_equal(model.predict(queries), expected[0])
    assert_allclose(model.predict_proba(queries), expected[1])


def test_copies_of_a_query_that_ties_with_every_row():
    one_hot = np.hstack([np.eye(20)[rng.integers(0, 20, 9000)] for _ in range(4)])
    target = rng.normal(size=len(one_hot))
    model = nw.KNNRegressor().fit(one_hot, target)
    model.predict(queries := np.zeros((1000, 80), np.float32))
    predicted, peak = peak_bytes(lambda: model.predict(queries))
    assert_allclose(predicted, target.mean())
    assert peak < 30e6
