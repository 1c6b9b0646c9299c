"""The index: points in, exact neighbors out."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted, quoted
from nearwise.runtime.memory import check_fits
from nearwise.search.answers import Neighbors, Part, joined, place_rows
from nearwise.search.distances import Distance
from nearwise.search.engine import Engine
from nearwise.search.inputs import as_points, as_queries
from nearwise.search.layouts import checked_layout
from nearwise.search.ranking import Wanted
from nearwise.search.spaces import space_for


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
        self._space = space_for(self.distance, rows, categorical)
        self._engine = Engine(self._space.metric, self._space.prepare(rows))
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
        size = len(prepared) * k
        check_fits(16 * size, f"{size:,} neighbors", "Lower k, or ask for fewer queries at a time.")
        points = self._engine.points_or_rows(len(prepared))
        starts, distances, rows = (
            np.arange(0, size + 1, k),
            np.empty(size),
            np.empty(size, np.int64),
        )

        def deliver(part: Part) -> None:
            place_rows(part, points.member_starts, points.members, starts, distances, rows)

        self._engine.search(points, prepared, Wanted(k, np.inf), deliver)
        return distances.reshape(-1, k), rows.reshape(-1, k)

    def neighbors(self, queries: ArrayLike, k: int) -> Neighbors:
        """The points that hold the k nearest rows, and every point tied with the k-th row."""
        return self._lists(self._prepared(queries), Wanted(self._checked_k(k), np.inf))

    def query_radius(self, queries: ArrayLike, radius: float) -> tuple[list[Floats], list[Ints]]:
        """For each query, the distances and rows within `radius` of it, nearest first."""
        if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= 0:
            raise NearwiseError(f"The radius must be a number of at least 0, not {quoted(radius)}.")
        found = self._lists(self._prepared(queries), Wanted(self.n_rows + 1, float(radius)))
        points = self._engine.points()
        starts = np.concatenate([[0], np.cumsum(points.counts[found.points])])[found.starts]
        check_fits(16 * starts[-1], f"{starts[-1]:,} neighbors", "Lower the radius.")
        distances, rows = np.empty(starts[-1]), np.empty(starts[-1], np.int64)
        part = Part(
            np.arange(len(starts) - 1), np.diff(found.starts), found.points, found.distances
        )
        place_rows(part, points.member_starts, points.members, starts, distances, rows)
        own = [slice(*ends) for ends in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)]
        return [distances[each] for each in own], [rows[each] for each in own]

    def layout(self) -> dict[str, NDArray[np.integer[Any]]]:
        """Build the tree now, if it is not built, and give its shape as plain arrays."""
        return {name: array.copy() for name, array in self._engine.tree().layout._asdict().items()}

    def _prepared(self, queries: ArrayLike) -> Floats:
        rows = as_queries(queries, self.n_columns, missing=self.distance.name == "gower")
        return self._space.prepare(rows)

    def _checked_k(self, k: int) -> int:
        if check_count("k", k) > self.n_rows:
            raise NearwiseError(
                f"k is {k:,}, but the index has only {counted(self.n_rows, 'row')}. "
                f"Choose a k of at most {self.n_rows:,}."
            )
        return int(k)

    def _lists(self, queries: Floats, wanted: Wanted) -> Neighbors:
        parts: list[Part] = []

        def deliver(part: Part) -> None:  # copies let go of the room that the search did not use
            parts.append(part._replace(points=part.points.copy(), distances=part.distances.copy()))

        self._engine.search(self._engine.points(), queries, wanted, deliver)
        return joined(parts, len(queries))
