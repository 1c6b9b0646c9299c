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
from functools import cached_property

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.features import FittedRecipe
from nearwise.runtime.compiling import helper, kernel
from nearwise.search import TIE_TOLERANCE, Distance, Index, Neighbors, rerank
from nearwise.tuning.resamples import Resamples

_MOST_ENTRIES = 20_000_000
_ROUNDING = 1e-15


def candidates_needed(depth: int, resamples: Resamples) -> int | None:
    """How many candidates to keep for each row; None where separate searches cost less."""
    n = resamples.n_rows
    count = min(n, math.ceil(1.5 * depth * n / resamples.fewest_fitted) + 16)
    # Folds that hold each row out once make the same queries, and need shorter lists.
    pays = resamples.n_held_out >= 2 * n or len(resamples) > 20
    return count if pays and n * count <= _MOST_ENTRIES else None


@dataclass(frozen=True, eq=False)
class Candidates:
    """For each distinct point of the shared coordinates, the points nearest to it."""

    distance: Distance
    recipe: FittedRecipe
    coordinates: Floats
    point_of_row: Ints
    first_rows: Ints
    nearest: Neighbors
    horizons: Floats

    @classmethod
    def search(
        cls, coordinates: Floats, recipe: FittedRecipe, distance: Distance, count: int
    ) -> "Candidates":
        index = Index(coordinates, str(distance))
        first_rows = index.members[index.member_starts[:-1]]
        nearest = index.neighbors(coordinates[first_rows], count)
        complete = np.diff(nearest.starts) == index.n_points
        horizons = np.where(complete, np.inf, nearest.distances[nearest.starts[1:] - 1])
        return cls(distance, recipe, coordinates, index.point_of_row, first_rows, nearest, horizons)

    @property
    def n_points(self) -> int:
        return len(self.first_rows)

    def place(self, coordinates: Floats) -> Floats | None:
        """Each point in a resample's coordinates; None if that parts the rows of some point."""
        if self.n_points == len(coordinates) and self._in_row_order:
            return coordinates
        points = coordinates[self.first_rows]
        return points if np.array_equal(points[self.point_of_row], coordinates) else None

    @cached_property
    def _in_row_order(self) -> bool:
        return bool((self.first_rows == np.arange(self.n_points)).all())

    def reranked(
        self, queries: Floats, held_out: Ints, points: Floats, seats: Floats, k: int
    ) -> Neighbors:
        lists, counts = self.point_of_row[held_out], seats.astype(np.int64)
        return rerank(self.nearest, lists, queries, points, counts, k, self.distance)

    def proven(
        self,
        found: Neighbors,
        coordinates: Floats,
        recipe: FittedRecipe,
        fitted: Ints,
        held_out: Ints,
    ) -> Flags:
        """Which held-out rows can have no neighbor outside their candidates."""
        if not len(found.distances):
            return np.zeros(len(held_out), np.bool_)
        columns, stretch = self._aligned(recipe)
        gaps = _remainder_gaps(self.coordinates, coordinates, columns, stretch, fitted, held_out)
        # No Minkowski norm is above the sum, nor, from the Euclidean one up, above that.
        slack = gaps.sum(1) if (self.distance.power or 0) < 2 else np.sqrt((gaps * gaps).sum(1))
        bound = stretch.min() * self.horizons[self.point_of_row[held_out]] - slack
        furthest = found.distances[found.starts[1:] - 1]
        within: Flags = furthest * (1 + 4 * TIE_TOLERANCE) < bound
        return within & (found.starts[1:] > found.starts[:-1])

    def _aligned(self, recipe: FittedRecipe) -> tuple[Ints, Floats]:
        """For each shared coordinate, its place in the resample (-1 for none) and its stretch."""
        places = {key: column for column, key in enumerate(recipe.keys)}
        columns = np.array([places.get(key, -1) for key in self.recipe.keys], np.int64)
        with np.errstate(invalid="ignore"):  # a constant column has an infinite scale
            stretch = self.recipe.scales / np.append(recipe.scales, np.nan)[columns]
        # The bound holds for any stretch: a poor one only shows up as slack.
        return columns, np.where(np.isfinite(stretch) & (stretch > 0), stretch, 1.0)


@kernel
def _remainder_gaps(
    shared: Floats, own: Floats, columns: Ints, stretch: Floats, fitted: Ints, held_out: Ints
) -> Floats:
    """By held-out row and shared coordinate, the largest gap to a fitted row's remainder."""
    width = len(columns)
    low, high, gaps = np.empty(width), np.empty(width), np.empty((len(held_out), width))
    low[:], high[:] = math.inf, -math.inf
    for row in fitted:
        for j in range(width):
            remainder, error = _remainder(shared[row, j] * stretch[j], own, row, columns[j])
            low[j], high[j] = min(low[j], remainder - error), max(high[j], remainder + error)
    for i, row in enumerate(held_out):
        for j in range(width):
            remainder, error = _remainder(shared[row, j] * stretch[j], own, row, columns[j])
            gaps[i, j] = max(remainder - low[j], high[j] - remainder) + error
    return gaps


@helper
def _remainder(expected: float, own: Floats, row: int, column: int) -> tuple[float, float]:
    value = own[row, column] if column >= 0 else 0.0
    return value - expected, _ROUNDING * (abs(value) + abs(expected))
