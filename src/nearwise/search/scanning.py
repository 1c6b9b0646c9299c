"""Search with no preparation: measure every point, or every candidate that the caller names."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.search.answers import FIRST, NONE, Neighbors, Part, new_part
from nearwise.search.compiling import (
    Fields,
    Pointer,
    Value,
    Variable,
    either,
    loop,
    typed_by,
    vector_kernel,
    vector_loop,
    when,
)
from nearwise.search.distances import Distance
from nearwise.search.metrics import Euclidean, Metric, Minkowski, measure, minkowski_metric
from nearwise.search.pieces import in_pieces
from nearwise.search.ranking import TIE_TOLERANCE, Wanted, new_lists, rank
from nearwise.search.screening import MOST_COLUMNS, screened
from nearwise.search.selection import keep_up_to, select

_PIECE_CELLS = 2**18
_SCREENED_QUERIES, _SCREENED_POINTS = 3, 2**14  # the fewest, and the most


def scan_batch(metric: Metric, points: Floats) -> int:
    """How many queries `scan` takes at once."""
    if _can_screen(metric, len(points)):
        return max(1, min(_PIECE_CELLS // 2 // len(points), 64 * _PIECE_CELLS // points.size))
    return max(1, _PIECE_CELLS // (points.size + 4 * len(points)))


def scan_cost(metric: Metric, n: int, n_queries: int) -> float:
    """In rough processor cycles."""
    if n_queries >= _SCREENED_QUERIES and _can_screen(metric, n):
        return n * (8 + metric.width + n_queries * (2 + metric.width / 6))
    return n_queries * n * (12 + metric.width * (40 if type(metric) is Minkowski else 1))


def _can_screen(metric: Metric, n: int) -> bool:
    return type(metric) is Euclidean and n <= _SCREENED_POINTS and metric.width <= MOST_COLUMNS


def scan(metric: Metric, points: Floats, queries: Floats, chosen: Ints, wanted: Wanted) -> Part:
    """Measure every point, for at most `scan_batch` queries."""
    n, named, spans = len(points), NONE, NONE
    if len(chosen) == 1:
        nearest, distances = scan_one(metric, points, queries[chosen], wanted)
        return Part(chosen, np.array([len(nearest)]), nearest, distances)
    if len(chosen) >= _SCREENED_QUERIES and _can_screen(metric, n) and n > 2 * wanted.k:
        named, spans = screened(metric, points, queries, chosen, wanted.k)
    part = new_part(chosen, len(named) or len(chosen) * n)
    return part.cut(_measure_lists(metric, queries, points, wanted, named, spans, 0, n, 0, *part))


def scan_one(metric: Metric, points: Floats, query: Floats, wanted: Wanted) -> tuple[Ints, Floats]:
    """A lone query's points and distances. Many points are shared among the threads."""

    def among(start: int, size: int, named: Ints = NONE) -> tuple[Ints, Floats]:
        lists = np.empty(1, np.int64), np.empty(size, np.int64), np.empty(size)
        n = _measure_lists(
            metric, query, points, wanted, named, NONE, start, size, 0, FIRST, *lists
        )
        return lists[1][:n].copy(), lists[2][:n].copy()

    most = _PIECE_CELLS // (metric.width + 4) + 1
    if len(points) <= most:
        return among(0, len(points))
    best = in_pieces(lambda each: among(each.start, each.stop - each.start)[0], len(points), most)
    finalists = np.concatenate(best)
    return among(0, len(finalists), finalists)


