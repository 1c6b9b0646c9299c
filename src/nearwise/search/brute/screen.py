"""A first pass for several Euclidean queries on a small table, where no tree would pay for itself.

Blocks of points are transposed while in cache, so that a squared distance needs no sum
across lanes and no root. In float64 these squares are so nearly right that one tolerance is enough.
"""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.metrics import DistanceMetric, TreeMetric
from nearwise.search.metrics.sums import SMALLEST_SAFE_SUM
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, transpose
from nearwise.search.simd.selection import MINIMA, select_quickly
from nearwise.search.simd.values import DOUBLE, Pointer, Value

MOST_COLUMNS = 2**16  # keeps the rounding of a sum far below the tolerance for ties
_BLOCK, _VECTORS = 64, 8  # the points that are transposed at once, and the vectors summed at once


def screened(
    metric: DistanceMetric, points: Floats, queries: Floats, chosen: Ints, k: int
) -> tuple[Ints, Ints]:
    """The points that may be among the k nearest or tie with them, and each query's span."""
    listed = np.empty(len(chosen) * len(points) + MINIMA, np.int64)
    spans = np.empty(2 * len(chosen), np.int64)
    return listed[: _screen(metric, points, queries, chosen, k, listed, spans)], spans


@dispatch_by(lambda metric, points: (type(metric), points.dtype))
@vector_kernel
def _screen(
    metric: TreeMetric,
    points: Pointer,
    queries: Pointer,
    chosen: Pointer,
    k: Value,
    listed: Pointer,
    spans: Pointer,
) -> Value:
    n, filled, spare = points.shape[0], Var(0), scratch(DOUBLE, MINIMA)
    squares = scratch(DOUBLE, chosen.shape[0], (n + _BLOCK - 1) & -_BLOCK)
    _fill_squares(metric, points, queries, chosen, squares)
    with loop(0, chosen.shape[0]) as number:
        own = squares + number * squares.shape[1]
        kth = select_quickly(own, n, k, k + 8, spare)
        limit = ((kth + SMALLEST_SAFE_SUM) * (1 + 4 * TIE_TOLERANCE)).where(kth < 1e300, np.inf)
        spans[number * 2] = filled
        with vector_loop(n, own.lanes) as (first, inside):
            near = inside & ((own + first).load() <= limit)
            (listed + filled).compress_store(near, first.arange(own.lanes))
            filled.add(near.count())
        spans[number * 2 + 1] = filled
    return filled


def _fill_squares(
    metric: TreeMetric, points: Pointer, queries: Pointer, chosen: Pointer, squares: Pointer
) -> None:
    (n, width), lanes = points.shape, queries.lanes
    block, starts = scratch(DOUBLE, width + 1, _BLOCK), range(0, _VECTORS * lanes, lanes)
    with loop(0, n, _BLOCK) as first:
        with loop(0, _BLOCK, TRANSPOSED) as place:
            rows = [points + (first + place + row).min(n - 1) * width for row in range(TRANSPOSED)]
            transpose(rows, width, block + place, _BLOCK)
        with loop(0, chosen.shape[0]) as number, loop(0, _BLOCK, starts.stop) as part:
            query = queries + chosen[number] * width

            def gaps(axis: Value) -> list[Value]:
                return [(block + axis * _BLOCK + part + at).load() - query[axis] for at in starts]

            sums = metric.estimate((0, width), gaps, [block.full(0)] * _VECTORS)
            for at, total in zip(starts, sums, strict=True):
                squares[number * squares.shape[1] + first + part + at] = total
