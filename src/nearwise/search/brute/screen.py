"""A first pass for several Euclidean queries, where no tree would pay for itself.

Blocks of points are transposed while in cache, so that a squared distance needs no sum
across lanes and no root. In float64 these squares are so nearly right that one tolerance is enough.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.chunking import map_chunks
from nearwise.search.duplicates import stable_argsort
from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.sums import SMALLEST_SAFE_SUM
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, transpose
from nearwise.search.simd.selection import MINIMA, select_quickly
from nearwise.search.simd.values import (
    DOUBLE,
    REGISTER_BYTES,
    TILE_VECTORS,
    Pointer,
    Value,
)

MOST_COLUMNS = 2**16  # keeps the rounding of a sum far below the tolerance for ties
TILE = 4  # queries, whose sums with a block of points fill half the registers
_BLOCK = max(TILE_VECTORS * REGISTER_BYTES // 8, TRANSPOSED)
SQUARES_AT_ONCE = 2**17
_SECTION = 4096  # points: from more, it takes long to select
_RUN_WORK = 2**24  # for a thread at a time: roughly subtractions, about half a millisecond's worth


def screened(
    metric: TreeMetric, points: Floats, queries: Floats, chosen: Ints, k: int
) -> tuple[Ints, Ints] | None:
    """The points that may be among the k nearest or tie with them, and each query's span.

    None where so many tie that the lists of all the queries should not be held at once.
    """
    n, count = len(points), len(chosen)
    section = n if n <= min(SQUARES_AT_ONCE // count, 2 * _SECTION) else _section_size(count, k)

    def screen_run(run: slice) -> tuple[Ints, Ints] | None:
        size = run.stop - run.start
        listed = np.empty(min(size * count, SQUARES_AT_ONCE + section) + MINIMA, np.int64)
        spans = np.empty(2 * count * math.ceil(size / section), np.int64)
        bounds = run.start, run.stop, min(section, size)
        filled = _screen(metric, points, queries, chosen, k, *bounds, listed, spans)
        return None if filled < 0 else (listed[:filled], spans)

    n_runs = math.ceil(n / (_RUN_WORK // ((count + 8) * (metric.width + 8)) + 4 * k))
    runs = list(filter(None, done := map_chunks(screen_run, n, math.ceil(n / n_runs))))
    if len(runs) < len(done):
        return None
    return runs[0] if len(runs) == 1 and n <= section else _by_query(runs, count)


def _section_size(n_queries: int, k: int) -> int:
    return max(min(SQUARES_AT_ONCE // 4 // n_queries, _SECTION), 32 * k)


def _by_query(runs: list[tuple[Ints, Ints]], n_queries: int) -> tuple[Ints, Ints]:
    """Each query has a span in each section. Bring them together."""
    listed, spans = map(np.concatenate, zip(*runs, strict=True))
    lengths = spans[1::2] - spans[::2]
    owners = np.repeat(np.arange(len(lengths)) % n_queries, lengths)
    ends = np.append(0, lengths.reshape(-1, n_queries).sum(axis=0).cumsum())
    return listed[stable_argsort(owners)], ends.repeat(2)[1:-1].copy()


@dispatch_by(lambda metric, points: (type(metric), points.dtype))
@vector_kernel
def _screen(
    metric: TreeMetric,
    points: Pointer,
    queries: Pointer,
    chosen: Pointer,
    k: Value,
    start: Value,
    stop: Value,
    section: Value,
    listed: Pointer,
    spans: Pointer,
) -> Value:
    """The points go a section at a time, so that their squares stay in cache. -1 is no room."""
    count, filled, fits, lists = chosen.shape[0], Var(0), Var(True), Var(0)
    squares = scratch(DOUBLE, count, (section + MINIMA - 1) & -MINIMA)
    limits, spare = scratch(DOUBLE, count), scratch(DOUBLE, MINIMA)
    block = scratch(DOUBLE, points.shape[1] + 1, _BLOCK)
    with loop(start, stop, section) as first, when(fits):
        n = (stop - first).min(section)
        _fill_squares(metric, points + first * points.shape[1], n, queries, chosen, block, squares)
        with loop(0, count) as number:
            own, span = squares + number * squares.shape[1], spans + (lists + number) * 2
            fits.set(fits & (filled + n + MINIMA <= listed.shape[0]))
            with when(first.equals(start)):
                limits[number] = _limit(own, n, k, spare)
            with when(fits):
                found = _list_within(own, n, limits[number], first, listed + filled)
                span[0], span[1] = filled, filled + found
                filled.add(found)
                with when((found > k * 2) & (first > start)):
                    limits[number] = _limit(own, n, k, spare).min(limits[number])
        lists.add(count)
    return filled.where(fits, -1)


def _limit(squares: Pointer, n: Value, k: Value, spare: Pointer) -> Value:
    kth = select_quickly(squares, n, k, k + k // 4 + 8, spare).where(n >= k, np.inf)
    return ((kth + SMALLEST_SAFE_SUM) * (1 + 4 * TIE_TOLERANCE)).where(kth < 1e300, np.inf)


def _list_within(squares: Pointer, n: Value, limit: Value, point: Value, out: Pointer) -> Value:
    found = Var(0)
    with vector_loop(n, squares.lanes) as (first, inside):
        near = inside & ((squares + first).load() <= limit)
        (out + found).compress_store(near, (point + first).arange(squares.lanes))
        found.add(near.count())
    return found.now()


def _fill_squares(
    metric: TreeMetric,
    points: Pointer,
    n: Value,
    queries: Pointer,
    chosen: Pointer,
    block: Pointer,
    squares: Pointer,
) -> None:
    width, n_queries, starts = metric.width, chosen.shape[0], range(0, _BLOCK, queries.lanes)
    with loop(0, n, _BLOCK) as first:
        with loop(0, _BLOCK, TRANSPOSED) as place:
            rows = [points + (first + place + row).min(n - 1) * width for row in range(TRANSPOSED)]
            transpose(rows, width, block + place, _BLOCK)
        with loop(0, n_queries, TILE) as number:
            numbers = [(number + step).min(n_queries - 1) for step in range(TILE)]
            tile = [queries + chosen[each] * width for each in numbers]
            ahead = points + (first + _BLOCK) * width

            def gaps(axis: Value) -> Iterator[Value]:
                with when(number.equals(0)):
                    for at in starts:
                        (ahead + axis * _BLOCK + at).prefetch()
                values = [(block + axis * _BLOCK + at).load() for at in starts]
                return (own - query[axis] for query in tile for own in values)

            sums = metric.estimate((0, width), gaps, [block.full(0)] * (len(starts) * TILE))
            places = itertools.product(numbers, starts)
            for (each, at), total in zip(places, sums, strict=True):
                squares[each * squares.shape[1] + first + at] = total
