"""Principal axes, found and applied without BLAS, whose threads would not obey `set_threads`."""

import math

import numpy as np
from numba import types

from nearwise.arrays import Floats
from nearwise.runtime.compiling import kernel
from nearwise.search.vectors import Value, Variable, at, emitted, loop, raw

# The most by which a product of two axes may differ from 0 or 1. The margins allow for it.
SKEW = 1e-12

_ROUNDS = 3


def principal_axes(sample: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Orthonormal columns that roughly follow the widest spread, and the sum of squares along each.

    They come from a few rounds of subspace iteration: rough axes cost speed, never exactness.
    """
    by_column, squares = np.ascontiguousarray(sample.T), np.square(sample).sum(axis=0)
    axes = np.zeros((count, len(squares)))
    axes[np.arange(count), np.argsort(-squares)[:count]] = 1
    ridge = 1e-9 * squares.sum() + 1e-100  # keeps the axes apart where the sample has no spread
    for _ in range(_ROUNDS):
        axes = product(product(axes, by_column), sample) + ridge * axes
        _orthonormalise(axes)
    along = np.square(product(axes, by_column)).sum(axis=1)
    order = np.argsort(-along)
    columns = np.ascontiguousarray(axes[order].T)
    skew = np.abs(product(axes[order], columns) - np.eye(count)).max()
    return (columns, along[order]) if skew <= SKEW else None


def product(left: Floats, right: Floats) -> Floats:
    out = np.empty((len(left), right.shape[1]))
    _product(left, right, out)
    return out


@kernel
def _product(left: Floats, right: Floats, out: Floats) -> None:
    multiply(raw(left), raw(right), raw(out), len(left), len(right), out.shape[1], out.shape[1])


@emitted()
def multiply(
    left: Value, right: Value, out: Value, rows: Value, inner: Value, columns: Value, stride: Value
) -> None:
    """A float64 matrix product, into rows of `out` that lie `stride` apart."""
    lanes = 2 * right.register_lanes
    with loop(0, rows, 4) as first, loop(0, columns, lanes) as column:
        tile = [(first + step).min(rows - 1) for step in range(4)]
        inside = column.lane_numbers(lanes) < columns
        sums = [Variable(right[0].like(0).spread(lanes)) for _ in tile]
        with loop(0, inner) as step:
            factors = (right + step * columns + column).load_where(inside, 0)
            for row, total in zip(tile, sums, strict=True):
                total.value = factors.times_plus(left[row * inner + step], total.value)
        for row, total in zip(tile, sums, strict=True):
            (out + row * stride + column).store_where(inside, total.value)


@kernel
def _orthonormalise(axes: Floats) -> None:
    width = axes.shape[1]
    for number in range(len(axes)):
        axis = at(raw(axes), number * width)
        for _ in range(2):  # the second pass removes what rounding left of the first
            for earlier in range(number):
                other = at(raw(axes), earlier * width)
                _blend(axis, 1.0, other, -dot(axis, other, width), width)
        _blend(axis, 1 / math.sqrt(dot(axis, axis, width)), axis, 0.0, width)


@emitted(types.float64)
def dot(a: Value, b: Value, width: Value) -> Value:
    lanes = a.register_lanes
    total = Variable(a[0].like(0).spread(lanes))
    with loop(0, width, lanes) as column:
        inside = column.lane_numbers(lanes) < width
        factors = [(row + column).load_where(inside, 0) for row in (a, b)]
        total.value = factors[0].times_plus(factors[1], total.value)
    return total.value.reduce(Value.__add__)


@emitted()
def _blend(a: Value, of_a: Value, b: Value, of_b: Value, width: Value) -> None:
    lanes = a.register_lanes
    with loop(0, width, lanes) as column:
        inside = column.lane_numbers(lanes) < width
        own, other = ((row + column).load_where(inside, 0) for row in (a, b))
        (a + column).store_where(inside, own * of_a + other * of_b)
