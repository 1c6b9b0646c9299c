"""Euclidean, Manhattan and cosine distance between sparse rows, in time that follows the nonzeros.

Each distance follows from the two rows' sizes and a sum over the columns that both have. Those sums
come from a list of the points that have each column. Where subtracting the sum would lose digits,
as it does between near copies, the pair is measured gap by gap instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search.metrics.base import DistanceMetric
from nearwise.search.metrics.sums import SMALLEST_SAFE_SUM
from nearwise.search.sparse_rows import SparseRows

SPARSE_NAMES = ("euclidean", "manhattan", "cosine")
_EUCLIDEAN, _MANHATTAN, _COSINE = range(3)
_LEAST_REMAINDER = 1 / 16  # of the sizes: a subtraction may lose four bits
_COMMON_SHARE = 1 / 6  # a column that so many points have is quicker to add whole, in vectors
_BLOCK = 1024  # points whose common columns stay in cache for all of the queries
_UNMEASURED = -1.0


class _SizedRows(NamedTuple):
    starts: Ints
    columns: Ints
    values: Floats
    sizes: Floats  # each row's sum of squares, or for Manhattan distance of absolute values


class _Postings(NamedTuple):
    """The points' entries by column. A column goes by its slot in the hash table `columns`."""

    columns: NDArray[np.int32]  # -1 in a free slot
    starts: Ints
    points: NDArray[np.int32]
    values: Floats
    dense_rows: NDArray[np.int32]  # each slot's row of `dense`, or -1
    dense: Floats  # the common columns, which are kept here instead, with their zeros


class SparseMetric(DistanceMetric):
    name, row_format, table_cells = "sparse", "sparse", 2**19
    reversible = False

    def __init__(self, name: str) -> None:
        self._kind = SPARSE_NAMES.index(name)

    def prepare(self, rows: Any) -> Any:
        """For cosine distance, rows are scaled to length 1."""
        if self._kind == _COSINE:
            _normalise(rows.starts, rows.values)
        return rows

    def arrange(self, points: Any) -> tuple[_SizedRows, _Postings]:
        rows, n = self._sized(points), len(points)
        columns = np.full(2 << min(points.width, len(points.values)).bit_length(), -1, np.int32)
        _count_columns(points.columns, columns, counts := np.zeros(len(columns), np.int64))
        is_common = counts >= _COMMON_SHARE * n
        dense_rows = np.where(is_common, is_common.cumsum() - 1, -1).astype(np.int32)
        starts = np.append(0, (counts * ~is_common).cumsum())
        entries = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        postings = _Postings(columns, starts, *entries, dense_rows, np.zeros((is_common.sum(), n)))
        _fill_postings(rows, postings, starts.copy())
        return rows, postings

    def pairwise(self, queries: Any, points: Any) -> Floats:
        rows, postings = points
        table = np.empty((len(queries), len(rows.sizes)))
        _fill_table(self._kind, self._sized(queries), rows, postings, table)
        return table

    def _sized(self, rows: SparseRows) -> _SizedRows:
        with np.errstate(over="ignore"):
            terms = np.abs(rows.values) if self._kind == _MANHATTAN else np.square(rows.values)
            return _SizedRows(rows.starts, rows.columns, rows.values, rows.reduce(np.add, terms))


@kernel
def _normalise(starts: Ints, values: Floats) -> None:
    for row in range(len(starts) - 1):
        entries, largest, squares = range(starts[row], starts[row + 1]), 0.0, 0.0
        for entry in entries:
            largest = max(largest, abs(values[entry]))
        for entry in entries:
            values[entry] /= largest
            squares += values[entry] * values[entry]
        for entry in entries:
            values[entry] /= math.sqrt(squares)


@helper
def _slot(columns: NDArray[np.int32], column: int) -> int:
    """The slot that holds a column, or the free one that it would take."""
    slot = (column * 0x2545F4914F6CDD1D >> 30) & (len(columns) - 1)
    while columns[slot] != column and columns[slot] >= 0:
        slot = (slot + 1) & (len(columns) - 1)
    return slot


@kernel
def _count_columns(listed: Ints, columns: NDArray[np.int32], counts: Ints) -> None:
    for column in listed:
        slot = _slot(columns, column)
        columns[slot] = column
        counts[slot] += 1


