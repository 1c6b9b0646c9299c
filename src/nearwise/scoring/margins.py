"""Scores of predicted classes. All follow from three counts per class, so none needs a matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints


@dataclass(frozen=True)
class Margins:
    """Per class: the rows in it, and for each setting the rows predicted as it and those right.

    The methods divide by zero where a figure is undefined, so call them under `np.errstate`.
    """

    actual: Floats  # (classes,)
    predicted: Floats  # (settings, classes)
    hits: Floats  # (settings, classes)
    n: int

    @classmethod
    def count(cls, actual: Ints, predicted: Ints, classes: int) -> "Margins":
        settings = len(predicted)
        cells = 2 * (predicted + classes * np.arange(settings)[:, None]) + (predicted == actual)
        counts = np.bincount(cells.ravel(), minlength=2 * settings * classes).astype(np.float64)
        misses, hits = counts.reshape(settings, classes, 2).transpose(2, 0, 1)
        sizes = np.bincount(actual, minlength=classes).astype(np.float64)
        return cls(sizes, misses + hits, hits, len(actual))

    @classmethod
    def of_matrix(cls, counts: Ints) -> "Margins":
        """One setting, from its counts of predicted (rows) by actual (columns)."""
        actual, predicted = (counts.sum(axis, dtype=np.float64) for axis in (0, 1))
        hits = counts.diagonal().astype(np.float64)
        return cls(actual, predicted[None], hits[None], int(counts.sum()))

    def present(self) -> Ints:
        """The classes that have actual rows."""
        return self.actual.nonzero()[0]

    def scored(self, positive: int | None) -> Ints:
        """The classes that a one-against-the-rest score is the mean of."""
        return self.present() if positive is None else np.array([positive])

    def scores(self, positive: int | None) -> dict[str, Floats]:
        present, scored = self.present(), self.scored(positive)
        accuracy = self.hits.sum(axis=1) / self.n
        chance = (self.predicted * self.actual).sum(axis=1) / self.n**2
        sensitivity = self.sensitivity()
        # With one actual class kappa is 0 or 0/0 whatever is predicted, and nothing is balanced.
        if_mixed = 1.0 if len(present) > 1 else np.nan
        return {
            "accuracy": accuracy,
            "kappa": (accuracy - chance) / (1 - chance) * if_mixed,
            "balanced_accuracy": class_mean(sensitivity.take(present, axis=1)) * if_mixed,
            "sensitivity": class_mean(sensitivity.take(scored, axis=1)),
            "specificity": class_mean(self.specificity().take(scored, axis=1)),
            "f1": class_mean(self.f1().take(scored, axis=1)),
        }

    def by_class(self) -> dict[str, Floats]:
        """Each class against the rest, as caret's confusionMatrix lists them."""
        sensitivity, specificity = self.sensitivity(), self.specificity()
        return {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": self.hits / self.predicted,
            "npv": self.true_negatives() / (self.n - self.predicted),
            "f1": np.where(self.hits > 0, self.f1(), np.nan),
            "prevalence": np.broadcast_to(self.actual / self.n, self.hits.shape),
            "detection_rate": self.hits / self.n,
            "detection_prevalence": self.predicted / self.n,
            "balanced_accuracy": (sensitivity + specificity) / 2,
        }

    def true_negatives(self) -> Floats:
        return (self.n - self.actual) - (self.predicted - self.hits)

    def sensitivity(self) -> Floats:
        return self.hits / self.actual

    def specificity(self) -> Floats:
        return self.true_negatives() / (self.n - self.actual)

    def f1(self) -> Floats:
        """0 when none of the class is found: to skip such a resample would flatter the setting."""
        return 2 * self.hits / (np.where(self.actual, self.actual, np.nan) + self.predicted)


def class_mean(values: NDArray[Any]) -> Floats:
    """The mean over classes for each setting: NaN if any is, or if there are no classes."""
    mean: Floats = values.sum(axis=1) / values.shape[1]
    return mean
