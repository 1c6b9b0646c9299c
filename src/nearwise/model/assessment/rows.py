"""The test rows, whether held out of the training table or in a table of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import collected_warnings
from nearwise.features import FittedRecipe, Prepared
from nearwise.model.predicting import answer_rows
from nearwise.model.predictor import Predicted, Predictor
from nearwise.tuning import Dataset, Outcome


@dataclass(frozen=True, eq=False)
class TestSet:
    """`rows` numbers the rows of `frame` in `prepared`, or else in their own table.

    The rows of one of `units` are dependent.
    """

    frame: pl.DataFrame
    rows: Ints
    actual: NDArray[Any]  # -1 or NaN where there is none that the model could predict
    units: Ints | None = None
    prepared: Prepared | None = None  # of the source, which spares encoding the rows again

    @classmethod
    def held_out(cls, data: Dataset) -> "TestSet":
        units = data.partition.scoring_units
        return cls(data.frame[data.rows], data.rows, data.actual, units, data.prepared)

    @classmethod
    def of_table(cls, frame: pl.DataFrame, outcome: Outcome, units: Ints | None) -> "TestSet":
        values = frame[outcome.target.column]
        if not outcome.labels:
            return cls(frame, np.arange(len(frame)), values.cast(pl.Float64).to_numpy(), units)
        codes = {label: code for code, label in enumerate(outcome.labels)}
        actual = np.array([codes.get(label, -1) for label in values], np.int64)
        return cls(frame, np.arange(len(frame)), actual, units)

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, positions: Ints) -> "TestSet":
        units = None if self.units is None else self.units[positions]
        rows, actual = self.rows[positions], self.actual[positions]
        return TestSet(self.frame[positions], rows, actual, units, self.prepared)

    def coordinates(self, recipe: FittedRecipe) -> Floats:
        if self.prepared is not None:
            return recipe.apply(self.prepared, self.rows)
        with collected_warnings():  # the model's own evaluation gives them
            return recipe.encode(self.frame)

    def predicted_by(self, predictor: Predictor) -> Predicted:
        return answer_rows(predictor, self.frame, self.coordinates(predictor.recipe))
