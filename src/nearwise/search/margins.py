"""How far a rounded distance can be from the true one. docs/search.md derives these bounds."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.search.axes import SKEW
from nearwise.search.compiling import Fields, Value
from nearwise.search.estimates import POWER_ERROR
from nearwise.search.frames import Frame
from nearwise.search.metrics import Cosine, Gower, Metric, Minkowski, is_squared
from nearwise.search.ranking import TIE_TOLERANCE


class Margins(NamedTuple):
    """In the frame's units. A query's length is its distance from the frame's center."""

    growth: float  # relative: the arithmetic's rounding, and the tolerance for ties
    drift: float  # times the query's length: the coordinates' rounding
    floor: float  # underflow
    blur: float  # times the squared length: cancellation in an estimate made from a dot product
    ceiling: float  # beyond this, a coordinate may have been clipped
    unit: float  # the frame's units in one of the caller's


def margins_for(metric: Metric, frame: Frame, real: type) -> Margins:
    limits = np.finfo(real)
    rounding, width = float(limits.eps) / 2, metric.width
    summing = (width + 8) * rounding
    growth = 1 + 8 * summing + 2 * TIE_TOLERANCE + 2 * SKEW * frame.axes.shape[1]
    if isinstance(metric, Minkowski):
        growth += 4 * POWER_ERROR
    unit = 1.0 if isinstance(metric, Gower) else float(frame.scales[0])
    exact = real is np.float64 and not isinstance(metric, Gower)
    return Margins(
        growth=growth,
        drift=0.0 if exact else 6 * rounding + 8 * float(np.finfo(float).eps),
        floor=width * (4 * math.sqrt(limits.tiny) + 1e-322 * float(frame.scales.max())),
        blur=8 * summing,
        ceiling=min(frame.bound / 4, 1e307 * unit),
        unit=unit,
    )


def radius_estimate(metric: Metric, margins: Margins, radius: float) -> float:
    """A radius, as the estimate of a point that lies on it."""
    length = margins.unit * (math.sqrt(2 * radius) if isinstance(metric, Cosine) else radius)
    return length * length if is_squared(metric) else length


def reach(margins: Fields, estimate: Value, length: Value, blur: Value, squared: bool) -> Value:
    """If k points have estimates up to this one, how far off a wanted point's coordinates can be.

    The result is squared if estimates are.
    """
    padded = (blur + estimate).max(0)
    root = padded.call("sqrt") if squared else padded
    distance: Value = root * margins.growth + length * margins.drift + margins.floor
    distance = distance.where(distance + length < margins.ceiling, np.inf)
    return distance * distance if squared else distance
