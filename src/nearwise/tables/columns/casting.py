"""Read columns as the kinds that a model was trained on."""

from collections.abc import Collection

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.columns.parsing import ColumnParser, ParsingContext, plain_numbers
from nearwise.tables.columns.units import check_fractions
from nearwise.tables.names import locate
from nearwise.tables.notation import PLAIN, Notation
from nearwise.tables.options import flag
from nearwise.tables.schema import DTYPES, Kind, Schema, kind_of
from nearwise.tables.values.dates import POSIX_CENTURY
from nearwise.tables.values.dtypes import as_text, to_standard_dtype
from nearwise.tables.values.missing import NUMBER_MARKERS, is_marker, without_markers
from nearwise.tables.values.numbers import looks_like_number, units_in
from nearwise.tables.values.vectors import are_spelled_vectors, as_vectors

_NUMERIC = ("integer", "number")
_TEMPORAL = ("date", "datetime")
_UNKNOWN = Notation(century_start=POSIX_CENTURY)  # new rows are too few to guess a century from
_EXPECTED = {"boolean": "true or false", "date": "a date", "datetime": "a date"}


def cast(context: ParsingContext, schema: Schema, optional: Collection[str]) -> pl.DataFrame:
    """The schema's columns, under its names and types."""
    cells = context.cells
    held = locate(cells.frame.columns, schema, optional)
    known = context.conventions.rules.notations
    for name, source in held.items():
        context.conventions.notations.setdefault(source, known.get(name, _UNKNOWN))
    spelled = [held[n] for n in held if schema[n] in _NUMERIC and cells.is_untyped(held[n])]
    plain = plain_numbers(context, spelled)
    columns = []
    for name, source in held.items():
        kind = schema[name]
        values = plain[source] if source in plain else _read(cells.frame[source], kind, context)
        if kind in _NUMERIC and context.notation(source).unit == "%":
            check_fractions(values, cells.frame[source], context.notation(source), cells)
        columns.append(_as_kind(values, kind).alias(name))
    return pl.DataFrame(columns, height=cells.frame.height)


def _read(given: pl.Series, kind: Kind, context: ParsingContext) -> pl.Series:
    if kind == "vector":
        return _vectors(given, context)
    if kind == "text" and given.dtype == pl.Time:
        given = given.cast(pl.String)
    given = without_markers(to_standard_dtype(given), context.options_for(given.name))
    found = kind_of(given.dtype)
    if found != "text" and (found == kind or {found, kind} == set(_TEMPORAL)):
        return given
    if kind in _NUMERIC and found in (*_NUMERIC, "boolean"):
        return given
    text = ColumnParser(as_text(given), context)
    if kind == "text":
        declared = context.cells.declared.get(given.name, PLAIN)
        notation = declared if declared.labels else text.notation
        return text.per_row(notation.as_levels(text.levels()))
    if kind in _NUMERIC:
        values = text.numbers(whole=kind == "integer", lenient=text.is_forced)
    else:
        values = text.booleans(expected=True) if kind == "boolean" else text.dates(expected=True)
    _check_readable(text, values, kind)
    return text.accept(values, option="")


def _vectors(given: pl.Series, context: ParsingContext) -> pl.Series:
    if kind_of(given.dtype) == "vector":
        return as_vectors(given)
    text = as_text(to_standard_dtype(given)).str.strip_chars()
    is_blank = is_marker(text, NUMBER_MARKERS, context.options)
    for row in (~are_spelled_vectors(text) & ~is_blank).arg_true().head(1):
        raise NearwiseError(
            f"Column {quoted(given.name)} holds {quoted(text[row])} in row "
            f"{context.cells.first_row + row:,}, where the model needs a list of numbers, such as "
            "[0.5, -1]. Correct it, or leave the cell empty."
        )
    return as_vectors(text)


def _check_readable(text: ColumnParser, values: pl.Series, kind: Kind) -> None:
    """Unparsed cells are missing where training would have made them so, and else refused."""
    if text.has_few_unparsed(values) or text.is_forced:
        return
    value, row = text.first_of(text.unparsed(values))
    cells = text.context.cells
    place = f"row {cells.first_row + row:,}"
    place += "" if cells.lines is None else f" ({cells.place(row)})"
    needed = _EXPECTED.get(kind, "a number")
    if kind in _NUMERIC and looks_like_number(value) and units_in(pl.Series([value])).count():
        needed = "a number without a unit or % sign, as in training"
    raise NearwiseError(
        f"Column {quoted(text.name)} holds {quoted(value)} in {place}, where the model needs "
        f"{needed}. Correct it, or name it in {flag('missing')}."
    )


def _as_kind(values: pl.Series, kind: Kind) -> pl.Series:
    if kind == "integer" and values.dtype.is_float():
        whole = (values == values.floor()) & (values.abs() < 2.0**63)
        return values.cast(pl.Int64) if whole.all() else values
    return values.cast(DTYPES[kind])
