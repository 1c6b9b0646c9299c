"""For queries that want, or tie with, so much of the index that no first pass would drop anything.

Every pair is measured, a block of points at a time, so that the queries share it while in cache.
"""

from nearwise.arrays import Floats, Ints
from nearwise.search.chunking import map_chunks
from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.base import PointReader
from nearwise.search.ranking import Cutoff, drop_distant, new_buffers, rank
from nearwise.search.results import Deliver, empty_partial
from nearwise.search.simd.control_flow import Var, if_else, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import copy
from nearwise.search.simd.selection import select
from nearwise.search.simd.values import DOUBLE, INT, Pointer, Value

_BLOCK = 32  # points
_LIST = 8  # so few that `measure_list` spends nothing on fetching them ahead
_TABLE_CELLS, _MOST_QUERIES = 2**20, 48


def scan_long_lists(
    metric: TreeMetric,
    points: Floats,
    queries: Floats,
    chosen: Ints,
    cutoff: Cutoff,
    deliver: Deliver,
) -> None:
    n = len(points)

    def answer(chunk: slice) -> None:
        longest = n if cutoff.keeps_ties else min(cutoff.k, n)
        part = empty_partial(chosen[chunk], len(chosen[chunk]) * longest)
        deliver(part.cut(_measure_all(metric, points, queries, cutoff, *part)))

    map_chunks(answer, len(chosen), min(_TABLE_CELLS // n + 1, _MOST_QUERIES))


@dispatch_by(lambda metric, points: (type(metric), points.dtype))
@vector_kernel
def _measure_all(
    metric: TreeMetric,
    points: Pointer,
    queries: Pointer,
    cutoff: Struct,
    chosen: Pointer,
    lengths: Pointer,
    out_points: Pointer,
    out_distances: Pointer,
) -> Value:
    """Say how many entries the lists took."""
    n, count, reader = points.shape[0], chosen.shape[0], PointReader(metric, points)
    stride, buffers, filled = n + _BLOCK, new_buffers(out_points, out_distances, n), Var(0)
    table, numbers = scratch(DOUBLE, count, stride), scratch(INT, stride)
    padded = (metric.width + 7) & -8  # rows that start on cache lines load twice as fast
    asked, block = scratch(DOUBLE, count, padded), scratch(DOUBLE, _BLOCK, padded)
    with loop(0, count) as slot:
        copy(queries + chosen[slot] * metric.width, asked + slot * padded, metric.width)
    with loop(0, n, _BLOCK) as first:
        numbers[first], size = first.arange(_BLOCK), (n - first).min(_BLOCK)
        with loop(0, size) as place:
            reader.prefetch((first + place + _BLOCK).min(n - 1))
            copy(reader.row(first + place), block + place * padded, metric.width)
        with loop(0, count) as slot, loop(0, size, _LIST) as place:
            listed, out = numbers + place, table + slot * stride + first + place
            metric.measure_list(
                asked + slot * padded, block, listed, (size - place).min(_LIST), out
            )
    with loop(0, count) as slot:
        row, held = table + slot * stride, Var(0)
        with if_else(cutoff.keeps_ties) as (all_ties, first_ties):
            with all_ties:
                copy(row, buffers.new_distances, n)
                copy(numbers, buffers.new_points, n)
                held.set(drop_distant(buffers, n, cutoff.k, Var(cutoff.radius)))
            with first_ties:
                held.set(_take_nearest(row, n, cutoff.k.min(n), buffers))
        lengths[slot] = rank(buffers, filled, held, cutoff, often_tied=True)
        filled.add(lengths[slot])
    return filled


def _take_nearest(distances: Pointer, n: Value, k: Value, buffers: Struct) -> Value:
    """Buffer exactly k points: those nearer than the k-th, then the first that equal it."""
    kth, held = select(distances, n, k, k)[0], Var(0)
    for is_wanted in Value.__lt__, Value.equals:
        with vector_loop(n, distances.lanes) as (first, inside), when(held < k):
            values = (distances + first).load()
            wanted = inside & is_wanted(values, kth)
            (buffers.new_distances + held).compress_store(wanted, values)
            (buffers.new_points + held).compress_store(wanted, first.arange(distances.lanes))
            held.add(wanted.count())
    return held.min(k)
