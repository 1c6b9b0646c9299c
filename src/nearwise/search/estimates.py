"""Each distance as vector code over rounded coordinates, for leaves and boxes alike.

`gaps(axis)` emits the differences along one axis, a vector for each register of the tile.
"""

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from llvmlite import ir

from nearwise.search.compiling import Fields, Operand, Pointer, Value, Variable, constant, loop
from nearwise.search.metrics import Chebyshev, Gower, Manhattan, Minkowski

# A bound on the relative error that approximate powers leave in a Minkowski estimate.
POWER_ERROR = 5e-4

Gaps: TypeAlias = Callable[[Value], list[Value]]
Axes: TypeAlias = tuple[Operand, Operand]


def estimate(metric: Fields, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
    kind = type(metric)
    if kind is Minkowski:
        return _minkowski(metric.power, axes, gaps, zeros)
    if kind is Gower:
        return _gower(metric.ranges, axes, gaps, zeros)
    return _fold(axes, gaps, zeros, {Manhattan: _add, Chebyshev: _widen}.get(kind, _add_square))


def _fold(
    axes: Axes, gaps: Gaps, firsts: list[Value], step: Callable[[Value, Value], Value]
) -> list[Value]:
    totals = [Variable(first) for first in firsts]
    with loop(*axes) as axis:
        for total, gap in zip(totals, gaps(axis), strict=True):
            total.set(step(total, gap))
    return [total.now() for total in totals]


def _add_square(total: Value, gap: Value) -> Value:
    return gap.times_plus(gap, total)


def _add(total: Value, gap: Value) -> Value:
    return total + abs(gap)


def _widen(total: Value, gap: Value) -> Value:
    return abs(gap).max(total)


def _gower(ranges: Pointer, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
    """A gap of NaN is a missing value. Levels are numbered, so unequal ones are 1 or more apart."""
    totals, counts = [Variable(zero) for zero in zeros], [Variable(zero) for zero in zeros]
    with loop(*axes) as axis:
        cap = zeros[0].like(constant(np.inf).where(ranges[axis] > 0, 1))
        for total, count, gap in zip(totals, counts, gaps(axis), strict=True):
            present = gap.equals(gap)
            total.set((total + abs(gap).min(cap)).where(present, total))
            count.set((count + 1).where(present, count))
    pairs = zip(totals, counts, strict=True)
    return [(total / count).where(count > 0, 1) for total, count in pairs]


def _minkowski(power: Value, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
    """Gaps are taken relative to the largest, so that no power overflows."""
    power = power.min(1e6)  # a higher one changes the distance by less than POWER_ERROR
    tiny = math.sqrt(np.finfo(_float_type(zeros[0])).tiny)
    largest = _fold(axes, gaps, [zero + tiny for zero in zeros], _widen)
    shrink = [each.like(1) / each for each in largest]

    def shares(axis: Value) -> list[Value]:
        return [abs(gap) * factor for gap, factor in zip(gaps(axis), shrink, strict=True)]

    def add_power(total: Value, share: Value) -> Value:
        return total + _exp2((_log2(share) * power).min(0).max(-60))

    pairs = zip(largest, _fold(axes, shares, zeros, add_power), strict=True)
    return [each * _exp2(_log2(total.max(1)) / power) for each, total in pairs]


def _log2(value: Value) -> Value:
    whole, fraction_bits, one = _float_layout(value)
    bits = value.reinterpreted(whole)
    fraction = ((bits & (1 << fraction_bits) - 1) | one).reinterpreted(value.element)
    exponent = ((bits >> fraction_bits) - (one >> fraction_bits)).to(value.element)
    return _polynomial(fraction - 1.5, _fitted(np.log2, 1.5, 4)) + exponent


def _exp2(value: Value) -> Value:
    whole, fraction_bits, _ = _float_layout(value)
    nearest = value.call("rint")
    bits = _polynomial(value - nearest, _fitted(np.exp2, 0.0, 3)).reinterpreted(whole)
    return (bits + (nearest.to(whole) << fraction_bits)).reinterpreted(value.element)


@functools.cache
def _fitted(function: np.ufunc, middle: float, degree: int) -> list[float]:
    """Coefficients, lowest first, for `function(middle + x)` with x from -1/2 to 1/2."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: function(middle + x), degree, [-0.5, 0.5]
    )
    return [float(term) for term in series.convert(kind=np.polynomial.Polynomial).coef]


def _polynomial(x: Value, coefficients: list[float]) -> Value:
    highest, *rest = map(x.like, reversed(coefficients))
    return functools.reduce(lambda total, term: total.times_plus(x, term), rest, highest)


def _float_type(value: Value) -> type[np.float32 | np.float64]:
    return np.float32 if isinstance(value.element, ir.FloatType) else np.float64


def _float_layout(value: Value) -> tuple[ir.IntType, int, int]:
    """The integer type of the same size, the bits of the fraction, and the bits of 1.0."""
    limits = np.finfo(_float_type(value))
    return ir.IntType(limits.bits), limits.nmant, (limits.maxexp - 1) << limits.nmant
