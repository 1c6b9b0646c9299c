"""One search of all rows against themselves, shared by every resample.

A resample moves the coordinates only a little. Write its coordinate j as `stretch[j]` times the
shared one, plus a remainder. A shift is the same remainder in every row and cancels in a
difference; a moved median, lambda or level is not, and is measured rather than assumed. Then, in
any Minkowski distance,

    resample distance >= min(stretch) * shared distance - slack,

where a query's slack is the furthest that its remainders lie from those of any fitted row. Rows
outside a query's candidates are at least its `horizon` away in the shared coordinates. So where
its k-th candidate is nearer than the bound at the horizon, its neighbors are proven. The other
queries are searched afresh: sharing changes the time taken and never the answer.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search import TIE_TOLERANCE, Distance, Index, Neighbors
from nearwise.search.brute.rerank import measure_spans
from nearwise.search.ranking import Cutoff
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import scratch, vector_kernel
from nearwise.search.simd.values import DOUBLE, Pointer, Value
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.spaces import Space

_MOST_ENTRIES = 20_000_000
_MOST_ROWS_OF_ONE_ID = 64  # every list would have to be this much longer
_ROUNDING = 1e-15
_ROWS_IN_CACHE = 128


def candidates_needed(k: int, rows_of_one_id: int, resamples: Resamples) -> int | None:
    """How many candidates to keep for each row; None where separate searches cost less."""
    if rows_of_one_id > _MOST_ROWS_OF_ONE_ID:
        return None
    n, depth = resamples.n_rows, k + rows_of_one_id
    margin = 1.5 + resamples.most_held_out / n  # the more is left out, the more the scales move
    count = min(n, math.ceil(margin * (depth * n / resamples.fewest_fitted + 9)))
    # Folds that hold each row out once make the same queries, and need shorter lists.
    pays = resamples.n_held_out >= 2 * n or len(resamples) > 20
    return count if pays and n * count <= _MOST_ENTRIES else None


@dataclass(frozen=True, eq=False)
class SharedSearch:
    """For each distinct point of the shared coordinates, the points nearest to it.

    A point goes by the number of its first row, so that a resample's coordinates of all rows serve
    as its points just as they are.
    """

    distance: Distance
    space: Space
    coordinates: Floats
    point_of_row: Ints
    later_rows: Ints  # those that are not the first of their point
    candidates: Ints  # the lists, end to end, and last a list of every point
    spans: Ints  # by row: where its list starts and stops
    horizons: Floats  # by row

    @classmethod
    def run(cls, space: Space, rows: Ints, distance: Distance, count: int) -> "SharedSearch":
        coordinates = space.coordinates(rows)
        index = Index(coordinates, str(distance))
        first_rows, lists = index.members[index.member_starts[:-1]], index.point_of_row
        starts, points, distances = index.neighbors(coordinates[first_rows], count)
        horizons = np.where(np.diff(starts) == index.n_points, np.inf, distances[starts[1:] - 1])
        point_of_row = first_rows[lists]
        later_rows = np.flatnonzero(point_of_row != np.arange(len(lists)))
        candidates = np.concatenate([first_rows[points], first_rows])
        spans = np.column_stack([starts[lists], starts[lists + 1]])
        by_row = spans, horizons[lists]
        return cls(distance, space, coordinates, point_of_row, later_rows, candidates, *by_row)

    def reranked(
        self, coordinates: Floats, rows: Ints, counts: Floats, k: int, among_all: bool = False
    ) -> Neighbors:
        """The rows' neighbors in a resample's coordinates, among their candidates or all points."""
        spans = self.spans.take(rows, axis=0)
        if among_all:
            n_points = len(self.point_of_row) - len(self.later_rows)
            spans[:] = len(self.candidates) - n_points, len(self.candidates)
        metric = self.distance.fit(coordinates, np.zeros(coordinates.shape[1], bool))
        cutoff = Cutoff(k, np.inf, counts.astype(np.int64))
        return measure_spans(metric, coordinates, rows, coordinates, self.candidates, spans, cutoff)

    def unproven(
        self,
        found: Neighbors,
        coordinates: Floats,
        space: Space,
        fitted: Ints,
        held_out: Ints,
    ) -> Ints:
        """The places in `held_out` of rows that may have a neighbor outside their candidates."""
        later = self.later_rows
        if len(later) and not _equal_rows(coordinates, later, self.point_of_row):
            return np.arange(len(held_out))  # the resample parts the rows of some point
        own, scales = self._aligned(coordinates, space)
        # No Minkowski norm is above the sum, nor, from the Euclidean one up, above that.
        summed = (self.distance.power or 0) < 2
        remainders = (self.coordinates, own, self.space.scales, scales)
        unproven = np.empty(len(held_out), np.int64)
        lists = (found.starts, found.distances, self.horizons)
        return unproven[: _list_unproven(*remainders, fitted, held_out, *lists, summed, unproven)]

    def _aligned(self, coordinates: Floats, space: Space) -> tuple[Floats, Floats]:
        """A resample's coordinate and scale for each shared one; zeros where it has none.

        The bound holds for any pairing and any stretch: a poor one only shows up as slack.
        """
        if coordinates.shape == self.coordinates.shape:
            return coordinates, space.scales
        places = {key: column for column, key in enumerate(space.keys)}
        columns = np.array([places.get(key, -1) for key in self.space.keys], np.int64)
        return coordinates.take(columns, axis=1) * (columns >= 0), space.scales[columns]


@kernel
def _equal_rows(coordinates: Floats, rows: Ints, partners: Ints) -> bool:
    for row in rows:
        for j in range(coordinates.shape[1]):
            if coordinates[row, j] != coordinates[partners[row], j]:
                return False
    return True


@vector_kernel
def _list_unproven(
    shared: Pointer,
    own: Pointer,
    shared_scales: Pointer,
    own_scales: Pointer,
    fitted: Pointer,
    held_out: Pointer,
    starts: Pointer,
    distances: Pointer,
    horizons: Pointer,
    summed: Value,
    unproven: Pointer,
) -> Value:
    remainders, count = _Remainders(shared, own, shared_scales, own_scales), Var(0)
    remainders.cover(fitted)
    with loop(0, held_out.shape[0]) as place:
        row, last, is_proven = held_out[place], starts[place + 1] - 1, Var(False)
        bound = remainders.least_stretch * horizons[row] - remainders.slack(row, summed)
        with when(last >= starts[place]):
            is_proven.set(distances[last] * (1 + 4 * TIE_TOLERANCE) < bound)
        unproven[count] = place
        count.add(~is_proven)
    return count


class _Remainders:
    """Emits how a resample's coordinates differ from the stretched shared ones."""

    def __init__(
        self, shared: Pointer, own: Pointer, shared_scales: Pointer, own_scales: Pointer
    ) -> None:
        self.shared, self.own, self.width = shared, own, shared.shape[1]
        self.stretch, self.low, self.high = (scratch(DOUBLE, self.width + 8) for _ in range(3))
        least = Var(own.full(np.inf))
        with vector_loop(self.width, own.lanes) as (first, inside):
            ratio = shared_scales[first, inside] / own_scales[first, inside]
            # A constant column has an infinite scale.
            self.stretch[first] = stretch = ratio.where((ratio > 0) & (ratio < np.inf), 1)
            self.low[first], self.high[first] = own.full(np.inf), own.full(-np.inf)
            least.set(stretch.min(least).where(inside, least))
        self.least_stretch = least.reduce(Value.min)

    def _of(self, row: Value, first: Value, inside: Value) -> tuple[Value, Value]:
        """The least and the most that they can be, given rounding."""
        start = row * self.width + first
        value = self.own[start, inside]
        expected = self.shared[start, inside] * (self.stretch + first).load()
        error = (abs(value) + abs(expected)) * _ROUNDING
        return value - expected - error, value - expected + error

    def cover(self, rows: Pointer) -> None:
        """Find each column's extremes among these rows."""
        with (
            loop(0, rows.shape[0], _ROWS_IN_CACHE) as start,
            vector_loop(self.width, self.own.lanes) as (first, inside),
        ):
            low, high = Var((self.low + first).load()), Var((self.high + first).load())
            with loop(start, (start + _ROWS_IN_CACHE).min(rows.shape[0])) as place:
                lower, upper = self._of(rows[place], first, inside)
                low.set(lower.min(low))
                high.set(upper.max(high))
            self.low[first], self.high[first] = low, high

    def slack(self, row: Value, summed: Value) -> Value:
        total = Var(self.own.full(0))
        with vector_loop(self.width, self.own.lanes) as (first, inside):
            lower, upper = self._of(row, first, inside)
            gap = (upper - (self.low + first).load()).max((self.high + first).load() - lower)
            total.add(gap.where(summed, gap * gap))
        slack = total.reduce(Value.__add__)
        return slack.where(summed, slack.call("sqrt"))
