"""Scores of predicted classes. All follow from three counts per class, so none needs a matrix."""

from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.scoring.kernels import count_margins

_OVERALL = ("accuracy", "kappa", "balanced_accuracy", "sensitivity", "specificity", "f1")


@dataclass(frozen=True)
class Margins:
    """Per class: the rows in it, and for each setting the rows predicted as it and those right.

    `by_class` divides by zero where a figure is undefined, so call it under `np.errstate`.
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
        return dict(zip(_OVERALL, self._scored(positive)[0], strict=True))

    def by_class(self) -> dict[str, Floats]:
        """Each class against the rest, as caret's confusionMatrix lists them."""
        sensitivity, specificity, f1 = self._scored(None)[1]
        true_negatives = (self.n - self.actual) - (self.predicted - self.hits)
        return {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": self.hits / self.predicted,
            "npv": true_negatives / (self.n - self.predicted),
            "f1": np.where(self.hits > 0, f1, np.nan),
            "prevalence": np.broadcast_to(self.actual / self.n, self.hits.shape),
            "detection_rate": self.hits / self.n,
            "detection_prevalence": self.predicted / self.n,
            "balanced_accuracy": (sensitivity + specificity) / 2,
        }

    def _scored(self, positive: int | None) -> tuple[Floats, Floats]:
        overall, by_class = (
            np.zeros((len(_OVERALL), len(self.hits))),
            np.empty((3, *self.hits.shape)),
        )
        code = -1 if positive is None else positive
        _score(self.actual, self.predicted, self.hits, self.n, code, overall, by_class)
        return overall, by_class


@kernel
def _score(
    sizes: Floats,
    predicted: Floats,
    hits: Floats,
    n: int,
    positive: int,
    overall: Floats,
    by_class: Floats,
) -> None:
    """Add to `overall`, and fill `by_class` with sensitivity, specificity and F1."""
    for setting in range(len(hits)):
        right = lucky = present = 0.0
        for c in range(len(sizes)):
            hit, called, size = hits[setting, c], predicted[setting, c], sizes[c]
            right, lucky, present = right + hit, lucky + called * size, present + (size > 0)
            by_class[0, setting, c] = hit / size
            by_class[1, setting, c] = (n - size - (called - hit)) / (n - size)
            # 0 when none of the class is found: to skip such a resample would flatter the setting.
            by_class[2, setting, c] = 2 * hit / (size + called) if size else np.nan
            if size:
                overall[2, setting] += hit / size
            if c == positive or (positive < 0 and size > 0):
                for rate in range(3):
                    overall[3 + rate, setting] += by_class[rate, setting, c]
        # With one actual class kappa is 0 or 0/0 whatever is predicted, and nothing is balanced.
        if_mixed = 1.0 if present > 1 else np.nan
        overall[0, setting] = right / n
        overall[1, setting] = if_mixed * (right - lucky / n) / (n - lucky / n)
        overall[2, setting] = if_mixed * overall[2, setting] / present
        for rate in range(3):
            overall[3 + rate, setting] /= present if positive < 0 else 1.0


def class_mean(values: Floats) -> Floats:
    """The mean over classes for each setting: NaN if any is, or if there are no classes."""
    if values.shape[1] == 1:  # the usual case, where a call to numpy outweighs the work
        return values[:, 0]
    mean: Floats = np.add.reduce(values, axis=1) / (values.shape[1] or np.nan)
    return mean
