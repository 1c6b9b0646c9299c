"""A first pass for several Euclidean queries on a small table, where no sieve would pay for itself.

Blocks of points are turned axis by axis while in cache, so that a squared distance needs no sum
across lanes and no root. In float64 these squares are so nearly right that one margin serves all.
"""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.compiling import (
    DOUBLE,
    Fields,
    Pointer,
    Value,
    Variable,
    loop,
    scratch,
    typed_by,
    vector_kernel,
    vector_loop,
)
from nearwise.search.estimates import estimate
from nearwise.search.layouts import LEAF
from nearwise.search.metrics import SMALLEST_SAFE_SUM, Metric
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.selection import FOLD, select_quickly
from nearwise.search.trees import SQUARE, transpose

MOST_COLUMNS = 2**16  # keeps the rounding of a sum far below the tolerance for ties
_VECTORS = 8


def screened(
    metric: Metric, points: Floats, queries: Floats, chosen: Ints, k: int
) -> tuple[Ints, Ints]:
    """The points that may be among the k nearest or tie with them, and each query's span."""
    named = np.empty(len(chosen) * len(points) + FOLD, np.int64)
    spans = np.empty(2 * len(chosen), np.int64)
    return named[: _screen(metric, points, queries, chosen, k, named, spans)], spans


@typed_by(lambda metric, points: type(metric))
@vector_kernel
def _screen(
    metric: Fields,
    points: Pointer,
    queries: Pointer,
    chosen: Pointer,
    k: Value,
    named: Pointer,
    spans: Pointer,
) -> Value:
    n, filled, spare = points.shape[0], Variable(0), scratch(DOUBLE, FOLD)
    squares = scratch(DOUBLE, chosen.shape[0], (n + LEAF - 1) & -LEAF)
    _fill_squares(metric, points, queries, chosen, squares)
    with loop(0, chosen.shape[0]) as number:
        own = squares + number * squares.shape[1]
        kth = select_quickly(own, n, k, k + 8, spare)
        limit = ((kth + SMALLEST_SAFE_SUM) * (1 + 4 * TIE_TOLERANCE)).where(kth < 1e300, np.inf)
        spans[number * 2] = filled
        with vector_loop(n, own.lanes) as (first, inside):
            near = inside & ((own + first).load() <= limit)
            (named + filled).store_packed(near, first.counting(own.lanes))
            filled.add(near.count())
        spans[number * 2 + 1] = filled
    return filled


def _fill_squares(
    metric: Fields, points: Pointer, queries: Pointer, chosen: Pointer, squares: Pointer
) -> None:
    (n, width), lanes = points.shape, points.lanes
    block, starts = scratch(DOUBLE, width + 1, LEAF), range(0, _VECTORS * lanes, lanes)
    with loop(0, n, LEAF) as first:
        with loop(0, LEAF, SQUARE) as place:
            rows = [points + (first + place + row).min(n - 1) * width for row in range(SQUARE)]
            transpose(rows, width, block + place)
        with loop(0, chosen.shape[0]) as number, loop(0, LEAF, starts.stop) as part:
            query = queries + chosen[number] * width

            def gaps(axis: Value) -> list[Value]:
                return [(block + axis * LEAF + part + at).load() - query[axis] for at in starts]

            sums = estimate(metric, (0, width), gaps, [block.filled(0)] * _VECTORS)
            for at, total in zip(starts, sums, strict=True):
                squares[number * squares.shape[1] + first + part + at] = total
