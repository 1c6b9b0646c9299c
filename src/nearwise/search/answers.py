"""Lists of neighbors, and how the parts that threads find become one answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search.vectors import raw


class Neighbors(NamedTuple):
    """Query i has the entries from `starts[i]` to `starts[i + 1]`, by distance then point."""

    starts: Ints
    points: Ints
    distances: Floats


class Part(NamedTuple):
    """The lists of some of the queries, end to end."""

    queries: Ints
    lengths: Ints
    points: Ints
    distances: Floats


def joined(parts: Sequence[Part], n_queries: int) -> Neighbors:
    starts = np.zeros(n_queries + 1, np.int64)
    for part in parts:
        starts[part.queries + 1] += part.lengths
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
