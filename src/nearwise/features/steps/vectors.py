"""The step for a column of vectors, such as embeddings.

The elements share one divisor. To standardise each alone would change which vectors are near each
other, and that is all that an embedding has to say.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.planner import Planner
from nearwise.features.scaling import fit_block_scaling
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    FittedStep,
    Step,
    UnseenValues,
    check_room,
    require,
    stored_floats,
)
from nearwise.features.steps.text import TEXT_WEIGHT
from nearwise.formatting import counted, quoted
from nearwise.tables import Schema
from nearwise.tables.values.vectors import usual_length

_LARGEST = 1e150  # so that a sum of squares is finite


@dataclass(frozen=True)
class VectorStep(Step):
    kind = "vector"
    order = 40

    column: str
    length: int
    is_scaled: bool

    @classmethod
    def claim(cls, planner: Planner) -> list["VectorStep"]:
        columns = [column for column in planner.columns if planner.schema[column] == "vector"]
        for option in ("categorical", "also_categorical", "ordered", "lump"):
            if named := [column for column in columns if column in planner.named[option]]:
                raise NearwiseError(
                    f"{quoted(named[0])} holds vectors, which have no levels. Take it out of "
                    f"{option}, or read it as text with text_columns (--text-columns)."
                )
        is_scaled = planner.recipe.scale is not None
        return [cls(column, usual_length(planner.frame[column]), is_scaled) for column in columns]

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return self.length

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> Floats:
        return _as_matrix(frame[self.column], self.length, row_numbers)

    def fit(self, data: Floats, rows: Ints, encoding: Encoding) -> "FittedVector":
        # It counts as much as a text does, but a short one no more than its numbers would.
        mean, scale = fit_block_scaling(data[rows], min(self.length, TEXT_WEIGHT))
        if self.is_scaled:
            return FittedVector(self.column, mean, mean, scale)
        return FittedVector(self.column, mean, np.zeros(self.length), 1.0)

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "FittedVector":
        mean = stored_floats(state, "mean", (None,))
        center, scale = (
            stored_floats(state, "center", mean.shape),
            stored_floats(state, "scale", ()),
        )
        require(
            schema[state["column"]] == "vector" and len(mean) > 0 and float(scale) >= 0, "vectors"
        )
        return FittedVector(state["column"], mean, center, float(scale) or np.inf)


def _as_matrix(vectors: pl.Series, length: int, row_numbers: Ints | range) -> Floats:
    """Rows x elements, with NaN for what is missing."""
    name, lengths = quoted(vectors.name), vectors.list.len()
    for row in (lengths != length).arg_true().head(1):
        raise NearwiseError(
            f"Column {name} holds {counted(lengths[row], 'number')} in row {row_numbers[row]:,}, "
            f"where its vectors need {length:,}. Make every vector in the same way, or leave the "
            "cell empty."
        )
    check_room(len(vectors), length)
    matrix, present = np.full((len(vectors), length), np.nan), vectors.drop_nulls()
    if len(present):
        matrix[vectors.is_not_null().to_numpy()] = present.list.to_array(length).to_numpy()
    for row in np.flatnonzero((np.abs(matrix) > _LARGEST).any(axis=1))[:1]:
        raise NearwiseError(
            f"Column {name} holds infinity or a number beyond {_LARGEST} in row "
            f"{row_numbers[row]:,}, and no distance can be measured to that. Correct the vector, "
            "or leave the cell empty."
        )
    return matrix


@dataclass(eq=False)
class FittedVector(FittedStep):
    kind = "vector"

    column: str
    mean: Floats  # stands in for what is missing
    center: Floats
    scale: float

    def __post_init__(self) -> None:
        self.width = len(self.mean)

    def scales(self) -> Floats:
        return np.full(self.width, self.scale)

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> Floats:
        return _as_matrix(frame[self.column], self.width, range(first_row, first_row + len(frame)))

    def apply(self, data: Floats, rows: Ints, out: Floats, start: int) -> None:
        block = data[rows]
        np.copyto(block, self.mean, where=np.isnan(block))
        out[:, start : start + self.width] = (block - self.center) / self.scale + 0.0

    def coordinates(self) -> list[Coordinate]:
        # Like a text's, they are many and mean little one by one, so learners treat them alike.
        return [
            Coordinate(self.column, "text", ("element", at), f"{self.column} {at + 1}")
            for at in range(self.width)
        ]

    def uses(self) -> list[ColumnUse]:
        is_as_given = self.scale == 1 and not self.center.any()
        done = f"{counted(self.width, 'number')}, {'as given' if is_as_given else 'scaled as one'}"
        if np.isinf(self.scale):
            done = "constant, so it counts for nothing"
        return [ColumnUse(self.column, "vector", done)]

    def to_state(self) -> State:
        scale = 0.0 if np.isinf(self.scale) else self.scale  # 0 marks a constant
        return {"column": self.column, "mean": self.mean, "center": self.center, "scale": scale}
