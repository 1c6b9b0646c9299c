"""The summary that scores of numbers are functions of: centred sums, which can be merged."""

from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Flags, Floats

# Predictions that differ by a few units in the last place are one value, summed in other orders.
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class SumOfSquares:
    """The mean and centred sum of squares along the last axis. `n` is the total weight.

    The mean is `origin + shift`, where `origin` is the first value. Kept apart, they lose no
    digits to an offset, and values that are all equal have exactly no spread.
    """

    n: float | Floats
    origin: Floats
    shift: Floats
    squares: Floats

    @classmethod
    def centre(cls, values: Floats, weights: Floats | None = None) -> tuple["SumOfSquares", Floats]:
        """The sums, and the values less their mean."""
        n = values.shape[-1] if weights is None else float(weights.sum())
        centred = np.subtract(values, values[..., :1], dtype=np.float64)
        shift = _weighted(centred, weights).sum(axis=-1) / n
        centred -= shift[..., None]
        squares = _dot(_weighted(centred, weights), centred)
        return cls(n, values[..., 0].astype(np.float64), shift, squares), centred

    @property
    def mean(self) -> Floats:
        return self.origin + self.shift

    @property
    def varies(self) -> Flags:
        """Whether the values differ by more than rounding, and by little enough to square."""
        beyond_rounding = np.sqrt(self.squares / self.n) > _ROUNDING * np.abs(self.mean)
        return beyond_rounding & (self.squares < np.inf)

    def step_to(self, other: "SumOfSquares") -> Floats:
        """How far the other's mean lies above this one."""
        return (other.origin - self.origin) + (other.shift - self.shift)

    def __add__(self, other: "SumOfSquares") -> "SumOfSquares":
        n, step = self.n + other.n, self.step_to(other)
        squares = self.squares + other.squares + step**2 * (self.n * other.n / n)
        return SumOfSquares(n, self.origin, self.shift + step * (other.n / n), squares)


@dataclass(frozen=True)
class Moments:
    """Sums of squares and cross-products. Those of the predictions are by setting."""

    actual: SumOfSquares
    predicted: SumOfSquares
    cross: Floats
    squared_error: Floats

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, weights: Floats | None = None) -> "Moments":
        actual_sums, actual_centred = SumOfSquares.centre(actual, weights)
        predicted_sums, predicted_centred = SumOfSquares.centre(predicted, weights)
        errors = np.subtract(predicted, actual, dtype=np.float64)
        cross = _dot(predicted_centred, _weighted(actual_centred, weights))
        return cls(actual_sums, predicted_sums, cross, _dot(_weighted(errors, weights), errors))

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.actual.n * other.actual.n / (self.actual.n + other.actual.n)
        between = self.actual.step_to(other.actual) * self.predicted.step_to(other.predicted)
        return Moments(
            self.actual + other.actual,
            self.predicted + other.predicted,
            self.cross + other.cross + between * weight,
            self.squared_error + other.squared_error,
        )


def _weighted(values: Floats, weights: Floats | None) -> Floats:
    return values if weights is None else values * weights


def _dot(left: Floats, right: Floats) -> Floats:
    """Not BLAS, whose sums can depend on its thread count."""
    sums: Floats = np.einsum("...i,...i->...", left, right)
    return sums
