"""Read columns as the kinds that a model was trained on."""

import datetime
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.columns import Context, TextColumn, plain_numbers
from nearwise.tables.levels import tidied
from nearwise.tables.names import folded, locate
from nearwise.tables.options import flag
from nearwise.tables.schema import DTYPES, Kind, Schema, kind_of
from nearwise.tables.standard import as_text, cell_text, standard, without_markers

_NUMERIC = ("integer", "number")
_TEMPORAL = ("date", "datetime")
_EXPECTED = {"boolean": "true or false", "date": "a date", "datetime": "a date"}
_UNUSUAL = object()


def cast(context: Context, schema: Schema, optional: Collection[str]) -> pl.DataFrame:
    """The schema's columns, under its names and types."""
    cells = context.cells
    held = locate(cells.frame.columns, schema, optional)
    spelled = [held[n] for n in held if schema[n] in _NUMERIC and cells.is_untyped(held[n])]
    plain = plain_numbers(context, spelled)
    columns = []
    for name, source in held.items():
        kind = schema[name]
        values = plain[source] if source in plain else _read(cells.frame[source], kind, context)
        columns.append(_as_kind(values, kind).alias(name))
    return pl.DataFrame(columns, height=cells.frame.height)


def _read(given: pl.Series, kind: Kind, context: Context) -> pl.Series:
    given = without_markers(standard(given), context.options)
    found = kind_of(given.dtype)
    if found != "text" and (found == kind or {found, kind} == set(_TEMPORAL)):
        return given
    if kind in _NUMERIC and found in (*_NUMERIC, "boolean"):
        return given
    text = TextColumn(as_text(given), context)
    if kind == "text":
        return text.spread(text.levels())
    if kind in _NUMERIC:
        values = text.numbers(whole=kind == "integer")
    else:
        values = text.booleans(expected=True) if kind == "boolean" else text.dates(expected=True)
    _check_readable(text, values, kind)
    return text.accept(values, option="")


def _check_readable(text: TextColumn, values: pl.Series, kind: Kind) -> None:
    """Strays are missing wherever training would have made them so, and refused elsewhere."""
    options = text.context.options
    forced = map(folded, (*options.number_columns, *options.date_columns))
    if text.has_few_strays(values) or folded(text.name) in forced:
        return
    value, row = text.first_of(text.strays(values))
    cells = text.context.cells
    place = f"row {cells.first_row + row:,}"
    place += "" if cells.lines is None else f" ({cells.place(row)})"
    raise NearwiseError(
        f"Column {quoted(text.name)} holds {quoted(value)} in {place}, where the model needs "
        f"{_EXPECTED.get(kind, 'a number')}. Correct it, or name it in {flag('missing')}."
    )


def _as_kind(values: pl.Series, kind: Kind) -> pl.Series:
    if kind == "integer" and values.dtype.is_float():
        whole = (values == values.floor()) & (values.abs() < 2.0**63)
        return values.cast(pl.Int64) if whole.all() else values
    return values.cast(DTYPES[kind])


def cast_row(
    row: Mapping[Any, Any], schema: Schema, optional: Collection[str]
) -> pl.DataFrame | None:
    """`cast` for one row of ordinary values under exact names, at a fraction of its cost.

    None says that the row needs the general way.
    """
    values, gaps = {}, {}
    for name, kind in schema.items():
        value = _plain_value(row.get(name, _UNUSUAL), kind)
        if value is None:
            gaps[name] = DTYPES[kind]
        elif value is _UNUSUAL:
            if name in optional and folded(name) not in map(folded, row):
                continue
            return None
        values[name] = value
    return pl.from_dicts([values], schema_overrides=gaps or None) if values else None


def _plain_value(value: Any, kind: Kind) -> Any:
    if isinstance(value, float):
        return _plain_float(float(value), kind)
    sort = type(value)
    if sort is str:
        return tidied(value) if kind == "text" else _UNUSUAL
    if sort is int and -(2**63) <= value < 2**63:
        return value if kind == "integer" else _plain_float(float(value), kind, str(value))
    if value is None or (sort, kind) in ((bool, "boolean"), (datetime.date, "date")):
        return value
    naive = sort is datetime.datetime and value.tzinfo is None
    return value if naive and kind == "datetime" else _UNUSUAL


def _plain_float(value: float, kind: Kind, spelling: str | None = None) -> Any:
    if value != value:
        return None
    if kind == "number":
        return value
    if kind == "integer":
        return int(value) if value.is_integer() and abs(value) < 2**63 else value
    return spelling or cell_text(value) if kind == "text" and value.is_integer() else _UNUSUAL
