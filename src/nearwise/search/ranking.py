"""Candidates to an answer: sort by exact distance, then cut after the k-th row and its ties."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints
from nearwise.search.simd.control_flow import Var, loop, when, while_loop
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.routines import copy
from nearwise.search.simd.values import DOUBLE, INT, Pointer, Value

TIE_TOLERANCE = 1e-9

_RUN = 64  # entries sorted by counting, which has no branches; longer lists merge such runs
_PADDING = 8


class Cutoff(NamedTuple):
    """The k nearest rows and their ties, as far as they lie within the radius."""

    k: int
    radius: float
    counts: Ints  # each point's rows; empty where every point is one row


class NeighborBuffers(NamedTuple):
    """Room for lists of neighbors, end to end, and for one list before it is sorted."""

    points: Pointer
    distances: Pointer
    new_points: Pointer
    new_distances: Pointer


def new_buffers(points: Pointer, distances: Pointer, longest: Value) -> NeighborBuffers:
    capacity = longest + _PADDING
    return NeighborBuffers(points, distances, scratch(INT, capacity), scratch(DOUBLE, capacity))


def rank(buffers: Struct, start: Value, length: Value, cutoff: Struct) -> Value:
    """Sort the new list into its place, by distance then point. Say how much of it is wanted."""
    points, distances = buffers.points + start, buffers.distances + start
    _sort(buffers.new_points, buffers.new_distances, points, distances, length)
    kept, rows = Var(cutoff.k.min(length)), Var(cutoff.k.min(length))
    last = (length - 1).max(0)
    with when(cutoff.counts.shape[0] > 0):
        kept.set(0)
        rows.set(0)
        with while_loop(lambda: (kept < length) & (rows < cutoff.k)):
            rows.add(cutoff.counts[points[kept]])
            kept.add(1)
    with when(kept > 0):
        limit = distances[kept - 1] * (1 + TIE_TOLERANCE)
        with while_loop(lambda: (kept < length) & (distances[kept.min(last)] <= limit)):
            kept.add(1)
        with while_loop(lambda: (kept > 0) & (distances[(kept - 1).max(0)] > cutoff.radius)):
            kept.add(-1)
    return kept.now()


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
