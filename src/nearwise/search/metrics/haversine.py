"""Haversine distance: the angle between two places on a sphere."""

import math

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.search.metrics.base import TreeMetric
from nearwise.search.metrics.euclidean import Euclidean
from nearwise.search.simd.values import Pointer, Value

# The greatest latitude and longitude, with room for a value that was rounded to float32.
_LIMITS = np.array([math.pi / 2, 2 * math.pi]) * (1 + 1e-6)


class Haversine(TreeMetric):
    """Places become points on a sphere of radius 1, where the chord ranks as the angle does."""

    name, serves_tables, reversible = "haversine", False, False
    squared, measure_cost, estimate_cost = True, 30, 1
    estimate = Euclidean.estimate

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        if points.shape[1] != 2:
            raise NearwiseError(
                f"The haversine distance needs 2 columns, not {points.shape[1]:,}. "
                "Give the latitude and then the longitude, in radians."
            )
        return cls(3)

    def prepare(self, rows: Floats) -> Floats:
        if (outside := np.abs(rows) > _LIMITS).any():
            row = outside.argmax() // 2
            raise NearwiseError(
                f"({rows[row, 0]:g}, {rows[row, 1]:g}) is not a latitude and a longitude in "
                "radians. Put the latitude first, and convert degrees with numpy.radians."
            )
        sines, cosines = np.sin(rows), np.cos(rows)
        across = cosines[:, 0]
        return np.column_stack([across * cosines[:, 1], across * sines[:, 1], sines[:, 0]])

    def measure(self, a: Pointer, b: Pointer) -> Value:
        """From the chords to `b` and to its antipode, which keeps the digits at every angle."""

        def chord(sign: float) -> Value:
            x, y, z = (a[axis] - b[axis] * sign for axis in range(3))
            return (x * x + y * y + z * z).call("sqrt")

        return chord(1.0).atan2(chord(-1.0)) * 2

    def radius_length(self, radius: float) -> float:
        return 2 * math.sin(min(radius, math.pi) / 2)
