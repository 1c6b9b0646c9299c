"""Euclidean, Manhattan and cosine distance between sparse rows, in time that follows the nonzeros.

Each distance follows from the two rows' sizes and a sum over the columns that both have. Those sums
come from a list of the points that have each column. Where subtracting the sum would lose digits,
as it does between near copies, the pair is measured gap by gap instead.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search.duplicates import stable_argsort
from nearwise.search.metrics.base import DistanceMetric
from nearwise.search.metrics.sums import SMALLEST_SAFE_SUM
from nearwise.search.sparse_rows import SparseRows

SPARSE_NAMES = ("euclidean", "manhattan", "cosine")
_EUCLIDEAN, _MANHATTAN, _COSINE = range(3)
_LEAST_REMAINDER = 1 / 16  # of the sizes: a subtraction may lose four bits
_COMMON_SHARE = 1 / 6  # a column that so many points have is quicker to add whole, in vectors
_UNMEASURED = -1.0


class _SizedRows(NamedTuple):
    starts: Ints
    columns: Ints
    values: Floats
    sizes: Floats  # each row's sum of squares, or for Manhattan distance of absolute values


class _Postings(NamedTuple):
    """The points' entries by column, for the columns that have any."""

    columns: Ints
    starts: Ints
    points: NDArray[np.int32]
    values: Floats
    dense_rows: Ints  # each column's row of `dense`, or -1
    dense: Floats  # the common columns again, with their zeros


class SparseMetric(DistanceMetric):
    name, row_format, table_cells = "sparse", "sparse", 2**19

    def __init__(self, name: str) -> None:
        self._kind = SPARSE_NAMES.index(name)

    def prepare(self, rows: Any) -> Any:
        """For cosine distance, rows are scaled to length 1 in the same steps as dense ones."""
        if self._kind != _COSINE:
            return rows
        numbers, largest = rows.row_of_entry(), np.zeros(len(rows))
        np.maximum.at(largest, numbers, np.abs(rows.values))
        shrunk = rows.values / largest[numbers]
        return replace(rows, values=shrunk / np.sqrt(np.bincount(numbers, shrunk**2))[numbers])

    def arrange(self, points: Any) -> tuple[_SizedRows, _Postings]:
        order = stable_argsort(points.columns)
        columns, values = points.columns.take(order), points.values.take(order)
        starts = np.append(np.flatnonzero(np.diff(columns, prepend=-1)), len(order))
        numbers = np.arange(len(points), dtype=np.int32).repeat(np.diff(points.starts)).take(order)
        is_common = np.diff(starts) >= _COMMON_SHARE * len(points)
        dense = np.zeros((np.count_nonzero(is_common), len(points)))
        for whole, place in zip(dense, np.flatnonzero(is_common), strict=True):
            own = slice(starts[place], starts[place + 1])
            whole[numbers[own]] = values[own]
        dense_rows = np.where(is_common, is_common.cumsum() - 1, -1)
        postings = _Postings(columns[starts[:-1]], starts, numbers, values, dense_rows, dense)
        return self._sized(points), postings

    def pairwise(self, queries: Any, points: Any) -> Floats:
        rows, postings = points
        table = np.empty((len(queries), len(rows.sizes)))
        places = postings.columns.searchsorted(queries.columns)
        _fill_table(self._kind, self._sized(queries), places, rows, postings, table)
        return table

    def _sized(self, rows: SparseRows) -> _SizedRows:
        with np.errstate(over="ignore"):
            terms = np.abs(rows.values) if self._kind == _MANHATTAN else np.square(rows.values)
        sizes = np.bincount(rows.row_of_entry(), terms, len(rows)).astype(np.float64)
        return _SizedRows(rows.starts, rows.columns, rows.values, sizes)


@kernel
def _fill_table(
    kind: int,
    queries: _SizedRows,
    places: Ints,
    points: _SizedRows,
    postings: _Postings,
    table: Floats,
) -> None:
    for query in range(len(table)):
        row = table[query]
        row[:] = 0.0
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            place = places[entry]
            if place < len(postings.columns) and postings.columns[place] == queries.columns[entry]:
                _add_column(kind, queries.values[entry], postings, place, row)
        if _to_distances(kind, queries.sizes[query], points.sizes, row):
            for point in range(len(row)):
                if row[point] == _UNMEASURED:
                    row[point] = _measure(kind, queries, query, points, point)


@helper
def _add_column(kind: int, value: float, postings: _Postings, place: int, sums: Floats) -> None:
    if postings.dense_rows[place] >= 0:
        whole = postings.dense[postings.dense_rows[place]]
        for point in range(len(sums)):
            sums[point] += _shared(kind, value, whole[point])
    else:
        for at in range(np.uint64(postings.starts[place]), np.uint64(postings.starts[place + 1])):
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
