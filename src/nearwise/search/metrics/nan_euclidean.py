"""Euclidean distance over the columns that both rows have, scaled up to all of the columns."""

import math

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.search.metrics.base import Axes, Gaps, TreeMetric
from nearwise.search.metrics.sums import LANES, Term, root_of_powers
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.values import DOUBLE, Pointer, Value


class NanEuclidean(TreeMetric):
    """Rows that share no column are infinitely far apart.

    Its one parameter is the factor that brings the widest column's range to 1. Estimates are the
    root of the mean squared gap, whose rounding error no count of missing values can enlarge.
    """

    name, encoding, serves_tables = "nan_euclidean", "mixed", False
    scales_columns, accumulators, measure_cost, estimate_cost = True, 2, 2, 5

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        if categorical.any():
            raise NearwiseError("nan_euclidean has no categorical columns. Use 'gower'.")
        half = np.fmax.reduce(np.fmax.reduce(points) / 2 - np.fmin.reduce(points) / 2, initial=0)
        return cls(points.shape[1], np.array([0.5 / np.clip(half or 1, 1e-300, 1e300)]))

    def measure(self, a: Pointer, b: Pointer) -> Value:
        shared = Var(0)

        def total(shrink: Term) -> Value:
            squares = Var(a.full(0, LANES))
            shared.set(0)
            with vector_loop(self.width, LANES) as (first, inside):
                gaps = shrink(a[first, inside] - b[first, inside])
                squares.add((gaps * gaps).max(0))  # the gap from a missing value is NaN
                shared.add((inside & gaps.equals(gaps)).count())
            return squares.reduce(Value.__add__)

        length = root_of_powers(a, b, self.width, total, lambda squares: squares.call("sqrt"))
        stretch: Value = (self.width.to(DOUBLE) / shared).call("sqrt")
        return (length * stretch).where(shared > 0, np.inf)

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        totals, counts = [Var(zero) for zero in zeros], [Var(zero) for zero in zeros]
        with loop(*axes) as axis:
            for total, count, gap in zip(totals, counts, gaps(axis), strict=True):
                present = gap.equals(gap)
                total.set(gap.fma(gap, total).where(present, total))
                count.set((count + 1).where(present, count))
        pairs = zip(totals, counts, strict=True)
        return [(total / count).call("sqrt").where(count > 0, np.inf) for total, count in pairs]

    def radius_length(self, radius: float) -> float:
        return radius * float(self.parameters[0]) / math.sqrt(self.width)

    def column_scaling(self, points: Floats) -> tuple[Floats, Floats]:
        return np.nan_to_num(np.fmin.reduce(points)), np.full(self.width, self.parameters[0])
