"""Files and in-memory tables to typed polars frames, and back.

A table passes through three stages, and each file belongs to one:

1. Source to `Cells`: named columns, still as spelled or as typed by their source.
   `sources` fetches and unpacks, and `formats` picks the reader: `delimited` (with `decoding`,
   `dialect`, `records` and `one_pass`), `workbook`, `arff`, `typed_files` or `in_memory`. Text
   files and sheets share `header` and `body`, which tell the table from what stands around it.
2. `Cells` to types: `guessing` works each column's kind out, and `casting` takes it from a model.
   `few_rows` is the shortcut for a small table in memory.
   Both read cells through `columns`, so a cell means the same in training and in prediction. The
   spellings are in `numbers`, `dates`, `levels` and `markers`, and `ambiguity` settles or refuses
   those that read two ways.
3. Frames to files: `writing` and `xlsx`, with `echo` for the input's own columns.

`reading` holds the entry points. A guess that changes what a file says goes into `notes`, and has
a field in `options` that overrides it.
"""

from nearwise.tables.habits import NO_RULES, ReadingRules
from nearwise.tables.levels import family_of, na_is_a_level
from nearwise.tables.markers import means_missing
from nearwise.tables.names import find_column, match_columns
from nearwise.tables.notes import ReadingNote
from nearwise.tables.options import ReadOptions
from nearwise.tables.reading import (
    Batch,
    TableLike,
    as_table,
    read,
    read_as,
    read_batches,
    table_and_rules,
)
from nearwise.tables.schema import Kind, Schema, schema_of
from nearwise.tables.writing import keeps_types, write_table

__all__ = [
    "NO_RULES",
    "Batch",
    "Kind",
    "ReadOptions",
    "ReadingNote",
    "ReadingRules",
    "Schema",
    "TableLike",
    "as_table",
    "family_of",
    "find_column",
    "keeps_types",
    "match_columns",
    "means_missing",
    "na_is_a_level",
    "read",
    "read_as",
    "read_batches",
    "schema_of",
    "table_and_rules",
    "write_table",
]
