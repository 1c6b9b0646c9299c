"""Tables that are Python objects: polars, pandas and Arrow tables, dicts and lists of dicts."""

import datetime
import decimal
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.arrow_types import arrow_column, period_starts, without_extension
from nearwise.tables.limits import check_width
from nearwise.tables.names import name_key, unique_names
from nearwise.tables.values.dtypes import cell_text
from nearwise.tables.values.vectors import number_lists

_TYPES: dict[frozenset[type], Any] = {
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({datetime.date}): pl.Date,
    frozenset({datetime.datetime}): pl.Datetime("us"),
    frozenset({datetime.time}): pl.Time,
    frozenset({datetime.timedelta}): pl.Duration("us"),
}
_PLAIN = {str, bool, int, type(None)}
# A column, and whether it mixed types and so had to become text.
Column = tuple[pl.Series, bool]


def memory_cells(table: Any, target: str | None = None) -> Cells:
    """The table with its own types. The labels of `target` keep theirs in a pandas category."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        check_width(table.width)
        unusual = any(isinstance(dtype, pl.Object | pl.BaseExtension) for dtype in table.dtypes)
        if unique_names(table.columns) == table.columns and not unusual:
            return Cells(table)
        return _of_columns(table.columns, table.get_columns())
    pandas = sys.modules.get("pandas")  # whoever has such a table has imported it
    if pandas and isinstance(table, pandas.DataFrame):
        return _of_pandas(table, target)
    if isinstance(table, Mapping) or (pandas and isinstance(table, pandas.Series)):
        return _of_mapping(dict(table))
    if isinstance(table, np.ndarray) and (table.dtype.names or table.ndim == 2):
        names = table.dtype.names
        columns = [table[name] for name in names] if names else list(table.T)
        return _of_columns(names or [None] * len(columns), columns)
    if hasattr(table, "column_names") and hasattr(table, "__arrow_c_stream__"):
        return _of_columns(table.column_names, table.columns)
    if hasattr(table, "__arrow_c_stream__"):
        return memory_cells(pl.DataFrame(table))
    return row_cells(_checked_rows(table))


def row_cells(rows: Sequence[Mapping[Any, Any]]) -> Cells:
    """A list of row dicts. A key that a row lacks is a missing value."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_width(len(names))
    return _of_columns(names, [[row.get(name) for row in rows] for name in names])


def _checked_rows(table: Any) -> list[Mapping[Any, Any]]:
    listed = isinstance(table, Iterable) and not isinstance(table, bytes)
    rows: list[Any] = list(table) if listed else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise NearwiseError(
            f"This {type(table).__name__} is not a table. Give a path, a URL, a polars, pandas or "
            "Arrow table, a dict of columns, a list of row dicts or one row dict."
        )
    return rows


def _of_mapping(table: dict[Any, Any]) -> Cells:
    columns = {name: _is_column(values) for name, values in table.items()}
    if not all(columns.values()):
        lengths = {len(table[name]) for name in table if columns[name]}
        if max(lengths, default=0) > 1 and 2 * sum(columns.values()) >= len(columns):
            single = next(name for name in table if not columns[name])
            raise NearwiseError(
                f"{quoted(single)} is one value, and other columns are lists. "
                "Give a list for every column, or one value for each."
            )
        return row_cells([table])
    first = next(iter(table), None)
    for name, values in table.items():
        if len(values) != len(table[first]):
            raise NearwiseError(
                f"Column {quoted(name)} has {counted(len(values), 'value')}, and {quoted(first)} "
                f"has {len(table[first]):,}. Give every column a value for each row."
            )
    return _of_columns(list(table), list(table.values()))


def _is_column(values: object) -> bool:
    sized = hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
    return sized and not isinstance(values, str | bytes | Mapping)


