"""The confusion matrix and its statistics."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints, State
from nearwise.formatting import counted
from nearwise.scoring import confusion_text, significance
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.labels import (
    MOST_CLASSES,
    MOST_MODEL_CLASSES,
    check_class_count,
    choose_positive,
    sorted_labels,
)
from nearwise.scoring.matrices import cells_of, matrix_of
from nearwise.scoring.registry import SCORES, or_none
from nearwise.scoring.scores import rates
from nearwise.scoring.validation import paired_labels
from nearwise.tables import check_fork_safe
from nearwise.views import Result, Section, plain

_DATE_TYPES = {"date": datetime.date, "datetime": datetime.datetime}

# How to read the figures of a confusion matrix, under the keys of `overall` and `by_class`.
STATISTICS: dict[str, str] = {
    "accuracy": SCORES["accuracy"].meaning,
    "kappa": SCORES["kappa"].meaning,
    "accuracy_lower": "The low end of the exact 95% interval for accuracy.",
    "accuracy_upper": "The high end of the exact 95% interval for accuracy.",
    "no_information_rate": "The accuracy of always naming the most common class of these rows.",
    "accuracy_p_value": "The chance of so high an accuracy if the truth is no better than that.",
    "mcnemar_p_value": "Small when classes are mistaken one way more often than the other way.",
    "sensitivity": SCORES["sensitivity"].meaning,
    "specificity": SCORES["specificity"].meaning,
    "ppv": "Of the rows predicted to be in the class, the share that are. Also called precision.",
    "npv": "Of the rows predicted to be outside the class, the share that are.",
    "f1": SCORES["f1"].meaning,
    "prevalence": "The share of all rows that are in the class.",
    "detection_rate": "The share of all rows that are in the class and were found.",
    "detection_prevalence": "The share of all rows that were predicted to be in the class.",
    "balanced_accuracy": "The mean of the class's sensitivity and specificity.",
}


def confusion(
    actual: Iterable[Any], predicted: Iterable[Any], positive: object = None
) -> "Confusion":
    """Count predicted against actual classes, and work out the usual statistics.

    Parameters
    ----------
    actual, predicted : list, numpy array, or pandas or polars series
        The true and the predicted class of each row, paired by position.
    positive : label, optional
        The class that sensitivity, specificity, precision and F1 are about. Of two classes, it is
        by default 1, true or yes, and otherwise the rarer one.

    Returns
    -------
    Confusion
        The matrix and its statistics. Print it to see them in words.

    Examples
    --------
    >>> import nearwise as nw
    >>> result = nw.confusion(actual=[1, 1, 0], predicted=[1, 0, 0])
    >>> result.scores["sensitivity"]
    0.5
    """
    check_fork_safe()
    both = paired_labels(actual, predicted)
    check_class_count(both.n_unique())
    labels = sorted_labels(both)
    codes = both.rank("dense").cast(pl.Int64).to_numpy() - 1
    actual_codes, predicted_codes = codes.reshape(2, -1)
    matrix = matrix_of(predicted_codes, actual_codes, np.ones_like(actual_codes), len(labels))
    return Confusion(labels, matrix, choose_positive(labels, matrix.sum(axis=0), positive))


@dataclass(frozen=True, repr=False, eq=False)
class Confusion(Result):
    """A confusion matrix with its statistics, as `nw.confusion` returns it.

    Attributes
    ----------
    labels : list
        The classes, in order.
    matrix : numpy array
        `matrix[i, j]` counts the rows predicted as `labels[i]` that are actually `labels[j]`.
        Beyond 2,000 classes it is a sparse array of scipy's.
    positive_code : int or None
        The place of the positive class in `labels`.

    Examples
    --------
    >>> import nearwise as nw
    >>> result = nw.confusion(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
    >>> result.counts.rows()
    [('cat', 1, 0), ('dog', 1, 2)]
    >>> result.overall["accuracy"]
    0.75
    """

    labels: list[Any]
    matrix: Ints
    positive_code: int | None

    @property
    def n(self) -> int:
        """The number of rows."""
        return int(self.class_counts.n)

    @property
    def positive(self) -> Any:
        """The positive class's label, or None."""
        return None if self.positive_code is None else self.labels[self.positive_code]

    @cached_property
    def class_counts(self) -> ClassCounts:
        """The totals of the matrix, which scores are worked out from."""
        return ClassCounts.of_matrix(self.matrix, self.positive_code)

    @cached_property
    def label_series(self) -> pl.Series:
        """The labels as a column named `class`."""
        return pl.Series("class", self.labels, strict=False)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """A row per `predicted` class, and a column `actual_<label>` per actual one.

        Beyond 2,000 classes, a row per pair that occurs: `predicted`, `actual` and `rows`.
        """
        if len(self.labels) > MOST_CLASSES:
            predicted, actual, rows = cells_of(self.matrix)
            labels = self.label_series
            return pl.DataFrame(
                {"predicted": labels[predicted], "actual": labels[actual], "rows": rows}
            )
        columns = {f"actual_{label}": self.matrix[:, j] for j, label in enumerate(self.labels)}
        return pl.DataFrame({"predicted": self.label_series, **columns})

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """The scores that need no probabilities, as tuning defines them."""
        with np.errstate(all="ignore"):
            return {
                name: or_none(score.function(self.class_counts)[0])
                for name, score in SCORES.items()
                if score.needs == "labels" and score.function
            }

    @cached_property
    def overall(self) -> dict[str, float | None]:
        """Accuracy, kappa and their tests. None is undefined."""
        hits, rate = (
            int(self.matrix.diagonal().sum()),
            float(self.class_counts.actual.max() / self.n),
        )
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
        columns = {name: values[:, 0] for name, values in _by_class(self.class_counts).items()}
        return pl.DataFrame({"class": self.label_series, **columns}, nan_to_null=True)

    @property
    def kappa_word(self) -> str | None:
        """Kappa in a word, from "poor" to "almost perfect"."""
        kappa = self.scores["kappa"]
        return None if kappa is None else confusion_text.kappa_word(kappa)

    def details(self) -> list[Section]:
        """The sections that an evaluation shows too."""
        return [
            Section(
                f"Confusion matrix of {counted(self.n, 'row')}",
                confusion_text.matrix_blocks(self.labels, self.matrix),
            ),
            Section("Overall", confusion_text.overall_blocks(self.overall, len(self.labels))),
            Section(
                "Each class against the rest",
                confusion_text.class_blocks(
                    self.by_class, self.class_counts.actual[:, 0], self.positive_code
                ),
            ),
        ]

    def sections(self) -> list[Section]:
        shown = {"kappa": "kappa", **confusion_text.CLASS_COLUMNS}
        legend = confusion_text.legend({label: STATISTICS[name] for name, label in shown.items()})
        return [*self.details(), legend]

    def to_dict(self) -> dict[str, Any]:
        names = ("n", "labels", "positive", "counts", "overall", "kappa_word", "by_class", "scores")
        return {name: plain(getattr(self, name)) for name in names}

    def to_state(self) -> State:
        predicted, actual, counts = cells_of(self.matrix)  # of many classes, most pairs never occur
        return {
            "labels": plain(self.labels),
            "label_type": type(self.labels[0]).__name__,
            "cells": predicted * len(self.labels) + actual,
            "counts": counts,
            "positive": self.positive_code,
        }

    @classmethod
    def from_state(cls, state: State) -> "Confusion":
        labels, positive = list(state["labels"]), state["positive"]
        check_class_count(len(labels), MOST_MODEL_CLASSES)
        if date_type := _DATE_TYPES.get(state["label_type"]):
            labels = [date_type.fromisoformat(label) for label in labels]
        cells, counts = (np.asarray(state[key], np.int64) for key in ("cells", "counts"))
        inside = cells.min() >= 0 and cells.max() < len(labels) ** 2
        if not inside or counts.min() < 1 or positive not in (None, *range(len(labels))):
            raise ValueError("the confusion matrix does not fit its labels")
        return cls(
            labels,
            matrix_of(cells // len(labels), cells % len(labels), counts, len(labels)),
            positive,
        )


@np.errstate(all="ignore")
def _by_class(counts: ClassCounts) -> dict[str, Floats]:
    """As caret's confusionMatrix lists them. It leaves PPV and F1 undefined where scores give 0."""
    sensitivity, specificity = rates.sensitivity(counts), rates.specificity(counts)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": np.where(counts.predicted, rates.precision(counts), np.nan),
        "npv": counts.true_negatives / (counts.n - counts.predicted),
        "f1": np.where(counts.true_positives, rates.f1(counts), np.nan),
        "prevalence": counts.actual / counts.n,
        "detection_rate": counts.true_positives / counts.n,
        "detection_prevalence": counts.predicted / counts.n,
        "balanced_accuracy": (sensitivity + specificity) / 2,
    }
