"""The seven kinds of column that the rest of nearwise sees."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

Kind = Literal["integer", "number", "boolean", "text", "date", "datetime", "vector"]
Schema = dict[str, Kind]

DTYPES: dict[Kind, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "vector": pl.List(pl.Float64()),
}


def kind_of(dtype: pl.DataType) -> Kind:
    """Anything that is not a number, a boolean, a date or a list of numbers is text."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype == pl.Date:
        return "date"
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    return "datetime" if dtype == pl.Datetime else "text"


def schema_of(frame: pl.DataFrame, names: Iterable[str] | None = None) -> Schema:
    """The kinds of the named columns, or of all."""
    dtypes = frame.schema
    return {name: kind_of(dtypes[name]) for name in (dtypes if names is None else names)}