def _of_pandas(table: Any, target: str | None) -> Cells:
    names = [
        " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else name
        for name in table.columns
    ]
    columns = [values for _, values in table.items()]
    for place, name in enumerate(names):
        if target is not None and name_key(name) == name_key(target):
            columns[place] = _with_own_labels(columns[place])
    levels = [name for name in table.index.names if name is not None and name not in names]
    index = [table.index.get_level_values(name).to_series() for name in levels]
    return _of_columns([*levels, *names], [*index, *columns])


def _with_own_labels(values: Any) -> Any:
    coded = values.dtype.name == "category" and values.cat.categories.dtype.kind in "iuf"
    return values.astype(object) if coded else values


def _of_columns(names: Sequence[Any], columns: Sequence[Any]) -> Cells:
    check_width(len(columns))
    named = dict(zip(unique_names(names), map(_column, columns), strict=True))
    frame = pl.DataFrame([values.alias(name) for name, (values, _) in named.items()])
    return Cells(frame, untyped=frozenset(name for name, (_, mixed) in named.items() if mixed))


def _column(values: Any) -> Column:
    if isinstance(values, pl.Series):
        if values.dtype == pl.Object:
            return _of_objects(values.to_list())
        return without_extension(values), False
    if hasattr(values, "iloc"):
        return _of_pandas_column(values)
    if isinstance(values, np.ndarray) and values.ndim == 1 and not np.ma.isMaskedArray(values):
        if values.dtype.kind in "biuf":
            wide = values.astype(np.float64) if values.dtype.kind == "f" else values
            return pl.Series(wide.astype(wide.dtype.newbyteorder("="), copy=False)), False
        if values.dtype.kind in "mM":
            daily = values.dtype == "M8[D]"
            return pl.Series(values if daily else values.astype(f"{values.dtype.kind}8[us]")), False
    if hasattr(values, "to_pylist"):
        return without_extension(arrow_column(values)), False
    return _of_objects(values.tolist() if isinstance(values, np.ndarray) else list(values))


def _of_pandas_column(values: Any) -> Column:
    """By way of numpy, since polars' own conversion needs pyarrow."""
    if values.dtype.name == "category":
        levels, _ = _of_objects(values.cat.categories.tolist())
        if levels.dtype != pl.Boolean:
            levels = pl.Series([cell_text(level) for level in levels], dtype=pl.String)
            if values.cat.ordered and not levels.is_duplicated().any():
                levels = levels.cast(pl.Enum(levels))
        return levels.gather(pl.Series(values.cat.codes.to_numpy()).replace(-1, None)), False
    if values.dtype.name.startswith("period["):
        return period_starts(values.array), False
    if getattr(values.dtype, "tz", None) is not None:
        values = values.dt.tz_convert(None)
    if isinstance(values.dtype, np.dtype):
        return _column(values.to_numpy())
    return _of_objects(values.tolist())


def _of_objects(values: list[Any]) -> Column:
    if not _PLAIN.issuperset(map(type, values)):
        values = [_plain(value) for value in values]
    types = frozenset(map(type, values)) - {type(None)}
    if types == {list} and (lists := number_lists(values)) is not None:
        return lists, False
    if types in _TYPES:
        try:
            return pl.Series(values, dtype=_TYPES[types]), False
        except (OverflowError, TypeError):  # integers too long for any type, which are codes
            pass
    return pl.Series([cell_text(value) for value in values], dtype=pl.String), len(types) > 1


def _plain(value: Any) -> Any:
    """A value as one of Python's own types, and None for every way of being missing."""
    if type(value) is float:
        return None if value != value else value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()
    if isinstance(value, decimal.Decimal | np.floating):
        return _plain(float(value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple) and value and isinstance(value[0], float | np.number):
        return [each.item() if isinstance(each, np.number) else each for each in value]
    if isinstance(value, datetime.datetime):
        moment = value.astimezone(datetime.UTC) if value.tzinfo else value
        return datetime.datetime.combine(moment.date(), moment.time())
    return value
