"""Files and in-memory tables to typed polars frames, and back.

`reading` holds the entry points, which take a table through three stages:

1. `sources` fetches and unpacks it, which gives a plain local file.
2. `formats` has a reader for each format. It gives `Cells`: named columns that are still text, or
   have the types of their source. Text files and worksheets share `layout`, which finds the table
   among titles, totals and footnotes. A new format is a file there, a case in `formats.dispatch`
   and a name in `options.FORMATS`.
3. `columns` gives each column its type. It is inferred in training, and taken from the model
   afterwards. Both parse through `columns.parsing`, so a cell means the same to both. What else a
   model must remember of its training table goes into `rules`, with a `notation` for each column.

`values` has the rules for single cells, such as the ways to write a number, and `writing` turns
frames back into files. A guess that changes what a file says goes into `notes`, and has a field in
`options` that overrides it.
"""

from nearwise.tables.forks import check_fork_safe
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
from nearwise.tables.rules import NO_RULES, ReadingRules
from nearwise.tables.schema import Kind, Schema, schema_of
from nearwise.tables.sources.files import public_name
from nearwise.tables.values.missing import means_missing
from nearwise.tables.values.text import na_is_a_level, spelling_key
from nearwise.tables.writing.files import keeps_types, write_table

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
    "check_fork_safe",
    "find_column",
    "keeps_types",
    "match_columns",
    "means_missing",
    "na_is_a_level",
    "public_name",
    "read",
    "read_as",
    "read_batches",
    "schema_of",
    "spelling_key",
    "table_and_rules",
    "write_table",
]
