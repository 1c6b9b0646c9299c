"""General building blocks for vector kernels."""

import functools

import numpy as np
from llvmlite import ir

from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.values import Operand, Pointer, Value

TRANSPOSED = 8  # the rows and columns that `transpose` turns at once


def copy(source: Pointer, out: Pointer, n: Value) -> None:
    with vector_loop(n, source.lanes) as (first, inside):
        out[first, inside] = source[first, inside]


def dot(a: Pointer, b: Pointer, width: Value) -> Value:
    total = Var(a.full(0))
    with vector_loop(width, a.lanes) as (first, inside):
        total.set(a[first, inside].fma(b[first, inside], total))
    return total.reduce(Value.__add__)


def matmul(left: Pointer, rows: Value, right: Pointer, out: Pointer, stride: Value) -> None:
    """A float64 matrix product, into rows of `out` that lie `stride` apart."""
    inner, columns = right.shape
    with vector_loop(columns, 2 * right.lanes) as (column, inside), loop(0, rows, 4) as first:
        tile = [(first + step).min(rows - 1) for step in range(4)]
        sums = [Var(right.full(0, inside.lanes)) for _ in tile]
        with loop(0, inner) as step:
            factors = right[step * columns + column, inside]
            for row, total in zip(tile, sums, strict=True):
                total.set(factors.fma(left[row * inner + step], total))
        for row, total in zip(tile, sums, strict=True):
            out[row * stride + column, inside] = total


def transpose(rows: list[Pointer], size: Value, block: Pointer, stride: Operand) -> None:
    """Store TRANSPOSED rows column by column, `stride` apart. It overwrites one column more."""
    with vector_loop(size, TRANSPOSED) as (first, inside):
        for step, values in enumerate(transposed([row[first, inside] for row in rows])):
            block[(first + step).min(size) * stride] = values


def transposed(square: list[Value]) -> list[Value]:
    """As many vectors as each has lanes, with rows and columns exchanged."""
    n = len(square)
    zipped = [lane + side for lane in range(n) for side in (0, n)]
    for _ in range(n.bit_length() - 1):
        pairs = zip(square[: n // 2], square[n // 2 :], strict=True)
        square = [a.shuffle(part, b) for a, b in pairs for part in (zipped[:n], zipped[n:])]
    return square


def log2(value: Value) -> Value:
    """Approximate: within 2e-4, for a positive value."""
    integer, fraction_bits, one = _float_layout(value)
    bits = value.bitcast(integer)
    fraction = ((bits & (1 << fraction_bits) - 1) | one).bitcast(value.element)
    exponent = ((bits >> fraction_bits) - (one >> fraction_bits)).to(value.element)
    return _polynomial(fraction - 1.5, _fitted(np.log2, 1.5, 4)) + exponent


def exp2(value: Value) -> Value:
    """Approximate: within a relative 2e-4, where the result is a normal number."""
    integer, fraction_bits, _ = _float_layout(value)
    nearest = value.call("rint")
    bits = _polynomial(value - nearest, _fitted(np.exp2, 0.0, 3)).bitcast(integer)
    return (bits + (nearest.to(integer) << fraction_bits)).bitcast(value.element)


@functools.cache
def _fitted(function: np.ufunc, middle: float, degree: int) -> list[float]:
    """Coefficients, lowest first, for `function(middle + x)` with x from -1/2 to 1/2."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: function(middle + x), degree, [-0.5, 0.5]
    )
    return [float(term) for term in series.convert(kind=np.polynomial.Polynomial).coef]


def _polynomial(x: Value, coefficients: list[float]) -> Value:
    highest, *rest = map(x.like, reversed(coefficients))
    return functools.reduce(lambda total, term: total.fma(x, term), rest, highest)


def _float_layout(value: Value) -> tuple[ir.IntType, int, int]:
    """The integer type of the same size, the bits of the fraction, and the bits of 1.0."""
    limits = value.limits
    return ir.IntType(limits.bits), limits.nmant, (limits.maxexp - 1) << limits.nmant
