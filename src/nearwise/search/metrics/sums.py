"""The loops over columns that the distances' vector code shares."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nearwise.search.metrics.base import Axes, Gaps
from nearwise.search.simd.control_flow import Var, loop, when
from nearwise.search.simd.values import Pointer, Value

Term: TypeAlias = Callable[[Value], Value]
Combine: TypeAlias = Callable[[Value, Value], Value]

# Fixed, so that sums are added in the same order on every processor.
LANES = 8
# Below this, a sum of powers may have lost digits to underflow.
SMALLEST_SAFE_SUM = 1e-280


def lane_totals(
    a: Pointer, rows: list[Pointer], width: Value, term: Term, combine: Combine = Value.__add__
) -> list[Var]:
    """For each row, a vector of partial sums of `term` over its gaps from `a`."""
    whole = width & -LANES
    tail = whole.arange(LANES) < width
    last = a[whole, tail]
    totals = [Var(term(last - b[whole, tail])) for b in rows]
    with loop(0, whole, LANES) as column:
        for total, b in zip(totals, rows, strict=True):
            total.set(combine(total, term((a + column).load(LANES) - (b + column).load(LANES))))
    return totals


def reduce_gaps(
    a: Pointer, b: Pointer, width: Value, term: Term, combine: Combine = Value.__add__
) -> Value:
    return lane_totals(a, [b], width, term, combine)[0].reduce(combine)


def is_unsafe(powers: Value) -> Value:
    return (powers <= SMALLEST_SAFE_SUM) | powers.equals(np.inf)


def root_of_powers(
    a: Pointer, b: Pointer, width: Value, total: Callable[[Term], Value], root: Term
) -> Value:
    """Where the powers overflow or underflow, the gaps are taken relative to the largest."""
    powers = total(lambda gap: gap)
    distance = Var(root(powers))
    with when(is_unsafe(powers)):
        largest = reduce_gaps(a, b, width, lambda gap: abs(gap).max(0), Value.max)  # NaN is 0
        with when((largest > 0) & (largest < np.inf)):
            distance.set(largest * root(total(lambda gap: gap / largest)))
    return distance.now()


def accumulate(axes: Axes, gaps: Gaps, firsts: list[Value], step: Combine) -> list[Value]:
    """For estimates: each total becomes `step(total, gap)` at every axis."""
    totals = [Var(first) for first in firsts]
    with loop(*axes) as axis:
        for total, gap in zip(totals, gaps(axis), strict=True):
            total.set(step(total, gap))
    return [total.now() for total in totals]
