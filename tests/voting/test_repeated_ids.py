"""Rows never vote for their own id, however many they are and wherever they lie."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nearwise.search import Index
from nearwise.voting import VoteCounter, Voters

N, K = 6000, 7
IDS = {
    "one": lambda rng: np.zeros(N, np.int64),
    "all but three rows": lambda rng: np.where(np.arange(N) < 3, -1, 0),
    "a fifth": lambda rng: np.where(np.arange(N) < N // 5, 0, np.arange(N)),
    "five": lambda rng: rng.integers(-1, 5, N),
    "twenty": lambda rng: rng.integers(-1, 20, N),
    "three hundred": lambda rng: rng.integers(0, 300, N),
}


def mean_of_others(apart, outcomes):
    """Rule 2: rows that tie with the k-th share the places that are left."""
    if not len(apart):
        return np.nan
    k = min(K, len(apart))
    kth = np.partition(apart, k - 1)[k - 1]
    nearer, tied = apart < kth * (1 - 1e-9), np.abs(apart - kth) <= kth * 1e-9
    return (outcomes[nearer].sum() + (k - nearer.sum()) * outcomes[tied].mean()) / k


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("spread", [0, 4])
@pytest.mark.parametrize("case", IDS)
def test_votes_are_those_of_the_other_rows(case, spread, digits):
    rng = np.random.default_rng(0)
    ids, outcomes = IDS[case](rng), rng.normal(size=N)
    points = np.round(rng.normal(size=(N, 2)) + spread * rng.normal(size=(N, 2))[ids] ** 3, digits)
    index = Index(points)
    counter = VoteCounter.on(index, Voters(outcomes[:, None], ids=ids))
    found = counter.neighbors(index, points, K, ids)
    means = counter.vote(found, [K], "uniform", ids).means.ravel()
    for row in range(0, N, 40):
        others = (ids != ids[row]) | (ids == -1)
        expected = mean_of_others(cdist(points[[row]], points[others])[0], outcomes[others])
        np.testing.assert_allclose(means[row], expected, atol=1e-12)
    assert not found.distances[found.starts[:-1]].any()
    assert len(found.points) < 10 * K * N
