"""Files and in-memory tables to typed polars frames, and back."""

from nearwise.tables.names import find_column, match_columns
from nearwise.tables.options import ReadOptions
from nearwise.tables.reading import (
    Batch,
    ReadingNote,
    TableLike,
    as_table,
    read,
    read_as,
    read_batches,
)
from nearwise.tables.schema import Kind, Schema, schema_of
from nearwise.tables.writing import write_table

__all__ = [
    "Batch",
    "Kind",
    "ReadOptions",
    "ReadingNote",
    "Schema",
    "TableLike",
    "as_table",
    "find_column",
    "match_columns",
    "read",
    "read_as",
    "read_batches",
    "schema_of",
    "write_table",
]
