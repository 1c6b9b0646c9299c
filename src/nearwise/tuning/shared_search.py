"""One search of all rows against themselves, shared by every resample.

A resample moves the coordinates only a little. Write its coordinate j as `stretch[j]` times the
shared one, plus a remainder. A shift is the same remainder in every row and cancels in a
difference; a moved median, lambda or level is not, and is measured rather than assumed. Then, in
any Minkowski distance,

    resample distance >= min(stretch) * shared distance - slack,

where a query's slack is the furthest that its remainders lie from those of any fitted row. Rows
outside a query's candidates are at least its `horizon` away in the shared coordinates. So where
its k-th candidate is nearer than the bound at the horizon, its neighbors are proven. The other
queries get a fresh search: sharing changes the time taken and never the answer.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search import TIE_TOLERANCE, Distance, Index, Neighbors, rerank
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
    count = min(n, math.ceil(1.8 * depth * n / resamples.fewest_fitted) + 20)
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
    list_of_row: Ints
    nearest: Neighbors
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
        nearest = Neighbors(starts, first_rows[points], distances)
        return cls(
            distance, space, coordinates, point_of_row, later_rows, lists, nearest, horizons[lists]
        )

    def reranked(self, coordinates: Floats, held_out: Ints, counts: Floats, k: int) -> Neighbors:
        lists, queries = self.list_of_row.take(held_out), coordinates.take(held_out, axis=0)
        sizes = counts.astype(np.int64)
        return rerank(self.nearest, lists, queries, coordinates, sizes, k, self.distance)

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
        lists = (found.starts, found.distances, self.horizons)
        return _unproven(*remainders, fitted, held_out, *lists, summed)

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


@kernel
def _unproven(
    shared: Floats,
    own: Floats,
    shared_scales: Floats,
    own_scales: Floats,
    fitted: Ints,
    held_out: Ints,
    starts: Ints,
    distances: Floats,
    horizons: Floats,
    summed: bool,
) -> Ints:
    width, least = shared.shape[1], math.inf
    stretch, low, high = np.empty(width), np.empty(width), np.empty(width)
    for j in range(width):
        ratio = shared_scales[j] / own_scales[j]  # a constant column has an infinite scale
        stretch[j], low[j], high[j] = ratio if 0 < ratio < math.inf else 1.0, math.inf, -math.inf
        least = min(least, stretch[j])
    _widen_to_remainders(shared, own, stretch, fitted, low, high)
    unproven, count = np.empty(len(held_out), np.int64), 0
    for place, row in enumerate(held_out):
        slack = 0.0
        for j in range(width):
            lower, upper = _remainder(shared[row, j] * stretch[j], own[row, j])
            gap = max(upper - low[j], high[j] - lower)
            slack += gap if summed else gap * gap
        bound = least * horizons[row] - (slack if summed else math.sqrt(slack))
        last = starts[place + 1] - 1
        if not (last >= starts[place] and distances[last] * (1 + 4 * TIE_TOLERANCE) < bound):
            unproven[count] = place
            count += 1
    return unproven[:count]


@helper
def _widen_to_remainders(
    shared: Floats, own: Floats, stretch: Floats, rows: Ints, low: Floats, high: Floats
) -> None:
    """A column at a time, which keeps its extremes in registers, over rows that stay in cache."""
    for first in range(0, len(rows), _ROWS_IN_CACHE):
        for j in range(len(stretch)):
            least, most = low[j], high[j]
            for place in range(first, min(first + _ROWS_IN_CACHE, len(rows))):
                row = np.uint64(rows[np.uint64(place)])  # unsigned: no test for wrapping around
                lower, upper = _remainder(shared[row, j] * stretch[j], own[row, j])
                least, most = lower if lower < least else least, upper if upper > most else most
            low[j], high[j] = least, most


@helper
def _remainder(expected: float, value: float) -> tuple[float, float]:
    """The least and the most that it can be, given rounding."""
    error = _ROUNDING * (abs(value) + abs(expected))
    return value - expected - error, value - expected + error
