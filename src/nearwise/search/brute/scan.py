"""Measure every point, or every listed candidate."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.brute.screen import MOST_COLUMNS, SQUARES_AT_ONCE, TILE, screened
from nearwise.search.chunking import map_chunks
from nearwise.search.metrics import Euclidean, TreeMetric
from nearwise.search.metrics.base import PointReader
from nearwise.search.ranking import TIE_TOLERANCE, Cutoff, drop_distant, new_buffers, rank
from nearwise.search.results import EMPTY, ZERO, Deliver, PartialNeighbors, empty_partial
from nearwise.search.simd.control_flow import Var, if_else, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, dispatch_by, vector_kernel
from nearwise.search.simd.selection import keep_up_to
from nearwise.search.simd.values import Pointer, Value

_CHUNK_CELLS = 2**18
_FIRST_POINTS = 2048
_MOST_SCREENED = 1024  # neighbors
_FEWEST_IN_A_BATCH = 8 * TILE  # queries that share the transposing of the points


def scan_batch(metric: TreeMetric, points: Floats, k: int) -> int:
    """How many queries `scan` takes at once."""
    if is_screened(metric, len(points), k):
        most = min(SQUARES_AT_ONCE // len(points), 16 * _CHUNK_CELLS // points.size)
        return max(_FEWEST_IN_A_BATCH, most - most % TILE)
    return max(1, _CHUNK_CELLS // (points.size + 4 * len(points)))


def is_screened(metric: TreeMetric, n: int, k: int) -> bool:
    """Whether a scan of several queries starts with a quicker pass."""
    return (
        type(metric) is Euclidean
        and 2 * k < n
        and k <= _MOST_SCREENED
        and metric.width <= MOST_COLUMNS
    )


def scan(
    metric: TreeMetric,
    points: Floats,
    queries: Floats,
    chosen: Ints,
    cutoff: Cutoff,
    deliver: Deliver,
) -> None:
    """Measure every point, for at most `scan_batch` queries."""
    n, is_batch = len(points), len(chosen) > 1
    lists: tuple[Ints, Ints] | None = EMPTY, EMPTY  # which stands for every point
    if is_batch and is_screened(metric, n, cutoff.k):
        lists = screened(metric, points, queries, chosen, cutoff.k)
    if lists is None or not is_batch:
        for own in chosen[:, None]:
            nearest, distances = scan_one(metric, points, queries[own], cutoff)
            deliver(PartialNeighbors(own, np.array([len(nearest)]), nearest, distances))
        return
    part = empty_partial(chosen, len(lists[0]) or len(chosen) * n)
    deliver(part.cut(measure_lists(metric, queries, points, cutoff, *lists, 0, n, 0, *part)))


def scan_one(
    metric: TreeMetric, points: Floats, query: Floats, cutoff: Cutoff
) -> tuple[Ints, Floats]:
    """A single query's points and distances. Many points are divided among the threads."""
    own, most = (metric, points, query), _CHUNK_CELLS // (metric.width + 4) + 1
    if len(points) <= most:
        return _scan_among(*own, cutoff, 0, len(points))
    # Narrow rows take longer to select from than to measure, so the first few set a limit.
    if most >= 8 * _FIRST_POINTS:
        first = _scan_among(*own, cutoff, 0, _FIRST_POINTS)[1]
        if len(first) >= cutoff.k:
            reach = float(first[-1] + 2 * TIE_TOLERANCE * abs(first[-1]))
            cutoff = cutoff._replace(radius=min(reach, cutoff.radius))
    best = map_chunks(
        lambda run: _scan_among(*own, cutoff, run.start, run.stop - run.start)[0], len(points), most
    )
    candidates = np.concatenate(best)
    return _scan_among(*own, cutoff, 0, len(candidates), candidates)


def _scan_among(
    metric: TreeMetric,
    points: Floats,
    query: Floats,
    cutoff: Cutoff,
    start: int,
    size: int,
    listed: Ints = EMPTY,
) -> tuple[Ints, Floats]:
    """Among a run of the points, or of those listed."""
    out = np.empty(1, np.int64), np.empty(size, np.int64), np.empty(size)
    n = measure_lists(metric, query, points, cutoff, listed, EMPTY, start, size, 0, ZERO, *out)
    return out[1][:n].copy(), out[2][:n].copy()


@dispatch_by(lambda metric, queries, points: (type(metric), points.dtype))
@vector_kernel
def measure_lists(
    metric: TreeMetric,
    queries: Pointer,
    points: Pointer,
    cutoff: Struct,
    listed: Pointer,
    spans: Pointer,
    start: Value,
    longest: Value,
    fewest: Value,
    chosen: Pointer,
    lengths: Pointer,
    out_points: Pointer,
    out_distances: Pointer,
) -> Value:
    """Say how many entries the lists took, or -1 for candidates that cannot be measured.

    `spans` has each chosen query's first entry and its stop; without it, all have the `longest`
    entries from `start`. `listed` has the point of each entry; without it, an entry is its own
    point. A query whose candidates hold fewer than `fewest` rows gets an empty list.
    """
    buffers, filled, valid = new_buffers(out_points, out_distances, longest), Var(0), Var(True)
    span, reader = (Var(start), Var(start + longest)), PointReader(metric, points)
    with loop(0, chosen.shape[0]) as number:
        with when(spans.shape[0] > 0):
            for side, end in enumerate(span):
                end.set(spans[number * 2 + side])
        query, own = queries + chosen[number] * metric.width, buffers.new_points
        held, rows = _gather(listed, span, points.shape[0], cutoff.counts, own, valid)
        reader.measure_list(query, own, held, buffers.new_distances)
        with vector_loop(held, queries.lanes) as (first, inside):
            distances = buffers.new_distances[first, inside]
            valid.set(valid & (~distances.equals(distances)).to_bits().equals(0))
        kept = Var(held.where(valid & (rows >= fewest), 0))
        with when(cutoff.radius < np.inf):  # one pass, which leaves little to select from
            kept.set(keep_up_to(buffers.new_distances, own, kept, cutoff.radius))
        held = drop_distant(buffers, kept.now(), cutoff.k, Var(cutoff.radius))
        lengths[number] = rank(buffers, filled, held, cutoff, often_tied=True)
        filled.add(lengths[number])
    return filled.where(valid, -1)


def _gather(
    listed: Pointer,
    span: tuple[Value, Value],
    n_points: Value,
    counts: Pointer,
    out: Pointer,
    valid: Var,
) -> tuple[Value, Value]:
    """List a query's candidates that stand for any rows. Give their number, and their rows'."""
    first, stop = span
    held, rows = Var(0), Var(0)
    with if_else(listed.shape[0] > 0) as (is_listed, is_range):
        with is_range:
            held.set(stop - first)
            with loop(0, held, out.lanes) as place:
                out[place] = (first + place).arange(out.lanes)
        with is_listed:
            with vector_loop(stop - first, listed.lanes) as (entry, inside):
                points = listed[first + entry, inside]
                valid.set(valid & ((points < 0) | (points >= n_points)).to_bits().equals(0))
            with loop(first, stop.where(valid, first)) as entry:
                point, count = listed[entry], Var(1)
                with when(counts.shape[0] > 0):
                    count.set(counts[point])
                out[held] = point
                held.add(count > 0)
                rows.add(count)
    return held.now(), rows.now()
