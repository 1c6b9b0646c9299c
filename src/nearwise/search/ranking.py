"""Candidates to an answer: sort by exact distance, then cut after the k-th row and its ties."""

from typing import NamedTuple

from nearwise.arrays import Ints
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.routines import copy
from nearwise.search.simd.selection import count_below, keep_up_to, select_quickly
from nearwise.search.simd.values import DOUBLE, INT, REGISTER_BYTES, Pointer, Value

TIE_TOLERANCE = 1e-9

_RUN = 4 * REGISTER_BYTES  # entries that are sorted by counting; longer lists merge such runs
_LONG_LIST = 256  # see `_place_farthest`
_PADDING = 8


class Cutoff(NamedTuple):
    """The k nearest rows and their ties, as far as they lie within the radius."""

    k: int
    radius: float
    counts: Ints  # each point's rows; empty where every point is one row
    keeps_ties: bool = True  # if not, a list may end after its k-th point


class NeighborBuffers(NamedTuple):
    """Room for lists of neighbors, end to end, and for one list before it is sorted."""

    points: Pointer
    distances: Pointer
    new_points: Pointer
    new_distances: Pointer
    places: Pointer  # two rows, for sorting a run or selecting


def new_buffers(points: Pointer, distances: Pointer, longest: Value) -> NeighborBuffers:
    capacity = longest + _PADDING
    unsorted = scratch(INT, capacity), scratch(DOUBLE, capacity)
    return NeighborBuffers(points, distances, *unsorted, scratch(DOUBLE, 2, _RUN))


def tie_limit(distance: Value) -> Value:
    """The greatest distance that ties with this one, which may be negative."""
    return (distance * (1 + TIE_TOLERANCE)).max(distance * (1 - TIE_TOLERANCE))


def drop_distant(buffers: Struct, held: Value, k: Value, limit: Var) -> Value:
    """Lower the limit and drop what lies beyond it, since that is quicker than sorting it."""
    with when(held > k + 16):
        kth = select_quickly(buffers.new_distances, held, k, k + 8, buffers.places)
        limit.set(tie_limit(kth).min(limit))
    return keep_up_to(buffers.new_distances, buffers.new_points, held, limit)


def rank(
    buffers: Struct, start: Value, length: Value, cutoff: Struct, often_tied: bool = False
) -> Value:
    """Sort the new list into its place, by distance then point. Say how much of it is wanted."""
    points, distances = buffers.points + start, buffers.distances + start
    arrays = buffers.new_points, buffers.new_distances, points, distances
    _sort(*arrays, _place_farthest(*arrays, length) if often_tied else length, buffers.places)
    kept, rows = Var(cutoff.k.min(length)), Var(cutoff.k.min(length))
    last = (length - 1).max(0)
    with when(cutoff.counts.shape[0] > 0):
        kept.set(0)
        rows.set(0)
        with while_loop(lambda: (kept < length) & (rows < cutoff.k)):
            rows.add(cutoff.counts[points[kept]])
            kept.add(1)
    with when(kept > 0):
        limit = tie_limit(distances[kept - 1])
        with while_loop(lambda: (kept < length) & (distances[kept.min(last)] <= limit)):
            kept.add(1)
        with while_loop(lambda: (kept > 0) & (distances[(kept - 1).max(0)] > cutoff.radius)):
            kept.add(-1)
    return kept.now()


def _place_farthest(
    points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, n: Value
) -> Value:
    """In a long list that is in order of point, the entries of the greatest key need no sorting.

    Move them to the end of the output, and say how many others are left.
    """
    left = Var(n)
    with when(n > _LONG_LIST):
        farthest, ties, ascending = Var(keys[0]), Var(1), Var(True)
        with loop(1, n) as entry:
            ties.set(ties.where(keys[entry] <= farthest, 0) + (keys[entry] >= farthest))
            farthest.set(keys[entry].max(farthest))
            ascending.set(ascending & (points[entry - 1] < points[entry]))
        with when(ascending):
            left.set(0)
            with loop(0, n) as entry:
                point, key, place = points[entry], keys[entry], n - ties + entry - left
                with when(key.equals(farthest)):
                    out_points[place], out_keys[place] = point, key
                points[left], keys[left] = point, key
                left.add(key < farthest)
    return left.now()


def _sort(
    points: Pointer,
    keys: Pointer,
    out_points: Pointer,
    out_keys: Pointer,
    n: Value,
    places: Pointer,
) -> None:
    with loop(0, n, _RUN) as start:
        length = (n - start).min(_RUN)
        _find_places(points + start, keys + start, length, places)
        with loop(start, start + length) as entry:
            place = start + places[entry - start].to(INT)
            out_points[place], out_keys[place] = points[entry], keys[entry]
    size = Var(_RUN)
    with while_loop(lambda: size < n):
        copy(out_points, points, n)
        copy(out_keys, keys, n)
        with loop(0, n, size * 2) as start:
            ends = start, (start + size).min(n), (start + size * 2).min(n)
            _merge(points, keys, out_points, out_keys, ends)
        size.add(size)


def _comes_before(key: Value, point: Value, other_key: Value, other_point: Value) -> Value:
    return (key < other_key) | (key.equals(other_key) & (point < other_point))


def _find_places(points: Pointer, keys: Pointer, n: Value, places: Pointer) -> None:
    """Each entry's place is the number of smaller keys. Where some tie, it takes a second round."""
    in_second_round, going, tie_breakers = Var(False), Var(True), places + _RUN
    with while_loop(going.now):
        ranked, total = tie_breakers.where(in_second_round, keys), Var(keys.full(0))
        with vector_loop(n, keys.lanes) as (first, inside):
            places[first] = below = count_below(ranked, n, (ranked + first).load())
            total.add(below.where(inside, 0))
        has_ties = total.reduce(Value.__add__) * 2 < (n * (n - 1)).to(DOUBLE)
        going.set(has_ties & ~in_second_round)
        with when(going), loop(0, n, keys.lanes) as first:
            own = (points + first).load().to(DOUBLE)
            tie_breakers[first] = (places + first).load().fma(2.0**32, own)
        in_second_round.set(True)


def _merge(
    points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, ends: tuple[Value, ...]
) -> None:
    start, middle, stop = ends
    left, right = Var(start), Var(middle)
    with loop(start, stop) as place:
        earlier = _comes_before(keys[right], points[right], keys[left], points[left])
        from_right = left.equals(middle) | (earlier & (right < stop))
        source = left + (right - left) * from_right
        out_points[place], out_keys[place] = points[source], keys[source]
        right.add(from_right)
        left.add(~from_right)
