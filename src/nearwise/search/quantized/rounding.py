"""Rows to bytes, and the terms that bound a distance from them. docs/search.md has the proof."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Singles
from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.base import PointReader
from nearwise.search.simd.byte_products import BYTE, STORED_OFFSET
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import Struct, dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, transpose
from nearwise.search.simd.values import (
    BUILDER,
    DOUBLE,
    INT32,
    REGISTER_BYTES,
    SINGLE,
    TILE_VECTORS,
    Pointer,
    Value,
    constant,
)

LANES = REGISTER_BYTES // 4
BLOCK = LANES * TILE_VECTORS  # points

# The rows of a block's terms.
SCALE, HALF_SQUARE, ERROR, LENGTH = range(4)
TERMS = 4

ROUNDING = 2.0**-20  # relative: more than float32 loses in a bound, with the tolerance for ties
# Between these sizes, no product of two terms leaves the range of float32.
SMALLEST, LARGEST = 1e-15, 1e15


class RoundedPoints(NamedTuple):
    codes: NDArray[np.int32]  # blocks x (groups of four columns, and a spare) x BLOCK
    terms: Singles  # blocks x TERMS x BLOCK
    center: Floats  # of the columns that are rounded
    unit: float  # the power of two by which centered rows are multiplied


class RoundedRow(NamedTuple):
    """What rounding did to one row. A row that is not `in_range` has bytes and terms of 0."""

    scale: Value  # the size of 1 in its bytes
    square: Value  # its squared length before rounding
    error: Value  # at least the length of what rounding removed
    length: Value  # at least its length, before and after rounding
    total: Value  # of its bytes
    in_range: Value


class Rounder:
    """Emits the rounding of rows. Like `scratch`, make it outside any loop or branch."""

    def __init__(self, rounded: Struct) -> None:
        self.rounded, self.width = rounded, rounded.center.shape[0]
        self.groups = (self.width + LANES - 1) // LANES * (LANES // 4)  # that `round` writes
        self.moved = scratch(DOUBLE, self.groups * 4)

    def round(self, row: Pointer, out: Pointer, offset: int, centered: bool = True) -> RoundedRow:
        """Fill `groups` 32-bit numbers of `out` with the row's bytes, each plus the offset."""
        largest, square = self._move(row, centered)
        in_range = largest <= LARGEST
        scale = (largest.where(in_range, 0) / 127).max(SMALLEST).to(SINGLE).to(DOUBLE)
        errors, totals = Var(self.moved.full(0, LANES)), Var(out.full(0, LANES))
        inverse = constant(1.0) / scale
        out = Pointer(BUILDER.get().bitcast(out.raw, BYTE.as_pointer()))
        with loop(0, self.width, LANES) as first:
            values = (self.moved + first).load(LANES).where(in_range, 0)
            steps = (values * inverse).call("rint")
            removed = steps.fma(scale * -1, values)
            errors.set(removed.fma(removed, errors))
            totals.add(steps.to(INT32))
            out[first] = steps.to(INT32) + offset
        square = square.where(in_range, 0)
        length = square.call("sqrt")
        error = errors.reduce(Value.__add__).call("sqrt") * (1 + ROUNDING) + SMALLEST
        total = totals.reduce(Value.__add__)
        return RoundedRow(scale, square, error, length + error, total, in_range)

    def _move(self, row: Pointer, centered: bool) -> tuple[Value, Value]:
        """Center and scale the row. Give its largest value and its squared length."""
        sizes, squares = (Var(self.moved.full(0, LANES)) for _ in range(2))
        with vector_loop(self.width, LANES) as (first, inside):
            values = row[first, inside].to(DOUBLE)
            if centered:
                values = (values - self.rounded.center[first, inside]) * self.rounded.unit
            self.moved[first] = values
            sizes.set(abs(values).max(sizes))
            squares.set(values.fma(values, squares))
        return sizes.reduce(Value.max), squares.reduce(Value.__add__)


@dispatch_by(lambda metric, points: (type(metric), points.dtype))
@vector_kernel
def round_points(
    metric: TreeMetric, points: Pointer, rounded: Struct, start: Value, stop: Value
) -> None:
    """Fill some of the blocks. The last one is padded with copies of the last point."""
    reader, rounder, last = PointReader(metric, points), Rounder(rounded), points.shape[0] - 1
    rows, groups = scratch(INT32, TRANSPOSED, rounder.groups), rounded.codes.shape[1] - 1
    with loop(start, stop) as block, loop(0, BLOCK, TRANSPOSED) as first:
        with loop(0, TRANSPOSED) as step:
            point = block * BLOCK + first + step
            reader.prefetch((point + 2).min(last))
            out = rows + rounder.groups * step
            row = rounder.round(reader.row(point.min(last)), out, STORED_OFFSET)
            terms = rounded.terms + block * TERMS * BLOCK + first + step
            half = row.square * (0.5 - ROUNDING if metric.screened_by == "gaps" else 0.0)
            terms[SCALE * BLOCK], terms[HALF_SQUARE * BLOCK] = row.scale, half
            terms[ERROR * BLOCK] = row.error.where(row.in_range, np.inf)
            terms[LENGTH * BLOCK] = row.length
        codes = rounded.codes + block * (groups + 1) * BLOCK + first
        transpose(
            [rows + rounder.groups * step for step in range(TRANSPOSED)], groups, codes, BLOCK
        )
