"""Candidates to an answer: sort by exact distance, then cut after the k-th row and its ties."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper
from nearwise.search.vectors import Pointer, Value, Variable, at, emitted, loop

TIE_TOLERANCE = 1e-9

_RUN = 64  # entries sorted by counting, which has no branches; longer lists merge such runs


class Wanted(NamedTuple):
    """The k nearest rows and their ties, as far as they lie within the radius."""

    k: int
    radius: float


class Lists(NamedTuple):
    """Room for lists of neighbors, end to end, and for sorting one of them."""

    points: Ints
    distances: Floats
    spare_points: Ints
    spare_distances: Floats


def new_lists(entries: int, longest: int) -> Lists:
    return Lists(
        np.empty(entries, np.int64),
        np.empty(entries),
        np.empty(longest, np.int64),
        np.empty(longest),
    )


@helper
def rank(lists: Lists, start: int, length: int, counts: Pointer, wanted: Wanted) -> int:
    """Sort the list at `start` by distance then point, and say how much of it is wanted."""
    points, distances = at(lists.points, start), at(lists.distances, start)
    _sort(points, distances, lists.spare_points, lists.spare_distances, length)
    kept, rows, limit = 0, 0, wanted.radius
    while kept < length and rows < wanted.k and distances[kept] <= limit:
        rows += counts[points[kept]]
        kept += 1
    if rows >= wanted.k:
        limit = distances[kept - 1] * (1 + TIE_TOLERANCE)
        while kept < length and distances[kept] <= limit:
            kept += 1
    return kept


@helper
def _sort(points: Pointer, keys: Pointer, spare_points: Pointer, spare: Pointer, n: int) -> None:
    for start in range(0, n, _RUN):
        length = _RUN if start + _RUN < n else n - start
        _sort_run(
            at(points, start), at(keys, start), at(spare_points, start), at(spare, start), length
        )
    run = _RUN
    while True:
        for entry in range(n):
            points[entry], keys[entry] = spare_points[entry], spare[entry]
        if run >= n:
            return
        _merge_runs(points, keys, spare_points, spare, n, run)
        run *= 2


@emitted()
def _sort_run(points: Value, keys: Value, new_points: Value, new_keys: Value, n: Value) -> None:
    """Each entry's place is the number of entries that come before it."""
    lanes = keys.register_lanes
    whole = n & -lanes
    tail = whole.lane_numbers(lanes) < n
    tail_keys = (keys + whole).load_where(tail, np.nan)
    tail_points = (points + whole).load_where(tail, 0)
    with loop(0, n) as entry:
        key, point = keys[entry], points[entry]

        def count_before(other_keys: Value, other_points: Value) -> Value:
            before = (other_keys < key) | (other_keys.equals(key) & (other_points < point))
            return before.count()

        place = Variable(count_before(tail_keys, tail_points))
        with loop(0, whole, lanes) as first:
            place.value += count_before((keys + first).load(lanes), (points + first).load(lanes))
        (new_keys + place.value).store(key)
        (new_points + place.value).store(point)


@helper
def _merge_runs(
    points: Pointer, keys: Pointer, new_points: Pointer, new_keys: Pointer, n: int, run: int
) -> None:
    for start in range(0, n, 2 * run):
        middle = start + run if start + run < n else n
        stop = middle + run if middle + run < n else n
        left, right = start, middle
        for place in range(start, stop):
            from_right = left == middle
            if left < middle and right < stop:
                tied = (keys[right] == keys[left]) & (points[right] < points[left])
                from_right = (keys[right] < keys[left]) | tied
            source = right if from_right else left
            new_points[place], new_keys[place] = points[source], keys[source]
            right += from_right
            left += not from_right
