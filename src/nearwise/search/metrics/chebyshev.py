"""Chebyshev distance: the largest gap."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.search.metrics.base import BOTH_FLOATS, Axes, Gaps, TreeMetric, relative_gaps
from nearwise.search.metrics.sums import accumulate, reduce_gaps
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.values import Pointer, Value


class Chebyshev(TreeMetric):
    name, power = "chebyshev", np.inf
    given_types = BOTH_FLOATS

    def measure(self, a: Pointer, b: Pointer) -> Value:
        return reduce_gaps(a, b, self.width, abs, Value.max)

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        return accumulate(axes, gaps, zeros, lambda largest, gap: abs(gap).max(largest))

    def column_terms(self, queries: Floats, points: Floats) -> Floats:
        return np.where(relative_gaps(queries, points) >= 1 - TIE_TOLERANCE, 1.0, 0.0)
