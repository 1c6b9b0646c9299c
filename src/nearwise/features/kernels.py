"""The loops that run once per resample. Callers have checked every row number and width."""

import math

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel

# Beyond this, the difference of two numbers could overflow.
LARGEST = 1e300
_ROWS_IN_CACHE = 64


@kernel
def find_moments(values: Floats, rows: Ints, fill: Floats, out: Floats) -> None:
    """Each column's least and greatest value, mean and deviation, into the first four of the six
    rows of `out`. A missing value counts as `fill`.

    One pass measures from the first row. Where that lost digits or overflowed, a second measures
    from the mean, or in units of the range.
    """
    low, high, total, squares, shift, unit = out[0], out[1], out[2], out[3], out[4], out[5]
    count, width = len(rows), len(fill)
    for j in range(width):
        first = values[rows[0], j]
        low[j] = high[j] = shift[j] = first if first == first else fill[j]
        unit[j] = 1.0
    for _ in range(2):
        for j in range(width):
            total[j] = squares[j] = 0.0
        for start in range(0, count, _ROWS_IN_CACHE):
            for j in range(width):
                _add_moments(values, rows, start, j, fill[j], out)
        if _settle(out, count):
            break
    for j in range(width):
        total[j] = shift[j] + total[j] / unit[j]
        squares[j] = math.sqrt(squares[j]) / unit[j] if squares[j] > 0 else 0.0


@helper
def _add_moments(values: Floats, rows: Ints, start: int, j: int, fill: float, out: Floats) -> None:
    """One column of a few rows, so that its sums stay in registers."""
    low, high, total, squares = out[0, j], out[1, j], out[2, j], out[3, j]
    shift, unit = out[4, j], out[5, j]
    for i in range(start, min(start + _ROWS_IN_CACHE, len(rows))):
        value = values[np.uint64(rows[np.uint64(i)]), j]
        value = value if value == value else fill
        low, high = value if value < low else low, value if value > high else high
        gap = (value - shift) * unit
        total, squares = total + gap, squares + gap * gap
    out[0, j], out[1, j], out[2, j], out[3, j] = low, high, total, squares


@helper
def _settle(out: Floats, count: int) -> bool:
    """Turn sums into means and variances. False if some column wants another shift and unit."""
    settled = True
    for j in range(out.shape[1]):
        span, offset = out[1, j] - out[0, j], out[2, j] / count
        variance = (out[3, j] - out[2, j] * offset) / (count - 1) if count > 1 else 0.0
        out[2, j], out[3, j] = offset, variance
        in_range = 1e-100 < span < 1e100
        if span > 0 and out[5, j] == 1 and not (in_range and offset * offset < 900 * variance):
            out[4, j] += offset if in_range else 0.0
            # Any unit but 1 marks the column as moved, and halving rounds nothing.
            out[5, j] = 0.5 if in_range else 1 / (span + 1e-300)
            settled = False
    return settled


@kernel
def write_scaled(
    values: Floats, rows: Ints, fill: Floats, center: Floats, scale: Floats, out: Floats, start: int
) -> None:
    """Write (value - center) / scale for some rows. A missing value counts as `fill`."""
    for i in range(len(rows)):
        row, written = values[rows[i]], out[i]
        for j in range(len(row)):
            value, filler = row[j], fill[j]
            value = value if value == value else filler
            scaled = (value - center[j]) / scale[j] + 0.0  # adding 0 turns -0 into 0
            scaled = LARGEST if scaled > LARGEST else scaled
            # An unsigned index needs no test for wrapping around, so the loop is vectorised.
            written[np.uint64(start + j)] = -LARGEST if scaled < -LARGEST else scaled


@kernel
def write_ones(codes: Ints, rows: Ints, slots: Ints, out: Floats, start: int) -> None:
    """Put a 1 in the slot of each row's level, unless that slot is negative."""
    for i in range(len(rows)):
        slot = slots[codes[rows[i]]]
        if slot >= 0:
            out[i, start + slot] = 1.0
