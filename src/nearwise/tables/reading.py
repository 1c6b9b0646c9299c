"""The entry points. A table is read with inferred types or a model's, whole or in batches."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.columns.ambiguity import Conventions
from nearwise.tables.columns.casting import cast
from nearwise.tables.columns.few_rows import cast_few
from nearwise.tables.columns.inference import infer_types
from nearwise.tables.columns.parsing import ParsingContext
from nearwise.tables.forks import check_fork_safe
from nearwise.tables.formats.dispatch import concatenate, open_source
from nearwise.tables.names import name_key
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag, options_from
from nearwise.tables.rules import NO_RULES, ReadingRules
from nearwise.tables.schema import Schema
from nearwise.tables.sources.files import is_file, title_of
from nearwise.tables.values.vectors import is_one_vector
from nearwise.tables.writing.passthrough import input_columns, lossless_formats

# A path, a URL, "-" or an open file; a polars, pandas or Arrow table; a dict of columns, a list
# of row dicts or one row dict. Naming those types would mean importing their libraries.
TableLike: TypeAlias = Any

_DEFAULTS = ReadOptions()


class Batch(NamedTuple):
    """Consecutive rows of a table."""

    given: pl.DataFrame  # every column of the input, unaltered
    typed: pl.DataFrame  # as `read_as` gives them
    first_row: int
    share_done: float


def read(source: TableLike, **options: Any) -> pl.DataFrame:
    """Read a table and work out each column's type, as every other function does.

    A clean file is read in silence. Whatever had to be skipped or reinterpreted is reported in one
    `ReadingNote` warning, with the option that overrides each guess.

    Parameters
    ----------
    source : str, path, file or table
        A path, an http(s) URL, "-" for standard input, or an open file. Or a table in memory:
        a polars, pandas or Arrow table, a dict of columns, a list of row dicts or one row dict.
    **options
        Any parameter of `ReadOptions`, such as ``decimal="comma"`` or ``missing=["-999"]``.

    Returns
    -------
    polars.DataFrame
        The table, with null for each missing value. Its columns are Float64, Int64, Boolean,
        String, Date or Datetime, Enum where the source has ordered levels, or
        List(Float64) for vectors.

    Raises
    ------
    NearwiseError
        If the source cannot be read, or could mean two things. The message names the remedy.

    Examples
    --------
    >>> import nearwise as nw
    >>> from pathlib import Path
    >>> _ = Path("sales.csv").write_text("shop;amount\\nNorth;2,5\\nSouth;-999\\n")
    >>> nw.read("sales.csv", decimal="comma", missing=["-999"]).to_dicts()
    [{'shop': 'North', 'amount': 2.5}, {'shop': 'South', 'amount': None}]
    """
    return as_table(source, options_from(options))


def as_table(
    source: TableLike, options: ReadOptions | None = None, target: str | None = None
) -> pl.DataFrame:
    """`read`, with its options in one object.

    A pandas category of numbers becomes text, so as to stay a category, unless it is `target`.
    """
    return _inferred(source, options, target)[0]


def table_and_rules(
    source: TableLike, options: ReadOptions | None, target: str | None
) -> tuple[pl.DataFrame, ReadingRules]:
    """`as_table`, and what `read_as` needs to read more rows of the same kind."""
    frame, rules = _inferred(source, options, target)
    return frame, rules.completed(frame)


def _inferred(
    source: TableLike, options: ReadOptions | None, target: str | None
) -> tuple[pl.DataFrame, ReadingRules]:
    check_fork_safe()
    options, notes = options or _DEFAULTS, Notes()
    with open_source(source, options, target=target) as blocks:
        frame, rules = infer_types(concatenate(blocks(notes, False)), options, notes, target)
        if frame.is_empty() and is_file(source):
            raise NearwiseError(
                "The file has no rows of data. Check that it was saved in full, or set "
                f"{flag('header_rows')} to 0 if its only line is a row."
            )
    notes.issue(title_of(source))
    return frame, rules


def read_as(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
    *,
    rules: ReadingRules = NO_RULES,
) -> pl.DataFrame:
    """Just the schema's columns, under its names and types, with a row for each input row.

    A column that the source lacks is refused, unless it is `optional`. An "integer" column that
    holds fractions comes back as Float64.
    """
    check_fork_safe()
    source, options = with_row_listed(source, schema), rules.added_to(options or _DEFAULTS)
    frame = cast_few(source, schema, optional, options.missing, rules.typed_notations)
    if frame is not None:
        return frame
    notes = Notes()
    with open_source(source, options, schema) as blocks:
        cells = concatenate(blocks(notes, False))
        frame = cast(ParsingContext(cells, Conventions(options, rules), notes), schema, optional)
    notes.issue(title_of(source))
    return frame


def with_row_listed(source: TableLike, schema: Schema) -> TableLike:
    """One row dict as a list of one, where its vector would otherwise pass for a column."""
    if not isinstance(source, Mapping) or "vector" not in schema.values():
        return source
    vectors = {name_key(name) for name, kind in schema.items() if kind == "vector"}
    is_row = any(name_key(name) in vectors and is_one_vector(source[name]) for name in source)
    return [source] if is_row else source


def read_batches(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
    typed_input: bool = False,
    *,
    rules: ReadingRules = NO_RULES,
) -> Iterator[Batch]:
    """`read_as` in at least one batch, and in flat memory for delimited text and Parquet.

    From a text file, `given` is text as it was spelled, which suits a CSV output. For an output
    that has types, `typed_input` spends a first pass on finding the columns of plain numbers.
    """
    check_fork_safe()
    options, notes = rules.added_to(options or _DEFAULTS), Notes()
    conventions, first_row = Conventions(options, rules), 0
    with open_source(with_row_listed(source, schema), options, schema) as blocks:
        comma = options.decimal == "comma" or rules.has_decimal_comma(schema)
        types = lossless_formats(blocks(Notes(), True), comma) if typed_input else {}
        for block in blocks(notes, True):
            cells = replace(block, first_row=first_row)
            typed = cast(ParsingContext(cells, conventions, notes), schema, optional)
            yield Batch(input_columns(cells, types), typed, first_row, cells.share_done)
            first_row += cells.frame.height
    notes.issue(title_of(source))
