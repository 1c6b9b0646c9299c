"""Candidates to an answer: sort by exact distance, then cut after the k-th row and its ties."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints
from nearwise.search.compiling import (
    DOUBLE,
    INT,
    Fields,
    Pointer,
    Value,
    Variable,
    loop,
    repeat,
    scratch,
    when,
)
from nearwise.search.selection import copy

TIE_TOLERANCE = 1e-9

_RUN = 64  # entries sorted by counting, which has no branches; longer lists merge such runs
_SLACK = 8


class Wanted(NamedTuple):
    """The k nearest rows and their ties, as far as they lie within the radius."""

    k: int
    radius: float
    counts: Ints  # each point's rows; empty where every point is one row


class Lists(NamedTuple):
    """Room for lists of neighbors, end to end, and for one list before it is sorted."""

    points: Pointer
    distances: Pointer
    new_points: Pointer
    new_distances: Pointer


def new_lists(points: Pointer, distances: Pointer, longest: Value) -> Lists:
    room = longest + _SLACK
    return Lists(points, distances, scratch(INT, room), scratch(DOUBLE, room))


def rank(lists: Fields, start: Value, length: Value, wanted: Fields) -> Value:
    """Sort the new list into its place, by distance then point. Say how much of it is wanted."""
    points, distances = lists.points + start, lists.distances + start
    _sort(lists.new_points, lists.new_distances, points, distances, length)
    kept, rows = Variable(wanted.k.min(length)), Variable(wanted.k.min(length))
    last = (length - 1).max(0)
    with when(wanted.counts.shape[0] > 0):
        kept.set(0)
        rows.set(0)
        with repeat(lambda: (kept < length) & (rows < wanted.k)):
            rows.add(wanted.counts[points[kept]])
            kept.add(1)
    with when(kept > 0):
        limit = distances[kept - 1] * (1 + TIE_TOLERANCE)
        with repeat(lambda: (kept < length) & (distances[kept.min(last)] <= limit)):
            kept.add(1)
        with repeat(lambda: (kept > 0) & (distances[(kept - 1).max(0)] > wanted.radius)):
            kept.add(-1)
    return kept.now()


def _sort(points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, n: Value) -> None:
    with loop(0, n, _RUN) as start:
        length = (n - start).min(_RUN)
        _sort_run(points + start, keys + start, out_points + start, out_keys + start, length)
    size = Variable(_RUN)
    with repeat(lambda: size < n):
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
    tail = whole.counting(keys.lanes) < n
    last = (keys + whole).load_where(tail, np.nan), (points + whole).load_where(tail)
    with loop(0, n) as entry:
        own = keys[entry], points[entry]
        place = Variable(_comes_before(*last, *own).count())
        with loop(0, whole, keys.lanes) as first:
            place.add(_comes_before((keys + first).load(), (points + first).load(), *own).count())
        out_keys[place], out_points[place] = own


def _merge(
    points: Pointer, keys: Pointer, out_points: Pointer, out_keys: Pointer, ends: tuple[Value, ...]
) -> None:
    start, middle, stop = ends
    left, right = Variable(start), Variable(middle)
    with loop(start, stop) as place:
        earlier = _comes_before(keys[right], points[right], keys[left], points[left])
        from_right = left.equals(middle) | (earlier & (right < stop))
        source = left + (right - left) * from_right
        out_points[place], out_keys[place] = points[source], keys[source]
        right.add(from_right)
        left.add(~from_right)
