"""The confusion matrix and its statistics."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Ints, State
from nearwise.formatting import counted
from nearwise.scoring import layout, significance
from nearwise.scoring.catalog import STATISTICS, or_none
from nearwise.scoring.labels import check_class_count, choose_positive, sorted_labels
from nearwise.scoring.margins import Margins
from nearwise.scoring.pairs import paired_labels
from nearwise.views import Result, Section, plain

_DATE_TYPES = {"date": datetime.date, "datetime": datetime.datetime}


def confusion(
    actual: Iterable[Any], predicted: Iterable[Any], positive: object = None
) -> "Confusion":
    """Count predicted against actual classes, and work out the usual statistics.

    Each may be a list, a numpy array, or a pandas or polars series; they pair by position.
    Of two classes, `positive` is by default 1, true or yes, else the rarer one.

    >>> confusion([1, 1, 0], [1, 0, 0]).scores["sensitivity"]
    0.5
    """
    both = paired_labels(actual, predicted)
    check_class_count(both.n_unique())
    labels = sorted_labels(both)
    codes = both.rank("dense").cast(pl.Int64).to_numpy() - 1
    actual_codes, predicted_codes = codes.reshape(2, -1)
    matrix = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(matrix, (predicted_codes, actual_codes), 1)
    return Confusion(labels, matrix, choose_positive(labels, matrix.sum(axis=0), positive))


@dataclass(frozen=True, repr=False, eq=False)
class Confusion(Result):
    """`matrix[i, j]` counts the rows predicted as `labels[i]` that are actually `labels[j]`."""

    labels: list[Any]
    matrix: Ints
    positive_code: int | None

    @property
    def n(self) -> int:
        return self.margins.n

    @property
    def positive(self) -> Any:
        """The positive class's label, or None."""
        return None if self.positive_code is None else self.labels[self.positive_code]

    @cached_property
    def margins(self) -> Margins:
        return Margins.of_matrix(self.matrix)

    @cached_property
    def label_series(self) -> pl.Series:
        return pl.Series("class", self.labels, strict=False)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """A row per `predicted` class, and a column `actual_<label>` per actual one."""
        columns = {f"actual_{label}": self.matrix[:, j] for j, label in enumerate(self.labels)}
        return pl.DataFrame({"predicted": self.label_series, **columns})

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """The scores that need no probabilities, as tuning defines them."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = self.margins.scores(self.positive_code)
        return {name: or_none(values[0]) for name, values in scores.items()}

    @cached_property
    def overall(self) -> dict[str, float | None]:
        """Accuracy, kappa and their tests. None is undefined."""
        hits, rate = int(np.trace(self.matrix)), float(self.margins.actual.max() / self.n)
        lower, upper = significance.exact_interval(hits, self.n)
        return {
            "accuracy": self.scores["accuracy"],
            "kappa": self.scores["kappa"],
            "accuracy_lower": lower,
            "accuracy_upper": upper,
            "no_information_rate": rate,
            "accuracy_p_value": significance.binomial_p_value(hits, self.n, rate),
            "mcnemar_p_value": or_none(significance.symmetry_p_value(self.matrix)),
        }

    @cached_property
    def by_class(self) -> pl.DataFrame:
        """A row per class, against the rest. Null is undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {name: values[0] for name, values in self.margins.by_class().items()}
        return pl.DataFrame({"class": self.label_series, **columns}, nan_to_null=True)

    @property
    def kappa_word(self) -> str | None:
        kappa = self.scores["kappa"]
        return None if kappa is None else layout.kappa_word(kappa)

    def details(self) -> list[Section]:
        """The sections that an evaluation shows too."""
        return [
            Section(
                f"Confusion matrix of {counted(self.n, 'row')}",
                layout.matrix_blocks(self.labels, self.matrix),
            ),
            Section("Overall", layout.overall_blocks(self.overall, len(self.labels))),
            Section(
                "Each class against the rest",
                layout.class_blocks(self.by_class, self.margins.actual, self.positive_code),
            ),
        ]

    def sections(self) -> list[Section]:
        shown = {"kappa": "kappa", **layout.CLASS_COLUMNS}
        legend = layout.legend({label: STATISTICS[name] for name, label in shown.items()})
        return [*self.details(), legend]

    def to_dict(self) -> dict[str, Any]:
        names = ("n", "labels", "positive", "counts", "overall", "kappa_word", "by_class", "scores")
        return {name: plain(getattr(self, name)) for name in names}

    def to_state(self) -> State:
        cells = np.flatnonzero(self.matrix)  # of many classes, most pairs never occur
        return {
            "labels": plain(self.labels),
            "label_type": type(self.labels[0]).__name__,
            "cells": cells,
            "counts": self.matrix.ravel()[cells],
            "positive": self.positive_code,
        }

    @classmethod
    def from_state(cls, state: State) -> "Confusion":
        labels, positive = list(state["labels"]), state["positive"]
        check_class_count(len(labels))
        if date_type := _DATE_TYPES.get(state["label_type"]):
            labels = [date_type.fromisoformat(label) for label in labels]
        cells, counts = (np.asarray(state[key], np.int64) for key in ("cells", "counts"))
        inside = cells.min() >= 0 and cells.max() < len(labels) ** 2
        if not inside or counts.min() < 1 or positive not in (None, *range(len(labels))):
            raise ValueError("the confusion matrix does not fit its labels")
        matrix = np.zeros((len(labels), len(labels)), np.int64)
        matrix.ravel()[cells] = counts
        return cls(labels, matrix, positive)
