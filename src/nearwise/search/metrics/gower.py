"""Gower's distance: the mean of a term per column, over the columns that both rows have."""

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.search.metrics.base import Axes, Gaps, TreeMetric
from nearwise.search.metrics.sums import LANES
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.values import DOUBLE, Pointer, Value, constant


class Gower(TreeMetric):
    """Its parameters are the columns' ranges, with 0 for a column that is compared by equality."""

    name, encoding, learns_scales = "gower", "mixed", True
    scales_columns, accumulators, estimate_cost = True, 2, 6
    levels: dict[int, Floats]  # of each column that is compared by equality

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        metric = cls(points.shape[1], ranges := _ranges(points, categorical))
        metric.levels = {int(c): np.unique(points[:, c]) for c in np.flatnonzero(ranges == 0)}
        return metric

    def prepare(self, rows: Floats) -> Floats:
        """Levels are numbered, with -1 for an unseen one, so unequal ones are 1 or more apart."""
        for column, levels in self.levels.items():
            values = rows[:, column]
            places = np.searchsorted(levels, values).clip(max=len(levels) - 1)
            codes = np.where(levels[places] == values, places, -1)
            rows[:, column] = np.where(np.isnan(values), np.nan, codes)
        return rows

    def restore(self, points: Floats) -> Floats:
        rows = points.copy()
        for column, levels in self.levels.items():
            present = ~np.isnan(points[:, column])
            rows[present, column] = levels[points[present, column].astype(np.int64)]
        return rows

    def measure(self, a: Pointer, b: Pointer) -> Value:
        total, shared = Var(a.full(0, LANES)), Var(0)
        with vector_loop(self.width, LANES) as (first, inside):
            gaps = abs(a[first, inside] - b[first, inside])
            ranges, present = self.parameters[first, inside], inside & gaps.equals(gaps)
            total.add((gaps / ranges).where(ranges > 0, gaps.min(1)).where(present, 0))
            shared.add(present.count())
        return (total.reduce(Value.__add__) / shared.to(DOUBLE)).where(shared > 0, 1)

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        totals, counts = [Var(zero) for zero in zeros], [Var(zero) for zero in zeros]
        with loop(*axes) as axis:
            cap = zeros[0].like(constant(np.inf).where(self.parameters[axis] > 0, 1))
            for total, count, gap in zip(totals, counts, gaps(axis), strict=True):
                present = gap.equals(gap)  # the gap from a missing value is NaN
                total.set((total + abs(gap).min(cap)).where(present, total))
                count.set((count + 1).where(present, count))
        pairs = zip(totals, counts, strict=True)
        return [(total / count).where(count > 0, 1) for total, count in pairs]

    def column_scaling(self, points: Floats) -> tuple[Floats, Floats]:
        numeric = self.parameters > 0
        lowest = np.where(numeric, np.fmin.reduce(points), 0)
        return lowest, 1 / np.where(numeric, self.parameters, 1)

    def column_terms(self, queries: Floats, points: Floats) -> Floats:
        gaps, numeric = np.abs(points / 2 - queries / 2), self.parameters > 0
        terms = np.where(numeric, gaps, np.sign(gaps) / 2) / np.where(numeric, self.parameters, 1)
        return np.nan_to_num(terms)


def _ranges(points: Floats, categorical: Flags) -> Floats:
    """A column of numbers that never varies has no range to divide by: it counts as a category."""
    with np.errstate(over="ignore"):
        ranges: Floats = np.fmax.reduce(points) - np.fmin.reduce(points)
    ranges[categorical | np.isnan(ranges)] = 0
    extreme = np.flatnonzero((ranges > 1e300) | ((ranges > 0) & (ranges < 1e-300)))
    if len(extreme):
        raise NearwiseError(
            f"Column {extreme[0]} has a range of {ranges[extreme[0]]:g}, and gower can divide only "
            "by one from 1e-300 to 1e300. Rescale the column."
        )
    return ranges
