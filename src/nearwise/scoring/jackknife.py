"""Intervals by the delete-a-group jackknife.

A unit is a row, or some rows that are not independent: a group, a set of copies or a block of time.
Units are dealt into a fixed number of buckets, and a score is worked out again with each bucket
left out. The spread of those replicates gives its standard error. Only totals by bucket are needed,
so the memory is flat, and nothing is drawn at random.
"""

import math
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.score import Score
from nearwise.scoring.significance import LEVEL

# Enough that Student's t is within 3% of the normal. A prime, so that no cycle in the rows fits it.
BUCKETS = 41
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # multiples of the golden ratio spread evenly
# When one bucket holds nearly all of the error, fewer than this would give absurd intervals.
_LEAST_FREEDOM = 4
_WIDEST_RATIO = (
    1000  # of an end of an interval to the score. Wider would say no more, and overflow.
)

Interval = tuple[float, float]


def buckets_of(units: Ints) -> Ints:
    """Each run of `BUCKETS` codes fills every bucket once, starting from a place of its own."""
    rounds, places = np.divmod(units.astype(np.uint64), np.uint64(BUCKETS))
    mixed = rounds * SCATTER
    starts = ((mixed ^ mixed >> np.uint64(29)) * SCATTER) >> np.uint64(40)
    buckets: Ints = (places + starts).astype(np.int64) % BUCKETS
    return buckets


class Buckets:
    """Deals the rows of one batch after another, and counts them."""

    def __init__(self) -> None:
        self.sizes = np.zeros(BUCKETS, np.int64)
        self.has_units = False
        self._rows = self._units = 0

    def deal(self, n: int, units: Ints | None) -> Ints:
        self.has_units |= units is not None
        units = np.arange(self._rows, self._rows + n) if units is None else units
        self._rows, self._units = self._rows + n, max(self._units, int(units.max()) + 1)
        buckets = buckets_of(units)
        self.sizes += np.bincount(buckets, minlength=BUCKETS)
        return buckets

    @property
    def used(self) -> Ints:
        return np.flatnonzero(self.sizes)

    @property
    def rows_per_unit(self) -> float:
        units = len(self.used) if len(self.used) < BUCKETS else self._units
        return max(self._rows / units, 1.0)


def without_each(totals: Floats) -> Floats:
    """From totals by bucket, along the last axis, the totals of all the other buckets."""
    others: Floats = totals.sum(axis=-1, keepdims=True) - totals
    return others


class Spread(NamedTuple):
    """A standard error, and the multiple of it that a 95% interval reaches."""

    error: float
    quantile: float

    @classmethod
    def of(cls, replicates: Floats) -> "Spread | None":
        from scipy.special import stdtrit

        finite = replicates[np.isfinite(replicates)]
        if (n := len(finite)) < 2:
            return None
        deviations = finite - finite[0]
        deviations -= deviations.sum() / n
        freedom, error = n - 1.0, 0.0
        if largest := float(np.abs(deviations).max()):
            squares = (deviations / largest) ** 2
            total = float(squares.sum())
            error = largest * math.sqrt(total / n * (len(replicates) - 1))
            # Satterthwaite: an error that rests on a few buckets is itself less sure.
            kurtosis = n * float((squares**2).sum()) / total**2
            freedom = min(freedom, max(2 * n / max(kurtosis - 1, 1), _LEAST_FREEDOM))
        return cls(error, float(stdtrit(freedom, 1 - LEVEL / 2)))


def score_interval(
    score: Score,
    value: float | None,
    replicates: Floats,
    step: float = 0.0,
    rows_per_unit: float = 1.0,
) -> Interval | None:
    """The 95% interval, which stays within the score's bounds and leans away from them.

    `step` is how far one more row could move a score of classes. Its error is taken to be at least
    that, so that a few rows with no mistake do not give an interval of no width.
    """
    if value is None or (spread := Spread.of(replicates)) is None:
        return None
    low, high = score.bounds
    margin = spread.quantile * spread.error
    if math.isfinite(high - low):
        width = high - low
        step = min(step / width * (1 if spread.error else rows_per_unit), 1.0)
        ends = _wilson((value - low) / width, spread.error / width, step, spread.quantile)
        lower, upper = (low + width * end for end in ends)
    elif (bound := low if math.isfinite(low) else high) != value and math.isfinite(bound):
        # Symmetric in the logarithm of the distance from the bound.
        factor = math.exp(min(margin / abs(value - bound), math.log(_WIDEST_RATIO)))
        lower, upper = sorted(bound + (value - bound) * f for f in (1 / factor, factor))
    else:
        lower, upper = max(value - margin, low), min(value + margin, high)
    return (min(lower, value), max(upper, value)) if math.isfinite(upper - lower) else None


def _wilson(share: float, error: float, step: float, quantile: float) -> Interval:
    """Wilson's interval, for as many trials as would give a share this standard error."""
    share = min(max(share, 0.0), 1.0)
    variance = share * (1 - share)
    if not max(variance, step):
        return share, share
    pull = (quantile * max(error, step)) ** 2 / max(variance, step)
    margin = math.sqrt(pull * variance + pull**2 / 4)
    lower, upper = ((share + pull / 2 + side) / (1 + pull) for side in (-margin, margin))
    return max(lower, 0.0), min(upper, 1.0)
