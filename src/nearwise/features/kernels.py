"""The loops that run once per resample. Callers have checked every row number and width."""

from typing import TypeAlias

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import vector_kernel
from nearwise.search.simd.values import DOUBLE, Pointer, Value

# Beyond this, the difference of two numbers could overflow.
LARGEST = 1e300
_ROWS_IN_CACHE = 256

Columns: TypeAlias = tuple[Value, Value]  # a vector's first, and which of its lanes are in use


@vector_kernel
def find_moments(values: Pointer, rows: Pointer, fill: Pointer, out: Pointer) -> None:
    """Each column's least and greatest value, mean and deviation, into the first four of the six
    rows of `out`. A missing value counts as `fill`.

    One pass measures from the first row. Where that lost digits or overflowed, a second measures
    from the mean, or in units of the range.
    """
    count, width, again = rows.shape[0], fill.shape[0], Var(True)
    moments = low, high, total, squares, shift, unit = [out + width * row for row in range(6)]
    with vector_loop(width, out.lanes) as columns:
        low[columns] = high[columns] = shift[columns] = _filled(values, rows[0], fill, columns)
        unit[columns] = out.full(1)
    with loop(0, 2), when(again):
        with vector_loop(width, out.lanes) as columns:
            total[columns] = squares[columns] = out.full(0)
        with loop(0, count, _ROWS_IN_CACHE) as start, vector_loop(width, out.lanes) as columns:
            some = start, (start + _ROWS_IN_CACHE).min(count)
            _add_moments(values, rows, some, fill, columns, moments)
        again.set(False)
        with vector_loop(width, out.lanes) as columns:
            again.set(again | ~_settle(moments, columns, count.to(DOUBLE)))
    with vector_loop(width, out.lanes) as columns:
        total[columns] = shift[columns] + total[columns] / unit[columns]
        variance = squares[columns]
        squares[columns] = (variance.call("sqrt") / unit[columns]).where(variance > 0, 0)


def _filled(values: Pointer, row: Value, fill: Pointer, columns: Columns) -> Value:
    own = (values + row * values.shape[1])[columns]
    return own.where(own.equals(own), fill[columns])


def _add_moments(
    values: Pointer,
    rows: Pointer,
    some: tuple[Value, Value],
    fill: Pointer,
    columns: Columns,
    moments: list[Pointer],
) -> None:
    sums = low, high, total, squares, shift, unit = [Var(row[columns]) for row in moments]
    with loop(*some) as place:
        own = _filled(values, rows[place], fill, columns)
        low.set(own.min(low))
        high.set(own.max(high))
        gap = (own - shift) * unit
        total.add(gap)
        squares.add(gap * gap)
    for row, updated in zip(moments[:4], sums, strict=False):
        row[columns] = updated


def _settle(moments: list[Pointer], columns: Columns, count: Value) -> Value:
    """Turn sums into means and variances. False if some column wants another shift and unit."""
    low, high, total, squares, shift, unit = (row[columns] for row in moments)
    span, offset = high - low, total / count
    variance = ((squares - total * offset) / (count - 1)).where(count > 1, 0)
    in_range = (span > 1e-100) & (span < 1e100)
    moves = (span > 0) & unit.equals(1) & ~(in_range & (offset * offset < variance * 900))
    # Any unit but 1 marks the column as moved, and halving rounds nothing.
    new_unit = span.like(0.5).where(in_range, span.like(1) / (span + 1e-300))
    settled = (
        offset,
        variance,
        shift + offset.where(moves & in_range, 0),
        new_unit.where(moves, unit),
    )
    for row, own in zip(moments[2:], settled, strict=True):
        row[columns] = own
    return moves.to_bits().equals(0)


@vector_kernel
def write_scaled(
    values: Pointer,
    rows: Pointer,
    fill: Pointer,
    center: Pointer,
    scale: Pointer,
    out: Pointer,
    start: Value,
) -> None:
    """Write (value - center) / scale for some rows. A missing value counts as `fill`."""
    with loop(0, rows.shape[0]) as place, vector_loop(fill.shape[0], out.lanes) as columns:
        own = _filled(values, rows[place], fill, columns)
        scaled = (own - center[columns]) / scale[columns] + 0.0  # adding 0 turns -0 into 0
        clipped = scaled.like(-LARGEST).max(scaled.like(LARGEST).min(scaled))  # NaN stays
        (out + place * out.shape[1] + start)[columns] = clipped


@kernel
def write_ones(codes: Ints, rows: Ints, slots: Ints, out: Floats, start: int) -> None:
    """Put a 1 in the slot of each row's level, unless that slot is negative."""
    for i in range(len(rows)):
        slot = slots[codes[rows[i]]]
        if slot >= 0:
            out[i, start + slot] = 1.0
