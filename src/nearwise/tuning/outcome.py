"""The target of a model: its task, its labels, and its values as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, State
from nearwise.errors import NearwiseError, check_choice
from nearwise.features import Target
from nearwise.formatting import quoted
from nearwise.scoring import choose_positive, sorted_labels
from nearwise.scoring.labels import MOST_MODEL_CLASSES

CLASSIFICATION, REGRESSION = "classification", "regression"
_MOST_NUMERIC_CLASSES = 10
_ROWS_PER_NUMERIC_CLASS = 5


@dataclass(frozen=True)
class Outcome:
    """A class is coded by its position in `labels`. A numeric target has no labels."""

    target: Target
    labels: tuple[Any, ...] = ()
    positive: int | None = None

    @classmethod
    def infer(
        cls, values: pl.Series, target: Target, task: str | None = None, positive: Any = None
    ) -> "Outcome":
        """From the target's values, none of them missing."""
        name, distinct = quoted(values.name), values.n_unique()
        if distinct == 1:
            raise NearwiseError(
                f"The target {name} is {quoted(values[0])} in every row, so there is nothing to "
                "predict. Choose a column that varies."
            )
        if _task_for(values, distinct, target, task) == REGRESSION:
            if positive is not None:
                raise NearwiseError(
                    f"positive names a class, but {name} is predicted as a number. "
                    "Leave it out, or set task (--task) to 'classification'."
                )
            return cls(target)
        if distinct > MOST_MODEL_CLASSES:
            raise NearwiseError(
                f"The target {name} has {distinct:,} different values, and the limit is "
                f"{MOST_MODEL_CLASSES:,} classes. Choose another column, or merge its rare values."
            )
        labels, sizes = tuple(sorted_labels(values)), values.alias("label").value_counts()
        size_of = dict(sizes.iter_rows())
        counts = np.array([size_of[label] for label in labels])
        return cls(target, labels, choose_positive(labels, counts, positive))

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.labels else REGRESSION

    @cached_property
    def label_series(self) -> pl.Series:
        return pl.Series("prediction", self.labels)

    def encode(self, values: pl.Series) -> NDArray[Any]:
        """Class codes, or numbers in the column's own units."""
        if values.has_nulls():
            raise ValueError("a row has no outcome")
        if not self.labels:
            return values.cast(pl.Float64).to_numpy(writable=True)
        labels = self.label_series
        codes = values.cast(labels.dtype).replace_strict(labels, range(len(labels)))
        return codes.cast(pl.Int64).to_numpy(writable=True)

    def on_model_scale(self, actual: NDArray[Any]) -> NDArray[Any]:
        """What neighbors vote with: class codes, or a column of numbers on the model's scale."""
        return actual if self.labels else self.target.forward(actual)[:, None]

    def in_own_units(self, means: Floats) -> Floats:
        return self.target.backward(np.ascontiguousarray(means[..., 0]))

    def to_state(self) -> State:
        return {
            "column": self.target.column,
            "transform": self.target.transform,
            "labels": list(self.labels),
            "positive": self.positive,
        }

    @classmethod
    def from_state(cls, state: State) -> "Outcome":
        labels, positive = tuple(state["labels"]), state["positive"]
        if positive is not None and positive not in range(len(labels)):
            raise ValueError("the positive class is not a label")
        return cls(Target(state["column"], state["transform"]), labels, positive)


def check_numbers(values: pl.Series, target: Target, first_row: int = 0) -> None:
    """Refuse a target value that cannot be averaged, by its row in the whole column."""
    if not values.dtype.is_numeric():
        return
    if values.dtype.is_float() and len(rows := values.is_infinite().arg_true()):
        raise NearwiseError(
            f"The target {quoted(values.name)} is infinite in row {first_row + rows[0]:,}. "
            "Correct that value or leave it blank."
        )
    if target.transform and len(rows := pl.Series(target.undefined(values.to_numpy())).arg_true()):
        raise NearwiseError(
            f"The {target.transform} of {quoted(values.name)} is undefined in row "
            f"{first_row + rows[0]:,}, where it is {values[rows[0]]}. Use the column itself "
            "as the target, or remove such rows."
        )


def _task_for(values: pl.Series, distinct: int, target: Target, task: str | None) -> str:
    name, numeric = quoted(values.name), values.dtype.is_numeric()
    if values.dtype.is_temporal():
        raise NearwiseError(f"The target {name} holds dates. Predict a number of days instead.")
    if task is not None:
        check_choice("task", task, (CLASSIFICATION, REGRESSION))
    if target.transform and (task == CLASSIFICATION or not numeric):
        raise NearwiseError(
            f"Classes have no {target.transform}. Give {name} itself as the target."
        )
    if task == REGRESSION and not (numeric or values.dtype == pl.Boolean):
        raise NearwiseError(
            f"Regression needs numbers, and {name} is text. Leave out task (--task)."
        )
    if task is not None or target.transform:
        return task or REGRESSION
    if not numeric or distinct == 2:
        return CLASSIFICATION
    few = distinct <= _MOST_NUMERIC_CLASSES and len(values) >= _ROWS_PER_NUMERIC_CLASS * distinct
    return CLASSIFICATION if few and (values == values.round()).all() else REGRESSION