@kernel
def _fill_postings(rows: _SizedRows, postings: _Postings, next_entry: Ints) -> None:
    for point in range(len(rows.sizes)):
        for entry in range(rows.starts[point], rows.starts[point + 1]):
            slot, value = _slot(postings.columns, rows.columns[entry]), rows.values[entry]
            if postings.dense_rows[slot] >= 0:
                postings.dense[postings.dense_rows[slot], point] = value
            else:
                postings.points[next_entry[slot]], postings.values[next_entry[slot]] = point, value
                next_entry[slot] += 1


@kernel
def _fill_table(
    kind: int, queries: _SizedRows, points: _SizedRows, postings: _Postings, table: Floats
) -> None:
    slots = np.empty(len(queries.columns), np.int64)
    for entry, column in enumerate(queries.columns):
        slots[entry] = _slot(postings.columns, column)
    for first in range(0, table.shape[1], _BLOCK):
        for query in range(len(table)):
            sums = table[query][first : first + _BLOCK]
            _sum_common_columns(kind, queries, query, slots, postings, first, sums)
    for query in range(len(table)):
        row = table[query]
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            _add_column(kind, queries.values[entry], postings, slots[entry], row)
        if _to_distances(kind, queries.sizes[query], points.sizes, row):
            for point in range(len(row)):
                if row[point] == _UNMEASURED:
                    row[point] = _measure(kind, queries, query, points, point)


@helper
def _sum_common_columns(
    kind: int,
    queries: _SizedRows,
    query: int,
    slots: Ints,
    postings: _Postings,
    first: int,
    sums: Floats,
) -> None:
    sums[:] = 0.0
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        dense_row, value = postings.dense_rows[slots[entry]], queries.values[entry]
        if dense_row >= 0:
            others = postings.dense[dense_row][first:]
            if kind == _MANHATTAN:  # decided outside the loops, so that they become vector code
                for point in range(len(sums)):
                    sums[point] += _shared(_MANHATTAN, value, others[point])
            else:
                for point in range(len(sums)):
                    sums[point] += value * others[point]


@helper
def _add_column(kind: int, value: float, postings: _Postings, slot: int, sums: Floats) -> None:
    for at in range(np.uint64(postings.starts[slot]), np.uint64(postings.starts[slot + 1])):
        sums[np.uint32(postings.points[at])] += _shared(kind, value, postings.values[at])


@helper
def _shared(kind: int, value: float, other: float) -> float:
    """The product or, for Manhattan distance, the overlap of two values of one sign."""
    if kind == _MANHATTAN:
        return max(min(math.copysign(1.0, value) * other, abs(value)), 0.0)
    return value * other


@helper
def _to_distances(kind: int, size: float, sizes: Floats, sums: Floats) -> int:
    """Say how many are left unmeasured."""
    unmeasured = 0
    for point in range(len(sums)):
        both = size + sizes[point]
        left = min(1 - sums[point], 2.0) if kind == _COSINE else both - 2 * sums[point]
        is_safe = (left > _LEAST_REMAINDER * both) & (both > SMALLEST_SAFE_SUM) & (both < 1e300)
        distance = math.sqrt(left) if kind == _EUCLIDEAN else left
        sums[point] = distance if is_safe else _UNMEASURED
        unmeasured += not is_safe
    return unmeasured


@helper
def _measure(kind: int, queries: _SizedRows, query: int, points: _SizedRows, point: int) -> float:
    """Squares are summed relative to the largest gap so far, so that none overflows."""
    a, a_stop = queries.starts[query], queries.starts[query + 1]
    b, b_stop = points.starts[point], points.starts[point + 1]
    total, largest = 0.0, 0.0
    while a < a_stop or b < b_stop:
        in_a = b == b_stop or (a < a_stop and queries.columns[a] <= points.columns[b])
        in_b = a == a_stop or (b < b_stop and points.columns[b] <= queries.columns[a])
        gap = abs((queries.values[a] if in_a else 0.0) - (points.values[b] if in_b else 0.0))
        a, b = a + in_a, b + in_b
        if gap == math.inf:
            return gap
        if kind == _MANHATTAN:
            total += gap
        elif gap > largest:
            total, largest = total * (largest / gap) ** 2 + 1, gap
        elif gap > 0:
            total += (gap / largest) ** 2
    if kind == _MANHATTAN:
        return total
    return largest * math.sqrt(total) if kind == _EUCLIDEAN else largest * largest * total / 2
