"""Voters placed on the points of a search, ready to vote on queries' neighbors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.search import Index, Neighbors
from nearwise.search.chunking import map_chunks
from nearwise.voting.counting import VoteRule, count_votes
from nearwise.voting.custom_weights import WeightFunction, weights_from
from nearwise.voting.other_ids import neighbors_of_other_ids
from nearwise.voting.point_totals import PointTotals, totals_by_point
from nearwise.voting.same_id import SameIdRows
from nearwise.voting.voters import Voters, concatenated_ranges
from nearwise.voting.weighting import GIVEN, WEIGHTS

_QUERIES_PER_TASK = 4096
_ALL = slice(None)


class Votes(NamedTuple):
    """Results by k and query. A query with no voter has NaN means and a winner of -1."""

    means: Floats  # ks x queries x (class shares, or outputs)
    winners: Ints  # class codes
    settled_by: NDArray[np.int8]  # positions in SETTLED_BY
    entry_weights: Floats  # at the last k, the weight of one row at each of the neighbors


class VoteCounter:
    """Counts votes among `voters`, whose rows lie on the `n_points` points of a search."""

    def __init__(self, voters: Voters, point_of_row: Ints, n_points: int, dimensions: int) -> None:
        self.voters = voters
        self._dimensions = max(dimensions, 1)
        self._totals = totals_by_point(voters, point_of_row, n_points)
        self._same_id = SameIdRows(voters, point_of_row, self._totals)
        given = voters.class_weights
        self._class_weights = np.ones(voters.n_classes) if given is None else given

    @classmethod
    def on(cls, index: Index, voters: Voters) -> "VoteCounter":
        """For voters that are the rows of this index."""
        return cls(voters, index.point_of_row, index.n_points, index.n_columns)

    @property
    def counts(self) -> Floats:
        """How many rows each point holds."""
        return self._totals.counts

    def neighbors(self, index: Index, queries: Floats, k: int, ids: Ints | None) -> Neighbors:
        """Lists that hold each query's k nearest rows of other ids, if there are that many."""
        if ids is None or not self.voters.most_rows_with_one_of(ids):
            return index.neighbors(queries, min(k, index.n_rows))
        return neighbors_of_other_ids(index, self.voters, self._same_id, queries, k, ids)

    def vote(
        self,
        neighbors: Neighbors,
        ks: Sequence[int],
        weights: str | WeightFunction,
        ids: Ints | None = None,
        ties: str = "share",
    ) -> Votes:
        """Every one of the ascending `ks`, in one pass over neighbors that reach the largest.

        With the queries' `ids`, they must reach past the rows of those ids, as `neighbors` does.
        """
        rule = self._rule(ks, weights, ties)
        if not self.voters.most_rows_with_one_of(ids):
            return self._count(neighbors, self._totals, rule, weights)
        others, totals, kept = self._without_own_rows(neighbors, ids)
        votes = self._count(others, totals, rule, weights)
        entry_weights = np.zeros(len(neighbors.points))
        entry_weights[kept] = votes.entry_weights
        if self.voters.n_classes:  # subtracting weights can leave a trace of rounding
            np.clip(votes.means, 0, 1, out=votes.means)
        return votes._replace(entry_weights=entry_weights)

    def vote_on_listed_classes(
        self,
        neighbors: Neighbors,
        ks: Sequence[int],
        weights: str | WeightFunction,
        ids: Ints | None = None,
        ties: str = "share",
    ) -> tuple[Ints, Votes]:
        """The classes that these neighbors have, and `vote`'s means and winners among just those.

        Its time and memory follow the neighbors, however many classes there are.
        """
        totals = self._totals
        if self.voters.most_rows_with_one_of(ids):
            neighbors, totals, _ = self._without_own_rows(neighbors, ids)
        points = neighbors.points
        lengths = totals.starts[points + 1] - totals.starts[points]
        cells = concatenated_ranges(totals.starts[points], lengths)
        classes, columns = np.unique(totals.columns[cells], return_inverse=True)
        by_point = totals.weights[points], totals.counts[points]
        by_entry = PointTotals(
            np.append(0, lengths.cumsum()), columns, totals.amounts[cells], *by_point
        )
        entries = neighbors._replace(points=np.arange(len(points)))
        votes = self._count(entries, by_entry, self._rule(ks, weights, ties, classes), weights)
        np.clip(votes.means, 0, 1, out=votes.means)
        return classes, votes

    def _rule(
        self,
        ks: Sequence[int],
        weights: str | WeightFunction,
        ties: str,
        classes: Ints | slice = _ALL,
    ) -> VoteRule:
        weighting = WEIGHTS.index(weights) if isinstance(weights, str) else GIVEN
        by_class = self.voters.class_sizes[classes], self._class_weights[classes]
        return VoteRule(
            np.array(ks, np.int64), weighting, ties == "share", self._dimensions, *by_class
        )

    def _without_own_rows(
        self, neighbors: Neighbors, ids: Ints | None
    ) -> tuple[Neighbors, PointTotals, Ints]:
        """The entries that have rows of other ids, their totals, and their places in the lists."""
        assert ids is not None
        totals, places = self._same_id.totals_without(neighbors, ids)
        kept = np.flatnonzero((totals.counts > 0.5)[places])
        starts = np.searchsorted(kept, neighbors.starts)
        return Neighbors(starts, places[kept], neighbors.distances[kept]), totals, kept

    def _count(
        self,
        neighbors: Neighbors,
        totals: PointTotals,
        rule: VoteRule,
        weights: str | WeightFunction,
    ) -> Votes:
        if isinstance(weights, str):
            return self._run_kernel(neighbors, totals, rule, np.zeros(len(neighbors.points)))
        by_k = []
        for k in rule.ks:
            given = weights_from(weights, neighbors, totals.counts, k)
            by_k.append(self._run_kernel(neighbors, totals, rule._replace(ks=np.array([k])), given))
        means, winners, settled_by, entry_weights = zip(*by_k, strict=True)
        return Votes(np.vstack(means), np.vstack(winners), np.vstack(settled_by), entry_weights[-1])

    def _run_kernel(
        self, neighbors: Neighbors, totals: PointTotals, rule: VoteRule, entry_weights: Floats
    ) -> Votes:
        shape = (len(rule.ks), len(neighbors.starts) - 1)
        votes = Votes(
            np.empty((*shape, len(rule.class_sizes) or self.voters.width)),
            np.empty(shape, np.int64),
            np.empty(shape, np.int8),
            entry_weights,
        )
        map_chunks(
            lambda part: count_votes(part.start, part.stop, neighbors, totals, rule, votes),
            shape[1],
            _QUERIES_PER_TASK,
        )
        return votes
