"""One column, one unit: the rules that keep kg from lb, $ from €, and 45% from 45."""

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.notation import Notation
from nearwise.tables.options import flag


def commonest(units: pl.Series, counts: pl.Series) -> str | None:
    """The unit that most rows carry, where each spelling has a unit and a count of rows."""
    table = pl.DataFrame({"unit": units, "rows": counts}).drop_nulls().group_by("unit").sum()
    return table.sort("rows", "unit")["unit"][-1] if table.height else None


def mixed_units(name: str, units: str, cell: str, place: str) -> NearwiseError:
    """The refusal of a column in several units, of which `cell` has a rarer one."""
    return NearwiseError(
        f"Column {quoted(name)} mixes {units}, as "
        f"{quoted(cell)} on {place} shows, so its numbers cannot be compared. Convert them to "
        f"one unit, or name the column in {flag('text_columns')}."
    )


def other_unit(name: str, unit: str, expected: str, cell: str, place: str) -> NearwiseError:
    """The refusal of a new cell whose unit is not that of the rows before it."""
    return NearwiseError(
        f"Column {quoted(name)} holds {quoted(cell)} on {place}, which is in {quoted(unit)}, and "
        f"the model reads that column in {quoted(expected)}. Convert the values to {expected}."
    )


def check_fractions(values: pl.Series, given: pl.Series, notation: Notation, cells: Cells) -> None:
    """Refuse a number without a sign that is too large for a column of percentages."""
    unclear = values.cast(pl.Float64).abs() > notation.largest_fraction
    if given.dtype == pl.String:
        unclear &= ~given.str.contains("[%\uff05]")
    for row in unclear.arg_true().head(1):
        value = values[row]
        raise NearwiseError(
            f"Column {quoted(given.name)} was written in percent in training, and holds "
            f"{value:g} on {cells.place(row)}. Is that {value:g}% or {100 * value:g}%? Write it "
            f"with the % sign, or as a fraction: {value:g}% is {value / 100:g}."
        )
