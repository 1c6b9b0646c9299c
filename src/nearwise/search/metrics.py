"""The exact float64 distance between two rows: the one routine behind every answer.

Each metric is a class of its own, so numba compiles a kernel for it only when it is used.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.extending import overload

from nearwise.arrays import Floats
from nearwise.runtime.compiling import helper
from nearwise.search.vectors import Pointer, Value, Variable, emitted, loop


class Euclidean(NamedTuple):
    width: int


class Manhattan(NamedTuple):
    width: int


class Chebyshev(NamedTuple):
    width: int


class Minkowski(NamedTuple):
    width: int
    power: float


class Cosine(NamedTuple):
    """Between rows of length 1, whose last column is 1 for a zero vector and 0 for the rest."""

    width: int


class Gower(NamedTuple):
    width: int
    ranges: Floats  # 0 for a column that is compared by equality


Metric: TypeAlias = Euclidean | Manhattan | Chebyshev | Minkowski | Cosine | Gower

# Fixed, so that sums are added in the same order on every processor.
_LANES = 8
# Below this, a sum of powers may have lost digits to underflow.
_SMALLEST_SAFE_SUM = 1e-280


def minkowski_metric(power: float, width: int) -> Metric:
    special = {1.0: Manhattan, 2.0: Euclidean, math.inf: Chebyshev}.get(power)
    return Minkowski(width, power) if special is None else special(width)  # type: ignore[no-any-return]


def measure(metric: Any, a: Pointer, b: Pointer) -> float:
    """The distance between two rows. Only kernels call it."""
    raise NotImplementedError


@overload(measure, jit_options={"fastmath": False, "error_model": "numpy"})  # type: ignore[untyped-decorator]
def _measure_for(metric, a, b):  # type: ignore[no-untyped-def]
    chosen = _MEASURES[metric.instance_class]
    return lambda metric, a, b: chosen(metric, a, b)


def _folded(term: Callable[[Value], Value], combine: Callable[[Value, Value], Value]) -> Any:
    def fold(a: Value, b: Value, width: Value) -> Value:
        whole = width & -_LANES
        tail = whole.lane_numbers(_LANES) < width
        total = Variable(term((a + whole).load_where(tail, 0) - (b + whole).load_where(tail, 0)))
        with loop(0, whole, _LANES) as column:
            gaps = (a + column).load(_LANES) - (b + column).load(_LANES)
            total.value = combine(total.value, term(gaps))
        return total.value.reduce(combine)

    return emitted(types.float64)(fold)


sum_of_squares = _folded(lambda gap: gap * gap, Value.__add__)
_sum_of_gaps = _folded(abs, Value.__add__)
_largest_gap = _folded(abs, Value.max)


@helper
def _rescaled(a: Pointer, b: Pointer, width: int, power: float) -> float:
    """A Minkowski distance whose powers would overflow or underflow."""
    largest: float = _largest_gap(a, b, width)
    if largest == 0 or largest == np.inf:
        return largest
    total = 0.0
    for column in range(width):
        total += (abs(a[column] - b[column]) / largest) ** power
    return largest * math.pow(total, 1 / power)


@helper
def _euclidean(metric: Euclidean, a: Pointer, b: Pointer) -> float:
    total = sum_of_squares(a, b, metric.width)
    if _SMALLEST_SAFE_SUM < total < np.inf:
        return math.sqrt(total)
    return _rescaled(a, b, metric.width, 2.0)


@helper
def _manhattan(metric: Manhattan, a: Pointer, b: Pointer) -> Any:
    return _sum_of_gaps(a, b, metric.width)


@helper
def _chebyshev(metric: Chebyshev, a: Pointer, b: Pointer) -> Any:
    return _largest_gap(a, b, metric.width)


@helper
def _minkowski(metric: Minkowski, a: Pointer, b: Pointer) -> float:
    total = 0.0
    for column in range(metric.width):
        total += abs(a[column] - b[column]) ** metric.power
    if _SMALLEST_SAFE_SUM < total < np.inf:
        return math.pow(total, 1 / metric.power)
    return _rescaled(a, b, metric.width, metric.power)


@helper
def _cosine(metric: Cosine, a: Pointer, b: Pointer) -> Any:
    # Half the squared chord: 1 - cos without the cancellation that parts a row from its copy.
    if a[metric.width - 1] != b[metric.width - 1]:
        return 1.0
    return min(sum_of_squares(a, b, metric.width) / 2, 2.0)


@helper
def _gower(metric: Gower, a: Pointer, b: Pointer) -> float:
    total, shared = 0.0, 0
    for column in range(metric.width):
        gap, span = abs(a[column] - b[column]), metric.ranges[column]
        if not math.isnan(gap):
            total += gap / span if span > 0 else 1.0 * (gap > 0)
            shared += 1
    return total / shared if shared else 1.0


_MEASURES: dict[type, Callable[..., float]] = {
    Euclidean: _euclidean,
    Manhattan: _manhattan,
    Chebyshev: _chebyshev,
    Minkowski: _minkowski,
    Cosine: _cosine,
    Gower: _gower,
}


def effort(metric: Metric) -> int:
    """Roughly what an estimate costs per coordinate, in multiplications."""
    return {Euclidean: 1, Cosine: 1, Minkowski: 20, Gower: 6}.get(type(metric), 3)
