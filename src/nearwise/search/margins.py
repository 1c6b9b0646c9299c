"""How far a rounded distance can be from the true one. docs/search.md derives these bounds."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.runtime.compiling import helper
from nearwise.search.axes import SKEW
from nearwise.search.estimates import POWER_ERROR
from nearwise.search.frames import Frame
from nearwise.search.metrics import Cosine, Euclidean, Gower, Metric, Minkowski
from nearwise.search.ranking import TIE_TOLERANCE


class Margins(NamedTuple):
    """In the frame's units. A query's length is its distance from the frame's center."""

    squared: bool  # whether estimates are squares of distances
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
        squared=isinstance(metric, Euclidean | Cosine),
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
    return length * length if margins.squared else length


@helper
def reach(margins: Margins, estimate: float, length: float, blur: float) -> float:
    """If k points have estimates up to this one, no wanted point has a rounded distance above that.

    The rounded distance is the one between coordinates, squared if estimates are.
    """
    padded = estimate + blur if estimate + blur > 0 else 0.0
    distance = math.sqrt(padded) if margins.squared else padded
    distance = distance * margins.growth + margins.drift * length + margins.floor
    if not distance + length < margins.ceiling:
        return np.inf
    return distance * distance if margins.squared else distance
