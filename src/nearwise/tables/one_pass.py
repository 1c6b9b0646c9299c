"""The quick way through a large, regular UTF-8 file: polars parses its numbers as it splits it.

The first rows say which columns are plain numbers. Any later cell or row that disagrees ends the
attempt, and the file is read block by block.
"""

import mmap
from pathlib import Path

import numpy as np
import polars as pl

from nearwise.tables.columns import plain_type, tallies
from nearwise.tables.header import Header
from nearwise.tables.numbers import looks_like_number
from nearwise.tables.records import LINE, WIDTH, count_in_cells

_PIECE = 2**20


def parsed_grid(
    path: Path, first: pl.DataFrame, header: Header, separator: str
) -> pl.DataFrame | None:
    """The file's grid from the first row of `first` on, or None if any row is irregular."""
    sample = first.drop(LINE, WIDTH)
    schema = {cells.name: _sure_type(cells) for cells in sample}
    numeric_names = any(looks_like_number(label) for row in header.rows for label in row)
    if sample.is_empty() or sample.width == 1 or numeric_names:
        return None
    above = first[LINE][0] - 1
    try:
        grid = pl.read_csv(
            path.absolute(),
            has_header=False,
            schema=schema,
            separator=separator,
            skip_lines=above,
            glob=False,
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _checked(grid, data, above, separator)


def _sure_type(cells: pl.Series) -> pl.DataType:
    """Digits of one width, such as postcodes, may show a leading zero only further down."""
    dtype = plain_type(cells) or pl.String()
    if dtype == pl.String:
        return dtype
    widths = cells.str.len_bytes().drop_nulls().unique().to_list()
    codes = dtype == pl.Int64 and (len(widths) == 1 < widths[0] or cells.str.contains("^0.").any())
    unparsed = cells.cast(dtype, strict=False).count() < cells.count()
    return pl.String() if codes or unparsed else dtype


def _checked(
    grid: pl.DataFrame, data: mmap.mmap, above: int, separator: str
) -> pl.DataFrame | None:
    """The grid with its lines, unless polars filled short rows or kept quotes as text."""
    for _ in range(above):
        if b"\r" in data.readline().rstrip(b"\r\n"):  # polars would not count that line end
            return None
    texts = grid.select(pl.col(pl.String))
    quotable = tallies(texts.get_columns()) if texts.width and data.find(b'"') >= 0 else []
    odd = any(tally.spellings.str.contains('["\n]').any() for tally in quotable)
    if odd and any(tally.spellings.str.contains(r'^ +"').any() for tally in quotable):
        return None
    if grid.to_series(-1).has_nulls():
        inside = sum(
            (tally.spellings.str.count_matches(separator, literal=True) * tally.counts).sum()
            for tally in quotable
        )
        if _occurrences(data, separator) - inside != grid.height * (grid.width - 1):
            return None
    lines = pl.int_range(above + 1, above + 1 + grid.height, eager=True)
    if odd:
        lines += texts.select(count_in_cells("\n").cum_sum().shift(1, fill_value=0)).to_series()
    return grid.with_columns(lines.alias(LINE), pl.lit(grid.width, pl.Int64).alias(WIDTH))


def _occurrences(data: mmap.mmap, character: str) -> int:
    pieces = iter(lambda: data.read(_PIECE), b"")
    return sum(int(np.count_nonzero(np.frombuffer(p, np.uint8) == ord(character))) for p in pieces)
