"""The kernels of a vote. Each takes one query's neighbors, nearest first, as entries.

A vote has k places. Rows nearer than the k-th take one each, and the rows tied with the k-th share
the places that are left, or under caret's rule take one each too. A split vote goes to the class
whose voters' distances sum to less, then to the more common class, then to the first label.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search import TIE_TOLERANCE
from nearwise.voting.point_totals import PointTotals

TIES = ("share", "all")

WEIGHTS = (
    "uniform",
    "distance",
    "triangular",
    "epanechnikov",
    "gaussian",
    "exponential",
    "optimal",
)
_UNIFORM, _DISTANCE, _TRIANGULAR, _EPANECHNIKOV, _GAUSSIAN, _EXPONENTIAL, _OPTIMAL = range(
    len(WEIGHTS)
)
GIVEN = len(WEIGHTS)  # the weighting under which the caller has filled `entry_weights`

SETTLED_BY = ("most votes", "smaller total distance", "more common class", "first label")
_VOTES, _NEARER, _COMMONER, _FIRST = range(len(SETTLED_BY))

NO_WINNER = -1
_EXPONENTIAL_RATE = 6  # steep, as in many dimensions the k nearest are all about as far away


class VoteRule(NamedTuple):
    """All that decides a vote but the neighbors. For numbers, the class arrays are empty."""

    ks: Ints  # ascending
    weighting: int  # a position in WEIGHTS, or GIVEN
    ties_share: bool
    dimensions: int
    class_sizes: Floats
    class_weights: Floats


@kernel
def count_votes(
    first_query: int,
    last_query: int,
    starts: Ints,
    points: Ints,
    distances: Floats,
    totals: PointTotals,
    rule: VoteRule,
    means: Floats,
    winners: Ints,
    settled_by: NDArray[np.int8],
    entry_weights: Floats,
) -> None:
    """Fill the results, which are ks x queries, and `entry_weights` for the last k."""
    width, results = means.shape[2], (means, winners, settled_by)
    room = np.empty(width), np.empty(width), np.empty(width)
    for query in range(first_query, last_query):
        _count_query(query, starts, points, distances, totals, rule, results, entry_weights, room)


@helper
def _count_query(
    query: int,
    starts: Ints,
    points: Ints,
    distances: Floats,
    totals: PointTotals,
    rule: VoteRule,
    results: tuple[Floats, Ints, NDArray[np.int8]],
    entry_weights: Floats,
    room: tuple[Floats, Floats, Floats],
) -> None:
    (means, winners, settled_by), (nearer_sums, sums, distance_sums) = results, room
    counts, weighting, first, stop = totals.counts, rule.weighting, starts[query], starts[query + 1]
    # Entries before `tie` are nearer than the k-th row, and those up to `end` tie with it.
    tie, kth, end, summed = first, first, first, first
    rows_to_tie, rows_to_kth, rows_to_end, nearer_total, edge = 0.0, 0.0, 0.0, 0.0, 0.0
    for i, k in enumerate(rule.ks):
        while kth < stop and rows_to_kth < k:
            edge, rows_to_kth, kth = distances[kth], rows_to_kth + counts[points[kth]], kth + 1
        while end < stop and distances[end] <= edge * (1 + TIE_TOLERANCE):
            rows_to_end, end = rows_to_end + counts[points[end]], end + 1
        while tie < end and distances[tie] < edge * (1 - TIE_TOLERANCE):
            rows_to_tie, tie = rows_to_tie + counts[points[tie]], tie + 1
        places = min(rows_to_end, k) if rule.ties_share else rows_to_end
        tie_share = (places - rows_to_tie) / (rows_to_end - rows_to_tie)

        # Uniform and distance weights are the same at every k, so the sums carry over.
        if i == 0 or weighting > _DISTANCE:
            nearer_sums[:], nearer_total, summed = 0.0, 0.0, first
        if weighting == _OPTIMAL:
            _weigh_by_rank(points, distances, counts, first, end, places, rule, entry_weights)
        elif weighting != GIVEN:
            _weigh_by_distance(distances, first, summed, end, edge, k, weighting, entry_weights)
        nearer_total += _add_entries(totals, points, summed, tie, entry_weights, 1.0, nearer_sums)
        summed = tie
        _divide(nearer_sums, 1.0, sums)
        tied_total = _add_entries(totals, points, tie, end, entry_weights, tie_share, sums)
        _divide(sums, nearer_total + tied_total, means[i, query])

        winner, is_split = _leading_class(sums, rule.class_weights)
        reason = _VOTES
        if is_split:
            voters = (first, tie, end, tie_share)
            _sum_distances(totals, points, distances, entry_weights, voters, distance_sums)
            winner, reason = _settle_split(sums, sums[winner], distance_sums, rule)
        winners[i, query], settled_by[i, query] = winner if end > first else NO_WINNER, reason


@helper
def _weigh_by_distance(
    distances: Floats,
    first: int,
    start: int,
    end: int,
    edge: float,
    k: int,
    weighting: int,
    entry_weights: Floats,
) -> None:
    for entry in range(start, end):
        entry_weights[entry] = _weight(weighting, distances[entry], distances[first], edge, k)


@helper
def _weight(weighting: int, distance: float, nearest: float, edge: float, k: int) -> float:
    if weighting == _UNIFORM or edge == 0:
        return 1.0
    if weighting == _DISTANCE:
        return 1.0 if distance == 0 else nearest / distance  # so copies share the whole vote
    # The bandwidth reaches just past the k-th voter, whose weight is then small but not 0.
    scaled = distance / (edge * (1 + 1 / k))
    if weighting == _TRIANGULAR:
        return 1 - scaled
    if weighting == _EPANECHNIKOV:
        return 1 - scaled * scaled
    if weighting == _EXPONENTIAL:
        return math.exp(-_EXPONENTIAL_RATE * math.log(k + 1.0) * scaled)
    return math.exp(-math.log(k + 1.0) * scaled * scaled)


@helper
def _weigh_by_rank(
    points: Ints,
    distances: Floats,
    counts: Floats,
    first: int,
    end: int,
    places: float,
    rule: VoteRule,
    entry_weights: Floats,
) -> None:
    """Samworth's optimal weights. Rows at one distance take the mean weight of their ranks."""
    rank, given, half = 0.0, 0.0, rule.dimensions / 2
    while first < end:
        last, tied = first, 0.0
        while last < end and distances[last] <= distances[first] * (1 + TIE_TOLERANCE):
            tied += counts[points[last]]
            last += 1
        tied = min(tied, places - rank)
        rank += tied
        share = rank / places
        due = (1 + half) * share - half * share ** (1 + 1 / half)
        entry_weights[first:last] = (due - given) / max(tied, 1.0)
        first, given = last, due


