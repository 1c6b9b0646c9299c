"""Search among the rows that a mask allows.

Where it allows many, the whole index is searched a little deeper, and the other rows are dropped.
Queries that this leaves short, and all where it allows few, search a copy of the allowed points.
Both use the index's own fitted distance, so a mask never changes how far apart two rows are.
"""

import math

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search.duplicates import DistinctRows
from nearwise.search.ranking import TIE_TOLERANCE, Cutoff
from nearwise.search.results import EMPTY, Deliver, PartialNeighbors
from nearwise.search.searcher import Searcher

# Below this share of the rows, a copy is the quicker even where a tree prunes nothing.
_LEAST_SHARE = 1 / 8
_NEIGHBORS_PER_COPIED_ROW = 2  # finding this many more costs about what a row of the copy does


class FilteredSearcher(Searcher):
    """A searcher's allowed rows. Its answers number the points as the whole index does."""

    def __init__(self, whole: Searcher, allowed: Flags) -> None:
        self.allowed, self.n_rows = allowed, int(np.count_nonzero(allowed))
        self._whole, self._spent_deeper = whole, 0
        self._copy: tuple[Ints, Searcher] | None = None
        points = whole.points()
        if len(points.counts):
            counts = np.bincount(points.point_of_row[allowed], minlength=len(points.counts))
            members = points.members[allowed[points.members]]
            starts = np.append(0, counts.cumsum())
            points = points._replace(counts=counts, member_starts=starts, members=members)
        super().__init__(whole.metric, points)

    def search(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        """The cutoff may have no radius. Ties are kept, since a point's first row may be hidden."""
        k, share = cutoff.k, self.n_rows / len(self.allowed)
        # Three standard deviations more than would hold k rows of a random mask.
        depth = min(math.ceil((k + 3 * math.sqrt(k * (1 - share))) / share), len(self.allowed))
        self._spent_deeper += len(queries) * (depth - k)
        left = np.arange(len(queries))
        if share >= _LEAST_SHARE and self._spent_deeper <= _NEIGHBORS_PER_COPIED_ROW * self.n_rows:
            left = self._search_deeper(queries, k, depth, deliver)
        if len(left):
            self._search_copy(queries, left, k, deliver)

    def _search_deeper(self, queries: Floats, k: int, depth: int, deliver: Deliver) -> Ints:
        """Give the queries whose k nearest allowed rows lie deeper still."""
        whole, short = self._whole.points(), [EMPTY]
        counts = whole.counts, self.points().counts, self.allowed

        def filtered(part: PartialNeighbors) -> None:
            lengths = np.empty_like(part.lengths)
            entries = _keep_allowed(*part[1:], *counts, k, depth, lengths)
            short.append(part.queries[(lengths < 0) & (part.lengths >= 0)])
            deliver(part._replace(lengths=lengths).cut(entries))

        self._whole.search(whole, queries, Cutoff(depth, np.inf, whole.counts), filtered)
        return np.concatenate(short)

    def _search_copy(self, queries: Floats, chosen: Ints, k: int, deliver: Deliver) -> None:
        numbers, searcher = self._copy = self._copy or self._new_copy()

        def renumbered(part: PartialNeighbors) -> None:
            deliver(part._replace(queries=chosen[part.queries], points=numbers[part.points]))

        points = searcher.points()
        searcher.search(points, queries[chosen], Cutoff(k, np.inf, points.counts), renumbered)

    def _new_copy(self) -> tuple[Ints, Searcher]:
        """The points that have an allowed row, and a searcher of those alone."""
        values, counts = self.points()[:2]
        numbers = np.flatnonzero(counts if len(counts) else self.allowed)
        own, counts = np.arange(len(numbers) + 1), counts[numbers] if len(counts) else counts
        points = DistinctRows(values.take(numbers, axis=0), counts, own, own[:-1], own[:-1])
        return numbers, type(self._whole)(self.metric, points)


@kernel
def _keep_allowed(
    lengths: Ints,
    points: Ints,
    distances: Floats,
    counts: Ints,
    allowed_counts: Ints,
    allowed: Flags,
    k: int,
    depth: int,
    new_lengths: Ints,
) -> int:
    """Cut each list, in place, to k allowed rows and their ties. Say how many entries are left.

    A list is sure to hold the ties only of its first `depth` rows. If those have too few allowed
    ones, its length becomes -1.
    """
    source = filled = 0
    for query in range(len(lengths)):
        start, rows, kept, limit = filled, 0, 0, np.inf
        for entry in range(source, source + max(lengths[query], 0)):
            if distances[entry] > limit or (kept < k and rows >= depth):
                break
            point = points[entry]
            rows += counts[point] if len(counts) else 1
            own = allowed_counts[point] if len(counts) else int(allowed[point])
            if kept < k <= kept + own:
                limit = distances[entry] * (1 + math.copysign(TIE_TOLERANCE, distances[entry]))
            kept += own
            points[filled], distances[filled] = point, distances[entry]
            filled += own > 0
        source += max(lengths[query], 0)
        new_lengths[query], filled = (filled - start, filled) if kept >= k else (-1, start)
    return filled
