"""Parts of the vector kernels that learn and predict. `nearwise.search.simd` explains the style."""

import math
from collections.abc import Callable

from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.values import INT32, SINGLE, TILE_VECTORS, Pointer, Value

_TILE_ROWS = 6
_LARGEST_POWER = 40.0  # products of smaller results could be denormal numbers, which are slow
_ROUGH_LOG_2 = 0.693359375  # so short that its multiples are exact


def exp(values: Value) -> Value:
    """Of float32 numbers, to their own precision, once they are cut to a safe range."""
    values = values.max(-_LARGEST_POWER).min(_LARGEST_POWER)
    twos = (values * math.log2(math.e)).call("rint")
    rest = twos.fma(_ROUGH_LOG_2 - math.log(2), twos.fma(-_ROUGH_LOG_2, values))
    series = rest.like(1 / math.factorial(7))
    for power in reversed(range(7)):
        series = series.fma(rest, 1 / math.factorial(power))
    return (series.bitcast(INT32) + (twos.to(INT32) << 23)).bitcast(SINGLE)


def product(
    left: Pointer,
    shape: tuple[Value, Value],
    right: Pointer,
    store: Callable[[Value, Value], None],
    transposed: bool = False,
) -> None:
    """Give `store` each vector of `left @ right`, after its flat position.

    `shape` is that of the left side as it is multiplied. The right side has whole tiles of columns.
    """
    (rows, inner), columns, block = shape, right.shape[1], TILE_VECTORS * right.lanes
    down, across = (1, rows) if transposed else (inner, 1)
    with loop(0, columns, block) as column, loop(0, rows, _TILE_ROWS) as first:
        starts = [left + (first + step).min(rows - 1) * down for step in range(_TILE_ROWS)]
        sums = [Var(right.full(0, block)) for _ in starts]
        with loop(0, inner) as position:
            factors = (right + position * columns + column).load(block)
            for start, total in zip(starts, sums, strict=True):
                total.set(factors.fma(start[position * across], total))
        for step, total in enumerate(sums):
            with when(first + step < rows):
                store((first + step) * columns + column, total.now())


def sum_rows(matrix: Pointer, out: Pointer) -> None:
    rows, columns = matrix.shape
    with vector_loop(columns, TILE_VECTORS * matrix.lanes) as (first, inside):
        total = Var(matrix.full(0, inside.lanes))
        with loop(0, rows) as row:
            total.add(matrix[row * columns + first, inside])
        out[first, inside] = total
