"""Let polars split text whose rows are all regular, which is many times faster than Python.

polars pads a short row, keeps a padded quote as text, ends no line at a lone carriage return and
parses 007 as 7, all in silence. So its result is checked against the bytes, and text with any
such irregularity is declined.
"""

import mmap
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.runtime.threads import parallel_map
from nearwise.tables.formats.delimited.dialect import Dialect
from nearwise.tables.layout.grid import with_lines
from nearwise.tables.values.counts import ValueCounts, value_counts

Bytes = bytes | mmap.mmap
_CHUNK = 2**18  # bytes that are compared at once
_STRETCH = 32 * _CHUNK  # and that a thread takes at once
_ZERO_LED = "zero-led"  # counted like a character: a 0 before a digit, at the start of a word


class RegularGrid(NamedTuple):
    grid: pl.DataFrame
    counts: list[ValueCounts]  # of a whole file's text columns, which would be counted later anyway

    def counts_for(self, frame: pl.DataFrame) -> dict[str, ValueCounts]:
        """The counts by the names of the finished frame, if that has lost no rows."""
        kept = self.counts if frame.height == self.grid.height else []
        named = {frame.columns[int(found.spellings.name)]: found for found in kept}
        return {name: c._replace(spellings=c.spellings.alias(name)) for name, c in named.items()}


def regular_grid(
    source: bytes | Path, dialect: Dialect, schema: Mapping[str, pl.DataType], first_line: int
) -> RegularGrid | None:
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
) -> RegularGrid | None:
    """The grid, if `cells` is a true account of the data from `start` on."""
    if _has_lone_return(data):
        return None
    texts = cells.select(pl.col(pl.String))
    counts = [] if isinstance(data, bytes) else value_counts(texts.get_columns())
    has_numbers, may_be_short = texts.width < cells.width, cells.to_series(-1).has_nulls()
    wanted = [_ZERO_LED] * has_numbers + [separator] * may_be_short
    total = _tally(data, start, wanted, separator)
    is_quoted = data.find(b'"', start) >= 0
    wanted = [_ZERO_LED] * bool(total[_ZERO_LED]) + ['"', "\n", separator] * is_quoted
    inside = _tally_cells(texts, counts, wanted, separator)
    if inside[_ZERO_LED] != total[_ZERO_LED]:  # the others were parsed as numbers
        return None
    if may_be_short and total[separator] - inside[separator] != cells.height * (cells.width - 1):
        return None
    if inside['"'] and any(column.str.contains('^ +"').any() for column in texts):
        return None
    # A quote left open shows as a line break in a cell, unless no line break follows it.
    may_be_open = inside['"'] or inside["\n"] or data[-1:] != b"\n"
    if may_be_open and _tally(data, start, ['"'], separator)['"'] % 2:
        return None
    lines = pl.int_range(first_line, first_line + cells.height, eager=True)
    if inside["\n"]:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
        lines += texts.select(breaks.cum_sum() - breaks).to_series()
    return RegularGrid(with_lines(cells, lines), counts)


def _tally_cells(
    texts: pl.DataFrame, counts: list[ValueCounts], wanted: list[str], separator: str
) -> Counter[str]:
    """`_tally` inside cells. A column without counts is fastest searched as one long string."""
    merged = {found.spellings.name: found for found in counts if found.merged}
    zero_led = rf"(^|[\x00-\x22\x{ord(separator):02x}])0[0-9]"
    tally: Counter[str] = Counter()
    for column in texts if wanted else ():
        if found := merged.get(column.name):
            for what in wanted:
                pattern = zero_led if what == _ZERO_LED else pl.escape_regex(what)
                tally[what] += int(
                    (found.spellings.str.count_matches(pattern) * found.counts).sum()
                )
        else:
            joined = column.str.join("\0").item().encode()
            present = [what for what in wanted if what == _ZERO_LED or what.encode() in joined]
            tally.update(_tally(joined, 0, present, separator))
    return tally


def _tally(data: Bytes, start: int, wanted: list[str], separator: str) -> Counter[str]:
    """How often each of some characters occurs from `start` on."""
    tally: Counter[str] = Counter()
    if _ZERO_LED in wanted and re.match(rb"(\xef\xbb\xbf)?0[0-9]", data[start : start + 5]):
        tally[_ZERO_LED] = 1

    def tally_stretch(first: int) -> Counter[str]:
        part: Counter[str] = Counter()
        for chunk in _chunks(data, first, first + _STRETCH):
            for what in wanted:
                is_zero = what == _ZERO_LED
                found = _zero_led(chunk, separator) if is_zero else chunk[:_CHUNK] == ord(what)
                part[what] += int(np.count_nonzero(found))
        return part

    stretches = range(start, len(data) if wanted else 0, _STRETCH)
    return sum(parallel_map(tally_stretch, stretches), tally)


def _zero_led(chunk: NDArray[np.uint8], separator: str) -> NDArray[np.bool_]:
    before = chunk[:-2]
    found: NDArray[np.bool_] = before <= ord('"')  # a quote, a space or the end of a line
    found |= before == ord(separator)
    found &= chunk[1:-1] == ord("0")
    found &= chunk[2:] - ord("0") < 10  # what is below "0" wraps around
    return found


def _has_lone_return(data: Bytes) -> bool:
    if (first := data.find(b"\r", 0)) < 0:
        return False
    if data[-1:] == b"\r":
        return True
    chunks = _chunks(data, first, len(data))
    return any(((c[:-1] == ord("\r")) & (c[1:] != ord("\n"))).any() for c in chunks)


def _chunks(data: Bytes, start: int, end: int) -> Iterator[NDArray[np.uint8]]:
    """They overlap by two bytes, and are copies, since a view would keep a mapped file open."""
    for at in range(start, min(end, len(data)), _CHUNK):
        yield np.frombuffer(data[at : at + _CHUNK + 2], np.uint8)
