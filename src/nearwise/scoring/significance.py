"""Intervals and tests. scipy.special is imported on use, so that predicting never pays for it."""

import functools
import math

import numpy as np

from nearwise.arrays import Floats, Ints

LEVEL = 0.05
_Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
FEWEST_UNITS = 5  # four all come out ahead by luck once in 16 times, which is above the level
_FLIPS = 2**11  # enough to tell a p-value below 0.001


def exact_interval(hits: int, n: int) -> tuple[float, float]:
    """The Clopper-Pearson 95% interval for a share."""
    from scipy.special import betaincinv

    lower = betaincinv(hits, n - hits + 1, LEVEL / 2) if hits else 0.0
    upper = betaincinv(hits + 1, n - hits, 1 - LEVEL / 2) if hits < n else 1.0
    return float(lower), float(upper)


def binomial_p_value(hits: int, n: int, rate: float) -> float:
    """The chance of at least `hits` in `n` tries at that rate."""
    from scipy.special import betainc

    return float(betainc(hits, n - hits + 1, rate)) if hits else 1.0


def symmetry_p_value(counts: Ints) -> float:
    """McNemar's test with continuity correction; beyond two classes, Bowker's.

    A pair of classes that is never confused says nothing, and adds no degree of freedom.
    """
    from scipy.special import chdtrc

    first, second = (counts + counts.T).nonzero()
    first, second = first[first < second], second[first < second]
    if len(first) == 0:
        return math.nan
    one_way, other_way = counts[first, second], counts[second, first]
    correction = 1.0 if counts.shape[0] == 2 else 0.0
    gaps = np.maximum(np.abs(one_way - other_way) - correction, 0)
    return float(chdtrc(len(first), (gaps**2 / (one_way + other_way)).sum()))


def agreement_p_value(counts: Ints) -> float:
    """One-sided test that kappa is above 0: more hits than the same predictions get shuffled.

    The variance is the larger of that under shuffling and that observed. The first alone would
    be convinced by one lucky hit in a rare class, and the second by a few rows with no miss.
    """
    n = int(counts.sum())
    actual, predicted = counts.sum(axis=0) / n, counts.sum(axis=1) / n
    if np.count_nonzero(actual) < 2:
        return math.nan
    chance = (actual * predicted).sum()
    shuffled = chance + chance**2 - (actual * predicted * (actual + predicted)).sum()
    rows, columns = counts.nonzero()
    influence = (rows == columns) - actual[rows] - predicted[columns]
    observed = _sum_of_squares(influence, counts[rows, columns]) / n
    variance = max(shuffled, observed) * n * n / (n - 1)
    excess = counts.diagonal().sum() - n * chance - 0.5
    return math.erfc(excess / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0


def sign_flip_p_value(gains: Floats) -> float:
    """One-sided test that independent gains lie above 0: how often random signs sum as high.

    It is exact for a few gains. Unlike a t-test, it is not blinded by one huge gain among many
    small ones.
    """
    if len(gains) < FEWEST_UNITS or not np.isfinite(gains).all():
        return math.nan
    flipped = np.einsum("fg,g->f", _flips(len(gains)), gains)
    return float(np.mean(flipped <= 1e-12 * np.abs(gains).max()))


@functools.cache
def _flips(n: int) -> Floats:
    """Which gains change sign: every way if they are few, else a fixed sample. First, none."""
    if 2**n <= _FLIPS:
        return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.float64)
    flips = (np.random.default_rng(0).random((_FLIPS, n)) < 0.5).astype(np.float64)
    flips[0] = 0
    return flips


def t_test_p_value(mean: float, squares: float, n: int) -> float:
    """One-sided t-test that a mean is above 0, given the centred sum of squares."""
    from scipy.special import stdtr

    if n < 2:
        return math.nan
    if squares == 0:
        return 0.0 if mean > 0 else 1.0
    return float(stdtr(n - 1, -mean / math.sqrt(squares / (n - 1) / n)))


def delong_interval(auc: float, positives: Ints, negatives: Ints) -> tuple[float, float]:
    """DeLong's 95% interval, from the rows at each probability, highest first."""
    m, n = int(positives.sum()), int(negatives.sum())
    if min(m, n) < 2:
        return math.nan, math.nan
    negatives_above = (negatives.cumsum() - negatives / 2) / n
    positives_above = (positives.cumsum() - positives / 2) / m
    variance = _sum_of_squares(negatives_above, positives) / (m * (m - 1))
    variance += _sum_of_squares(positives_above, negatives) / (n * (n - 1))
    margin = _Z * math.sqrt(variance)
    return max(auc - margin, 0.0), min(auc + margin, 1.0)


def _sum_of_squares(values: Floats, counts: Ints) -> float:
    return float((counts * (values - np.average(values, weights=counts)) ** 2).sum())
