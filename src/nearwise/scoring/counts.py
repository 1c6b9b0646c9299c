"""The summaries that scores of classes are functions of. A count is a sum of row weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints


class ClassCounts:
    """Each class's rows and, for each setting, the rows predicted as it and those that were right.

    `predicted` and the true positives and negatives are (classes, settings). So is `actual` where
    each setting has rows of its own, and otherwise it is (classes, 1). `correct`
    and `correct_by_chance` are totals, with a value for each setting. There is no confusion matrix,
    as that grows with the square of the classes.
    """

    def __init__(
        self, actual: Floats, predicted: Floats, true_positives: Floats, positive: int | None
    ) -> None:
        self.actual, self.predicted = actual.reshape(len(actual), -1), predicted
        self.true_positives, self.positive = true_positives, positive
        self.n: Floats = np.add.reduce(actual)
        sizes = actual if actual.ndim == 1 else actual.sum(axis=1)
        self.present = sizes.nonzero()[0]  # the classes that have rows
        self.correct: Floats = np.add.reduce(true_positives)
        self.correct_by_chance: Floats = np.add.reduce(self.actual * predicted) / self.n

    @classmethod
    def of_matrix(cls, matrix: Ints, positive: int | None) -> "ClassCounts":
        """One setting, from its counts of predicted (rows) by actual (columns)."""
        actual, predicted = (matrix.sum(axis, dtype=np.float64) for axis in (0, 1))
        hits = matrix.diagonal().astype(np.float64)
        return cls(actual, predicted[:, None], hits[:, None], positive)

    @property
    def true_negatives(self) -> Floats:
        return (self.n - self.actual) - (self.predicted - self.true_positives)

    @property
    def scored(self) -> Ints:
        """The classes that a score of one class against the rest is the mean of."""
        return self.present if self.positive is None else np.array([self.positive])

    def average(self, rate: Callable[["ClassCounts"], Floats], needs_rows: bool = True) -> Floats:
        """The positive class's rate, or with no positive class the macro average."""
        if self.positive is None:
            return self.macro_average(rate(self))
        if needs_rows and not np.count_nonzero(self.actual[self.positive]):
            return self.undefined()
        of_positive: Floats = rate(self)[self.positive]
        return of_positive

    def macro_average(self, by_class: Floats) -> Floats:
        """The plain mean over the classes that have rows."""
        # `reduce` would add in one order for a single setting and in another for several.
        mean: Floats = by_class.take(self.present, axis=0).cumsum(axis=0)[-1] / len(self.present)
        return mean

    def undefined(self) -> Floats:
        return np.full(len(self.correct), np.nan)


class RankedCounts(NamedTuple):
    """The rows in and out of a class at each distinct probability of it, highest first.

    There is one such curve for each setting and scored class, the class varying fastest. They lie
    end to end, and curve i runs from `bounds[i]` to `bounds[i + 1]`.
    """

    positives: Floats
    negatives: Floats
    bounds: Ints
    classes: int = 1

    def average(self, fill: Callable[[Floats, Floats, Ints, Floats], None]) -> Floats:
        """The mean over the classes of what a kernel works out for each curve."""
        values = np.empty(len(self.bounds) - 1)
        fill(self.positives, self.negatives, self.bounds, values)
        return values if self.classes == 1 else values.reshape(-1, self.classes).mean(axis=1)
