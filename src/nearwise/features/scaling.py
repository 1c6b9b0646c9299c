"""The step that puts numbers on a common scale."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.features.kernels import add_moments
from nearwise.features.medians import quantiles

SCALES = {
    "standard": "standardised",
    "range": "scaled to 0-1",
    "robust": "scaled by median and quartiles",
}

_ROUNDING = 2 * np.finfo(np.float64).eps


class Moments(NamedTuple):
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats


def fit_scaling(
    values: Floats, rows: Ints, fill: Floats, method: str | None, exempt: Flags
) -> tuple[Floats, Floats]:
    """Each column's center and divisor. A constant's divisor is infinite: it always gives 0."""
    moments = _moments(values, rows, fill)
    if method == "standard":
        center, scale = moments.mean, moments.deviation
    elif method == "range":
        center, scale = moments.low, moments.high - moments.low
    elif method == "robust":
        lower, center, upper = quantiles(
            values, rows, np.arange(len(fill)), [0.25, 0.5, 0.75], fill
        )
        # Where most rows share one value the quartiles meet, though the column still varies.
        scale = np.where(is_constant(lower, upper), moments.deviation, upper - lower)
    else:
        center, scale = np.zeros(len(fill)), np.ones(len(fill))
    scale = np.where(exempt, 1.0, scale)
    scale[is_constant(moments.low, moments.high) | (scale == 0)] = np.inf
    return np.where(exempt, 0.0, center), scale


def is_constant(low: Floats | float, high: Floats | float) -> Flags:
    """Whether values differ by rounding at most, as 0.3 and 0.1 + 0.2 do."""
    same: Flags = high - low <= _ROUNDING * np.abs(high)
    return same


def _moments(values: Floats, rows: Ints, fill: Floats) -> Moments:
    """One pass, measured from the first row, and a second only where that one lost digits."""
    first = values[rows[0]]
    first = np.where(np.isnan(first), fill, first)
    with np.errstate(all="ignore"):
        found = _moments_about(values, rows, fill, first, np.ones(len(fill)))
        span = found.high - found.low
        in_range = (span > 1e-100) & (span < 1e100)
        sound = in_range & (np.abs(found.mean - first) < 30 * found.deviation)
        if (sound | (span == 0)).all():
            return found
        shift = np.where(in_range, found.mean, found.low)
        again = _moments_about(values, rows, fill, shift, 1 / np.maximum(span, 1e-300))
    # A column's figures must not depend on what other columns are beside it.
    return Moments(*np.where(sound, found, again))


def _moments_about(
    values: Floats, rows: Ints, fill: Floats, shift: Floats, unit: Floats
) -> Moments:
    sums = np.zeros((4, len(fill)))
    sums[:2] = shift  # it lies within each column's range
    add_moments(values, rows, fill, shift, unit, sums)
    low, high, total, squares = sums
    offset = total / len(rows)
    variance = np.maximum(squares - total * offset, 0) / max(len(rows) - 1, 1)
    return Moments(low, high, shift + offset / unit, np.sqrt(variance) / unit)
