"""Split delimited text into grids of cells, a block at a time and so in flat memory.

Python's csv module defines how a row is split, and sees each row's own width and line. A block
goes to `regular.py` first, which gives the same grid faster or else declines.
"""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.formats.delimited.dialect import Dialect, csv
from nearwise.tables.formats.delimited.regular import regular_grid
from nearwise.tables.layout.grid import LINE, WIDTH
from nearwise.tables.limits import LONGEST_LINE
from nearwise.tables.options import flag

BLOCK_CHARACTERS = 2**22


class SplitRow(NamedTuple):
    """A row of cells, and the line that it starts on."""

    line: int
    cells: list[str]


def next_block(text: TextIO, size: int | None = None) -> str:
    """Whole lines, and if it can be helped not ending inside a quoted cell."""
    block = text.read(size or BLOCK_CHARACTERS) + _next_line(text)
    rest: list[str] = []
    quotes = block.count('"') if '"' in block else 0
    while quotes % 2 and len(rest) < 100:
        rest.append(_next_line(text))
        quotes += rest[-1].count('"')
    return block + "".join(rest)


def _next_line(text: TextIO) -> str:
    line = text.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise NearwiseError(
            f"A line is longer than the limit of {LONGEST_LINE:,} characters. "
            "Check that the file is a table with a row on each line."
        )
    return line


class RowSplitter:
    """Splits consecutive blocks of one text, and counts its lines."""

    def __init__(self, text: TextIO, dialect: Dialect, line: int) -> None:
        self._text, self._dialect, self._line = text, dialect, line

    def records(self, block: str) -> list[SplitRow]:
        """The block's rows. Where it ends inside a quoted cell, the text supplies the rest."""
        lines = io.StringIO(block, newline="").readlines()
        taken: list[str] = []
        # The blank line at the end makes a quote left open on the last line span two.
        supply = itertools.chain(lines, iter(lambda: _next_line(self._text), ""), ["\n"])
        rows = self._dialect.split(_recorded(supply, taken))
        records, end = [], self._line + len(lines)
        try:
            while self._line < end:
                records.append(SplitRow(self._line, next(rows)))
                if len(taken) > 1:
                    self._check_closed(taken)
                self._line += len(taken)
                taken.clear()
        except csv.Error as error:
            raise NearwiseError(
                f"A quote that opens on line {self._line:,} is not closed at the end of its cell. "
                f"Close it, or set {flag('quote')} to none if quotes are plain text in this file."
            ) from error
        return records

    def _check_closed(self, lines: list[str]) -> None:
        """Two stray quotes must not swallow the rows between them as one cell."""
        if self._dialect.separator != " ":
            lines = [re.sub(r'" +', '"', line) for line in lines]  # padding is no fault
        list(self._dialect.split(lines, strict=True))

    def grids(self, width: int) -> Iterator[pl.DataFrame]:
        """The rest of the text."""
        schema = dict.fromkeys(map(str, range(width)), pl.String())
        # polars sizes a table by its first line, and unpacks what starts like an archive.
        dummy_row = self._dialect.separator.join("_" * width) + "\n"
        while block := next_block(self._text):
            data = (dummy_row + block).encode()
            if (found := regular_grid(data, self._dialect, schema, self._line - 1)) is None:
                yield grid_of(self.records(block), width)
            else:
                self._line += block.count("\n") if '"' in block else found.grid.height - 1
                yield found.grid.slice(1)


def grid_of(records: list[SplitRow], width: int) -> pl.DataFrame:
    """Rows cut or padded to `width`. Each one's own width is kept, and is 0 for a blank line."""
    blank = [""] * width
    rows = [cells if len(cells) == width else (cells + blank)[:width] for _, cells in records]
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pl.DataFrame(
        [
            *(pl.Series(str(place), cells, pl.String) for place, cells in enumerate(columns)),
            pl.Series(LINE, [line for line, _ in records], pl.Int64),
            pl.Series(WIDTH, [_own_width(cells, width) for _, cells in records], pl.Int64),
        ]
    ).with_columns(pl.when(pl.col(pl.String) != "").then(pl.col(pl.String)))


def _own_width(cells: list[str], width: int) -> int:
    if len(cells) > width:
        return len(cells) if "".join(cells[width:]).strip() else width
    if len(cells) < 2 and not "".join(cells).strip("\x1a \t"):  # 1a: the end of a file, in DOS
        return int(width == 1)  # in a single column, a blank line is a missing value
    return len(cells)


def _recorded(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line
