"""Candidates to an answer: sort by exact distance, then cut after the k-th row and its ties."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints
from nearwise.search.simd.control_flow import Var, loop, when, while_loop
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.routines import copy
from nearwise.search.simd.selection import keep_up_to, select
from nearwise.search.simd.values import DOUBLE, INT, Pointer, Value

TIE_TOLERANCE = 1e-9

_RUN = 64  # entries sorted by counting, which has no branches; longer lists merge such runs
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


def new_buffers(points: Pointer, distances: Pointer, longest: Value) -> NeighborBuffers:
    capacity = longest + _PADDING
    return NeighborBuffers(points, distances, scratch(INT, capacity), scratch(DOUBLE, capacity))


def tie_limit(distance: Value) -> Value:
    """The greatest distance that ties with this one, which may be negative."""
    return (distance * (1 + TIE_TOLERANCE)).max(distance * (1 - TIE_TOLERANCE))


def drop_distant(buffers: Struct, held: Value, k: Value, limit: Var) -> Value:
    """Lower the limit and drop what lies beyond it, since that is quicker than sorting it."""
    with when(held > k + 16):
        kth, _ = select(buffers.new_distances, held, k, k + 8)
        limit.set(tie_limit(kth).min(limit))
    return keep_up_to(buffers.new_distances, buffers.new_points, held, limit)


def rank(
    buffers: Struct, start: Value, length: Value, cutoff: Struct, often_tied: bool = False
) -> Value:
    """Sort the new list into its place, by distance then point. Say how much of it is wanted."""
    points, distances = buffers.points + start, buffers.distances + start
    arrays = buffers.new_points, buffers.new_distances, points, distances
    _sort(*arrays, _place_farthest(*arrays, length) if often_tied else length)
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
    with when(n > 4 * _RUN):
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


def _sort(points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, n: Value) -> None:
    with loop(0, n, _RUN) as start:
        length = (n - start).min(_RUN)
        _sort_run(points + start, keys + start, out_points + start, out_keys + start, length)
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


def _sort_run(
    points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, n: Value
) -> None:
    """Each entry's place is the number of entries that come before it."""
    whole = n & -keys.lanes
    tail = whole.arange(keys.lanes) < n
    last = keys[whole, tail].where(tail, np.nan), points[whole, tail]
    with loop(0, n) as entry:
        own = keys[entry], points[entry]
        place = Var(_comes_before(*last, *own).count())
        with loop(0, whole, keys.lanes) as first:
            place.add(_comes_before((keys + first).load(), (points + first).load(), *own).count())
        out_keys[place], out_points[place] = own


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
