"""A model's predictions over two number columns, with the other columns held constant."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError, collected_warnings
from nearwise.formatting import listing, quoted
from nearwise.model.predicting import answer_rows
from nearwise.model.predictor import Predictor
from nearwise.plot import canvas
from nearwise.tables import find_column

_CELLS_A_SIDE = (20, 160)
_MAX_COORDINATES = 4e6  # cells x coordinates, for memory
_MAX_WORK = 4e9  # cells x rows x coordinates, for time
_MAX_CELLS_OF_A_BLEND = 6400  # whose every prediction also runs its learners
_MARGIN = 0.06


@dataclass(frozen=True, eq=False)
class DecisionSurface:
    """`predicted[i, j]` is the class code or number at `x[j]` and `y[i]`."""

    x: Floats
    y: Floats
    predicted: NDArray[Any]


def number_columns(predictor: Predictor) -> list[str]:
    return predictor.recipe.summary().filter(role="number")["column"].to_list()


def choose_axes(predictor: Predictor, x: str | None, y: str | None) -> tuple[str, str]:
    """Those named, or else the numbers that say most about the target, and not the same thing."""
    numbers = number_columns(predictor)
    if len(numbers) < 2:
        raise NearwiseError(
            f"The neighborhood picture needs two number columns, and this model has "
            f"{listing(numbers) or 'none'}. Print model.explain(query) to see the voters."
        )
    x, y = (name and _number(predictor, name, numbers, role) for name, role in ((x, "x"), (y, "y")))
    if x and x == y:
        raise NearwiseError(f"x and y are both {quoted(x)}. Name two different columns.")
    if len(numbers) == 2 and not (x or y):
        return numbers[0], numbers[1]
    x = x or _most_associated(predictor, numbers, y)
    return x, y or _most_associated(predictor, numbers, x)


def _number(predictor: Predictor, name: str, numbers: list[str], role: str) -> str:
    column = find_column(list(predictor.recipe.schema), name, role)
    if column not in numbers:
        raise NearwiseError(
            f"{quoted(column)} is not used as a number, so it cannot be an axis. "
            f"Choose from {listing(numbers, last='or')}."
        )
    return column


def _most_associated(predictor: Predictor, numbers: list[str], other_axis: str | None) -> str:
    """The column whose ranks go most with the target, and least with the other axis."""
    rows = canvas.sample_rows(len(predictor.rows), 1_000)
    sample = predictor.read(predictor.rows[rows]).select(numbers)
    ranks = _unit_ranks(sample)
    if predictor.outcome.labels:
        codes = np.unique(predictor.actual[rows], return_inverse=True)[1]
        target = np.eye(codes.max() + 1)[codes] / np.sqrt(np.bincount(codes))
    else:
        target = _unit_ranks(pl.DataFrame({"target": predictor.actual[rows]}))
    association = ((target.T @ ranks) ** 2).sum(axis=0)
    if other_axis is not None:
        association *= 1 - (ranks[:, numbers.index(other_axis)] @ ranks) ** 2
        association[numbers.index(other_axis)] = -np.inf
    return numbers[int(association.argmax())]


def _unit_ranks(table: pl.DataFrame) -> Floats:
    """Each column's ranks, centred and of length 1, so that a dot product is a correlation."""
    centred = table.select((pl.all().rank() - pl.all().rank().mean()).fill_null(0)).to_numpy()
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def typical_row(predictor: Predictor) -> pl.DataFrame:
    """Each used column's median, or else its most common value."""
    numbers = set(number_columns(predictor))
    rows = predictor.rows[canvas.sample_rows(len(predictor.rows), 100_000)]
    typical = [
        column.drop_nulls().sort()[column.count() // 2 :]
        if column.name in numbers
        else column.mode().sort()
        for column in predictor.read(rows)
        if column.name in predictor.recipe.schema
    ]
    return pl.DataFrame([column.head(1) for column in typical])


def predict_surface(predictor: Predictor, held: pl.DataFrame, x: str, y: str) -> DecisionSurface:
    """Ask the model itself at every cell. The grid is coarser where answers cost more."""
    width = predictor.recipe.width
    cells = min(_MAX_COORDINATES, _MAX_WORK / len(predictor.rows)) / width
    if predictor.is_blend:
        cells = min(cells, _MAX_CELLS_OF_A_BLEND)
    side = int(np.clip(math.sqrt(cells), *_CELLS_A_SIDE))
    xs, ys = (_grid_values(predictor, held, name, side) for name in (x, y))
    queries = held[np.zeros(side * side, np.int64)].with_columns(
        pl.Series(x, np.tile(xs, side)), pl.Series(y, np.repeat(ys, side))
    )
    # Whatever is odd about the constant values was said when the query was explained.
    with collected_warnings():
        answers = answer_rows(predictor, queries, predictor.coordinates(queries))
    return DecisionSurface(xs, ys, answers.predicted.reshape(side, side))


def _grid_values(predictor: Predictor, held: pl.DataFrame, name: str, side: int) -> Floats:
    values = np.append(training_values(predictor, name), held[name].cast(pl.Float64).to_numpy())
    low, high = np.nanmin(values), np.nanmax(values)
    margin = _MARGIN * (high - low or 1)
    # A log or a power has no value below zero.
    floor = low / 2 if name in predictor.recipe.transformed and low >= 0 else -np.inf
    return np.linspace(max(low - margin, floor), high + margin, side)


def training_values(predictor: Predictor, name: str) -> Floats:
    """A number column of the model's rows, with NaN where it is missing."""
    return predictor.rows[name].cast(pl.Float64).to_numpy()
