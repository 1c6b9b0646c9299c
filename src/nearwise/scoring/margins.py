"""Scores of predicted classes. All follow from three counts per class, so none needs a matrix."""

from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.kernels import count_margins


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
        sizes, counts = np.zeros(classes), np.zeros((2, settings, classes))
        if not count_margins(actual, predicted, sizes, counts):
            raise ValueError(f"Class codes must lie in 0 to {classes - 1}.")
        return cls(sizes, counts[0], counts[1], len(actual))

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
        hits = np.add.reduce(self.hits, axis=1)
        lucky_hits = (
            self.predicted.dot(self.actual) / self.n
        )  # whole numbers, so exact in any order
        sensitivity = self.sensitivity()
        balanced = class_mean(sensitivity.take(present, axis=1))
        # With one actual class kappa is 0 or 0/0 whatever is predicted, and nothing is balanced.
        n_if_mixed = self.n if len(present) > 1 else np.nan
        return {
            "accuracy": hits / self.n,
            "kappa": (hits - lucky_hits) / (n_if_mixed - lucky_hits),
            "balanced_accuracy": balanced if len(present) > 1 else balanced * np.nan,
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


def class_mean(values: Floats) -> Floats:
    """The mean over classes for each setting: NaN if any is, or if there are no classes."""
    if values.shape[1] == 1:  # the usual case, where a call to numpy outweighs the work
        return values[:, 0]
    mean: Floats = np.add.reduce(values, axis=1) / values.shape[1]
    return mean
