"""How far a rounded distance can be from the true one. docs/search.md derives these bounds."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.search.kdtree.pca import SKEW
from nearwise.search.kdtree.projection import Projection
from nearwise.search.metrics import TreeMetric
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.kernels import Struct
from nearwise.search.simd.values import Value


class ErrorBounds(NamedTuple):
    """In the projection's units. A query's length is its distance from the projection's center."""

    relative: float  # a factor: the arithmetic's rounding, and the tolerance for ties
    per_length: float  # times the query's length: the coordinates' rounding
    underflow: float
    cancellation: float  # times the squared length, in an estimate made from a dot product
    clipped_from: float  # beyond this, a coordinate may have been clipped
    unit: float  # the projection's units in one of the caller's


def error_bounds(metric: TreeMetric, projection: Projection, real: type) -> ErrorBounds:
    limits = np.finfo(real)
    rounding, width = float(limits.eps) / 2, metric.width
    summing = (width + 8) * rounding
    relative = 1 + 8 * summing + 2 * TIE_TOLERANCE + 2 * SKEW * projection.axes.shape[1]
    unit = 1.0 if metric.scales_columns else float(projection.scales[0])
    exact = real is np.float64 and not metric.scales_columns
    return ErrorBounds(
        relative=relative + metric.estimate_error,
        per_length=0.0 if exact else 6 * rounding + 8 * float(np.finfo(float).eps),
        underflow=width * (4 * math.sqrt(limits.tiny) + 1e-322 * float(projection.scales.max())),
        cancellation=8 * summing,
        clipped_from=min(projection.clip / 4, 1e307 * unit),
        unit=unit,
    )


def radius_estimate(metric: TreeMetric, bounds: ErrorBounds, radius: float) -> float:
    """A radius, as the estimate of a point that lies on it."""
    length = bounds.unit * metric.radius_length(radius)
    return length * length if metric.squared else length


def search_radius(
    bounds: Struct, estimate: Value, length: Value, cancellation: Value, squared: bool
) -> Value:
    """If k points have estimates up to this one, how far off a wanted point's coordinates can be.

    The result is squared if estimates are.
    """
    padded = (cancellation + estimate).max(0)
    root = padded.call("sqrt") if squared else padded
    distance: Value = root * bounds.relative + length * bounds.per_length + bounds.underflow
    distance = distance.where(distance + length < bounds.clipped_from, np.inf)
    return distance * distance if squared else distance
