"""Principal axes, found and applied without BLAS, whose threads would not obey `set_threads`."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.search.compiling import (
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    vector_kernel,
    vector_loop,
)

# The most by which a product of two axes may differ from 0 or 1. The margins allow for it.
SKEW = 1e-12

_ROUNDS = 3


def principal_axes(sample: Floats, count: int) -> Floats | None:
    """Orthonormal columns that roughly follow the widest spread, widest first.

    They come from a few rounds of subspace iteration: rough axes cost speed, never exactness.
    """
    squares = np.einsum("ij,ij->j", sample, sample)
    axes = np.zeros((count, len(squares)))
    axes[np.arange(count), np.argsort(-squares)[:count]] = 1
    ridge = 1e-9 * squares.sum() + 1e-100  # keeps the axes apart where the sample has no spread
    for _ in range(_ROUNDS):
        along = product(sample, axes.T)
        axes = product(along.T, sample) + ridge * axes
        _orthonormalise(axes)
    axes = axes[np.argsort(-np.einsum("ij,ij->j", along, along))]
    skew = np.abs(product(axes, axes.T) - np.eye(count)).max()
    return np.ascontiguousarray(axes.T) if skew <= SKEW else None


def product(left: Floats, right: Floats) -> Floats:
    out = np.empty((len(left), right.shape[1]))
    _product(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


@vector_kernel
def _product(left: Pointer, right: Pointer, out: Pointer) -> None:
    multiply(left, left.shape[0], right, out, out.shape[1])


def multiply(left: Pointer, rows: Value, right: Pointer, out: Pointer, stride: Value) -> None:
    """A float64 matrix product, into rows of `out` that lie `stride` apart."""
    inner, columns = right.shape
    with vector_loop(columns, 2 * right.lanes) as (column, inside), loop(0, rows, 4) as first:
        tile = [(first + step).min(rows - 1) for step in range(4)]
        sums = [Variable(right.filled(0, inside.lanes)) for _ in tile]
        with loop(0, inner) as step:
            factors = (right + step * columns + column).load_where(inside)
            for row, total in zip(tile, sums, strict=True):
                total.set(factors.times_plus(left[row * inner + step], total))
        for row, total in zip(tile, sums, strict=True):
            (out + row * stride + column).store_where(inside, total)


@vector_kernel
def _orthonormalise(axes: Pointer) -> None:
    count, width = axes.shape
    with loop(0, count) as number:
        axis = axes + number * width
        # The second pass removes what rounding left of the first.
        with loop(0, 2), loop(0, number) as earlier:
            other = axes + earlier * width
            _add_multiple(axis, other, dot(axis, other, width) * -1, width)
        shrink = constant(1.0) / dot(axis, axis, width).call("sqrt")
        with vector_loop(width, axes.lanes) as (first, inside):
            (axis + first).store_where(inside, (axis + first).load_where(inside) * shrink)


def dot(a: Pointer, b: Pointer, width: Value) -> Value:
    total = Variable(a.filled(0))
    with vector_loop(width, a.lanes) as (first, inside):
        total.set((a + first).load_where(inside).times_plus((b + first).load_where(inside), total))
    return total.reduce(Value.__add__)


def _add_multiple(a: Pointer, b: Pointer, factor: Value, width: Value) -> None:
    with vector_loop(width, a.lanes) as (first, inside):
        own, other = ((row + first).load_where(inside) for row in (a, b))
        (a + first).store_where(inside, other.times_plus(factor, own))
