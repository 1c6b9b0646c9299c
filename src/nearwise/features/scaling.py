"""The centers and divisors that put numbers on a common scale."""

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.features.imputation import quantiles
from nearwise.features.kernels import find_moments

SCALES = {
    "standard": "standardised",
    "range": "scaled to 0-1",
    "robust": "scaled by median and quartiles",
}

_ROUNDING = 2 * np.finfo(np.float64).eps
_SMALLEST = np.finfo(np.float64).tiny


def fit_scaling(
    values: Floats, rows: Ints, fill: Floats, method: str | None, exempt: Flags
) -> tuple[Floats, Floats, Floats]:
    """Each column's center and divisor, and its least and greatest value as two rows.

    A constant's divisor is infinite: it always gives 0.
    """
    moments = np.empty((6, len(fill)))
    find_moments(values, rows, fill, moments)
    low, high, center, scale = moments[:4]
    constant = is_constant(low, high)
    if method == "range":
        center, scale = low.copy(), high - low
    elif method == "robust":
        every = np.arange(len(fill))
        lower, center, upper = quantiles(values, rows, every, [0.25, 0.5, 0.75], fill)
        # Where most rows share one value the quartiles meet, though the column still varies.
        scale = np.where(is_constant(lower, upper), scale, upper - lower)
    as_given = slice(None) if method is None else exempt
    center[as_given], scale[as_given] = 0.0, 1.0
    scale[constant] = np.inf
    return center, scale, moments[:2]


def fit_block_scaling(block: Floats, weight: float) -> tuple[Floats, float]:
    """The columns' means, and one divisor under which their variances sum to `weight`.

    Missing values count as the mean. A constant block's divisor is infinite.
    """
    counts = np.count_nonzero(~np.isnan(block), axis=0)
    center = np.nansum(block, axis=0) / np.maximum(counts, 1)
    squares = np.nansum(np.square(block - center))
    if not squares or is_constant(np.fmin.reduce(block), np.fmax.reduce(block))[counts > 0].all():
        return center, np.inf
    return center, float(np.sqrt(squares / (len(block) - 1) / weight))


def is_constant(low: Floats | float, high: Floats | float) -> Flags:
    """Whether values differ by rounding at most, as 0.3 and 0.1 + 0.2 do."""
    same: Flags = high - low < _ROUNDING * np.abs(high) + _SMALLEST
    return same
