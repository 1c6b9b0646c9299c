"""The ways in."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from nearwise.errors import NearwiseWarning
from nearwise.tables.names import locate
from nearwise.tables.options import ReadOptions
from nearwise.tables.schema import DTYPES, Schema, kind_of

TableLike: TypeAlias = Any


class ReadingNote(NearwiseWarning):
    """What the reader skipped or reinterpreted."""


class Batch(NamedTuple):
    """Consecutive rows of a table."""

    given: pl.DataFrame
    typed: pl.DataFrame
    first_row: int
    share_done: float


def read(source: TableLike, **options: Any) -> pl.DataFrame:
    """The typed table, as every command sees it."""
    return as_table(source, ReadOptions(**options))


def as_table(source: TableLike, options: ReadOptions | None = None) -> pl.DataFrame:
    """`read`, with its options in one object."""
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        if path.endswith(".parquet"):
            frame = pl.read_parquet(path)
        else:
            separator = (options and options.separator) or ","
            frame = pl.read_csv(path, separator=separator, infer_schema_length=None)
    else:
        one_row = isinstance(source, Mapping) and not any(
            hasattr(value, "__len__") and not isinstance(value, str) for value in source.values()
        )
        frame = pl.DataFrame([source] if one_row else source, strict=False)
    frame = frame.cast({n: DTYPES[kind_of(t)] for n, t in frame.schema.items() if t != pl.Enum})
    return frame.fill_nan(None)


def read_as(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
) -> pl.DataFrame:
    """Just the schema's columns, under its names and types."""
    frame = as_table(source, options)
    columns = []
    for name, held in locate(frame.columns, schema, optional).items():
        fractions = schema[name] == "integer" and frame[held].dtype == pl.Float64
        columns.append(
            frame[held].cast(DTYPES["number" if fractions else schema[name]]).alias(name)
        )
    return pl.DataFrame(columns)


def read_batches(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
) -> Iterator[Batch]:
    """`read_as`, with the input's own columns."""
    frame = as_table(source, options)
    yield Batch(frame, read_as(frame, schema, options, optional), 0, 1.0)
