import numpy as np
import pytest

from nearwise import NearwiseError
from nearwise.search import Index
from nearwise.voting import VoteCounter, Voters


def means(points, values, queries, ks, weights):
    index = Index(points)
    counter = VoteCounter(Voters(values[:, None]), index.point_of_row, index.n_points, 1)
    return counter.vote(index.neighbors(queries, ks[-1]), ks, weights).means[..., 0]


@pytest.mark.parametrize(
    ("function", "name"), [(np.ones_like, "uniform"), (np.reciprocal, "distance")]
)
def test_a_function_gives_the_votes_of_the_scheme_it_spells_out(function, name):
    rng = np.random.default_rng(0)
    rows = rng.integers(5, size=(60, 2)), rng.normal(size=60), rng.integers(7, size=(30, 2))
    np.testing.assert_allclose(means(*rows, [1, 4, 9], function), means(*rows, [1, 4, 9], name))


def test_tied_rows_share_the_weight_of_their_ranks():
    points, values = np.array([[1.0], [2], [-2], [2], [5]]), np.array([1.0, 10, 100, 1000, 0])
    found = means(points, values, [[0.0]], [3], lambda distances: [[6, 3, 1]])
    assert found[0, 0] == pytest.approx((6 + 4 * 1110 / 3) / (6 + 4))


@pytest.mark.parametrize(
    ("function", "message"),
    [(np.sum, "a weight for each distance"), (np.negative, "negative"), (np.zeros_like, "zero")],
)
def test_unusable_weights_are_refused(function, message):
    with pytest.raises(NearwiseError, match=message):
        means(np.eye(3), np.ones(3), np.zeros((1, 3)), [2], function)
