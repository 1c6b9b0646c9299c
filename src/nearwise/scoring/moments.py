"""Regression scores, from centred sums that stay exact under large offsets and can be merged."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.catalog import score_names

# Predictions that differ by a few units in the last place are one value, summed in other orders.
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


def score_numbers(
    actual: Floats, predicted: Floats, names: Iterable[str] | None = None
) -> dict[str, Floats]:
    """Each score, one value a setting; NaN where it is undefined.

    The shapes are (rows,) and (settings, rows).
    """
    wanted = score_names("regression", names)
    if len(actual) == 0:
        return {name: np.full(len(predicted), np.nan) for name in wanted}
    scores = Moments.of(actual, predicted).scores()
    return {name: scores[name] for name in wanted}


@dataclass(frozen=True)
class Spread:
    """The mean and centred sum of squares along the last axis.

    The mean is `origin + shift`, where `origin` is the first value. Kept apart, they lose no
    digits to an offset, and values that are all equal have exactly no spread.
    """

    n: int
    origin: Floats
    shift: Floats
    squares: Floats

    @classmethod
    def centre(cls, values: Floats) -> tuple["Spread", Floats]:
        """The spread of the values, and the values less their mean."""
        n = values.shape[-1]
        centred = np.subtract(values, values[..., :1], dtype=np.float64)
        shift = centred.sum(axis=-1) / n
        centred -= shift[..., None]
        return cls(n, values[..., 0].astype(np.float64), shift, _dot(centred, centred)), centred

    @property
    def mean(self) -> Floats:
        return self.origin + self.shift

    def step_to(self, other: "Spread") -> Floats:
        """How far the other's mean lies above this one."""
        return (other.origin - self.origin) + (other.shift - self.shift)

    def __add__(self, other: "Spread") -> "Spread":
        n, step = self.n + other.n, self.step_to(other)
        squares = self.squares + other.squares + step**2 * (self.n * other.n / n)
        return Spread(n, self.origin, self.shift + step * (other.n / n), squares)


@dataclass(frozen=True)
class Moments:
    """All that the regression scores need to know of some rows, for each setting."""

    actual: Spread
    predicted: Spread
    cross: Floats
    squared_error: Floats
    absolute_error: Floats

    @classmethod
    def of(cls, actual: Floats, predicted: Floats) -> "Moments":
        actual_spread, actual_centred = Spread.centre(actual)
        predicted_spread, predicted_centred = Spread.centre(predicted)
        errors = np.abs(np.subtract(predicted, actual, dtype=np.float64))
        cross = _dot(predicted_centred, actual_centred)
        return cls(actual_spread, predicted_spread, cross, _dot(errors, errors), errors.sum(axis=1))

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.actual.n * other.actual.n / (self.actual.n + other.actual.n)
        between = self.actual.step_to(other.actual) * self.predicted.step_to(other.predicted)
        return Moments(
            self.actual + other.actual,
            self.predicted + other.predicted,
            self.cross + other.cross + between * weight,
            self.squared_error + other.squared_error,
            self.absolute_error + other.absolute_error,
        )

    def scores(self) -> dict[str, Floats]:
        n, squares = self.actual.n, self.predicted.squares
        total = self.actual.squares if 0 < self.actual.squares < np.inf else np.nan
        varies = np.sqrt(squares / n) > _ROUNDING * np.abs(self.predicted.mean)
        varies &= squares < np.inf
        correlation = self.cross / np.sqrt(total) / np.sqrt(np.where(varies, squares, np.nan))
        return {
            "rmse": np.sqrt(self.squared_error / n),
            "mae": self.absolute_error / n,
            "r2": 1 - self.squared_error / total,
            "r2_corr": np.minimum(correlation**2, 1.0),
        }


def _dot(left: Floats, right: Floats) -> Floats:
    """Not BLAS, whose sums can depend on its thread count."""
    sums: Floats = np.einsum("...i,...i->...", left, right)
    return sums
