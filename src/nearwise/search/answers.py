"""Lists of neighbors, and how the parts that threads find become one answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search.vectors import Pointer, at, raw


class Neighbors(NamedTuple):
    """Query i has the entries from `starts[i]` to `starts[i + 1]`, by distance then point."""

    starts: Ints
    points: Ints
    distances: Floats


class Part(NamedTuple):
    """The lists of some of the queries, end to end. A negative length is a list left for later."""

    queries: Ints
    lengths: Ints
    points: Ints
    distances: Floats


def joined(parts: Sequence[Part], n_queries: int) -> Neighbors:
    starts = np.zeros(n_queries + 1, np.int64)
    for part in parts:
        starts[part.queries + 1] += np.maximum(part.lengths, 0)
    np.cumsum(starts, out=starts)
    whole = Neighbors(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))
    for part in parts:
        _place(part, whole)
    return whole


@kernel
def _place(part_arrays: Part, whole_arrays: Neighbors) -> None:
    part, whole, source = raw(part_arrays), raw(whole_arrays), 0
    for position in range(len(part_arrays.queries)):
        start = whole.starts[part.queries[position]]
        for entry in range(start, start + part.lengths[position]):
            whole.points[entry], whole.distances[entry] = (
                part.points[source],
                part.distances[source],
            )
            source += 1


@kernel
def place_rows(
    given: Part, member_starts: Ints, members: Ints, starts: Ints, distances: Floats, rows: Ints
) -> None:
    """Fill each query's stretch of `rows` with its points' rows, by distance then row."""
    part, source = raw(given), 0
    for position in range(len(given.queries)):
        start, filled = starts[part.queries[position]], 0
        room = starts[part.queries[position] + 1] - start
        own_distances, own_rows = at(raw(distances), start), at(raw(rows), start)
        for _ in range(part.lengths[position]):
            first, distance = member_starts[part.points[source]], part.distances[source]
            count = member_starts[part.points[source] + 1] - first
            count = count if count < room else room
            _merge_rows(
                own_distances, own_rows, filled, room, distance, at(raw(members), first), count
            )
            filled = filled + count if filled + count < room else room
            source += 1


@helper
def _merge_rows(
    distances: Pointer,
    rows: Pointer,
    filled: int,
    room: int,
    distance: float,
    new: Pointer,
    count: int,
) -> None:
    """Add one point's rows at the end, among the rows of any points that tie with it."""
    while count:
        place = filled + count - 1
        if filled and distances[filled - 1] == distance and rows[filled - 1] > new[count - 1]:
            filled -= 1
            row = rows[filled]
        else:
            count -= 1
            row = new[count]
        if place < room:
            distances[place], rows[place] = distance, row
