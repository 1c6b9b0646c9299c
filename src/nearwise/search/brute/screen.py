"""A first pass for several Euclidean queries on a small table, where no tree would pay for itself.

Blocks of points are transposed while in cache, so that a squared distance needs no sum
across lanes and no root. In float64 these squares are so nearly right that one tolerance is enough.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.metrics import DistanceMetric, TreeMetric
from nearwise.search.metrics.sums import SMALLEST_SAFE_SUM
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, transpose
from nearwise.search.simd.selection import MINIMA, select_quickly
from nearwise.search.simd.values import DOUBLE, REGISTERS, Pointer, Value

MOST_COLUMNS = 2**16  # keeps the rounding of a sum far below the tolerance for ties
_VECTORS, TILE = REGISTERS // 8, 4  # of points, and the queries that are summed with them at once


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
    squares = scratch(DOUBLE, chosen.shape[0], (n + MINIMA - 1) & -MINIMA)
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
    (n, width), n_queries, lanes = points.shape, chosen.shape[0], queries.lanes
    size = max(_VECTORS * lanes, TRANSPOSED)
    block, starts = scratch(DOUBLE, width + 1, size), range(0, size, lanes)
    with loop(0, n, size) as first:
        with loop(0, size, TRANSPOSED) as place:
            rows = [points + (first + place + row).min(n - 1) * width for row in range(TRANSPOSED)]
            transpose(rows, width, block + place, size)
        with loop(0, n_queries, TILE) as number:
            numbers = [(number + step).min(n_queries - 1) for step in range(TILE)]
            tile = [queries + chosen[each] * width for each in numbers]
            ahead = points + (first + size) * width

            def gaps(axis: Value) -> Iterator[Value]:
                with when(number.equals(0)):
                    for at in starts:
                        (ahead + axis * size + at).prefetch()
                values = [(block + axis * size + at).load() for at in starts]
                return (own - query[axis] for query in tile for own in values)

            sums = metric.estimate((0, width), gaps, [block.full(0)] * (len(starts) * TILE))
            places = itertools.product(numbers, starts)
            for (each, at), total in zip(places, sums, strict=True):
                squares[each * squares.shape[1] + first + at] = total
