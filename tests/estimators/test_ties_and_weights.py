"""Where the estimators go beyond scikit-learn's, against brute force."""

import numpy as np
import plain_knn
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer
from sklearn.utils.class_weight import compute_sample_weight

from nearwise import KNNClassifier, KNNClassifierCV, KNNRegressor, NearwiseError, NearwiseWarning
from nearwise.estimators import fitted_rows
from nearwise.runtime.threads import thread_count
from nearwise.voting import VoteCounter

rng = np.random.default_rng(1)
X, QUERIES = rng.integers(6, size=(90, 2)) * 1.0, rng.integers(12, size=(50, 2)) / 2
CODES, NUMBERS = rng.choice(3, 90, p=[0.2, 0.5, 0.3]), rng.normal(size=90)


def distances(queries):
    """By query and row. With no queries, each row is barred from its own vote."""
    if queries is None:
        return distances(X) + np.diag(np.full(len(X), np.inf))
    return np.array([plain_knn.distances_to(X, query) for query in queries])


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "triangular"])
@pytest.mark.parametrize("sample_weight", [None, rng.uniform(1, 1000, 90)], ids=["", "weighted"])
def test_tied_rows_share_and_importances_leave_k_alone(queries, weights, sample_weight):
    say, apart = 1.0 if sample_weight is None else sample_weight, distances(queries)
    with np.errstate(divide="ignore"):
        votes = [plain_knn.classify(row, CODES, 3, 4, weights, say) for row in apart]
        means = [plain_knn.average(row, NUMBERS, 4, weights, say) for row in apart]
    classifier = KNNClassifier(4, weights=weights).fit(X, CODES, sample_weight)
    shares = classifier.predict_proba(queries)
    assert_allclose(shares, [share for _, share in votes], atol=1e-12)
    assert_array_equal(classifier.predict(queries), [winner for winner, _ in votes])
    assert_array_equal(shares.argmax(axis=1), classifier.predict(queries))
    regressor = KNNRegressor(4, weights=weights).fit(X, NUMBERS, sample_weight)
    assert_allclose(regressor.predict(queries), means, atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "distance", "optimal", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("k", [3, 100])
def test_whole_weights_are_repeated_rows(weights, k):
    counts = np.random.default_rng(2).integers(5, size=90)
    weighted, repeated = (KNNClassifier(k, weights=weights, class_weight="balanced") for _ in "ab")
    weighted.fit(X, CODES, counts)
    repeated.fit(X.repeat(counts, axis=0), CODES.repeat(counts))
    assert_allclose(weighted.predict_proba(QUERIES), repeated.predict_proba(QUERIES))
    assert_array_equal(weighted.predict(QUERIES), repeated.predict(QUERIES))


def test_rows_of_weight_zero_are_no_neighbors_but_keep_their_numbers():
    kept = np.arange(90) % 3 > 0
    model = KNNRegressor(4).fit(X, NUMBERS, kept)
    apart = np.where(kept, distances(None), np.inf)
    assert_array_equal(model.kneighbors()[1], apart.argsort(axis=1, kind="stable")[:, :4])
    assert_allclose(model.predict(None), [plain_knn.average(row, NUMBERS, 4) for row in apart])


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0}, {0: 3, 1: 1, 2: 2, 7: 1}])
def test_class_weights_scale_the_vote(class_weight):
    say = compute_sample_weight(class_weight, CODES)
    expected = [plain_knn.classify(row, CODES, 3, 5, row_weights=say)[1] for row in distances(X)]
    model = KNNClassifier(class_weight=class_weight)
    assert_allclose(model.fit(X, CODES).predict_proba(X), expected)
    model.set_params(class_weight=[None, class_weight]).fit(X, np.column_stack([CODES, CODES]))
    assert_allclose(model.predict_proba(X)[1], expected)


def test_counts_that_make_k_pointless_warn():
    with pytest.warns(NearwiseWarning, match="divide them by their mean"):
        model = KNNRegressor().fit(X, NUMBERS, np.full(90, 1e308))
    assert_allclose(model.predict(QUERIES), KNNRegressor(1).fit(X, NUMBERS).predict(QUERIES))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_unusable_sample_weights_are_refused_by_row(bad):
    with pytest.raises(NearwiseError, match="in row 89"):
        KNNRegressor().fit(X, NUMBERS, [1] * 89 + [bad])


def test_the_examples_in_the_docs():
    assert KNNRegressor(1).fit([[-1], [1]], [10, 20]).predict([[0]]) == [15]
    assert KNNClassifier(2).fit([[-2], [1]], ["a", "b"]).predict([[0]]) == ["b"]


@pytest.mark.parametrize(("ties", "expected"), [("share", "a"), ("all", "b")])
def test_exact_matches_are_outvoted_only_under_carets_rule(ties, expected):
    model = KNNClassifier(5, ties=ties).fit([[0]] * 4 + [[1]] * 100, ["a"] * 4 + ["b"] * 100)
    assert model.predict([[0]]) == [expected]


@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: np.mean(model.predict(X) == y),
        make_scorer(lambda actual, predicted: np.mean(actual == predicted)),
    ],
)
def test_a_scorer_that_takes_no_weights_scores_without_them(scoring):
    with pytest.warns(NearwiseWarning, match="takes no sample_weight"):
        weighted = KNNClassifierCV([3, 9], scoring=scoring).fit(X, CODES, np.full(90, 0.5))
    assert weighted.best_score_ == pytest.approx(KNNClassifierCV([3, 9]).fit(X, CODES).best_score_)


def test_n_jobs_limits_the_threads_of_tuning_and_of_prediction():
    seen = set()

    def watched(distances):
        seen.add(thread_count())
        return np.ones_like(distances)

    KNNClassifierCV([3], weights=watched, n_jobs=1).fit(X, CODES).predict(QUERIES)
    assert seen == {1}


def test_votes_among_very_many_ties_are_counted_in_bounded_batches(monkeypatch):
    X = np.pad(np.eye(300), ((0, 0), (0, 1)))
    y, queries = np.arange(300) % 3 == 0, np.zeros((200, 301))
    queries[:, -1] = np.arange(200)
    sizes, vote = [], VoteCounter.vote
    monkeypatch.setattr(VoteCounter, "vote", lambda *a: sizes.append(len(a[1].points)) or vote(*a))
    monkeypatch.setattr(fitted_rows, "_MOST_ENTRIES", 5000)
    assert_allclose(KNNClassifier(5).fit(X, y).predict_proba(queries)[:, 1], 1 / 3)
    assert sum(sizes) == 200 * 300
    assert max(sizes) <= 5000
