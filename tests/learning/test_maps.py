import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from nearwise.learning import Examples
from nearwise.learning.embeddings.curves import Curves
from nearwise.learning.nca import additive
from nearwise.learning.nca.basis import Basis
from nearwise.learning.nca.descent import Descent
from nearwise.learning.nca.styles import STYLES

SOURCES = ["a", "b", "noise1", "noise2", "noise3", "noise4", "kind", "kind"]
KINDS = ["number"] * 6 + ["level"] * 2


def learn_map(rows, outcomes, sources, kinds, style, units=None):
    return Curves.fit(Examples(rows, outcomes, sources, kinds, units), style, seed=0)


def importance_in(curves, rows):
    pairs = zip(curves.columns, curves.column_weights(rows), strict=True)
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


def crossed(n, seed=0):
    """The class is the sign of a times b, so neither column says anything alone."""
    rng = np.random.default_rng(seed)
    rows = np.hstack([rng.normal(size=(n, 6)), np.eye(2)[rng.integers(2, size=n)]])
    return rows, (rows[:, 0] * rows[:, 1] > 0).astype(np.int64)


@pytest.fixture(scope="module")
def learned():
    return learn_map(*crossed(500), SOURCES, KINDS, "full")


@pytest.mark.parametrize("style", ["weights", "curves", "full"])
def test_a_learned_map_finds_the_columns_that_matter(style):
    (rows, classes), (new_rows, new_classes) = crossed(500), crossed(500, seed=1)
    found = learn_map(rows, classes, SOURCES, KINDS, style)
    plain = KNeighborsClassifier().fit(rows, classes).score(new_rows, new_classes)
    mapped = KNeighborsClassifier().fit(found.apply(rows), classes)
    assert mapped.score(found.apply(new_rows), new_classes) > max(0.93, plain + 0.1)
    importance = importance_in(found, rows)
    assert importance["a"] + importance["b"] > 0.9
    assert sum(importance.values()) == pytest.approx(1)


def test_outputs_are_the_interpolated_curves(learned):
    rows = crossed(500)[0]
    own, shared = [], 0
    for at, start, stop in zip(learned.inputs, learned.starts, learned.starts[1:], strict=False):
        knots = learned.knots[start:stop]
        assert (np.diff(learned.own[start:stop]) > 0).all()
        own.append(np.interp(rows[:, at], knots, learned.own[start:stop]))
        shared += np.array([np.interp(rows[:, at], knots, v) for v in learned.shared[start:stop].T])
    np.testing.assert_allclose(learned.apply(rows), np.vstack([own, shared]).T, atol=1e-12)


def test_a_row_maps_to_the_same_bits_in_any_batch(learned):
    rows = crossed(9000, seed=2)[0]
    together = learned.apply(rows)
    for row in (0, 4096, 8999):
        assert np.array_equal(learned.apply(rows[[row]])[0], together[row])


def test_remote_rows_stay_remote_and_finite(learned):
    rows = np.zeros((4, 8))
    rows[:, 0] = [-1.7e308, 10, 1000, 1.7e308]
    mapped = learned.apply(rows)
    assert np.isfinite(mapped**2).all()
    assert (np.diff(mapped[:, 0]) > 0).all()


def test_a_gap_is_the_distance_when_only_that_column_differs(learned):
    first = crossed(20)[0]
    second = first.copy()
    second[:, 6:] = 1 - second[:, 6:]
    parts = zip(learned.by_column(first), learned.by_column(second), strict=True)
    gaps = np.column_stack([np.linalg.norm(a - b, axis=1) for a, b in parts])
    distances = np.linalg.norm(learned.apply(first) - learned.apply(second), axis=1)
    np.testing.assert_allclose(gaps[:, learned.columns.index("kind")], distances)
    np.testing.assert_allclose(gaps.sum(axis=1), distances)


def test_the_map_is_the_same_at_any_blas_thread_count():
    rows, classes = crossed(2000)
    maps = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            maps.append(learn_map(rows, classes, SOURCES, KINDS, "score").apply(rows))
            assert threadpool_info() == before
    assert np.array_equal(*maps)


def test_the_units_of_a_number_do_not_matter():
    rows, classes = crossed(200)
    rescaled = rows * [2.0**40, 2.0**-40, 1, 1, 1, 1, 1, 1]
    first, second = (
        learn_map(each, classes, SOURCES, KINDS, "full").apply(each) for each in (rows, rescaled)
    )
    np.testing.assert_allclose(first, second)


