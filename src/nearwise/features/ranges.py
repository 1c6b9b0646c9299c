"""The range that each number had in training, and which new values are far outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.arrays import Floats
from nearwise.features.numeric_features import NumericFeature

# A value is far outside if it is beyond the range by more than the range is wide. Time moves on,
# so dates and years may also run this far past the end, however short the range was.
_YEARS_AHEAD = 2
_YEARS = (1900, 2100)


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each feature's least and greatest value among the fitted rows, before any transform."""

    features: Sequence[NumericFeature]
    low: Floats
    high: Floats

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        roles = np.array([feature.role for feature in self.features])
        width = self.high - self.low
        is_year = (self.low >= _YEARS[0]) & (self.high <= _YEARS[1])
        ahead = _YEARS_AHEAD * np.where(roles == "date", 366, is_year)
        # Levels and flags have no outside, and a constant counts for nothing.
        slack = np.where(np.isin(roles, ("number", "date")) & (width > 0), 0, np.inf)
        return self.low - width - slack, self.high + np.maximum(width, ahead) + slack

    def far_outside(self, values: Floats) -> dict[str, str]:
        """For each column that has such a value, a phrase with the first one and the range."""
        lowest, highest = self._limits
        outside = (values < lowest) | (values > highest)
        if not np.count_nonzero(outside):
            return {}
        return {
            self.features[at].column: self._phrase(at, values[outside[:, at].argmax(), at])
            for at in np.flatnonzero(outside.any(axis=0)).tolist()
        }

    def including(self, values: Floats) -> "Ranges":
        low, high = (
            extreme(extreme.reduce(values, initial=np.nan), known)
            for extreme, known in ((np.fmin, self.low), (np.fmax, self.high))
        )
        return Ranges(self.features, low, high)

    def _phrase(self, at: int, value: float) -> str:
        is_date = self.features[at].role == "date"
        shown, low, high = (
            str(np.datetime64(int(each // 1), "D")) if is_date else f"{each:,.6g}"
            for each in (value, self.low[at], self.high[at])
        )
        return f"{shown}, against {low} to {high}"
