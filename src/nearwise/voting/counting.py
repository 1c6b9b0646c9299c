"""The kernels of a vote. Each takes one query's neighbors, nearest first, as entries.

Every row tied with the k-th votes. A split vote goes to the class whose voters' distances sum to
less, then to the class more common among the fitted rows, then to the first label.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search import TIE_TOLERANCE
from nearwise.voting.ballots import Ballots

WEIGHTS = ("uniform", "distance", "triangular", "epanechnikov", "gaussian", "optimal")
_UNIFORM, _DISTANCE, _TRIANGULAR, _EPANECHNIKOV, _GAUSSIAN, _OPTIMAL = range(len(WEIGHTS))
GIVEN = len(WEIGHTS)  # the scheme under which the caller has filled `entry_weights`

SETTLED_BY = ("most votes", "smaller total distance", "more common class", "first label")
_VOTES, _NEARER, _COMMONER, _FIRST = range(len(SETTLED_BY))

NO_WINNER = -1


@kernel
def count_votes(
    first_query: int,
    last_query: int,
    starts: Ints,
    points: Ints,
    distances: Floats,
    ballots: Ballots,
    ks: Ints,
    scheme: int,
    dimensions: int,
    class_sizes: Floats,
    means: Floats,
    winners: Ints,
    settled_by: NDArray[np.int8],
    entry_weights: Floats,
) -> None:
    """Fill the results, ks x queries, for ascending `ks`; and `entry_weights` for the last k."""
    sums, spread = np.empty(means.shape[2]), np.empty(means.shape[2])
    seats = ballots.seats
    for query in range(first_query, last_query):
        first, stop = starts[query], starts[query + 1]
        kth, end, counted, seated, total, edge = first, first, first, 0.0, 0.0, 0.0
        for i in range(len(ks)):
            while kth < stop and seated < ks[i]:
                edge, seated, kth = distances[kth], seated + seats[points[kth]], kth + 1
            while end < stop and distances[end] <= edge * (1 + TIE_TOLERANCE):
                end += 1
            if i == 0 or scheme > _DISTANCE:  # other weights are the same at every k, so add up
                sums[:], counted, total = 0.0, first, 0.0
            if scheme == _OPTIMAL:
                _weigh_by_rank(points, distances, seats, first, end, dimensions, entry_weights)
            for entry in range(counted, end):
                if scheme != _OPTIMAL and scheme != GIVEN:
                    weight = _weight(scheme, distances[entry], distances[first], edge, ks[i])
                    entry_weights[entry] = weight
                total += _add_ballot(ballots, points[entry], entry_weights[entry], sums)
            counted = end
            for column in range(len(sums)):
                means[i, query, column] = sums[column] / total
            winner, reason = NO_WINNER, _VOTES
            if len(class_sizes) and end > first:
                winner, tied = _leader(sums)
                if tied:
                    _sum_distances(ballots, points, distances, entry_weights, first, end, spread)
                    winner, reason = _settle(sums, sums[winner], spread, class_sizes)
            winners[i, query], settled_by[i, query] = winner, reason


@helper
def _weight(scheme: int, distance: float, nearest: float, edge: float, k: int) -> float:
    if scheme == _UNIFORM or edge == 0:
        return 1.0
    if scheme == _DISTANCE:
        return 1.0 if distance == 0 else nearest / distance  # so copies share the whole vote
    # The kernel reaches just past the k-th voter, whose weight is then small but not 0.
    reach = distance / (edge * (1 + 1 / k))
    if scheme == _TRIANGULAR:
        return 1 - reach
    if scheme == _EPANECHNIKOV:
        return 1 - reach * reach
    return math.exp(-math.log(k + 1.0) * reach * reach)


@helper
def _weigh_by_rank(
    points: Ints,
    distances: Floats,
    seats: Floats,
    first: int,
    end: int,
    dimensions: int,
    entry_weights: Floats,
) -> None:
    """Samworth's optimal weights. Rows at one distance share the weight of their ranks."""
    voters = 0.0
    for entry in range(first, end):
        voters += seats[points[entry]]
    rank, given, half = 0.0, 0.0, dimensions / 2
    while first < end:
        last, tied = first, 0.0
        while last < end and distances[last] <= distances[first] * (1 + TIE_TOLERANCE):
            tied += seats[points[last]]
            last += 1
        rank += tied
        share = rank / voters
        due = (1 + half) * share - half * share ** (1 + 1 / half)
        entry_weights[first:last] = (due - given) / tied
        first, given = last, due


@helper
def _add_ballot(ballots: Ballots, point: int, weight: float, sums: Floats) -> float:
    for mark in range(ballots.starts[point], ballots.starts[point + 1]):
        sums[ballots.columns[mark]] += weight * ballots.amounts[mark]
    return float(weight * ballots.weights[point])


@helper
def _leader(sums: Floats) -> tuple[int, bool]:
    """The class with most votes, and whether another is level with it."""
    leader, most, second = 0, sums[0], -1.0
    for label in range(1, len(sums)):
        if sums[label] > most:
            leader, most, second = label, sums[label], most
        elif sums[label] > second:
            second = sums[label]
    return leader, second >= most * (1 - TIE_TOLERANCE)


@helper
def _sum_distances(
    ballots: Ballots,
    points: Ints,
    distances: Floats,
    entry_weights: Floats,
    first: int,
    end: int,
    spread: Floats,
) -> None:
    spread[:] = 0.0
    for entry in range(first, end):
        if entry_weights[entry] > 0:
            _add_ballot(ballots, points[entry], distances[entry], spread)


@helper
def _settle(sums: Floats, most: float, spread: Floats, class_sizes: Floats) -> tuple[int, int]:
    level, least = most * (1 - TIE_TOLERANCE), math.inf
    for label in range(len(sums)):
        if sums[label] >= level and spread[label] < least:
            least = spread[label]
    winner, reason = NO_WINNER, _NEARER
    for label in range(len(sums)):
        if sums[label] < level or spread[label] > least + abs(least) * TIE_TOLERANCE:
            continue
        if winner == NO_WINNER:
            winner = label
        elif class_sizes[label] > class_sizes[winner]:
            winner, reason = label, _COMMONER
        elif class_sizes[label] == class_sizes[winner]:
            reason = _FIRST
        elif reason == _NEARER:
            reason = _COMMONER
    return winner, reason
