"""Builds a kd-tree, and hands queries to its kernel in chunks, over the threads."""

import math
from typing import Self

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import chunks, thread_count
from nearwise.search.brute.long_lists import scan_long_lists
from nearwise.search.chunking import map_chunks, map_row_chunks
from nearwise.search.duplicates import stable_argsort
from nearwise.search.kdtree.batch import MOST_SLOTS, OVERRUN
from nearwise.search.kdtree.error_bounds import error_bounds, radius_estimate
from nearwise.search.kdtree.layout import TreeLayout, build_layout
from nearwise.search.kdtree.projection import (
    Projection,
    coordinates,
    plain_projection,
)
from nearwise.search.kdtree.storage import build_arrays, locate
from nearwise.search.kdtree.traversal import (
    NEEDS_CAPACITY,
    NEEDS_PRECISION,
    LocatedQueries,
    traverse,
)
from nearwise.search.metrics import TreeMetric
from nearwise.search.ranking import Cutoff
from nearwise.search.results import EMPTY, ZERO, Deliver, empty_partial

_CHUNK_WORK = 1e10  # multiplications: a fraction of a second, even if nothing is pruned
_CHUNK_ENTRIES = 2**20
_CACHED_ENTRIES = 2**17  # room for a chunk's lists, of which under half is used as a rule
_LEAST_SCANNED = 8192  # candidates, below which sorting them costs too little to matter
_PILOT = 8  # queries
_BATCH_CELLS = 2**17  # the coordinates of a batch's queries must stay in cache


