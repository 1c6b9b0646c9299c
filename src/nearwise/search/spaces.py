"""What each distance asks of the rows before its metric can measure them."""

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted
from nearwise.search.compiling import (
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    vector_kernel,
    vector_loop,
)
from nearwise.search.distances import Distance
from nearwise.search.metrics import Cosine, Gower, Metric, minkowski_metric
from nearwise.search.pieces import over_rows


class Space:
    """The Minkowski family, which measures rows as they are."""

    def __init__(self, metric: Metric, width: int) -> None:
        self.metric = metric
        self.width = width  # of the rows as given

    def prepare(self, rows: Floats) -> Floats:
        """Rows as the metric takes them. It may reuse the array."""
        return rows


class CosineSpace(Space):
    """Rows of length 1. A zero vector takes a direction of its own, square to all others."""

    def prepare(self, rows: Floats) -> Floats:
        units = np.empty((len(rows), self.width + 1))
        over_rows(lambda part: _normalise(rows[part], units[part]), *rows.shape)
        return units


@vector_kernel
def _normalise(rows: Pointer, units: Pointer) -> None:
    """Dividing by the largest first keeps squares in range, and makes exact multiples equal."""
    width, lanes = rows.shape[1], 8  # fixed, so that every processor rounds alike
    with loop(0, rows.shape[0]) as number:
        row, unit = rows + number * width, units + number * (width + 1)
        sizes, squares = Variable(rows.filled(0, lanes)), Variable(rows.filled(0, lanes))
        with vector_loop(width, lanes) as (first, inside):
            sizes.set(abs((row + first).load_where(inside)).max(sizes))
        largest = sizes.reduce(Value.max)
        with vector_loop(width, lanes) as (first, inside):
            shrunk = (row + first).load_where(inside) / largest.where(largest > 0, 1)
            (unit + first).store_where(inside, shrunk)
            squares.add(shrunk * shrunk)
        factor = constant(1.0) / squares.reduce(Value.__add__).max(1).call("sqrt")
        with vector_loop(width, lanes) as (first, inside):
            (unit + first).store_where(inside, (unit + first).load_where(inside) * factor)
        unit[width] = constant(0.0).where(largest > 0, 1)


class GowerSpace(Space):
    """Columns compared by equality hold each level's number, or -1 for an unseen level."""

    def __init__(self, points: Floats, categorical: Flags) -> None:
        ranges = _ranges(points, categorical)
        super().__init__(Gower(len(ranges), ranges), len(ranges))
        self._levels = {
            column: np.unique(points[:, column]) for column in np.flatnonzero(ranges == 0)
        }

    def prepare(self, rows: Floats) -> Floats:
        for column, levels in self._levels.items():
            values = rows[:, column]
            places = np.searchsorted(levels, values).clip(max=len(levels) - 1)
            codes = np.where(levels[places] == values, places, -1)
            rows[:, column] = np.where(np.isnan(values), np.nan, codes)
        return rows


def space_for(distance: Distance, points: Floats, categorical: ArrayLike | None) -> Space:
    width = points.shape[1]
    if distance.name == "gower":
        return GowerSpace(points, _categorical_flags(categorical, width))
    if categorical is not None and _categorical_flags(categorical, width).any():
        raise NearwiseError(
            f"categorical belongs to the gower distance, not to {distance}. "
            "Use 'gower', or turn each category into 0/1 columns."
        )
    if (power := distance.power) is None:
        return CosineSpace(Cosine(width + 1), width)
    return Space(minkowski_metric(power, width), width)


def _categorical_flags(categorical: ArrayLike | None, width: int) -> Flags:
    flags = np.zeros(width, bool) if categorical is None else np.asarray(categorical)
    if flags.shape != (width,) or flags.dtype != bool:
        raise NearwiseError(
            f"categorical must be True or False for each column: the points have "
            f"{counted(width, 'column')}, and it holds {counted(flags.size, 'value')} "
            f"of type {flags.dtype}."
        )
    return flags


def _ranges(points: Floats, categorical: Flags) -> Floats:
    """A column of numbers that never varies has no range to divide by: it counts as a category."""
    with np.errstate(over="ignore"):
        ranges: Floats = np.fmax.reduce(points) - np.fmin.reduce(points)
    ranges[categorical | np.isnan(ranges)] = 0
    extreme = np.flatnonzero((ranges > 1e300) | ((ranges > 0) & (ranges < 1e-300)))
    if len(extreme):
        raise NearwiseError(
            f"Column {extreme[0]} has a range of {ranges[extreme[0]]:g}, and gower can divide only "
            "by one from 1e-300 to 1e300. Rescale the column."
        )
    return ranges
