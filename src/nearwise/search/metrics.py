"""The exact float64 distance between two rows: the one routine behind every answer.

Each metric is a class of its own, so that a kernel is compiled for it only when it is used.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from nearwise.arrays import Floats
from nearwise.search.compiling import (
    DOUBLE,
    Fields,
    Operand,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    vector_loop,
    when,
)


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

Term: TypeAlias = Callable[[Value], Value]
Combine: TypeAlias = Callable[[Value, Value], Value]

_SPECIAL: dict[float, Callable[[int], Metric]] = {1: Manhattan, 2: Euclidean, math.inf: Chebyshev}

# Fixed, so that sums are added in the same order on every processor.
_LANES = 8
# Below this, a sum of powers may have lost digits to underflow.
SMALLEST_SAFE_SUM = 1e-280


def minkowski_metric(power: float, width: int) -> Metric:
    return _SPECIAL[power](width) if power in _SPECIAL else Minkowski(width, power)


def is_squared(metric: Metric) -> bool:
    """Whether estimates are sums of squares, which can be rotated and made from dot products."""
    return isinstance(metric, (Euclidean, Cosine))


def effort(metric: Metric) -> int:
    """Roughly what an estimate costs per coordinate, in multiplications."""
    return {Euclidean: 1, Cosine: 1, Minkowski: 20, Gower: 6}.get(type(metric), 3)


def measure(metric: Fields, query: Pointer, points: Pointer, lists: Fields, n: Value) -> None:
    """Emit the distances from a query to the first `n` points of the new list."""
    named, out = lists.new_points, lists.new_distances

    def one_by_one(start: Operand, stop: Value) -> None:
        with loop(start, stop) as entry:
            point = points + named[entry] * metric.width
            out[entry] = _MEASURES[type(metric)](metric, query, point)

    if _MEASURES[type(metric)] is not _euclidean:
        one_by_one(0, n)
        return
    with loop(0, n, 4) as first:  # the same bits as one by one, for a quarter of the square roots
        rows = [points + named[(first + step).min(n - 1)] * metric.width for step in range(4)]
        _prefetch_rows(points, named, first + 8, n, metric.width)
        squares = _four_totals(_lane_totals(query, rows, metric.width, lambda gap: gap * gap))
        out[first] = squares.call("sqrt")
        with when(_is_unsafe(squares).bits() > 0):
            one_by_one(first, (first + 4).min(n))


def _prefetch_rows(points: Pointer, named: Pointer, first: Value, n: Value, width: Value) -> None:
    with when((width > 2 * _LANES) & (first + 4 <= n)):
        rows = [points + named[first + step] * width for step in range(4)]
        with loop(0, width, _LANES) as column:
            for row in rows:
                (row + column).prefetch()


def _lane_totals(
    a: Pointer, rows: list[Pointer], width: Value, term: Term, combine: Combine = Value.__add__
) -> list[Variable]:
    whole = width & -_LANES
    tail = whole.counting(_LANES) < width
    last = (a + whole).load_where(tail)
    totals = [Variable(term(last - (b + whole).load_where(tail))) for b in rows]
    with loop(0, whole, _LANES) as column:
        for total, b in zip(totals, rows, strict=True):
            total.set(combine(total, term((a + column).load(_LANES) - (b + column).load(_LANES))))
    return totals


def _four_totals(totals: list[Variable]) -> Value:
    """Four vectors summed at once, each in the order of `Value.reduce`."""

    def halved(a: Value, b: Value, half: int) -> Value:
        low = [lane for lane in range(2 * _LANES) if not lane & half]
        return a.pick(low, b) + a.pick([lane + half for lane in low], b)

    pairs = halved(halved(totals[0], totals[1], 4), halved(totals[2], totals[3], 4), 2)
    return halved(pairs, pairs, 1).pick(range(4))


def _fold(
    a: Pointer, b: Pointer, width: Value, term: Term, combine: Combine = Value.__add__
) -> Value:
    return _lane_totals(a, [b], width, term, combine)[0].reduce(combine)


def _is_unsafe(powers: Value) -> Value:
    return (powers <= SMALLEST_SAFE_SUM) | powers.equals(np.inf)


def _manhattan(metric: Fields, a: Pointer, b: Pointer) -> Value:
    return _fold(a, b, metric.width, abs)


def _chebyshev(metric: Fields, a: Pointer, b: Pointer) -> Value:
    return _fold(a, b, metric.width, abs, Value.max)


def _euclidean(metric: Fields, a: Pointer, b: Pointer) -> Value:
    def total(shrink: Term) -> Value:
        return _fold(a, b, metric.width, lambda gap: shrink(gap) * shrink(gap))

    return _root_of_powers(metric, a, b, total, lambda squares: squares.call("sqrt"))


def _minkowski(metric: Fields, a: Pointer, b: Pointer) -> Value:
    def total(shrink: Term) -> Value:
        powers = Variable(0.0)
        with loop(0, metric.width) as column:
            powers.add(shrink(abs(a[column] - b[column])).call("pow", metric.power))
        return powers

    inverse = constant(1.0) / metric.power
    return _root_of_powers(metric, a, b, total, lambda powers: powers.call("pow", inverse))


def _root_of_powers(
    metric: Fields,
    a: Pointer,
    b: Pointer,
    total: Callable[[Term], Value],
    root: Term,
) -> Value:
    """Where the powers overflow or underflow, the gaps are taken relative to the largest."""
    powers = total(lambda gap: gap)
    distance = Variable(root(powers))
    with when(_is_unsafe(powers)):
        largest = _chebyshev(metric, a, b)
        with when((largest > 0) & (largest < np.inf)):
            distance.set(largest * root(total(lambda gap: gap / largest)))
    return distance.now()


def _cosine(metric: Fields, a: Pointer, b: Pointer) -> Value:
    """Half the squared chord: 1 - cos, without the cancellation that parts a row from its copy."""
    half_chord = _fold(a, b, metric.width, lambda gap: gap * gap) * 0.5
    return half_chord.min(2).where(a[metric.width - 1].equals(b[metric.width - 1]), 1)


def _gower(metric: Fields, a: Pointer, b: Pointer) -> Value:
    total, shared = Variable(a.filled(0, _LANES)), Variable(0)
    with vector_loop(metric.width, _LANES) as (first, inside):
        gaps = abs((a + first).load_where(inside) - (b + first).load_where(inside))
        ranges, present = (metric.ranges + first).load_where(inside), inside & gaps.equals(gaps)
        total.add((gaps / ranges).where(ranges > 0, gaps.min(1)).where(present, 0))
        shared.add(present.count())
    return (total.reduce(Value.__add__) / shared.to(DOUBLE)).where(shared > 0, 1)


_MEASURES: dict[type, Callable[[Fields, Pointer, Pointer], Value]] = {
    Euclidean: _euclidean,
    Manhattan: _manhattan,
    Chebyshev: _chebyshev,
    Minkowski: _minkowski,
    Cosine: _cosine,
    Gower: _gower,
}
