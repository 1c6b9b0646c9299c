"""The kernel of a vote. It takes each query's neighbors, nearest first, as entries.

A vote has k places. Rows nearer than the k-th take one each, and the rows tied with the k-th share
the places that are left, or under caret's rule take one each too. A split vote goes to the class
whose voters' distances sum to less, then to the more common class, then to the first label.
"""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, if_else, loop, when, while_loop
from nearwise.search.simd.kernels import Struct, scratch, vector_kernel
from nearwise.search.simd.values import DOUBLE, Value, constant
from nearwise.voting.tally import MOST_VOTES, NO_WINNER, Tally
from nearwise.voting.weighting import (
    DISTANCE,
    OPTIMAL,
    UNIFORM,
    weigh_by_kernel,
    weigh_by_rank,
)

TIES = ("share", "all")

_POINTS_IN_CACHE = 2**14


class VoteRule(NamedTuple):
    """All that decides a vote but the neighbors. For numbers, the class arrays are empty."""

    ks: Ints  # ascending
    weighting: int  # a position in WEIGHTS, or GIVEN
    ties_share: bool
    dimensions: int
    class_sizes: Floats
    class_weights: Floats


@vector_kernel
def count_votes(
    first: Value, stop: Value, neighbors: Struct, totals: Struct, rule: Struct, votes: Struct
) -> None:
    """Fill the `Votes` of some of the queries, from their `Neighbors` and the `PointTotals`."""
    longest = Var(0)
    with loop(first, stop) as query:
        longest.set((neighbors.starts[query + 1] - neighbors.starts[query]).max(longest))
    vote, (_, n_queries, width) = _Vote(totals, rule, votes, longest), votes.means.shape
    with loop(first, stop) as query:
        with when((totals.counts.shape[0] > _POINTS_IN_CACHE) & (query + 2 < stop)):
            _prefetch_totals(neighbors, totals, query)
        vote.begin(neighbors, query)
        with loop(0, rule.ks.shape[0]) as number:
            place = number * n_queries + query
            tally = vote.count(rule.ks[number].to(DOUBLE))
            tally.write_means(votes.means + place * width)
            votes.winners[place], votes.settled_by[place] = vote.decide(tally)


def _prefetch_totals(neighbors: Struct, totals: Struct, query: Value) -> None:
    """For the next two queries, since where a point's cells lie must itself be fetched first."""
    first, second, stop = (neighbors.starts[query + step] for step in (1, 2, 3))
    with loop(second, stop) as entry:
        for by_point in totals.starts, totals.weights, totals.counts:
            (by_point + neighbors.points[entry]).prefetch()
    with loop(first, second) as entry:
        for by_cell in totals.columns, totals.amounts:
            (by_cell + totals.starts[neighbors.points[entry]]).prefetch()


class _Vote:
    """Emits one query's vote, which grows from each k to the next."""

    def __init__(self, totals: Struct, rule: Struct, votes: Struct, longest: Value) -> None:
        self.totals, self.rule, self.votes = totals, rule, votes
        self.whole_places, self.with_ties, self.summed_distances = (
            Tally.new(votes.means.shape[2]) for _ in range(3)
        )
        # For each entry and one more, whose NaN distance ends every search along the list.
        self.rows_before, self.distances = (scratch(DOUBLE, longest + 2) for _ in range(2))

    def begin(self, neighbors: Struct, query: Value) -> None:
        start, rows = neighbors.starts[query], Var(0.0)
        self.n = neighbors.starts[query + 1] - start
        self.points, self.weights = neighbors.points + start, self.votes.entry_weights + start
        with loop(0, self.n) as entry:
            self.rows_before[entry] = rows
            self.distances[entry] = neighbors.distances[start + entry]
            rows.add(self.totals.counts[self.points[entry]])
        self.rows_before[self.n], self.distances[self.n] = rows, np.nan
        # Entries before `tie` take whole places, and the rest up to `end` share those left.
        self.tie, self.kth, self.end, self.summed = (Var(0) for _ in range(4))
        self.tie_share = Var(1.0)
        self.whole_places.clear()

    def count(self, k: Value) -> Tally:
        rule, edge = self.rule, self._find_voters(k)
        # Uniform and distance weights are the same at every k, so their sums carry over.
        with when(rule.weighting > DISTANCE):
            self.whole_places.clear()
            self.summed.set(0)
            with when(rule.weighting < OPTIMAL):
                weigh_by_kernel(rule.weighting, self.distances, self.end, edge, k, self.weights)
            with when(rule.weighting.equals(OPTIMAL)):
                rows, ranked = self.rows_before[self.end], (self.distances, self.rows_before)
                places = rows.min(k).where(rule.ties_share, rows)
                weigh_by_rank(*ranked, self.end, places, rule.dimensions, self.weights)
        self._add(self.whole_places, (self.summed, self.tie), constant(1.0))
        self.summed.set(self.tie)
        with when(self.tie < self.end):
            self.whole_places.copy_to(self.with_ties)
            self._add(self.with_ties, (self.tie, self.end), self.tie_share)
        return self.with_ties.where(self.tie < self.end, self.whole_places)

    def _find_voters(self, k: Value) -> Value:
        """Move `tie` and `end` on, and give the distance of the k-th row."""
        tie, kth, end = self.tie, self.kth, self.end
        rows, distances = self.rows_before, self.distances
        with while_loop(lambda: (kth + 1 < self.n) & (rows[kth + 1] < k)):
            kth.add(1)
        edge = distances[kth]
        end.set(end.max((kth + 1).min(self.n)))
        with while_loop(lambda: distances[end] <= edge * (1 + TIE_TOLERANCE)):
            end.add(1)
        with if_else(self.rule.ties_share & (rows[end] > k)) as (too_many, all_fit):
            with too_many:
                with while_loop(lambda: distances[tie] < edge * (1 - TIE_TOLERANCE)):
                    tie.add(1)
                self.tie_share.set((k - rows[tie]) / (rows[end] - rows[tie]))
            with all_fit:
                tie.set(end)
        return edge

    def _add(self, tally: Tally, entries: tuple[Value, Value], share: Value) -> None:
        weighting = self.rule.weighting
        with loop(*entries) as entry:
            weight = Var(share)
            with when(weighting > UNIFORM):
                distance = self.distances[entry]
                # Relative to the nearest, so that copies share the whole vote.
                inverse = (self.distances[0] / distance).where(~distance.equals(0), 1)
                weight.set(inverse.where(weighting.equals(DISTANCE), self.weights[entry]) * share)
            self.weights[entry] = weight
            tally.add(self.totals, self.points[entry], weight)

    def decide(self, tally: Tally) -> tuple[Value, Value]:
        """The winning class, and what settled it."""
        winner, reason = Var(NO_WINNER), Var(MOST_VOTES)
        with when((self.rule.class_sizes.shape[0] > 0) & (self.n > 0)):
            most, leader, level = tally.leader(self.rule.class_weights)
            winner.set(leader)
            with when((level > 1) & (most > 0)):
                self._sum_distances()
                settled = tally.settle(most, self.summed_distances, self.rule)
                winner.set(settled[0])
                reason.set(settled[1])
        return winner.now(), reason.now()

    def _sum_distances(self) -> None:
        self.summed_distances.clear()
        with loop(0, self.end) as entry, when(self.weights[entry] > 0):
            distance = self.distances[entry] * self.tie_share.where(entry >= self.tie, 1)
            self.summed_distances.add(self.totals, self.points[entry], distance)
