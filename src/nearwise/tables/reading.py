"""The ways in: with types worked out, or as a model's types, whole or in batches."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.ambiguity import Conventions
from nearwise.tables.casting import cast
from nearwise.tables.columns import Context
from nearwise.tables.echo import echoed, exact_types
from nearwise.tables.few_rows import cast_few
from nearwise.tables.formats import opened, whole
from nearwise.tables.guessing import guessed
from nearwise.tables.habits import NO_RULES, ReadingRules
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag, options_from
from nearwise.tables.schema import Schema
from nearwise.tables.sources import is_file, title_of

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
    """The typed table, as every command sees it.

    `source` is a path, an http(s) URL, "-" for standard input, or a table in memory. What was
    skipped or reinterpreted is said in one `ReadingNote` warning. The options are the fields of
    `ReadOptions`, and each overrides a guess:

        read("sales.csv", decimal="comma", skip=2, missing=["-999"])
    """
    return as_table(source, options_from(options))


def as_table(
    source: TableLike, options: ReadOptions | None = None, target: str | None = None
) -> pl.DataFrame:
    """`read`, with its options in one object.

    A pandas category of numbers becomes text, so as to stay a category, unless it is `target`.
    """
    return table_and_rules(source, options, target)[0]


def table_and_rules(
    source: TableLike, options: ReadOptions | None, target: str | None
) -> tuple[pl.DataFrame, ReadingRules]:
    """`as_table`, and what `read_as` needs to read more rows of the same kind."""
    options, notes = options or _DEFAULTS, Notes()
    with opened(source, options, target=target) as blocks:
        frame, habits = guessed(whole(blocks(notes, False)), options, notes)
        if frame.is_empty() and is_file(source):
            raise NearwiseError(
                "The file has no rows of data. Check that it was saved in full, or set "
                f"{flag('header_rows')} to 0 if its only line is a row."
            )
    notes.issue(title_of(source))
    return frame, habits


def read_as(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
    *,
    habits: ReadingRules = NO_RULES,
) -> pl.DataFrame:
    """Just the schema's columns, under its names and types, with a row for each input row.

    A column that the source lacks is refused, unless it is `optional`. An "integer" column that
    holds fractions comes back as Float64.
    """
    options = habits.added_to(options or _DEFAULTS)
    if (frame := cast_few(source, schema, optional, options.missing)) is not None:
        return frame
    notes = Notes()
    with opened(source, options, schema) as blocks:
        context = Context(whole(blocks(notes, False)), Conventions(options, habits), notes)
        frame = cast(context, schema, optional)
    notes.issue(title_of(source))
    return frame


def read_batches(
    source: TableLike,
    schema: Schema,
    options: ReadOptions | None = None,
    optional: Collection[str] = (),
    typed_echo: bool = False,
    *,
    habits: ReadingRules = NO_RULES,
) -> Iterator[Batch]:
    """`read_as` in at least one batch, and in flat memory for delimited text and Parquet.

    From a text file, `given` is text as it was spelled, which suits a CSV output. For an output
    that has types, `typed_echo` spends a first pass on finding the columns of plain numbers.
    """
    options, notes = habits.added_to(options or _DEFAULTS), Notes()
    conventions, first_row = Conventions(options, habits), 0
    with opened(source, options, schema) as blocks:
        comma = options.decimal == "comma" or habits.has_decimal_comma(schema)
        types = exact_types(blocks(Notes(), True), comma) if typed_echo else {}
        for block in blocks(notes, True):
            cells = replace(block, first_row=first_row)
            typed = cast(Context(cells, conventions, notes), schema, optional)
            yield Batch(echoed(cells, types), typed, first_row, cells.share_done)
            first_row += cells.frame.height
    notes.issue(title_of(source))
