"""Search with no preparation: measure every point, or every candidate that the caller names."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.runtime.threads import chunks, spread
from nearwise.search.answers import Neighbors, Part
from nearwise.search.compiling import (
    Fields,
    Pointer,
    Value,
    Variable,
    either,
    loop,
    vector_kernel,
    vector_loop,
    when,
)
from nearwise.search.distances import Distance
from nearwise.search.metrics import Metric, measure, minkowski_metric
from nearwise.search.ranking import TIE_TOLERANCE, Wanted, new_lists, rank
from nearwise.search.selection import keep_up_to, select

_PIECE_CELLS = 2**18
_UNNAMED = np.empty(0, np.int64)


class _Candidates(NamedTuple):
    """Each query has the entries from its first to its stop."""

    named: Ints  # the point of each entry; empty where an entry is its own point
    firsts: Ints
    stops: Ints
    fewest: int  # a query whose candidates hold fewer rows gets an empty list


def scan_batch(points: Floats) -> int:
    """How many queries `scan` takes at once."""
    return max(1, _PIECE_CELLS // (points.size + 4 * len(points)))


def scan(metric: Metric, points: Floats, queries: Floats, chosen: Ints, wanted: Wanted) -> Part:
    """Measure every point. Many points are shared among the threads, for one query at a time."""
    asked = queries.take(chosen, axis=0)

    def among(entries: slice, named: Ints = _UNNAMED) -> tuple[Ints, Ints, Floats]:
        firsts = np.zeros(len(chosen), np.int64) + entries.start
        candidates = _Candidates(named, firsts, firsts + (entries.stop - entries.start), 0)
        return _measured(metric, candidates, entries.stop - entries.start, asked, points, wanted)

    pieces = chunks(len(points), _PIECE_CELLS // (metric.width + 4) + 1)
    if len(pieces) == 1:
        return Part(chosen, *among(pieces[0]))
    finalists = np.concatenate(spread(lambda piece: among(piece)[1].copy(), pieces))
    return Part(chosen, *among(slice(0, len(finalists)), finalists))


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
    firsts, stops = starts[:-1][candidate_lists], starts[1:][candidate_lists]
    wanted = Wanted(check_count("k", k), np.inf, _plain(counts, np.int64))
    metric, longest = (
        minkowski_metric(distance.power, points.shape[1]),
        (stops - firsts).max(initial=0),
    )
    lengths, nearest, distances = _measured(
        metric, _Candidates(named, firsts, stops, wanted.k), longest, queries, points, wanted
    )
    return Neighbors(np.concatenate([[0], lengths.cumsum()]), nearest, distances)


def _plain(array: ArrayLike, dtype: type) -> Any:
    """As the kernel's one signature has it: contiguous and writable."""
    plain: Any = np.ascontiguousarray(array, dtype)
    return plain if plain.flags.writeable else plain.copy()


def _measured(
    metric: Metric,
    candidates: _Candidates,
    longest: int,
    queries: Floats,
    points: Floats,
    wanted: Wanted,
) -> tuple[Ints, Ints, Floats]:
    """Each query's length of list, then the lists' points and distances."""
    entries = longest if len(queries) == 1 else (candidates.stops - candidates.firsts).sum()
    lists, lengths = new_lists(entries, longest), np.empty(len(queries), np.int64)
    filled = _measure_lists(metric, candidates, queries, points, wanted, lists, lengths)
    if filled < 0:
        raise NearwiseError(
            f"Each candidate must be one of the {len(points):,} points, with no NaN."
        )
    return lengths, lists.points[:filled], lists.distances[:filled]


@vector_kernel
def _measure_lists(
    metric: Fields,
    candidates: Fields,
    queries: Pointer,
    points: Pointer,
    wanted: Fields,
    lists: Fields,
    lengths: Pointer,
) -> Value:
    """Say how many entries the lists took, or -1 for candidates that cannot be measured."""
    filled, sound = Variable(0), Variable(True)
    with loop(0, queries.shape[0]) as number:
        held, rows = _gather(
            candidates, number, points.shape[0], wanted.counts, lists.new_points, sound
        )
        measure(metric, queries + number * metric.width, points, lists, held)
        with vector_loop(held, points.lanes) as (first, inside):
            distances = (lists.new_distances + first).load_where(inside)
            sound.set(sound & (~distances.equals(distances)).bits().equals(0))
        held = held.where(sound & (rows >= candidates.fewest), 0)
        lengths[number] = rank(lists, filled, _thinned(lists, held, wanted), wanted)
        filled.add(lengths[number])
    return filled.where(sound, -1)


def _gather(
    candidates: Fields,
    number: Value,
    n_points: Value,
    counts: Pointer,
    out: Pointer,
    sound: Variable,
) -> tuple[Value, Value]:
    """List a query's candidates that stand for any rows. Give their number, and their rows'."""
    first, stop = candidates.firsts[number], candidates.stops[number]
    held, rows = Variable(0), Variable(0)
    with either(candidates.named.shape[0] > 0) as (named, unnamed):
        with unnamed:
            held.set(stop - first)
            with loop(0, held, out.lanes) as place:
                out[place] = (first + place).counting(out.lanes)
        with named, loop(first, stop) as entry:
            point, count = candidates.named[entry], Variable(1)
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
