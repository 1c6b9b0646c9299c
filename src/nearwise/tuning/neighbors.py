"""The neighbors of a resample's held-out rows: from the shared search, or from a fresh one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.search import Distance, Neighbors
from nearwise.tuning.shared_search import SharedSearch
from nearwise.tuning.spaces import Space, index_for
from nearwise.voting import VoteCounter, Voters

_QUERIES_BETWEEN_REPORTS = 16_384
_MOST_SCANNED = 16  # so few queries are quicker to measure against all points than to index for


class Fold(NamedTuple):
    """A resample, ready to be searched for the largest k."""

    fitted: Ints
    held_out: Ints
    voters: Voters
    ids: Ints | None  # of the held-out rows
    k: int

    def ids_of(self, queries: Ints) -> Ints | None:
        return None if self.ids is None else self.ids[queries]

    @property
    def depth(self) -> int:
        """Enough for k rows of other ids, wherever a query's own rows lie."""
        return min(self.k + self.voters.most_rows_with_one_of(self.ids), len(self.fitted))


class QueryBatch(NamedTuple):
    """Some of a fold's held-out rows, by position, with their neighbors."""

    queries: Ints
    neighbors: Neighbors
    counter: VoteCounter


def from_shared_search(
    shared: SharedSearch, folds: Sequence[Fold], spaces: Sequence[Space]
) -> list[tuple[list[QueryBatch], Ints]]:
    """For each fold, the batches that the shared search gives, and the queries left unproven."""
    every_row = np.arange(len(shared.coordinates))
    placed = [space.coordinates(every_row) for space in spaces]
    counters = [
        VoteCounter(fold.voters, shared.point_of_row.take(fold.fitted), *points.shape)
        for fold, points in zip(folds, placed, strict=True)
    ]
    asked = [
        (points, fold.held_out, counter.counts, fold.depth)
        for fold, points, counter in zip(folds, placed, counters, strict=True)
    ]
    found = parallel_map(lambda each: shared.reranked(*each), asked)
    results = []
    for fold, space, points, counter, near in zip(
        folds, spaces, placed, counters, found, strict=True
    ):
        queries = np.arange(len(fold.held_out))
        unproven = shared.unproven(near, points, space, fold.fitted, fold.held_out)
        batches = [QueryBatch(queries, near, counter)] if len(unproven) < len(queries) else []
        if batches and 0 < len(unproven) <= _MOST_SCANNED:
            own = points, fold.held_out[unproven], counter.counts, fold.depth
            batches.append(QueryBatch(unproven, shared.reranked(*own, among_all=True), counter))
            unproven = unproven[:0]
        results.append((batches, unproven))
    return results


def from_fresh_search(
    distance: Distance, fold: Fold, space: Space, queries: Ints
) -> Iterator[QueryBatch]:
    if not len(queries):
        return
    index = index_for(space.coordinates(fold.fitted), space.categorical, distance)
    counter = VoteCounter.on(index, fold.voters)
    for part in chunks(len(queries), _QUERIES_BETWEEN_REPORTS):
        some = queries[part]
        asked = space.coordinates(fold.held_out[some])
        yield QueryBatch(some, counter.neighbors(index, asked, fold.k, fold.ids_of(some)), counter)
