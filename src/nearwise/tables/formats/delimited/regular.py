"""Let polars split text whose rows are all regular, which is many times faster than Python.

polars pads a short row, keeps a padded quote as text and ends no line at a lone carriage return,
all in silence. So its result is checked, and text with any such irregularity is declined.
"""

import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.tables.formats.delimited.dialect import Dialect
from nearwise.tables.layout.grid import with_lines
from nearwise.tables.values.counts import ValueCounts, value_counts

Bytes = bytes | mmap.mmap
_CHUNK = 2**18  # bytes that are compared at once


def regular_grid(
    source: bytes | Path, dialect: Dialect, schema: Mapping[str, pl.DataType], first_line: int
) -> pl.DataFrame | None:
    """The grid of some UTF-8 text, or None if a row is irregular or does not fit `schema`.

    Bytes start at `first_line`. A file is read from that line on.
    """
    if not dialect.is_plain:
        return None
    skip = first_line - 1 if isinstance(source, Path) else 0
    try:
        cells = pl.read_csv(
            source.absolute() if isinstance(source, Path) else source,
            has_header=False,
            schema=schema,
            separator=dialect.separator,
            skip_lines=skip,
            glob=False,
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    if isinstance(source, bytes):
        return _checked(cells, source, 0, dialect.separator, first_line)
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = sum(len(data.readline()) for _ in range(skip))
        return _checked(cells, data, start, dialect.separator, first_line)


def _checked(
    cells: pl.DataFrame, data: Bytes, start: int, separator: str, first_line: int
) -> pl.DataFrame | None:
    """The grid, if `cells` is a true account of the data from `start` on."""
    quotes = _count(data, '"', start)
    if quotes % 2 or _has_lone_return(data):
        return None
    texts = cells.select(pl.col(pl.String))
    quotable = value_counts(texts.get_columns()) if quotes else []
    quotes_or_breaks = _any_cell(quotable, '["\n]')
    if quotes_or_breaks and _any_cell(quotable, '^ +"'):
        return None
    if cells.to_series(-1).has_nulls():  # perhaps a short row, which only a count can tell
        between_cells = _count(data, separator, start) - _count_in_cells(quotable, separator)
        if between_cells != cells.height * (cells.width - 1):
            return None
    lines = pl.int_range(first_line, first_line + cells.height, eager=True)
    if quotes_or_breaks:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
        lines += texts.select(breaks.cum_sum() - breaks).to_series()
    return with_lines(cells, lines)


def _any_cell(columns: list[ValueCounts], pattern: str) -> bool:
    return any(column.spellings.str.contains(pattern).any() for column in columns)


def _count_in_cells(columns: list[ValueCounts], character: str) -> int:
    found = (c.spellings.str.count_matches(character, literal=True) * c.counts for c in columns)
    return sum(int(times.sum()) for times in found)


def _count(data: Bytes, character: str, start: int) -> int:
    if (first := data.find(character.encode(), start)) < 0:
        return 0
    return sum(int(np.count_nonzero(c[:_CHUNK] == ord(character))) for c in _chunks(data, first))


def _has_lone_return(data: Bytes) -> bool:
    if (first := data.find(b"\r", 0)) < 0:
        return False
    if data[-1:] == b"\r":
        return True
    return any(((c[:-1] == ord("\r")) & (c[1:] != ord("\n"))).any() for c in _chunks(data, first))


def _chunks(data: Bytes, start: int) -> Iterator[NDArray[np.uint8]]:
    """They overlap by one byte, and are copies, since a view would keep a mapped file open."""
    for at in range(start, len(data), _CHUNK):
        yield np.frombuffer(data[at : at + _CHUNK + 1], np.uint8)
