"""CSV, TSV and space-separated text."""

import io
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.delimited.dialect import Dialect, guess_dialect
from nearwise.tables.formats.delimited.regular import RegularGrid, regular_grid
from nearwise.tables.formats.delimited.splitting import RowSplitter, grid_of, next_block
from nearwise.tables.layout.body import data_rows
from nearwise.tables.layout.grid import LINE, WIDTH
from nearwise.tables.layout.header import HEAD_ROWS, Header, find_header
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions
from nearwise.tables.sources.encoding import not_text, open_text
from nearwise.tables.values.escaping import unescape_formulas
from nearwise.tables.values.numbers import looks_like_number, plain_type

_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 30  # at least, however long they are
_ONE_PASS_BYTES = 2**20  # a smaller file gains nothing from being read in one pass
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def delimited_blocks(
    path: Path, options: ReadOptions, notes: Notes, expected: Collection[str], streamed: bool
) -> Iterator[Cells]:
    """The file's rows, a few megabytes at a time."""
    size = path.stat().st_size
    if not streamed:
        check_loadable(4 * size)
    with open_text(path, options, notes) as text:
        skipped = sum(1 for _ in itertools.islice(text, options.skip or 0))
        start = _head(text)
        dialect = guess_dialect(start, options, expected)
        splitter = RowSplitter(text, dialect, line=skipped + 1)
        head = splitter.records(start)
        rows = [row.cells for row in head[:HEAD_ROWS]]
        header = find_header(rows, options, expected, notes, start)
        width = len(header.names)
        if width == 1 and options.separator not in (None, " ") and dialect.separator not in start:
            notes.add(f"found no {quoted(options.separator)} between cells", "separator")
        first = grid_of(head[header.data_start :], width)
        grids: Iterable[pl.DataFrame] = itertools.chain([first], splitter.grids(width))
        guessing = not (streamed or expected) and not _changes_numbers(options)
        parsed = None
        if guessing and size > _ONE_PASS_BYTES and text.encoding == "utf_8":
            parsed = _in_one_pass(path, first, header, dialect)
            grids = grids if parsed is None else [parsed.grid]
        names = unescape_formulas(pl.Series(header.names))
        for frame, lines in data_rows(grids, header, options, notes):
            frame.columns = header.names if names.is_duplicated().any() else names.to_list()
            share = os.lseek(text.fileno(), 0, os.SEEK_CUR) / size
            cells = Cells(frame, "text", lines=lines, separator=dialect.separator, share_done=share)
            yield replace(cells, counts=parsed.counts_for(frame)) if parsed else cells


def _in_one_pass(
    path: Path, first: pl.DataFrame, header: Header, dialect: Dialect
) -> RegularGrid | None:
    """The whole file as one block, parsing as numbers the columns that are so in `first`."""
    sample = first.drop(LINE, WIDTH)
    numeric_names = any(looks_like_number(label) for row in header.rows for label in row)
    if sample.is_empty() or sample.width == 1 or numeric_names:
        return None
    schema = {cells.name: _sure_type(cells) for cells in sample}
    return regular_grid(path, dialect, schema, first[LINE][0])


def _sure_type(cells: pl.Series) -> pl.DataType:
    dtype = plain_type(cells) or pl.String()
    if dtype == pl.String or cells.str.contains("^0[0-9]").any():
        return pl.String()
    return dtype if cells.cast(dtype, strict=False).count() == cells.count() else pl.String()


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
