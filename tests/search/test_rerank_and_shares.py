import numpy as np
import pytest

from nearwise import NearwiseError
from nearwise.search import Distance, Index, Neighbors, column_shares, rerank

EUCLIDEAN = Distance()


def lists_of(found):
    return np.split(found.points, found.starts[1:-1])


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "minkowski:3"])
def test_rerank_is_bit_for_bit_a_search_among_the_candidates(distance):
    rng = np.random.default_rng(0)
    points = np.unique(np.round(rng.normal(size=(400, 5))), axis=0)
    candidates = Index(points).neighbors(points, 64)
    moved, counts = points * [1, 1, 1.1, 1.1, 0.9], rng.poisson(1, len(points))
    asked = rng.permutation(len(points))[:30]
    found = rerank(candidates, asked, moved[asked], moved, counts, 9, Distance.parse(distance))
    for number, query in enumerate(asked):
        own = np.sort(lists_of(candidates)[query])
        own = own[counts[own] > 0]
        fresh = Index(np.repeat(moved[own], counts[own], axis=0), distance).neighbors(
            moved[query], 9
        )
        entries = slice(*found.starts[number : number + 2])
        np.testing.assert_array_equal(found.points[entries], own[fresh.points])
        np.testing.assert_array_equal(found.distances[entries], fresh.distances)


def test_too_few_candidate_rows_give_an_empty_list():
    points = np.arange(4.0)[:, None]
    candidates = Neighbors(np.array([0, 2, 2, 4]), np.array([0, 1, 3, 2]), np.zeros(4))
    found = rerank(
        candidates, np.arange(3), points[:3], points, np.array([2, 0, 1, 2]), 3, EUCLIDEAN
    )
    assert [each.tolist() for each in lists_of(found)] == [[], [], [2, 3]]


@pytest.mark.parametrize(
    ("named", "starts", "value", "distance", "message"),
    [
        ([0, 2], [0, 2], 0, EUCLIDEAN, "one of the 2 points"),
        ([0, 1], [0, 2], np.nan, EUCLIDEAN, "no NaN"),
        ([0, 1], [0, 9], 0, EUCLIDEAN, "whole lists"),
        ([0, 1], [0, 2], 0, Distance("cosine"), "needs a Minkowski distance"),
    ],
)
def test_rerank_refusals(named, starts, value, distance, message):
    candidates = Neighbors(np.array(starts), np.array(named), np.zeros(2))
    with pytest.raises(NearwiseError, match=message):
        rerank(candidates, [0], np.array([[value]]), np.ones((2, 1)), [1, 1], 1, distance)


@pytest.mark.parametrize(
    ("distance", "expected"),
    [
        ("euclidean", [9 / 41, 16 / 41, 16 / 41]),
        ("manhattan", [3 / 11, 4 / 11, 4 / 11]),
        ("minkowski:3", [27 / 155, 64 / 155, 64 / 155]),
        ("chebyshev", [0, 0.5, 0.5]),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e300])
def test_column_shares(distance, expected, unit):
    shares = column_shares([0, 0, 0], unit * np.array([[3, -4, 4], [0, 0, 0]]), distance)
    np.testing.assert_allclose(shares, [expected, [0, 0, 0]])


def test_cosine_shares_ignore_length():
    np.testing.assert_allclose(
        column_shares([5, 0], [[3, 4], [9, 0]], "cosine"), [[0.2, 0.8], [0, 0]]
    )


def test_gower_shares_use_the_ranges_of_the_index():
    points = [[0, 7, 1], [10, 9, np.nan], [5, 7, 3]]
    index = Index(points, "gower", categorical=[False, True, False])
    shares = column_shares([5, 7, 2], points[:2], index)
    np.testing.assert_allclose(shares, [[0.5, 0, 0.5], [1 / 3, 2 / 3, 0]])
    with pytest.raises(NearwiseError, match="Give the Index"):
        column_shares([5, 7, 2], points, "gower")
