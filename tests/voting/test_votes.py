import itertools

import numpy as np
import plain_knn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearwise.search import Index
from nearwise.voting import NO_ID, SETTLED_BY, TIES, VoteCounter, Voters

SCHEMES = ["uniform", "distance", "triangular", "epanechnikov", "gaussian"]


def vote(points, voters, queries, ks, weights="uniform", ids=None, ties="share"):
    index = Index(points)
    counter = VoteCounter(voters, index.point_of_row, index.n_points, np.shape(points)[1])
    found = counter.neighbors(index, np.array(queries, float), ks[-1], ids)
    return counter.vote(found, ks, weights, ids, ties)


def classes(*codes):
    return Voters(np.array(codes), max(codes) + 1)


@st.composite
def tables(draw):
    """Points and queries with ties, copies, large offsets and mixed scales."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    n, width = draw(st.integers(8, 80)), draw(st.integers(1, 5))
    if draw(st.booleans()):
        values = rng.integers(0, 3, (n + 10, width)).astype(float)
    else:
        values = rng.normal(size=(n + 10, width))[rng.integers(n + 10, size=n + 10)]
    values *= 10.0 ** rng.integers(-3, 4, width) if draw(st.booleans()) else 0.1
    values += draw(st.sampled_from([0, 1e6]))
    ks = sorted(draw(st.sets(st.integers(1, n), min_size=1, max_size=4)))
    return rng, values[:n], values[n:], ks


def extras(rng, n, weighted, with_ids):
    return {
        "weights": rng.integers(1, 4, n) / 2 if weighted else None,
        "ids": np.arange(n) % 5 - 1 if with_ids else None,
    }


def eligible_distances(points, query, voters, own_id):
    distances = plain_knn.distances_to(points, query)
    if voters.ids is not None and own_id != NO_ID:
        distances[voters.ids == own_id] = np.inf
    return distances


@given(tables(), st.sampled_from(SCHEMES), st.booleans(), st.booleans(), st.sampled_from(TIES))
def test_classes_match_brute_force(table, weights, weighted, with_ids, ties):
    rng, points, queries, ks = table
    n, n_classes = len(points), int(rng.choice([3, 3, 8, 19]))  # the last take several vectors
    voters = Voters(
        rng.integers(n_classes, size=n), n_classes, **extras(rng, n, weighted, with_ids)
    )
    ids = rng.integers(-1, 6, len(queries))
    votes = vote(points, voters, queries, ks, weights, ids, ties)
    for q, query in enumerate(queries):
        distances = eligible_distances(points, query, voters, ids[q])
        for i, k in enumerate(ks):
            winner, shares = plain_knn.classify(
                distances,
                voters.outcomes,
                n_classes,
                k,
                weights,
                voters.weights if weighted else 1.0,
                ties,
            )
            assert votes.winners[i, q] == winner
            np.testing.assert_allclose(votes.means[i, q], shares, atol=1e-12)


@given(tables(), st.sampled_from(SCHEMES), st.booleans(), st.booleans(), st.sampled_from(TIES))
def test_numbers_match_brute_force(table, weights, weighted, with_ids, ties):
    rng, points, queries, ks = table
    outcomes = rng.normal(size=(len(points), 2))
    voters = Voters(outcomes, **extras(rng, len(points), weighted, with_ids))
    ids = rng.integers(-1, 6, len(queries))
    votes = vote(points, voters, queries, ks, weights, ids, ties)
    for q, query in enumerate(queries):
        distances = eligible_distances(points, query, voters, ids[q])
        say = voters.weights if weighted else 1.0
        expected = [plain_knn.average(distances, outcomes, k, weights, say, ties) for k in ks]
        np.testing.assert_allclose(votes.means[:, q], expected, atol=1e-12)


@given(tables(), st.sampled_from([*SCHEMES, "optimal"]))
def test_order_of_rows_and_columns_changes_nothing(table, weights):
    rng, points, queries, ks = table
    voters = Voters(rng.integers(3, size=len(points)), 3)
    rows, columns = rng.permutation(len(points)), rng.permutation(points.shape[1])
    plain = vote(points, voters, queries, ks, weights)
    shuffled = vote(points[rows][:, columns], voters.take(rows), queries[:, columns], ks, weights)
    np.testing.assert_array_equal(plain.winners, shuffled.winners)
    np.testing.assert_allclose(plain.means, shuffled.means, atol=1e-12)


@pytest.mark.parametrize("codes", [[0] * 5 + [1] * 5, [1] * 5 + [0] * 5])
def test_identical_rows_all_vote(codes):
    votes = vote(np.ones((10, 2)), classes(*codes), [[1, 1]], [3])
    assert votes.means.tolist() == [[[0.5, 0.5]]]
    assert (votes.winners[0, 0], SETTLED_BY[votes.settled_by[0, 0]]) == (0, "first label")


@pytest.mark.parametrize("columns", [[0, 1, 2], [1, 0, 2], [2, 0, 1]])
def test_rows_tied_but_for_rounding_both_vote(columns):
    points = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])[:, columns]
    assert vote(points, classes(0, 1), [[0, 0, 0]], [1]).means.tolist() == [[[0.5, 0.5]]]


def test_a_large_tie_does_not_outvote_exact_matches():
    points, voters = [[0]] * 4 + [[1]] * 100, classes(*[0] * 4, *[1] * 100)
    np.testing.assert_allclose(vote(points, voters, [[0]], [5]).means[0, 0], [0.8, 0.2])
    carets = vote(points, voters, [[0]], [5], ties="all")
    np.testing.assert_allclose(carets.means[0, 0], [4 / 104, 100 / 104])


@pytest.mark.parametrize("weights", [*SCHEMES, "optimal", lambda d: 1 / (1 + d) + [3, 2, 1, 0]])
def test_sharing_is_the_mean_over_every_way_to_break_the_tie(weights):
    nearer, tied, k = [[1, 0], [0, 2]], [[3, 4], [4, 3], [5, 0], [5, 0], [0, -5]], 4
    points, values = np.array(nearer + tied, float), np.random.default_rng(0).normal(size=(7, 1))
    ways = [[0, 1, *chosen] for chosen in itertools.combinations(range(2, 7), 2)]
    each = [vote(points[rows], Voters(values[rows]), [[0, 0]], [k], weights).means for rows in ways]
    shared = vote(points, Voters(values), [[0, 0]], [k], weights).means
    np.testing.assert_allclose(shared, np.mean(each, axis=0))


def test_class_weights_move_the_winner_and_leave_the_shares():
    voters = Voters(np.array([0, 0, 0, 1]), 2, class_weights=np.array([1.0, 4.0]))
    votes = vote([[0], [1], [2], [3]], voters, [[0]], [4])
    assert (votes.means.tolist(), votes.winners.tolist()) == ([[[0.75, 0.25]]], [[1]])


def test_split_vote_goes_to_the_nearer_class():
    votes = vote([[0], [3]], classes(1, 0), [[1]], [2])
    assert (votes.winners[0, 0], SETTLED_BY[votes.settled_by[0, 0]]) == (
        1,
        "smaller total distance",
    )


def test_split_vote_at_equal_distance_goes_to_the_more_common_class():
    votes = vote([[0], [2], [9]], classes(0, 1, 1), [[1]], [2])
    assert (votes.winners[0, 0], SETTLED_BY[votes.settled_by[0, 0]]) == (1, "more common class")


def test_copies_share_the_whole_vote_under_distance_weights():
    votes = vote([[0], [0], [0], [1e-9]], classes(0, 0, 1, 1), [[0]], [4], "distance")
    np.testing.assert_allclose(votes.means[0, 0], [2 / 3, 1 / 3])


def test_optimal_weights_follow_samworth():
    k, d, ranks = 7, 3, np.arange(1, 8)
    steps = ranks ** (1 + 2 / d) - (ranks - 1) ** (1 + 2 / d)
    expected = (1 + d / 2 - d / (2 * k ** (2 / d)) * steps) / k
    points = np.arange(1, 10)[:, None] * np.ones(d)
    votes = vote(points, classes(*range(9)), [[0, 0, 0]], [k], "optimal")
    np.testing.assert_allclose(votes.means[0, 0], [*expected, 0, 0])


def test_query_with_no_eligible_voter_has_no_answer():
    voters = Voters(np.array([0, 1]), 2, ids=np.array([7, 7]))
    votes = vote([[0], [1]], voters, [[0], [0]], [1], ids=np.array([7, 8]))
    assert votes.winners.tolist() == [[-1, 0]]
    assert np.isnan(votes.means[0, 0]).all()


def test_an_overwhelming_own_row_leaves_no_trace_in_the_vote():
    points, ids = np.zeros((3, 1)), np.arange(3)
    heavy = Voters(np.array([0, 0, 1]), 2, weights=np.array([1e20, 0.5, 1.5]), ids=ids)
    assert vote(points, heavy, [[0]], [1], ids=ids[:1]).means.tolist() == [[[0.25, 0.75]]]
    huge = Voters(np.array([[5, 1e20], [5, 1], [5, 2]]), ids=ids)
    assert vote(points, huge, [[0]], [1], ids=ids[:1]).means.tolist() == [[[5, 1.5]]]


def test_only_a_query_among_its_own_rows_looks_far():
    points, ids = np.arange(400.0)[:, None], np.repeat([0, 1], 200)
    voters, index = Voters(points.copy(), ids=ids), Index(points)
    counter = VoteCounter(voters, index.point_of_row, index.n_points, 1)
    found = counter.neighbors(index, np.array([[-1.0], [-1.0]]), 2, np.array([1, 0]))
    assert np.diff(found.starts)[0] < 20
    assert counter.vote(found, [2], "uniform", np.array([1, 0])).means.ravel().tolist() == [
        0.5,
        200.5,
    ]