def rerank(
    candidates: Neighbors,
    candidate_lists: Ints,
    queries: Floats,
    points: Floats,
    counts: Ints,
    k: int,
    distance: Distance,
) -> Neighbors:
    """What `Index.neighbors` would give if each query could see only its own list of candidates.

    Query i takes list `candidate_lists[i]` of `candidates`. A point stands for `counts[point]`
    rows, which may be none. A query whose candidates hold fewer than k rows gets an empty list.
    """
    if distance.power is None:
        raise NearwiseError(f"rerank needs a Minkowski distance, not {distance}. Search afresh.")
    queries, points = _plain(queries, np.float64), _plain(points, np.float64)
    if queries.shape != (len(candidate_lists), points.shape[1]) or len(counts) != len(points):
        raise NearwiseError("rerank needs a list per query, a count per point and equal widths.")
    starts, named = _plain(candidates.starts, np.int64), _plain(candidates.points, np.int64)
    if starts[0] != 0 or starts[-1] != len(named) or (starts[1:] < starts[:-1]).any():
        raise NearwiseError(
            "rerank needs whole lists of candidates, as Index.neighbors gives them."
        )
    spans = np.column_stack([starts[:-1][candidate_lists], starts[1:][candidate_lists]])
    wanted = Wanted(check_count("k", k), np.inf, _plain(counts, np.int64))
    metric, sizes = minkowski_metric(distance.power, points.shape[1]), spans[:, 1] - spans[:, 0]
    part = new_part(np.arange(len(queries)), sizes.sum())
    lists = named, spans.ravel(), 0, int(sizes.max(initial=0)), wanted.k
    if (filled := _measure_lists(metric, queries, points, wanted, *lists, *part)) < 0:
        raise NearwiseError(
            f"Each candidate must be one of the {len(points):,} points, with no NaN."
        )
    return Neighbors(np.concatenate([[0], part.lengths.cumsum()]), *part.cut(filled)[2:])


def _plain(array: ArrayLike, dtype: type) -> Any:
    """As the kernel's one signature has it: contiguous and writable."""
    plain: Any = np.ascontiguousarray(array, dtype)
    return plain if plain.flags.writeable else plain.copy()


@typed_by(lambda metric, queries: type(metric))
@vector_kernel
def _measure_lists(
    metric: Fields,
    queries: Pointer,
    points: Pointer,
    wanted: Fields,
    named: Pointer,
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
    entries from `start`. `named` has the point of each entry; without it, an entry is its own
    point. A query whose candidates hold fewer than `fewest` rows gets an empty list.
    """
    lists, filled, sound = (
        new_lists(out_points, out_distances, longest),
        Variable(0),
        Variable(True),
    )
    span = Variable(start), Variable(start + longest)
    with loop(0, chosen.shape[0]) as number:
        with when(spans.shape[0] > 0):
            for end, own in enumerate(span):
                own.set(spans[number * 2 + end])
        held, rows = _gather(named, span, points.shape[0], wanted.counts, lists.new_points, sound)
        measure(metric, queries + chosen[number] * metric.width, points, lists, held)
        with vector_loop(held, points.lanes) as (first, inside):
            distances = (lists.new_distances + first).load_where(inside)
            sound.set(sound & (~distances.equals(distances)).bits().equals(0))
        held = held.where(sound & (rows >= fewest), 0)
        lengths[number] = rank(lists, filled, _thinned(lists, held, wanted), wanted)
        filled.add(lengths[number])
    return filled.where(sound, -1)


def _gather(
    named: Pointer,
    span: tuple[Value, Value],
    n_points: Value,
    counts: Pointer,
    out: Pointer,
    sound: Variable,
) -> tuple[Value, Value]:
    """List a query's candidates that stand for any rows. Give their number, and their rows'."""
    first, stop = span
    held, rows = Variable(0), Variable(0)
    with either(named.shape[0] > 0) as (listed, unnamed):
        with unnamed:
            held.set(stop - first)
            with loop(0, held, out.lanes) as place:
                out[place] = (first + place).counting(out.lanes)
        with listed, loop(first, stop) as entry:
            point, count = named[entry], Variable(1)
            sound.set(sound & (point >= 0) & (point < n_points))
            with when(sound & (counts.shape[0] > 0)):
                count.set(counts[point])
            out[held] = point
            held.add(sound & (count > 0))
            rows.add(count)
    return held.now(), rows.now()


def _thinned(lists: Fields, held: Value, wanted: Fields) -> Value:
    """Drop what is sure not to be wanted, since that is quicker than sorting it."""
    limit = Variable(wanted.radius)
    with when(held > wanted.k + 16):
        kth, _ = select(lists.new_distances, held, wanted.k, wanted.k + 8)
        limit.set((kth * (1 + TIE_TOLERANCE)).min(limit))
    return keep_up_to(lists.new_distances, lists.new_points, held, limit)
