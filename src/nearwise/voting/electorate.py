"""Voters placed on the points of a search, ready to vote on queries' neighbors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.search import Index, Neighbors
from nearwise.voting.ballots import Ballots, cast_ballots
from nearwise.voting.counting import GIVEN, WEIGHTS, count_votes
from nearwise.voting.custom import Weigher, custom_weights
from nearwise.voting.own_rows import OwnRows
from nearwise.voting.voters import Voters, spans

_QUERIES_PER_TASK = 4096
_FIRST_MARGIN = 8


class Votes(NamedTuple):
    """Results by k and query. A query with no voter has NaN means and a winner of -1."""

    means: Floats  # ks x queries x (class shares, or outputs)
    winners: Ints  # class codes
    settled_by: NDArray[np.int8]  # positions in SETTLED_BY
    entry_weights: Floats  # at the last k, the weight of one row at each of the neighbors


class Electorate:
    def __init__(self, voters: Voters, point_of_row: Ints, n_points: int, dimensions: int) -> None:
        self.voters = voters
        self._dimensions = max(dimensions, 1)
        self._ballots = cast_ballots(voters, point_of_row, n_points)
        self._own_rows = OwnRows(voters, point_of_row, self._ballots)

    @property
    def seats(self) -> Floats:
        """How many rows each point holds."""
        return self._ballots.seats

    def neighbors(self, index: Index, queries: Floats, k: int, ids: Ints | None) -> Neighbors:
        """Deep enough for each query to have k rows of other ids, if there are that many.

        Most of an id's rows are usually far from its queries, so only some must look further.
        """
        deepest = min(k + self.voters.most_rows_with_one_of(ids), index.n_rows)
        depth = min(k + _FIRST_MARGIN, deepest)
        found = index.neighbors(queries, depth)
        while ids is not None and depth < deepest:
            (short,) = (self._own_rows.seats_left(found, ids) < k).nonzero()
            if not len(short):
                break
            depth = min(4 * depth, deepest)
            found = _with_lists(found, short, index.neighbors(queries[short], depth))
        return found

    def vote(
        self,
        neighbors: Neighbors,
        ks: Sequence[int],
        weights: str | Weigher,
        ids: Ints | None = None,
    ) -> Votes:
        """Every one of the ascending `ks`, in one pass over neighbors that reach the largest.

        With the queries' `ids`, they must reach past the rows of those ids, as `neighbors` does.
        """
        if ids is None or not self.voters.most_rows_with_one_of(ids):
            return self._count(neighbors, self._ballots, ks, weights)
        ballots = self._own_rows.ballots_without(neighbors, ids)
        kept = np.flatnonzero(ballots.seats > 0.5)
        others = Neighbors(np.searchsorted(kept, neighbors.starts), kept, neighbors.distances[kept])
        votes = self._count(others, ballots, ks, weights)
        entry_weights = np.zeros(len(neighbors.points))
        entry_weights[kept] = votes.entry_weights
        if self.voters.n_classes:  # subtracting weights can leave a trace of rounding
            np.clip(votes.means, 0, 1, out=votes.means)
        return votes._replace(entry_weights=entry_weights)

    def _count(
        self, neighbors: Neighbors, ballots: Ballots, ks: Sequence[int], weights: str | Weigher
    ) -> Votes:
        if isinstance(weights, str):
            blank = np.zeros(len(neighbors.points))
            return self._tally(neighbors, ballots, ks, WEIGHTS.index(weights), blank)
        given = (custom_weights(weights, neighbors, ballots.seats, k) for k in ks)
        by_k = [self._tally(neighbors, ballots, [k], GIVEN, next(given)) for k in ks]
        means, winners, settled_by, entry_weights = zip(*by_k, strict=True)
        return Votes(np.vstack(means), np.vstack(winners), np.vstack(settled_by), entry_weights[-1])

    def _tally(
        self,
        neighbors: Neighbors,
        ballots: Ballots,
        ks: Sequence[int],
        scheme: int,
        entry_weights: Floats,
    ) -> Votes:
        shape = (len(ks), len(neighbors.starts) - 1)
        votes = Votes(
            np.empty((*shape, self.voters.width)),
            np.empty(shape, np.int64),
            np.empty(shape, np.int8),
            entry_weights,
        )
        rule = (np.array(ks, np.int64), scheme, self._dimensions)
        job = (*neighbors, ballots, *rule, self.voters.class_sizes, *votes)
        parallel_map(
            lambda part: count_votes(part.start, part.stop, *job),
            chunks(shape[1], _QUERIES_PER_TASK),
        )
        return votes


def _with_lists(found: Neighbors, queries: Ints, deeper: Neighbors) -> Neighbors:
    """`found`, with the lists of some queries replaced."""
    firsts, lengths = found.starts[:-1].copy(), np.diff(found.starts)
    firsts[queries], lengths[queries] = (
        len(found.points) + deeper.starts[:-1],
        np.diff(deeper.starts),
    )
    entries = spans(firsts, lengths)
    points = np.concatenate([found.points, deeper.points])[entries]
    distances = np.concatenate([found.distances, deeper.distances])[entries]
    return Neighbors(np.append(0, lengths.cumsum()), points, distances)