@helper
def _add_entries(
    totals: PointTotals,
    points: Ints,
    start: int,
    end: int,
    entry_weights: Floats,
    share_of_a_place: float,
    sums: Floats,
) -> float:
    """Add these entries' votes to `sums`, and give their total weight."""
    total = 0.0
    for entry in range(start, end):
        entry_weights[entry] *= share_of_a_place
        total += _add_point(totals, points[entry], entry_weights[entry], sums)
    return total


@helper
def _divide(values: Floats, divisor: float, out: Floats) -> None:
    for column in range(len(values)):
        out[column] = values[column] / divisor


@helper
def _sum_distances(
    totals: PointTotals,
    points: Ints,
    distances: Floats,
    entry_weights: Floats,
    voters: tuple[int, int, int, float],
    distance_sums: Floats,
) -> None:
    first, tie, end, tie_share = voters
    distance_sums[:] = 0.0
    for entry in range(first, end):
        if entry_weights[entry] > 0:
            place = 1.0 if entry < tie else tie_share
            _add_point(totals, points[entry], distances[entry] * place, distance_sums)


@helper
def _add_point(totals: PointTotals, point: int, weight: float, sums: Floats) -> float:
    for cell in range(totals.starts[point], totals.starts[point + 1]):
        sums[totals.columns[cell]] += weight * totals.amounts[cell]
    return float(weight * totals.weights[point])


@helper
def _leading_class(sums: Floats, class_weights: Floats) -> tuple[int, bool]:
    """Weigh `sums` by class. Give the class with most, and whether another is level with it."""
    leader, most, second = NO_WINNER, -1.0, -1.0
    for label in range(len(class_weights)):
        sums[label] *= class_weights[label]
        if sums[label] > most:
            leader, most, second = label, sums[label], most
        elif sums[label] > second:
            second = sums[label]
    return leader, most > 0 and second >= most * (1 - TIE_TOLERANCE)


@helper
def _settle_split(
    sums: Floats, most: float, distance_sums: Floats, rule: VoteRule
) -> tuple[int, int]:
    level, least, sizes = most * (1 - TIE_TOLERANCE), math.inf, rule.class_sizes
    for label in range(len(sums)):
        distance_sums[label] *= rule.class_weights[label]
        if sums[label] >= level and distance_sums[label] < least:
            least = distance_sums[label]
    winner, reason = NO_WINNER, _NEARER
    for label in range(len(sums)):
        if sums[label] < level or distance_sums[label] > least + abs(least) * TIE_TOLERANCE:
            continue
        if winner == NO_WINNER:
            winner = label
        elif sizes[label] > sizes[winner]:
            winner, reason = label, _COMMONER
        elif sizes[label] == sizes[winner]:
            reason = _FIRST
        elif reason == _NEARER:
            reason = _COMMONER
    return winner, reason
