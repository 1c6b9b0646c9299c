"""The Box-Cox and Yeo-Johnson families, and their lambda by maximum likelihood.

All is worked out from logarithms, so that years or values near 1e200 neither overflow nor
collapse into one number.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from nearwise.arrays import Floats

_GRID = np.arange(-20, 21) / 10
_SNAP = 0.2 + 1e-9
_LARGEST_EXPONENT = 680.0  # e to this stays below the largest number that is allowed


def snapped(lam: float) -> float:
    """The lambda that Box-Cox applies: near 0 it is the log, and near 1 no change."""
    return next((plain for plain in (0.0, 1.0) if abs(lam - plain) <= _SNAP), lam)


def power(logs: Floats, lam: float) -> Floats:
    """(x^lam - 1) / lam, given log(x)."""
    return logs if lam == 0 else np.expm1(np.minimum(lam * logs, _LARGEST_EXPONENT)) / lam


def yeo_johnson(values: Floats, lam: float) -> Floats:
    logs = np.log1p(np.abs(values))
    return np.where(values >= 0, power(logs, lam), -power(logs, 2 - lam))


def boxcox_lambda(logs: Floats) -> float:
    """The likeliest lambda on the grid, given the logs of the values."""
    centered = logs - logs.mean()  # which takes the Jacobian out of the likelihood
    low, high = float(centered.min()), float(centered.max())
    if low == high:
        return 1.0

    def cost(lam: float) -> float:
        # Measured from the largest term, no power overflows.
        top = high if lam > 0 else low
        gaps = power(centered - top, lam)
        gaps -= gaps.sum() / len(gaps)
        return math.log((gaps * gaps).sum()) / 2 + lam * top

    return _lowest_on_grid(cost)


def yeo_johnson_lambda(values: Floats) -> float:
    """The likeliest lambda on the grid, for values that are not all equal."""
    if values.min() >= 0:
        return boxcox_lambda(np.log1p(values))
    jacobian = float(np.mean(np.sign(values) * np.log1p(np.abs(values))))
    return _lowest_on_grid(
        lambda lam: _log_deviation(yeo_johnson(values, lam)) - (lam - 1) * jacobian
    )


def _log_deviation(values: Floats) -> float:
    span = float(values.max() - values.min())
    return math.log(span) + math.log((values / span).std()) if span > 0 else math.inf


def _lowest_on_grid(cost: Callable[[float], float]) -> float:
    """Both likelihoods are concave in lambda, so bisection finds the best point of the grid."""
    cost_at = functools.cache(lambda index: cost(float(_GRID[index])))
    low, high = 0, len(_GRID) - 1
    while low < high:
        middle = (low + high) // 2
        if cost_at(middle) <= cost_at(middle + 1):
            high = middle
        else:
            low = middle + 1
    return float(_GRID[low])
