"""`where`: the rows that meet a condition."""

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.expressions.parser import parse
from nearwise.formatting import listing, printable, quoted

_ROLE = "where (--where)"
_EXAMPLE = "Write a condition on one row, such as: province = 'Oregon' AND price < 100"


def filter_rows(table: pl.DataFrame, where: str | None) -> pl.DataFrame:
    """The rows that meet the condition, or all of them if there is none."""
    return table if where is None else table.filter(matching_rows(table, where))


def matching_rows(table: pl.DataFrame, where: object) -> pl.Series:
    """Whether each row meets the condition. As in SQL, a missing answer counts as no.

    A condition that no row meets is refused.
    """
    if not isinstance(where, str):
        raise NearwiseError(f"{_ROLE} must be text. {_EXAMPLE}")
    condition, subject = parse(where, table.schema, _ROLE), f'{_ROLE} "{printable(where, 80)}"'
    if condition.type != "boolean":
        raise NearwiseError(f"{subject} gives values, not true or false. {_EXAMPLE}")
    matches = condition.evaluate(table).fill_null(False)
    if not matches.any():
        contents = " ".join(_contents(table[name]) for name in condition.columns[:3])
        raise NearwiseError(f"{subject} matches none of the {table.height:,} rows. {contents}")
    return matches


def _contents(values: pl.Series) -> str:
    """What a column holds, to show why nothing matched."""
    known = values.alias("").drop_nulls()
    if known.is_empty():
        return f"{quoted(values.name)} is empty."
    if known.dtype.is_numeric() or known.dtype.is_temporal():
        return f"{quoted(values.name)} runs from {known.min()!s} to {known.max()!s}."
    return f"{quoted(values.name)} holds {listing(known.unique().sort())}; case matters."
