"""Thousands of classes, whose shares are sparse, against scikit-learn's dense answers."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

import nearwise as nw
from nearwise.learning.conformal import Conformal
from nearwise.learning.smoothing import Smoothing
from nearwise.scoring import score_classes
from nearwise.scoring.shares import SparseShares, check_room_for_votes

CLASSES = 2050
RNG = np.random.default_rng(0)
CENTERS = RNG.normal(size=(CLASSES, 4))
Y, NEW_Y = np.tile(np.arange(CLASSES), 3), RNG.integers(CLASSES, size=300)
X, NEW_X = (CENTERS[y] + 0.1 * RNG.normal(size=(len(y), 4)) for y in (Y, NEW_Y))
TABLE, NEW = (pl.DataFrame(x).with_columns(y=y) for x, y in ((X, Y), (NEW_X, NEW_Y)))
FOLD = (np.arange(300, len(Y)), np.arange(300))


@pytest.fixture(scope="module")
def model():
    options = {"recipe": nw.Recipe(scale=None), "resampling": [FOLD], "task": "classification"}
    return nw.train(TABLE, "y", k=4, weights="distance", test=NEW, **options)


def theirs(rows, queries):
    return KNeighborsClassifier(4, weights="distance").fit(X[rows], Y[rows]).predict_proba(queries)


def scores_of(actual, shares):
    present, predicted = np.unique(actual), shares.argmax(axis=1)
    return {
        "accuracy": metrics.accuracy_score(actual, predicted),
        "kappa": metrics.cohen_kappa_score(actual, predicted),
        "log_loss": metrics.log_loss(actual, shares, labels=range(CLASSES)),
        "brier": np.square(shares - np.eye(CLASSES)[actual]).sum(axis=1).mean(),
        "roc_auc": np.mean([metrics.roc_auc_score(actual == c, shares[:, c]) for c in present]),
        "pr_auc": np.mean(
            [metrics.average_precision_score(actual == c, shares[:, c]) for c in present]
        ),
    }


def test_tuning_scores(model):
    expected = scores_of(Y[:300], theirs(FOLD[0], X[:300]))
    assert model.tuning.select(*expected).row(0, named=True) == pytest.approx(expected)


def test_the_tests_scores_and_confusion(model):
    shares = theirs(slice(None), NEW_X)
    expected = scores_of(NEW_Y, shares)
    for found in (model.holdout, model.evaluate(NEW)):
        assert {name: found.scores[name] for name in expected} == pytest.approx(expected)
    matrix = metrics.confusion_matrix(shares.argmax(axis=1), NEW_Y, labels=range(CLASSES))
    np.testing.assert_array_equal(model.holdout.confusion.matrix.toarray(), matrix)
    pairs = model.holdout.confusion.counts
    np.testing.assert_array_equal(matrix[pairs["predicted"], pairs["actual"]], pairs["rows"])
    assert "most common mistakes" in str(model.holdout)


def test_the_rival_is_the_nearest_class_mean(model):
    means = X.reshape(3, CLASSES, 4).mean(axis=0)
    accuracy = (metrics.pairwise_distances_argmin(NEW_X, means) == NEW_Y).mean()
    assert model.baselines["accuracy"].to_list()[1:] == [pytest.approx(accuracy)]


def test_top_and_every_probability(model):
    shares, top = theirs(slice(None), NEW_X), model.predict(NEW, top=6)
    order = np.argsort(-shares, axis=1, kind="stable")[:, :6]
    np.testing.assert_array_equal(top.select("^label_.*$").to_numpy(), order)
    found = top.select("^probability_.*$").to_numpy()
    np.testing.assert_allclose(found, np.take_along_axis(shares, order, 1))
    np.testing.assert_allclose(model.predict(NEW).drop("prediction").to_numpy(), shares)


def test_the_file_label_sets_and_a_new_class(model, tmp_path):
    model.save(tmp_path / "m.nw")
    loaded, expected = nw.load(tmp_path / "m.nw"), model.predict(NEW, top=3, level=0.8)
    assert_frame_equal(loaded.predict(NEW, top=3, level=0.8), expected)
    assert str(loaded) == str(model)
    assert np.mean([y in s for y, s in zip(NEW_Y, expected["labels"], strict=True)]) > 0.75
    row = NEW[:1].with_columns(y=-1)
    with pytest.warns(nw.NearwiseWarning, match="new class"):
        larger = model.add(row)
    assert larger.predict(row, top=1, level=0.8)["label_1"].item() == -1
    assert model.explain(row).verdicts["prediction"].item() == expected["prediction"][0]


def test_sparse_shares_give_what_dense_ones_do():
    rng = np.random.default_rng(1)
    dense = rng.multinomial(3, np.full(12, 1 / 12), size=(2, 80)) / 3
    sparse = SparseShares.of(dense, np.arange(12), 12)
    actual, weights = rng.integers(10, size=80), rng.random(80)
    for positive in (None, 3):
        found, expected = (
            score_classes(actual, dense.argmax(axis=2), shares, positive, weights=weights)
            for shares in (sparse, dense)
        )
        np.testing.assert_allclose(list(found.values()), list(expected.values()))
    smoothing = Smoothing.fit(actual, dense[0])
    assert Smoothing.fit(actual, sparse[0]) == smoothing
    np.testing.assert_allclose(np.asarray(smoothing.apply(sparse[0])), smoothing.apply(dense[0]))
    conformal, predicted = Conformal.of_classes(actual, sparse[0]), dense[1].argmax(axis=1)
    sets = Conformal.of_classes(actual, dense[0]).plausible(dense[1], predicted, 0.5)
    holds = conformal.holds(sparse[1], predicted, actual, 0.5)
    np.testing.assert_array_equal(holds, sets[np.arange(80), actual])


def test_scores_by_a_column(model):
    halves = model.evaluate(NEW.with_columns(late=pl.int_range(300) >= 150), by="late").segments
    expected = scores_of(NEW_Y[:150], theirs(slice(None), NEW_X[:150]))
    assert halves.select(*expected).row(0, named=True) == pytest.approx(expected)


def test_no_distance_is_learned():
    options = {"task": "classification", "resampling": [FOLD], "test": 0, "audit": False}
    assert "learn" not in nw.train(TABLE, "y", **options).tuning.columns
    with pytest.raises(nw.NearwiseError, match="learned for at most 1,000 classes"):
        nw.train(TABLE, "y", learn="full", **options)


def test_votes_that_cannot_fit_are_refused():
    with pytest.raises(nw.NearwiseError, match="leave fewer rows tied"):
        check_room_for_votes(10**9, 50_000)


def test_the_confusion_is_drawn(model):
    assert len(nw.plot.confusion(model.holdout).get_xticks()) == 30
