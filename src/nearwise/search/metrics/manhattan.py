"""Manhattan distance: the sum of the gaps."""

from nearwise.search.metrics.base import BOTH_FLOATS, Axes, Gaps, TreeMetric
from nearwise.search.metrics.sums import accumulate, reduce_gaps
from nearwise.search.simd.values import Pointer, Value


class Manhattan(TreeMetric):
    name, power = "manhattan", 1.0
    given_types = BOTH_FLOATS

    def measure(self, a: Pointer, b: Pointer) -> Value:
        return reduce_gaps(a, b, self.width, abs)

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        return accumulate(axes, gaps, zeros, lambda total, gap: total + abs(gap))
