"""Lists of neighbors, and how the parts that threads find become one answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import parallel_map
from nearwise.search.simd.kernels import prefetch

EMPTY, ZERO = np.empty(0, np.int64), np.zeros(1, np.int64)


class Neighbors(NamedTuple):
    """The neighbors of several queries, in flat arrays, since ties make the lists differ in length.

    Attributes
    ----------
    starts : ndarray of int
        Query i has the entries from `starts[i]` up to `starts[i + 1]`.
    points : ndarray of int
        Each entry's point: nearest first, and lowest first among equals. Identical rows are one
        point, and `Index.point_of_row` gives each row's.
    distances : ndarray of float
        Each entry's distance from its query.

    Examples
    --------
    >>> import nearwise as nw
    >>> found = nw.Index([[0], [2], [5]]).neighbors([[1], [6]], k=1)
    >>> found.starts, found.points
    (array([0, 2, 3]), array([0, 1, 2]))
    """

    starts: Ints
    points: Ints
    distances: Floats


class PartialNeighbors(NamedTuple):
    """The lists of some of the queries, end to end. A negative length is a list left for later."""

    queries: Ints
    lengths: Ints
    points: Ints
    distances: Floats

    def cut(self, entries: int) -> "PartialNeighbors":
        return PartialNeighbors(*self[:2], self.points[:entries], self.distances[:entries])


Deliver = Callable[[PartialNeighbors], None]


def empty_partial(queries: Ints, entries: int) -> PartialNeighbors:
    lengths = np.empty(len(queries), np.int64)
    return PartialNeighbors(queries, lengths, np.empty(entries, np.int64), np.empty(entries))


def empty_neighbors(starts: Ints) -> Neighbors:
    return Neighbors(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))


def concatenate_lists(parts: Sequence[PartialNeighbors], n_queries: int) -> Neighbors:
    starts = np.zeros(n_queries + 1, np.int64)
    for part in parts:
        starts[1:][part.queries] += np.maximum(part.lengths, 0)
    whole = empty_neighbors(starts.cumsum())
    parallel_map(lambda part: copy_lists(*part, EMPTY, EMPTY, *whole), parts)
    return whole


def merge_nearest(parts: Sequence[tuple[Floats, Ints]], k: int) -> tuple[Floats, Ints]:
    """The k nearest of all, from the distances and rows found in consecutive runs of rows."""
    distances, rows = map(np.hstack, zip(*parts, strict=True))
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


def without_own_rows(distances: Floats, rows: Ints, first_row: int = 0) -> tuple[Floats, Ints]:
    """Each row's list without that row; or, where copies crowd it out, without its last entry."""
    kept = rows != np.arange(first_row, first_row + len(rows))[:, None]
    kept[kept.all(axis=1), -1] = False
    return distances[kept].reshape(len(rows), -1), rows[kept].reshape(len(rows), -1)


@kernel
def copy_lists(
    queries: Ints,
    lengths: Ints,
    points: Ints,
    distances: Floats,
    member_starts: Ints,
    members: Ints,
    starts: Ints,
    out: Ints,
    out_distances: Floats,
) -> None:
    """Copy a `PartialNeighbors` into a `Neighbors`, as much of each list as fits there.

    Where members are given, each point is replaced by its rows, in order of distance then row.
    """
    source, last = 0, len(queries) - 1
    for position in range(len(queries)):
        # Queries come in the tree's order, so each one's place is far from the last.
        prefetch(starts, queries[min(position + 12, last)])
        soon = queries[min(position + 6, last)]
        for end in starts[soon], starts[soon + 1]:
            prefetch(out, end)
            prefetch(out_distances, end)
        start, stop = starts[queries[position]], starts[queries[position] + 1]
        length, filled = max(lengths[position], 0), start
        if len(members) == 0:
            for step in range(min(length, stop - start)):
                to, at = np.uint64(start + step), np.uint64(source + step)  # unsigned, to vectorise
                out[to], out_distances[to] = points[at], distances[at]
        else:
            for entry in range(source, source + length):
                first, distance = member_starts[points[entry]], distances[entry]
                new = min(member_starts[points[entry] + 1] - first, stop - start)
                old, filled = filled, min(filled + new, stop)
                while new > 0:  # merge from the end, among the rows of points that tie with this
                    spot, row = old + new - 1, members[first + new - 1]
                    if old > start and out_distances[old - 1] == distance and out[old - 1] > row:
                        old, row = old - 1, out[old - 1]
                    else:
                        new -= 1
                    if spot < stop:
                        out[spot], out_distances[spot] = row, distance
        source += length
