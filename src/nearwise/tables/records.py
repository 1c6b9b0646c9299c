"""Split delimited text into blocks of string cells, in flat memory.

polars splits a block whose rows are all regular. Any other block goes through Python's csv
module, which is slower but sees each row's own width and line.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.dialect import Dialect
from nearwise.tables.limits import LONGEST_LINE
from nearwise.tables.options import flag

BLOCK_CHARACTERS = 2**22
# A grid's cells are in columns "0", "1" and so on. These two describe each row.
LINE, WIDTH = "line", "width"


class Record(NamedTuple):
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


class Splitter:
    """Splits consecutive blocks of one text, and counts its lines."""

    def __init__(self, text: TextIO, dialect: Dialect, line: int) -> None:
        self._text, self._dialect, self._line = text, dialect, line

    def records(self, block: str) -> list[Record]:
        """The block's rows. Where it ends inside a quoted cell, the text supplies the rest."""
        lines = io.StringIO(block, newline="").readlines()
        taken: list[str] = []
        # The blank line at the end makes a quote left open on the last line span two.
        supply = itertools.chain(lines, iter(lambda: _next_line(self._text), ""), ["\n"])
        rows = self._dialect.split(_recorded(supply, taken))
        records, end = [], self._line + len(lines)
        try:
            while self._line < end:
                records.append(Record(self._line, next(rows)))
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
        while block := next_block(self._text):
            grid = self._regular(block, width) if self._suits_polars(block, width) else None
            yield grid_of(self.records(block), width) if grid is None else grid

    def _suits_polars(self, block: str, width: int) -> bool:
        separator = self._dialect.separator
        if not self._dialect.is_plain or (width == 1 and "\r" in block):
            return False
        if '"' not in block:
            return True
        padded = ' "' in block and re.search(rf'[\n{re.escape(separator)}] +"[^"]', "\n" + block)
        return not padded and block.count('"') % 2 == 0

    def _regular(self, block: str, width: int) -> pl.DataFrame | None:
        separator = self._dialect.separator
        # polars sizes a table by its first line, and unpacks what starts like an archive.
        lead = separator.join("_" * width) + "\n"
        try:
            grid = pl.read_csv(
                (lead + block).encode(),
                has_header=False,
                schema=dict.fromkeys(map(str, range(width)), pl.String),
                separator=separator,
            ).slice(1)
        except pl.exceptions.PolarsError:
            return None
        return None if self._has_short_rows(grid, block) else self._numbered(grid, block)

    def _has_short_rows(self, grid: pl.DataFrame, block: str) -> bool:
        """polars fills a short row with nulls, so only a count of separators can tell."""
        if not grid.to_series(-1).has_nulls():
            return False
        separator = self._dialect.separator
        inside = grid.select(count_in_cells(separator).sum()).item() if '"' in block else 0
        return bool(block.count(separator) - inside != grid.height * (grid.width - 1))

    def _numbered(self, grid: pl.DataFrame, block: str) -> pl.DataFrame:
        lines = pl.int_range(self._line, self._line + grid.height)
        count = block.count("\n") + (not block.endswith("\n")) if '"' in block else grid.height
        if count > grid.height:
            breaks = count_in_cells("\n")
            lines += breaks.cum_sum() - breaks
        self._line += count
        return grid.with_columns(lines.alias(LINE), pl.lit(grid.width, pl.Int64).alias(WIDTH))


def grid_of(records: list[Record], width: int) -> pl.DataFrame:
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


def count_in_cells(character: str) -> pl.Expr:
    """How often a character stands inside each row's cells."""
    return pl.sum_horizontal(pl.all().str.count_matches(character, literal=True)).cast(pl.Int64)


def _recorded(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line
