"""Let polars split text whose rows are all regular, which is many times faster than Python.

polars pads a short row, keeps a padded quote as text and ends no line at a lone carriage return,
all in silence. So its result is checked, and text with any such irregularity is declined.
"""

import mmap
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.tables.formats.delimited.dialect import Dialect
from nearwise.tables.layout.grid import with_lines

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
    if _has_lone_return(data):
        return None
    texts = cells.select(pl.col(pl.String))
    inside = _count_in_cells(texts, f'"\n{separator}') if data.find(b'"', start) >= 0 else Counter()
    if inside['"'] and any(column.str.contains('^ +"').any() for column in texts):
        return None
    # A quote left open shows as a line break in a cell, unless no line break follows it.
    if (inside['"'] or inside["\n"] or data[-1:] != b"\n") and _count(data, '"', start) % 2:
        return None
    if cells.to_series(-1).has_nulls():  # perhaps a short row, which only a count can tell
        between_cells = _count(data, separator, start) - inside[separator]
        if between_cells != cells.height * (cells.width - 1):
            return None
    lines = pl.int_range(first_line, first_line + cells.height, eager=True)
    if inside["\n"]:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
        lines += texts.select(breaks.cum_sum() - breaks).to_series()
    return with_lines(cells, lines)


def _count_in_cells(texts: pl.DataFrame, characters: str) -> Counter[str]:
    """Searching a column as one long string is faster than searching each of its cells."""
    counts: Counter[str] = Counter()
    for column in texts:
        joined = column.str.join("").item().encode()
        counts.update({c: _count(joined, c, 0) for c in characters if c.encode() in joined})
    return counts


def _count(data: Bytes, character: str, start: int) -> int:
    return sum(int(np.count_nonzero(c[:_CHUNK] == ord(character))) for c in _chunks(data, start))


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
