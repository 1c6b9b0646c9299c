"""Minkowski distance: the p-th root of the sum of the gaps' p-th powers."""

import math

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.search.metrics.base import BOTH_FLOATS, Axes, Gaps, TreeMetric, relative_gaps
from nearwise.search.metrics.chebyshev import Chebyshev
from nearwise.search.metrics.euclidean import Euclidean
from nearwise.search.metrics.manhattan import Manhattan
from nearwise.search.metrics.sums import Term, accumulate, root_of_powers
from nearwise.search.simd.control_flow import Var, loop
from nearwise.search.simd.routines import exp2, log2
from nearwise.search.simd.values import Pointer, Value, constant


class Minkowski(TreeMetric):
    """Its one parameter is p."""

    name, given_types = "minkowski", BOTH_FLOATS
    estimate_error = 4 * 5e-4  # four times the most that `log2` and `exp2` leave in an estimate
    accumulators, measure_cost, estimate_cost = 2, 40, 20

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        for quicker in Manhattan, Euclidean, Chebyshev:
            if p == quicker.power:
                return quicker(points.shape[1])
        return cls(points.shape[1], np.array([p]))

    def measure(self, a: Pointer, b: Pointer) -> Value:
        p = self.parameters[0]

        def total(shrink: Term) -> Value:
            powers = Var(0.0)
            with loop(0, self.width) as column:
                powers.add(shrink(abs(a[column] - b[column])).call("pow", p))
            return powers

        inverse = constant(1.0) / p
        return root_of_powers(a, b, self.width, total, lambda powers: powers.call("pow", inverse))

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        """Gaps are taken relative to the largest, so that no power overflows."""
        p = self.parameters[0].min(1e6)  # a higher one changes the distance by less than the error
        floors = [zero + math.sqrt(zero.limits.tiny) for zero in zeros]
        largest = accumulate(axes, gaps, floors, lambda most, gap: abs(gap).max(most))
        shrink = [each.like(1) / each for each in largest]

        def ratios(axis: Value) -> list[Value]:
            return [abs(gap) * factor for gap, factor in zip(gaps(axis), shrink, strict=True)]

        def add_power(total: Value, ratio: Value) -> Value:
            return total + exp2((log2(ratio) * p).min(0).max(-60))

        pairs = zip(largest, accumulate(axes, ratios, zeros, add_power), strict=True)
        return [each * exp2(log2(total.max(1)) / p) for each, total in pairs]

    def column_terms(self, queries: Floats, points: Floats) -> Floats:
        return relative_gaps(queries, points) ** float(self.parameters[0])