def test_rows_of_one_unit_do_not_predict_each_other():
    """Column 0 tells the groups apart, and nothing about a new group. Column 1 does."""
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(80), 5)
    classes = rng.integers(2, size=80)[units]
    rows = np.column_stack([rng.normal(size=80)[units], classes + rng.normal(size=400)])
    shares = [
        importance_in(
            learn_map(rows, classes, ["tag", "signal"], KINDS[:2], "weights", given), rows
        ).get("tag")
        for given in (None, units)
    ]
    assert shares[0] > 0.9
    assert shares[1] < 0.5


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("rows", "outcomes"),
    [
        (np.ones((5, 2)), np.array([0, 1, 0, 1, 1])),
        (np.array([[0.0, 1]]), np.array([2.5])),
        (np.eye(2), np.array([0, 1])),
        (np.arange(12.0).reshape(6, 2), np.full(6, 3)),
        (np.arange(12.0).reshape(6, 2), np.full(6, 3.0)),
        (np.arange(12.0).reshape(6, 2) * 1e200, np.arange(6) * 1e200),
    ],
)
def test_degenerate_rows_give_a_finite_map(style, rows, outcomes):
    found = learn_map(rows, outcomes, ["a", "b"], KINDS[:2], style)
    assert np.isfinite(Curves.from_state(found.to_state()).apply(rows)).all()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("inputs", lambda values: values + 1),
        ("starts", lambda values: values[::-1]),
        ("starts", lambda values: values[:-1]),
        ("knots", lambda values: values * 0),
        ("own", lambda values: values[1:]),
        ("shared", lambda values: values * np.nan),
    ],
)
def test_a_nonsensical_state_is_refused(learned, name, change):
    state = learned.to_state()
    with pytest.raises(ValueError, match="invalid"):
        Curves.from_state(state | {name: change(state[name])})


@pytest.mark.parametrize("numeric", [False, True])
def test_the_gradient_is_that_of_the_soft_vote(numeric):
    rows, classes = crossed(60)
    rng = np.random.default_rng(0)
    targets = (rows[:, :1] if numeric else np.eye(2)[classes]).astype(np.float32)
    basis, style = Basis.of(rows, KINDS, curved=True), STYLES["full"]
    style = style._replace(penalty=0, projection_penalty=0)
    ramps, scores = basis.expand(rows), rng.normal(size=(60, 1)).astype(np.float32)
    descent = Descent(basis, ramps, scores, style, rank=3, seed=0)
    descent.parameters.projection *= 20

    def loss():
        points = descent.points(ramps, scores).astype(np.float64)
        distances = np.sqrt(((points[:, None] - points) ** 2).sum(axis=2) + 0.01)
        predicted = softmax(-distances - 1e9 * np.eye(60), axis=1) @ targets
        if numeric:
            return np.log(((predicted - targets) ** 2).mean()) / 2
        return -np.log(predicted[np.arange(60), classes] + 0.01).mean()

    gradients = descent.gradient(np.arange(60), targets, None).arrays()
    for values, gradient in zip(descent.parameters.arrays(), gradients, strict=True):
        nudge = 0.003 * rng.normal(size=values.shape).astype(np.float32)
        values += nudge
        above = loss()
        values -= 2 * nudge
        assert (above - loss()) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.02, abs=1e-7)
        values += nudge


def test_left_out_scores_are_those_of_refitting_without_the_row():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(80, 6)).astype(np.float32)
    numbers = (terms[:, :1] + rng.normal(size=(80, 1))).astype(np.float32)
    classes, penalty = (numbers > 0).astype(np.float32), additive._PENALTIES[4]
    ridge = list(additive._ridge_path(terms, numbers))[4]
    logistic = list(additive._logistic_path(terms, classes))[4]
    for row in range(5):
        others = np.arange(80) != row
        line = Ridge(penalty, fit_intercept=False).fit(terms[others], numbers[others, 0])
        odds = LogisticRegression(C=1 / penalty, fit_intercept=False)
        odds.fit(terms[others], classes[others, 0])
        assert ridge.left_out[row] == pytest.approx(line.predict(terms[[row]]), abs=1e-4)
        assert logistic.left_out[row] == pytest.approx(
            odds.decision_function(terms[[row]]), abs=0.1
        )


@pytest.mark.parametrize("shape", [(120, 900), (900, 900)])
def test_a_score_is_found_among_many_columns(shape):
    rng = np.random.default_rng(0)
    rows, new_rows = rng.normal(size=(2, *shape))
    names = [f"x{at}" for at in range(shape[1])]
    found = learn_map(rows, rows[:, -1].copy(), names, ["number"] * shape[1], "score")
    assert np.corrcoef(found.apply(new_rows)[:, -1], new_rows[:, -1])[0, 1] > 0.2
    assert next(iter(importance_in(found, rows))) == names[-1]
