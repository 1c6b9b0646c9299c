"""The loops that run once per resample. Callers have checked every row number and width."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel

# Beyond this, the difference of two numbers could overflow.
LARGEST = 1e300


@kernel
def add_moments(
    values: Floats, rows: Ints, fill: Floats, shift: Floats, unit: Floats, out: Floats
) -> None:
    """Fold some rows into `out`: each column's least and greatest value, and the sum and sum of
    squares of (value - shift) * unit. A missing value counts as `fill`."""
    low, high, total, squares = out[0], out[1], out[2], out[3]
    for i in range(len(rows)):
        row = values[rows[i]]
        for j in range(len(row)):
            value, filler = row[j], fill[j]
            value = value if value == value else filler
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            gap = (value - shift[j]) * unit[j]
            total[j] += gap
            squares[j] += gap * gap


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
