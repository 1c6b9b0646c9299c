"""A shortcut past `cast` for a few rows in memory whose values need no parsing.

`cast` takes a hundred times as long over one row, which would make predicting one row slower than
it is in scikit-learn. Nothing is parsed or cleaned here. A table with any value that would need
that is declined, and goes to `cast`.
"""

import datetime
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from nearwise.tables.names import name_key
from nearwise.tables.notation import Notation
from nearwise.tables.schema import DTYPES, Kind, Schema
from nearwise.tables.values.dtypes import SCALAR_DTYPES, cell_text
from nearwise.tables.values.missing import missing_numbers
from nearwise.tables.values.numbers import looks_like_number
from nearwise.tables.values.text import is_normalized

_MOST_CELLS = 2000
_UNUSUAL = object()
_PYTHON_TYPES = {"boolean": bool, "date": datetime.date, "datetime": datetime.datetime}


def cast_few(
    source: Any,
    schema: Schema,
    optional: Collection[str],
    missing: tuple[str, ...] = (),
    notations: Mapping[str, Notation] | None = None,
) -> pl.DataFrame | None:
    """What `cast` would give, or None."""
    if not (rows := _rows_of(source)):
        return None
    for name in optional:
        if not any(name_key(name) in map(name_key, row) for row in rows):
            schema = {other: kind for other, kind in schema.items() if other != name}
    typed = [
        {name: _plain_value(row.get(name, _UNUSUAL), kind) for name, kind in schema.items()}
        for row in rows
    ]
    unusual = {_UNUSUAL, *missing, *missing_numbers(missing)}
    if not schema or not all(unusual.isdisjoint(row.values()) for row in typed):
        return None
    for name, notation in (notations or {}).items():
        if name in schema and not all(notation.leaves_alone(row[name]) for row in typed):
            return None
    if missing and any(_may_spell_missing(value, missing) for r in typed for value in r.values()):
        return None
    # polars can infer no type from a blank.
    blanks = (name for name, value in typed[0].items() if value is None)
    empty = {name: DTYPES[schema[name]] for name in blanks if all(r[name] is None for r in typed)}
    return pl.from_dicts(typed, schema_overrides=empty or None, infer_schema_length=None)


def _may_spell_missing(value: Any, missing: tuple[str, ...]) -> bool:
    """Text can match a marker by its value as a number, and a date by its spelling."""
    if isinstance(value, str):
        return looks_like_number(value)
    return isinstance(value, bool | datetime.date) and cell_text(value) in missing


def _rows_of(source: Any) -> Sequence[Mapping[Any, Any]] | None:
    if type(source) is dict:
        return [source]
    if type(source) is list:
        few = source and type(source[0]) is dict and len(source) * len(source[0]) <= _MOST_CELLS
        return source if few and all(type(row) is dict for row in source) else None
    pandas = sys.modules.get("pandas")  # whoever has such a table has imported it
    if type(source) is pl.DataFrame and source.height * source.width <= _MOST_CELLS:
        return source.to_dicts() if set(source.dtypes) <= SCALAR_DTYPES else None
    if pandas and type(source) is pandas.DataFrame and math.prod(source.shape) <= _MOST_CELLS:
        names = source.columns.tolist()
        if len(set(names)) == len(names) and source.index.names == [None]:
            return [dict(zip(names, row, strict=True)) for row in source.to_numpy(object).tolist()]
    return None


def _plain_value(value: Any, kind: Kind) -> Any:
    if value is None or (isinstance(value, float) and value != value):
        return None
    if type(value) is str:
        return value if kind == "text" and is_normalized(value) else _UNUSUAL
    if (isinstance(value, float) or type(value) is int) and abs(value) < 2**63:
        if kind == "text" and value == int(value):
            return cell_text(value)
        if kind == "integer" and value == int(value):
            return int(value)
        return float(value) if kind in ("integer", "number") else _UNUSUAL
    exact = type(value) is _PYTHON_TYPES.get(kind) and not getattr(value, "tzinfo", None)
    return value if exact else _UNUSUAL
