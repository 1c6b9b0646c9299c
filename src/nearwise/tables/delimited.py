"""CSV, TSV and space-separated text."""

import io
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.body import data_rows
from nearwise.tables.cells import Cells
from nearwise.tables.decoding import not_text, opened_text
from nearwise.tables.dialect import guess_dialect
from nearwise.tables.formulas import unguarded
from nearwise.tables.header import find_header
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.one_pass import parsed_grid
from nearwise.tables.options import ReadOptions
from nearwise.tables.records import Splitter, grid_of, next_block

_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 30  # at least, however long they are
_HEAD_ROWS = 300  # at most
_ONE_PASS_BYTES = 2**20
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def delimited_blocks(
    path: Path, options: ReadOptions, notes: Notes, expected: Collection[str], streamed: bool
) -> Iterator[Cells]:
    """The file's rows, a few megabytes at a time."""
    size = path.stat().st_size
    if not streamed:
        check_loadable(4 * size)
    with opened_text(path, options, notes) as text:
        skipped = sum(1 for _ in itertools.islice(text, options.skip or 0))
        start = _head(text)
        dialect = guess_dialect(start, options, expected)
        splitter = Splitter(text, dialect, line=skipped + 1)
        head = splitter.records(start)
        header = find_header([row.cells for row in head[:_HEAD_ROWS]], options, expected, notes)
        width = len(header.names)
        first = grid_of(head[header.data_start :], width)
        grids: Iterable[pl.DataFrame] = itertools.chain([first], splitter.grids(width))
        guessing = not (streamed or expected) and not _changes_numbers(options)
        if guessing and size > _ONE_PASS_BYTES and dialect.is_plain and text.encoding == "utf_8":
            parsed = parsed_grid(path, first, header, dialect.separator)
            grids = grids if parsed is None else [parsed]
        names = unguarded(pl.Series(header.names))
        for frame, lines in data_rows(grids, header, options, notes):
            frame.columns = header.names if names.is_duplicated().any() else names.to_list()
            share = os.lseek(text.fileno(), 0, os.SEEK_CUR) / size
            yield Cells(frame, "text", lines=lines, separator=dialect.separator, share_done=share)


def _changes_numbers(options: ReadOptions) -> bool:
    forced = options.text_columns or options.date_columns
    return bool(forced or options.missing or options.decimal == "comma")


def _head(text: io.TextIOWrapper) -> str:
    start = next_block(text, _HEAD_CHARACTERS).removeprefix("\ufeff")
    sample = start[:4096]
    if len(_CONTROL.findall(sample)) > max(2, len(sample) / 25):
        raise not_text()
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", sample):
        raise NearwiseError(
            "The file is a web page or XML, not a table. Download the raw file, or save it as CSV."
        )
    for _ in range(_HEAD_LINES):
        if start.count("\n") + start.count("\r") < _HEAD_LINES and len(start) < 2**21:
            start += next_block(text, _HEAD_CHARACTERS)
    return start
