"""The step that takes a latitude and a longitude as one place on the globe.

A place is a point in space, in kilometres east, north and up from the middle of the fitted places.
The straight line between two such points grows with the distance over the surface, so it finds the
same neighbors, also across the date line and at the poles.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.options import option_name
from nearwise.features.planner import ColumnTypes, Planner
from nearwise.features.scaling import fit_block_scaling
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    FittedStep,
    Step,
    UnseenValues,
    require,
    stored_floats,
    stored_list,
)
from nearwise.formatting import listing, quoted
from nearwise.tables import Schema, find_column

_EARTH_RADIUS = 6371.0088  # the mean, in kilometres
_WEIGHT = 2  # a place varies as much as the two standardised numbers that it replaces
_DEGREES = ColumnTypes("degrees", ("integer", "number"))
_LIMITS = {"latitude": (-90, 90), "longitude": (-180, 360)}
# Each axis, and which of the two columns it is credited to.
_AXES = {"north": 0, "east": 1, "up": 0}


@dataclass(frozen=True, eq=False)
class _OnPlace:
    kind = "place"

    pair: tuple[str, str]
    axes: tuple[str, ...]  # fewer than all where the audit leaves one of the columns out

    @property
    def columns(self) -> Sequence[str]:
        return self.pair


@dataclass(frozen=True, eq=False)
class PlaceStep(_OnPlace, Step):
    options = {"place": _DEGREES}  # noqa: RUF012
    order = 15

    is_scaled: bool

    @classmethod
    def claim(cls, planner: Planner) -> list["PlaceStep"]:
        names = [find_column(list(planner.schema), name, "place") for name in planner.recipe.place]
        if len(set(names)) < len(names):
            raise NearwiseError(f"{option_name('place')} names a column twice. Name each once.")
        steps = []
        for pair in zip(names[::2], names[1::2], strict=True):
            kept = [column for column in pair if column in planner.columns]
            if len(kept) == 1:
                raise NearwiseError(
                    f"{option_name('place')} needs both of {listing(pair)}, but only "
                    f"{quoted(kept[0])} is used. Drop both or neither."
                )
            steps += [cls(pair, tuple(_AXES), planner.recipe.scale is not None)] * bool(kept)
        return steps

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return len(self.axes)

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> Floats:
        return _points(frame, self.pair, row_numbers)

    def select(self, data: Floats, columns: Collection[str]) -> tuple[Step, Floats] | None:
        axes = tuple(axis for axis in self.axes if self.pair[_AXES[axis]] in columns)
        return (replace(self, axes=axes), data) if axes else None

    def fit(self, data: Floats, rows: Ints, encoding: Encoding) -> "FittedPlace":
        center, scale = fit_block_scaling(data[rows], _WEIGHT)
        scale = scale if self.is_scaled else 1.0
        return FittedPlace(self.pair, self.axes, center, scale, encoding)

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "FittedPlace":
        latitude, longitude = stored_list(state, "columns", str)
        center, scale = stored_floats(state, "center", (3,)), stored_floats(state, "scale", ())
        require(
            {schema[latitude], schema[longitude]} <= {*_DEGREES.kinds} and float(scale) >= 0,
            "place",
        )
        return FittedPlace(
            (latitude, longitude), tuple(_AXES), center, float(scale) or np.inf, encoding
        )


def _points(frame: pl.DataFrame, pair: Sequence[str], row_numbers: Ints | range) -> Floats:
    """Kilometres from the center of the Earth. A row that lacks either column is all NaN."""
    latitude, longitude = (
        _degrees(frame[column], role, row_numbers)
        for column, role in zip(pair, _LIMITS, strict=True)
    )
    # One place must be one point, whether it is written as -180 or 180, and at a pole.
    longitude = np.radians(longitude - 360 * (longitude >= 180))
    radius = np.where(np.abs(latitude) == 90, 0.0, np.cos(np.radians(latitude)))
    height = np.where(np.isnan(longitude), np.nan, np.sin(np.radians(latitude)))
    points = np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), height])
    return np.asarray(_EARTH_RADIUS * points)


def _degrees(series: pl.Series, role: str, row_numbers: Ints | range) -> Floats:
    values, (low, high) = series.cast(pl.Float64).to_numpy(), _LIMITS[role]
    for row in np.flatnonzero((values < low) | (values > high))[:1]:
        raise NearwiseError(
            f"Column {quoted(series.name)} holds {values[row]:g} in row {row_numbers[row]:,}, and "
            f"a {role} runs from {low} to {high} degrees. Correct the value, or check that "
            f"{option_name('place')} names the latitude first."
        )
    return values


def _directions(center: Floats) -> dict[str, Floats]:
    """The unit vector of each axis, for someone who stands above `center`."""
    latitude, longitude = np.arctan2(center[2], np.hypot(*center[:2])), np.arctan2(*center[1::-1])
    outward, pole = np.array([np.cos(longitude), np.sin(longitude), 0]), np.array([0, 0, 1])
    return {
        "north": np.cos(latitude) * pole - np.sin(latitude) * outward,
        "east": np.cross(pole, outward),
        "up": np.sin(latitude) * pole + np.cos(latitude) * outward,
    }


@dataclass(frozen=True, eq=False)
class FittedPlace(_OnPlace, FittedStep):
    center: Floats
    scale: float
    encoding: Encoding

    def __post_init__(self) -> None:
        vars(self)["width"] = len(self.axes)

    def scales(self) -> Floats:
        return np.full(self.width, self.scale)

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> Floats:
        return _points(frame, self.pair, range(first_row, first_row + len(frame)))

    def apply(self, data: Floats, rows: Ints, out: Floats, start: int) -> None:
        offsets, directions = (data[rows] - self.center) / self.scale, _directions(self.center)
        if self.encoding != "mixed":
            offsets = np.nan_to_num(offsets)
        for at, axis in enumerate(self.axes, start):
            # A matrix product may round a row differently in batches of different sizes.
            out[:, at] = (offsets * directions[axis]).sum(axis=1) + 0.0

    def coordinates(self) -> list[Coordinate]:
        sources = [self.pair[_AXES[axis]] for axis in self.axes]
        return [
            Coordinate(source, "number", ("place", axis), f"{source} {axis}")
            for source, axis in zip(sources, self.axes, strict=True)
        ]

    def uses(self) -> list[ColumnUse]:
        return [
            ColumnUse(column, "place", f"the {role} of a place, with {quoted(other)}")
            for column, role, other in zip(self.pair, _LIMITS, self.pair[::-1], strict=True)
        ]

    def to_state(self) -> State:
        scale = 0.0 if np.isinf(self.scale) else self.scale  # 0 marks a constant
        return {"columns": list(self.pair), "center": self.center, "scale": scale}
