"""What the loop needs of a resample's coordinates."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.search import Distance, Index
from nearwise.tuning.grid import Metric


class Space(Protocol):
    """Coordinates for every row, as one resample has learned them."""

    def coordinates(self, rows: Ints) -> Floats: ...

    @property
    def categorical(self) -> Flags | None:
        """The coordinates that hold the codes of categories, under a mixed encoding."""

    # The last two let the shared search match up the coordinates of different resamples.

    @property
    def keys(self) -> Sequence[Hashable]:
        """What identifies each coordinate."""

    @property
    def scales(self) -> Floats:
        """What each coordinate was divided by."""


# Learns a space for a metric from the given rows, and from no others.
FitSpace = Callable[[Ints, Metric], Space]


@dataclass(frozen=True, eq=False)
class ArraySpace:
    """Coordinates that are given as an array."""

    points: Floats
    categorical: Flags | None = None

    def fit(self, fitted: Ints, metric: Metric) -> "ArraySpace":
        """As a `FitSpace`: there is nothing to learn."""
        return self

    def coordinates(self, rows: Ints) -> Floats:
        return self.points.take(rows, axis=0)

    @property
    def keys(self) -> Sequence[Hashable]:
        return range(self.points.shape[1])

    @property
    def scales(self) -> Floats:
        return np.ones(self.points.shape[1])


def index_for(
    coordinates: Floats, categorical: Flags | None, distance: Distance, layout: State | None = None
) -> Index:
    """The index borrows the coordinates."""
    codes = categorical if distance.encoding == "mixed" else None
    return Index(coordinates, str(distance), categorical=codes, copy=False, layout=layout)