class KDTree:
    def __init__(
        self,
        metric: TreeMetric,
        points: Floats,
        real: type,
        projection: Projection,
        layout: TreeLayout,
    ) -> None:
        self.metric, self.points, self.projection, self.layout = metric, points, projection, layout
        self.arrays, self.height = build_arrays(metric, projection, points, layout, real)
        self.bounds = error_bounds(metric, projection, real)

    @classmethod
    def flat(cls, metric: TreeMetric, points: Floats, real: type) -> Self:
        """The points in their own order: no pruning, but it costs little more than a copy."""
        projection = plain_projection(metric, points, real)._replace(n_boxed=0)
        return cls(metric, points, real, projection, build_layout(np.empty((len(points), 0), real)))

    @classmethod
    def split(
        cls,
        metric: TreeMetric,
        points: Floats,
        real: type,
        projection: Projection,
        layout: TreeLayout | None = None,
    ) -> Self:
        layout = layout or build_layout(
            coordinates(metric, projection, points, real, projection.n_boxed)
        )
        return cls(metric, points, real, projection, layout)

    def search(self, queries: Floats, cutoff: Cutoff, deliver: Deliver) -> Ints:
        """Deliver what can be answered, from any thread. Give the queries that need more digits."""
        located = self._locate(queries, cutoff)
        expected = located.nearest if cutoff.radius == np.inf else 1
        return self._search(located, cutoff, _first_capacity(expected), 2 * expected + 64, deliver)

    def search_one(self, query: Floats, cutoff: Cutoff) -> tuple[Ints, Floats] | None:
        """A single query's nearest points and their distances, if a first attempt finds them."""
        arrays, nearest = self.arrays, min(cutoff.k, len(self.points) + 1)
        projected, node = np.empty((1, arrays.size), arrays.leaves.dtype), np.empty(1, np.int64)
        locate(arrays, self.projection, query, _start_size(nearest), projected, node)
        located = LocatedQueries(self.points, query, projected, node, ZERO, nearest, np.inf)
        size = _first_capacity(nearest) + OVERRUN
        out = np.empty(1, np.int64), np.empty(size, np.int64), np.empty(size)
        n = traverse(self.metric, arrays, self.bounds, located, cutoff, self.height, 1, size, *out)
        return (out[1][:n], out[2][:n]) if n >= 0 else None

    def _locate(self, queries: Floats, cutoff: Cutoff) -> LocatedQueries:
        arrays, n, nearest = self.arrays, len(queries), min(cutoff.k, len(self.points) + 1)
        projected, nodes = np.empty((n, arrays.size), arrays.leaves.dtype), np.empty(n, np.int64)
        fewest, radius = _start_size(nearest), np.inf
        if cutoff.radius < np.inf:
            fewest, radius = 1, radius_estimate(self.metric, self.bounds, cutoff.radius)

        def work(chunk: slice) -> None:
            locate(arrays, self.projection, queries[chunk], fewest, projected[chunk], nodes[chunk])

        map_row_chunks(work, n, 4 * arrays.size)
        order = stable_argsort(nodes)
        return LocatedQueries(self.points, queries, projected, nodes, order, nearest, radius)

    def _search(
        self,
        located: LocatedQueries,
        cutoff: Cutoff,
        capacity: int,
        mean_length: int,
        deliver: Deliver,
    ) -> Ints:
        """Queries that overflow are run again with more capacity, a chunk at a time.

        So answers arrive steadily, and one that is too large for memory is noticed early.
        """
        if (lengths := self._attempt(located, cutoff, capacity, mean_length, deliver)) is None:
            return EMPTY
        imprecise, capacity = [located.chosen[lengths == NEEDS_PRECISION]], 8 * capacity
        again = located.chosen[lengths == NEEDS_CAPACITY]
        most = max(len(self.points), _LEAST_SCANNED)
        while capacity < most and self._would_overflow(located, again, cutoff, capacity):
            capacity *= 8
        if capacity >= most:  # the tree has little to rule out
            scan_long_lists(self.metric, self.points, located.queries, again, cutoff, deliver)
            return np.concatenate(imprecise)
        per_thread = 2 * _CHUNK_ENTRIES // min(capacity, len(self.points)) + 1
        for chunk in chunks(len(again), per_thread * thread_count()):
            own = located._replace(chosen=again[chunk])
            imprecise.append(self._search(own, cutoff, capacity, capacity, deliver))
        return np.concatenate(imprecise)

    def _would_overflow(
        self, located: LocatedQueries, chosen: Ints, cutoff: Cutoff, capacity: int
    ) -> bool:
        """Whether the queries are many, and all of a sample of them need more capacity still."""
        if len(chosen) < 8 * _PILOT:
            return False
        pilot = located._replace(chosen=chosen[np.arange(_PILOT) * len(chosen) // _PILOT])
        lengths = self._attempt(pilot, cutoff, capacity, capacity, lambda part: None)
        return lengths is not None and bool((lengths == NEEDS_CAPACITY).all())

    def _attempt(
        self,
        located: LocatedQueries,
        cutoff: Cutoff,
        capacity: int,
        mean_length: int,
        deliver: Deliver,
    ) -> Ints | None:
        """Search with space for `capacity` candidates a query, and for lists of `mean_length`.

        Give the lengths of the lists, unless every query was answered.
        """
        n, n_queries = len(self.points), len(located.chosen)
        capacity, mean_length = min(capacity, 2 * n) + OVERRUN, min(mean_length, n)
        slots = max(
            1, min(MOST_SLOTS, _BATCH_CELLS // self.projection.size, _CHUNK_ENTRIES // capacity)
        )

        def answer(chunk: slice) -> tuple[Ints, bool]:
            chosen = located.chosen[chunk]
            own = located if len(chosen) == n_queries else located._replace(chosen=chosen)
            sizes = self.height, min(slots, len(chosen)), capacity
            part = empty_partial(chosen, len(chosen) * mean_length + capacity)
            filled = traverse(self.metric, self.arrays, self.bounds, own, cutoff, *sizes, *part[1:])
            deliver(part.cut(max(filled, ~filled)))
            return part.lengths, filled >= 0

        done = map_chunks(answer, n_queries, self._chunk_size(n_queries, mean_length))
        if all(complete for _, complete in done):
            return None
        return np.concatenate([lengths for lengths, _ in done])

    def _chunk_size(self, queries: int, mean_length: int) -> int:
        """Short enough for Ctrl-C, and such that the threads end together."""
        if queries <= 1:
            return 1
        work = self.arrays.leaves.nbytes / 4 * self.metric.estimate_cost
        in_cache = max(2 * MOST_SLOTS, _CACHED_ENTRIES // mean_length)
        most = max(1, min(in_cache, int(_CHUNK_WORK / work), _CHUNK_ENTRIES // mean_length))
        if queries * (work + 400 * mean_length) < 4e7 or (threads := thread_count()) == 1:
            return most
        rounds = max(
            math.ceil(queries / (most * threads)), min(4, queries // (MOST_SLOTS * threads))
        )
        return math.ceil(queries / (rounds * threads))


def _first_capacity(expected: int) -> int:
    return 4 * expected + 400


def _start_size(nearest: int) -> int:
    """The fewest points in the node where a query finds its first limit."""
    return nearest * 5 // 4
