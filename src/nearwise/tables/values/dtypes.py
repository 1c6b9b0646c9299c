"""Bring any polars type down to the few that nearwise uses."""

import json

import polars as pl

from nearwise.tables.schema import DTYPES
from nearwise.tables.values.missing import without_nan
from nearwise.tables.values.text import normalize_text

SCALAR_DTYPES = frozenset(dtype for dtype in DTYPES.values() if not dtype.is_nested())


def to_standard_dtype(values: pl.Series) -> pl.Series:
    """The column as Float64, Int64, Boolean, String, Date, Datetime or Enum."""
    dtype = values.dtype
    if dtype in SCALAR_DTYPES:
        return without_nan(values)
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.String)
    if dtype.is_numeric():
        return without_nan(values.cast(pl.Float64))
    if isinstance(dtype, pl.Datetime):
        in_utc = values.dt.convert_time_zone("UTC") if dtype.time_zone else values
        return in_utc.dt.replace_time_zone(None).cast(DTYPES["datetime"])
    if dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6
    if dtype == pl.Time:
        return values.to_physical() // 1000 / 1e6
    if isinstance(dtype, pl.Enum):
        return _normalize_enum(values, dtype.categories)
    return nested_as_text(values).cast(pl.String)


def nested_as_text(values: pl.Series) -> pl.Series:
    """The column as it is, or as text if its cells are lists, records, bytes or objects."""
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_nested() or values.dtype == pl.Object:
        return pl.Series(values.name, map(cell_text, values.to_list()), pl.String)
    return values


def cell_text(value: object) -> str | None:
    """Any value as text. 1.0 is "1", since a gap among integers turns them into floats."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return str(value)


def as_text(values: pl.Series) -> pl.Series:
    """`cell_text` for a standard column."""
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def _normalize_enum(values: pl.Series, levels: pl.Series) -> pl.Series:
    if normalize_text(levels).equals(levels):
        return values
    order = normalize_text(levels).drop_nulls().unique(maintain_order=True)
    return normalize_text(values.cast(pl.String)).cast(pl.Enum(order))
