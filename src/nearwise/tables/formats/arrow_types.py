"""The Arrow types that polars refuses, or hands over without their meaning."""

import json
import re
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.values.dtypes import cell_text

# A zone such as +05:30, as a schema stores it: its length, its text and a closing zero.
_OFFSET = re.compile(rb"\x06\0\0\0[+-][0-9]{2}:[0-9]{2}\0")
_UTC = struct.pack("<I7s", 3, b"UTC")


def with_utc_zones(schema: bytes) -> bytes:
    """A serialised schema of the same size, with UTC for each fixed offset, which polars refuses.

    Arrow stores moments in UTC whatever their zone, so no value changes.
    """
    return _OFFSET.sub(_UTC, schema)


def without_extension(values: pl.Series) -> pl.Series:
    """pandas' periods as their first moments, and any other extension type as it is stored."""
    if not isinstance(dtype := values.dtype, pl.BaseExtension):
        return values
    stored = values.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    import pandas as pd

    frequency = pd.PeriodDtype(json.loads(dtype.ext_metadata() or "")["freq"])
    ordinals = stored.fill_null(np.iinfo(np.int64).min).to_numpy()  # pandas' own NaT
    return period_starts(pd.arrays.PeriodArray(ordinals, dtype=frequency)).alias(values.name)


def period_starts(periods: Any) -> pl.Series:
    """Dates for pandas' periods of a day or longer, and moments for shorter ones."""
    starts = pl.Series(periods.to_timestamp().to_numpy().astype("M8[us]"))
    return starts.dt.date() if re.match(r"[0-9]*[YAQMWDB](-|$)", periods.freqstr) else starts


def arrow_column(column: Any) -> pl.Series:
    """A column of a pyarrow table."""
    if getattr(column.type, "tz", None):
        column = column.cast(f"timestamp[{column.type.unit}]")  # which leaves it in UTC
    try:
        values = pl.Series(column)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NearwiseError(
            f"A column has the Arrow type {column.type}, which nearwise cannot read. "
            "Cast it to numbers or text, or leave it out."
        ) from error
    levels = ordered_levels(column)
    return values if levels is None else as_ordered(values, levels)


def ordered_levels(column: Any) -> list[str] | None:
    """The levels of a pyarrow column, if it is a dictionary that is marked as ordered."""
    if not getattr(column.type, "ordered", False):
        return None
    chunks = getattr(column, "chunks", [column])
    levels = (cell_text(level) for chunk in chunks for level in chunk.dictionary.to_pylist())
    return [level for level in dict.fromkeys(levels) if level is not None]


def as_ordered(values: pl.Series, levels: list[str]) -> pl.Series:
    return (
        values.cast(pl.String).cast(pl.Enum(levels)) if values.dtype == pl.Categorical else values
    )


def ordered_by_pandas(metadata: Mapping[str, str]) -> list[str]:
    """The columns that pandas, if it wrote the file, says are ordered categories."""
    columns = json.loads(metadata.get("pandas", "{}")).get("columns", ())
    return [str(c["name"]) for c in columns if (c.get("metadata") or {}).get("ordered")]
