"""Lists of neighbors, and how the parts that threads find become one answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import parallel_map
from nearwise.search.compiling import (
    Fields,
    Pointer,
    Value,
    Variable,
    either,
    loop,
    repeat,
    typed_by,
    vector_kernel,
    when,
)
from nearwise.search.selection import copy

NONE, FIRST = np.empty(0, np.int64), np.zeros(1, np.int64)  # lists of no number, and of 0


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

    def cut(self, entries: int) -> "Part":
        return Part(self.queries, self.lengths, self.points[:entries], self.distances[:entries])


def new_part(queries: Ints, entries: int) -> Part:
    lengths = np.empty(len(queries), np.int64)
    return Part(queries, lengths, np.empty(entries, np.int64), np.empty(entries))


def joined(parts: Sequence[Part], n_queries: int) -> Neighbors:
    starts = np.zeros(n_queries + 1, np.int64)
    for part in parts:
        starts[1:][part.queries] += np.maximum(part.lengths, 0)
    whole = empty_neighbors(starts.cumsum())
    parallel_map(lambda part: place(part, NONE, NONE, whole), parts)
    return whole


def empty_neighbors(starts: Ints) -> Neighbors:
    return Neighbors(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))


@typed_by(lambda part, member_starts: None)
@vector_kernel
def place(part: Fields, member_starts: Pointer, members: Pointer, whole: Fields) -> None:
    """Fill each query's stretch of `whole` from its list, as far as it has room.

    Where members are given, each point is replaced by its rows, in order of distance then row.
    """
    source, last = Variable(0), part.queries.shape[0] - 1
    with loop(0, last + 1) as position:
        query, length = part.queries[position], part.lengths[position].max(0)
        _prefetch_stretches(whole, *(part.queries[(position + step).min(last)] for step in (6, 12)))
        start, room = whole.starts[query], whole.starts[query + 1] - whole.starts[query]
        rows, distances = whole.points + start, whole.distances + start
        with either(members.shape[0] > 0) as (merged, single):
            with single:
                copy(part.points + source, rows, length.min(room))
                copy(part.distances + source, distances, length.min(room))
            with merged:
                filled = Variable(0)
                with loop(source, source + length) as entry:
                    first, stop = (member_starts[part.points[entry] + end] for end in (0, 1))
                    count = (stop - first).min(room)
                    _add_rows(
                        rows, distances, filled, room, members + first, count, part.distances[entry]
                    )
                    filled.set((filled + count).min(room))
        source.add(length)


def _prefetch_stretches(whole: Fields, soon: Value, later: Value) -> None:
    """Queries come in the tree's order, so each one's stretch is far from the last."""
    (whole.starts + later).prefetch()
    for end in 0, 1:
        (whole.points + whole.starts[soon + end]).prefetch()
        (whole.distances + whole.starts[soon + end]).prefetch()


def _add_rows(
    rows: Pointer,
    distances: Pointer,
    filled: Value,
    room: Value,
    new: Pointer,
    count: Value,
    distance: Value,
) -> None:
    """Merge a point's rows in from the end, among the rows of any points that tie with it."""
    old_left, new_left = Variable(filled), Variable(count)
    with repeat(lambda: new_left > 0):
        spot, row, moved = old_left + new_left - 1, Variable(new[new_left - 1]), Variable(False)
        with when(old_left > 0):
            moved.set(distances[old_left - 1].equals(distance) & (rows[old_left - 1] > row))
            row.set(rows[old_left - 1].where(moved, row))
        with when(spot < room):
            rows[spot], distances[spot] = row, distance
        old_left.set(old_left - moved)
        new_left.set(new_left - ~moved)
