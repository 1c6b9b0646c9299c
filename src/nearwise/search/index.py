"""The index: points in, exact neighbors out."""

import itertools
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted, quoted
from nearwise.runtime.memory import check_fits
from nearwise.search.answers import Neighbors, Part, empty_neighbors, joined, place
from nearwise.search.distances import Distance
from nearwise.search.engine import Engine
from nearwise.search.inputs import as_points, as_queries
from nearwise.search.layouts import checked_layout
from nearwise.search.merging import Points
from nearwise.search.spaces import space_for

_FEWER = "Ask for fewer neighbors, or give fewer queries at a time."


class Index:
    """Exact nearest neighbors among the rows of `points`.

        distances, rows = Index(points).query(queries, k=5)

    `distance` is "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`), "cosine" or
    "gower". For Gower, NaN is missing, and `categorical` flags the columns that hold codes.
    `layout`, from `layout()` of an index of the same points, saves the slow part of the build.

    The index keeps its own copy of the rows, and merges identical ones into distinct *points*.
    """

    def __init__(
        self,
        points: ArrayLike,
        distance: str | Distance = "euclidean",
        *,
        p: float | None = None,
        categorical: ArrayLike | None = None,
        layout: Mapping[str, Any] | None = None,
    ) -> None:
        self.distance = Distance.parse(distance, p)
        rows = as_points(points, missing=self.distance.name == "gower")
        self.n_rows, self.n_columns = rows.shape
        self.space = space_for(self.distance, rows, categorical)
        self._engine = Engine(self.space.metric, self.space.prepare(rows))
        if layout:
            self._engine.layout = checked_layout(layout, self.n_points)

    def __repr__(self) -> str:
        shape = f"{counted(self.n_rows, 'row')} x {counted(self.n_columns, 'column')}"
        return f"<Index of {shape}, {self.distance}>"

    @property
    def n_points(self) -> int:
        return len(self._engine.points().values)

    @property
    def point_of_row(self) -> Ints:
        """Each row's point. Points are numbered in the order of their first rows."""
        return self._engine.points().point_of_row

    @property
    def member_starts(self) -> Ints:
        """Point i has the rows `members[member_starts[i] : member_starts[i + 1]]`, ascending."""
        return self._engine.points().member_starts

    @property
    def members(self) -> Ints:
        return self._engine.points().members

    def query(self, queries: ArrayLike, k: int) -> tuple[Floats, Ints]:
        """Distances and rows, each queries x k: nearest first, lowest row first among equals."""
        prepared, k = self._prepared(queries), self._checked_k(k)
        points, size = self._engine.points_or_rows(prepared), len(prepared) * k
        lone = len(prepared) == 1 and not len(points.counts)
        if lone and (own := self._engine.search_one(points, prepared, k)):
            return own[1][None, :k], own[0][None, :k]
        check_fits(16 * size, f"{size:,} neighbors", _FEWER)
        found = empty_neighbors(np.arange(0, size + 1, k))
        self._engine.search(
            points, prepared, k, np.inf, lambda part: _place_rows(part, points, found)
        )
        return found.distances.reshape(-1, k), found.points.reshape(-1, k)

    def neighbors(self, queries: ArrayLike, k: int) -> Neighbors:
        """The points that hold the k nearest rows, and every point tied with the k-th row."""
        prepared, k, engine = self._prepared(queries), self._checked_k(k), self._engine
        if len(prepared) == 1 and (own := engine.search_one(engine.points(), prepared, k)):
            return Neighbors(np.array((0, len(own[0]))), *own)
        return self._lists(prepared, k, np.inf)

    def query_radius(self, queries: ArrayLike, radius: float) -> tuple[list[Floats], list[Ints]]:
        """For each query, the distances and rows within `radius` of it, nearest first."""
        if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= 0:
            raise NearwiseError(f"The radius must be a number of at least 0, not {quoted(radius)}.")
        found = self._lists(self._prepared(queries), self.n_rows + 1, float(radius))
        points = self._engine.points()
        if len(points.counts):
            starts = np.concatenate([[0], points.counts[found.points].cumsum()])[found.starts]
            check_fits(16 * starts[-1], f"{starts[-1]:,} neighbors", _FEWER)
            part = Part(np.arange(len(starts) - 1), np.diff(found.starts), *found[1:])
            _place_rows(part, points, found := empty_neighbors(starts))
        own = [slice(*ends) for ends in itertools.pairwise(found.starts.tolist())]
        return [found.distances[each] for each in own], [found.points[each] for each in own]

    def layout(self) -> dict[str, NDArray[np.integer[Any]]]:
        """Build the tree now, if it is not built, and give its shape as plain arrays."""
        return {name: array.copy() for name, array in self._engine.tree().layout._asdict().items()}

    def _prepared(self, queries: ArrayLike) -> Floats:
        rows = as_queries(queries, self.n_columns, missing=self.distance.name == "gower")
        return self.space.prepare(rows)

    def _checked_k(self, k: int) -> int:
        if type(k) is int and 0 < k <= self.n_rows:
            return k
        if check_count("k", k) > self.n_rows:
            raise NearwiseError(
                f"k is {k:,}, but the index has only {counted(self.n_rows, 'row')}. "
                f"Choose a k of at most {self.n_rows:,}."
            )
        return int(k)

    def _lists(self, queries: Floats, k: int, radius: float) -> Neighbors:
        parts: list[Part] = []
        entries = checked = 0

        def deliver(part: Part) -> None:  # copies let go of the room that the search did not use
            nonlocal entries, checked
            parts.append(Part(*part[:2], part.points.copy(), part.distances.copy()))
            entries += len(part.points)
            if entries > 1.25 * checked:  # joining the parts takes as much again
                checked = entries
                check_fits(24 * entries, f"More than {entries:,} neighbors", _FEWER)

        self._engine.search(self._engine.points(), queries, k, radius, deliver)
        return joined(parts, len(queries))


def _place_rows(part: Part, points: Points, whole: Neighbors) -> None:
    members = points.members if len(points.counts) else points.counts
    place(part, points.member_starts, members, whole)
