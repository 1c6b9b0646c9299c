"""`cast` for a few rows of ordinary values under exact names, at a fraction of its cost.

Each call into polars takes longer than Python takes over a hundred cells. Anything unusual is left
to the general way, which these functions ask for by giving None.
"""

import datetime
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from nearwise.tables.levels import tidied
from nearwise.tables.names import folded
from nearwise.tables.schema import DTYPES, Kind, Schema
from nearwise.tables.standard import cell_text

_MOST_CELLS = 2000
_UNUSUAL = object()


def cast_few(
    source: Any, schema: Schema, optional: Collection[str], missing: Sequence[str] = ()
) -> pl.DataFrame | None:
    if not (rows := _rows_of(source)):
        return None
    for name in optional:
        if not any(folded(name) in map(folded, row) for row in rows):
            schema = {other: kind for other, kind in schema.items() if other != name}
    typed = [
        {name: _plain_value(row.get(name, _UNUSUAL), kind) for name, kind in schema.items()}
        for row in rows
    ]
    unusual = {_UNUSUAL, *missing, *map(_as_number, missing)}
    if not schema or not all(unusual.isdisjoint(row.values()) for row in typed):
        return None
    # polars can infer no type from a blank.
    blanks = (name for name, value in typed[0].items() if value is None)
    empty = {name: DTYPES[schema[name]] for name in blanks if all(r[name] is None for r in typed)}
    return pl.from_dicts(typed, schema_overrides=empty or None, infer_schema_length=None)


def _as_number(marker: str) -> float | str:
    try:
        return float(marker)
    except ValueError:
        return marker


def _rows_of(source: Any) -> Sequence[Mapping[Any, Any]] | None:
    if type(source) is dict:
        return [source]
    if type(source) is list:
        few = source and type(source[0]) is dict and len(source) * len(source[0]) <= _MOST_CELLS
        return source if few and all(type(row) is dict for row in source) else None
    pandas = sys.modules.get("pandas")  # whoever has such a table has imported it
    if type(source) is pl.DataFrame and source.height * source.width <= _MOST_CELLS:
        return source.to_dicts() if set(source.dtypes) <= set(DTYPES.values()) else None
    if pandas and type(source) is pandas.DataFrame and math.prod(source.shape) <= _MOST_CELLS:
        names = source.columns.tolist()
        if len(set(names)) == len(names) and source.index.names == [None]:
            return [dict(zip(names, row, strict=True)) for row in source.to_numpy(object).tolist()]
    return None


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
