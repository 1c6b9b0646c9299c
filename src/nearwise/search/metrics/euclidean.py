"""Euclidean distance: the straight line."""

from nearwise.search.metrics.base import BOTH_FLOATS, Axes, Gaps, TreeMetric
from nearwise.search.metrics.sums import (
    LANES,
    Term,
    accumulate,
    is_unsafe,
    lane_totals,
    reduce_gaps,
    root_of_powers,
)
from nearwise.search.simd.control_flow import Var, loop, when
from nearwise.search.simd.values import PREFETCH_AHEAD, Pointer, Value, bytes_of

_LONG_LIST = 4096  # one so long is likely to be all the points in their order


class Euclidean(TreeMetric):
    name, power = "euclidean", 2.0
    squared, estimate_cost = True, 1
    given_types, screened_by = BOTH_FLOATS, "gaps"

    def screen_key(self, distance: Value, query: Pointer, unit: Value) -> Value:
        return (distance * unit) * (distance * unit) * 0.5

    def measure(self, a: Pointer, b: Pointer) -> Value:
        def total(shrink: Term) -> Value:
            return reduce_gaps(a, b, self.width, lambda gap: shrink(gap) * shrink(gap))

        return root_of_powers(a, b, self.width, total, lambda squares: squares.call("sqrt"))

    def measure_list(
        self, query: Pointer, points: Pointer, listed: Pointer, n: Value, out: Pointer
    ) -> None:
        """Four at a time: the same bits as one by one, for a quarter of the square roots."""
        stride = points.shape[1]
        with loop(0, n, 4) as first:
            rows = [points + listed[(first + step).min(n - 1)] * stride for step in range(4)]
            with when((self.width > 2 * LANES) & (first + 12 <= n)):
                _prefetch_four(points, listed + first + 8, stride)
            with when(n >= _LONG_LIST):
                for row in rows:
                    (row + PREFETCH_AHEAD).prefetch()
            squares = _four_totals(lane_totals(query, rows, self.width, lambda gap: gap * gap))
            out[first] = squares.call("sqrt")
            with when(is_unsafe(squares).to_bits() > 0):
                super().measure_list(query, points, listed + first, (n - first).min(4), out + first)

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        return accumulate(axes, gaps, zeros, lambda total, gap: gap.fma(gap, total))


def _prefetch_four(points: Pointer, listed: Pointer, width: Value) -> None:
    rows = [points + listed[step] * width for step in range(4)]
    with loop(0, width, 64 // bytes_of(points.element)) as column:
        for row in rows:
            (row + column).prefetch()


def _four_totals(totals: list[Var]) -> Value:
    """Four vectors summed at once, each in the order of `Value.reduce`."""

    def halved(a: Value, b: Value, half: int) -> Value:
        low = [lane for lane in range(2 * LANES) if not lane & half]
        return a.shuffle(low, b) + a.shuffle([lane + half for lane in low], b)

    pairs = halved(halved(totals[0], totals[1], 4), halved(totals[2], totals[3], 4), 2)
    return halved(pairs, pairs, 1).shuffle(range(4))
