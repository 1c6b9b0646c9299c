"""From grids of string cells below a header to rows of data.

Blank lines, a row of units, repeated headers, a total row and footnotes go. A row of the
wrong width is refused, since its values may stand under the wrong names.
"""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted
from nearwise.tables.layout.grid import LINE, WIDTH
from nearwise.tables.layout.header import Header
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.values.numbers import looks_like_number, numbers_in
from nearwise.tables.values.text import PADDING

_FOOTER_ROWS = 60
_TOTAL = re.compile(
    r"(?i)((grand|column|overall) )?(totals?|totale|totaal|sum|summe|gesamt|average|mean|合计|合計)"
    r"( ?\(.*\))?:?"
)
_NOTE = re.compile(r"(?i)[*#©†`]|(sources?|notes?|end|eof)\b|.*: |\(?\d+ (rows|records)")
_UNIT = re.compile(r"[(\[]?([$€£¥%]|°[CF]?)[)\]]?")
_CELLS = pl.exclude(LINE, WIDTH)


def data_rows(
    grids: Iterable[pl.DataFrame], header: Header, options: ReadOptions, notes: Notes
) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Blocks of named cells, each with the lines that its rows came from."""
    for number, (grid, last) in enumerate(_merge_short_blocks(grids)):
        if not options.keep_rows:
            grid = _without_units(grid, notes) if number == 0 and header.rows else grid
            grid = _without_headers(grid, header, notes)
            grid = _without_footer(grid, notes) if last else grid
        grid = _even_rows(grid, header, options, notes)
        cells = pl.DataFrame(grid.get_columns()[:-2])  # drop would first align their chunks
        cells.columns = header.names
        yield cells, grid[LINE]


def _merge_short_blocks(grids: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, bool]]:
    """A short block joins the next, and the last two are one, so that a footer has rows above."""
    held: list[pl.DataFrame] = []
    for grid in grids:
        if len(held) == 2:
            joins = held[0].height < held[1].height / 2
            if not joins:
                yield held[0], False
            held = [pl.concat(held) if joins else held[1]]
        held.append(grid)
    yield pl.concat(held), True


def _without_units(grid: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """A first row of signs such as $ and %. Units in words are a second header row instead."""
    if grid.height < 2:
        return grid
    first, second = grid.head(2).select(_CELLS).cast(pl.String).fill_null("").rows()
    pairs = zip(first, second, strict=True)
    filled = [(cell.strip(), below.strip()) for cell, below in pairs if cell.strip(" -")]
    if filled and all(_UNIT.fullmatch(cell) and looks_like_number(below) for cell, below in filled):
        notes.skipped(1, "row of units", "keep_rows")
        return grid.slice(1)
    return grid


def _without_headers(grid: pl.DataFrame, header: Header, notes: Notes) -> pl.DataFrame:
    width = len(header.names)
    for labels in header.rows:
        named = [(str(place), label) for place, label in enumerate(labels[:width]) if label]
        if not named or any(grid[place].dtype != pl.String for place, _ in named):
            continue
        column, longest = max(named, key=lambda pair: len(pair[1]))
        suspects = grid[column].str.contains(longest, literal=True)
        if suspects.any():
            same = (pl.col(place).str.strip_chars(PADDING) == label for place, label in named)
            repeats = grid.filter(suspects).filter(*same)[LINE]
            notes.skipped(len(repeats), "repeated header", "keep_rows")
            grid = grid.filter(~pl.col(LINE).is_in(repeats.implode()))
    return grid


def _without_footer(grid: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    tail = grid.tail(_FOOTER_ROWS)
    rows = [
        [(cell or "").strip() for cell in row] for row in tail.select(_CELLS).cast(pl.String).rows()
    ]
    widths, offset = tail[WIDTH].to_list(), grid.height - tail.height
    end = len(rows)
    for index in reversed(range(len(rows))):
        if not any(rows[index]):
            end = index if end < len(rows) else end  # a gap above the footer belongs to it
        elif _is_note(rows, widths, index):
            notes.skipped(1, "footnote", "keep_rows")
            end = index
        elif _is_total(rows[index], rows[:index], grid.head(offset + index)):
            notes.skipped(1, "total row", "keep_rows")
            end = index
        else:
            break
    return grid.head(offset + end)


def _is_note(rows: list[list[str]], widths: list[int], index: int) -> bool:
    row = rows[index]
    filled = [place for place, cell in enumerate(row) if cell]
    data = [other for other in rows[:index] if sum(map(bool, other)) > 1]
    if not data or looks_like_number(row[filled[0]]):
        return False
    text, uneven = row[filled[0]], widths[index] != max(set(widths), key=widths.count)
    after_gap = _follows_gap(rows, index)
    if uneven and (_NOTE.match(text) or (after_gap and not any(map(looks_like_number, row)))):
        return True
    if len(filled) > 1 or any(any(other[: filled[0]]) for other in data):
        return False
    under_numbers = looks_like_number(data[-1][filled[0]])
    is_sentence = " " in text and (uneven or under_numbers or after_gap)
    return is_sentence or bool(_NOTE.match(text) and (len(text) > 8 or after_gap))


def _follows_gap(rows: list[list[str]], index: int) -> bool:
    """Whether one of the few rows above is empty, in a table that is not double-spaced."""
    near = [any(row) for row in rows[max(0, index - 4) : index]]
    return not all(near) and all(map(any, rows[max(0, index - 8) : max(0, index - 5)]))


def _is_total(row: list[str], above: list[list[str]], earlier: pl.DataFrame) -> bool:
    """A row called Total may be a firm or a level, so it must also look or add up like one."""
    words = [at for at, cell in enumerate(row) if cell.strip("-") and not looks_like_number(cell)]
    data = [other for other in above if any(other)]
    if len(words) != 1 or len(data) < 2 or not _TOTAL.fullmatch(row[words[0]]):
        return False
    label = words[0]
    if (earlier[str(label)].cast(pl.String).str.strip_chars(PADDING) == row[label]).any():
        return False
    gaps = any(not cell and all(other[at] for other in data) for at, cell in enumerate(row))
    if gaps or looks_like_number(data[-1][label]):
        return True
    numbers = [at for at, cell in enumerate(row) if looks_like_number(cell)]
    sums = sum(_reaches_sum(row[at], earlier[str(at)].cast(pl.String)) for at in numbers[:10])
    return 2 * sums >= len(numbers[:10]) > 0


def _reaches_sum(cell: str, column: pl.Series) -> bool:
    """`column` may be only the end of a long file, so the total may be more than its sum."""
    for decimal in ("point", "comma"):
        total, above = numbers_in(pl.Series([cell]), decimal)[0], numbers_in(column, decimal).sum()
        if total is not None and abs(total) >= 0.99 * abs(float(above)) > 0:
            return True
    return False


def _even_rows(
    grid: pl.DataFrame, header: Header, options: ReadOptions, notes: Notes
) -> pl.DataFrame:
    width = len(header.names)
    ends = pl.Series([grid[WIDTH].min(), grid[WIDTH].max()], dtype=pl.Int64)
    if ends.is_between(header.least_width, width).all():
        return grid
    even = pl.col(WIDTH).is_between(header.least_width, width)
    comment = ~even & pl.col("0").str.contains(r"^(#|```)").fill_null(False)
    notes.skipped(grid.filter(comment).height, "comment line")
    grid = grid.filter(~comment & (pl.col(WIDTH) > 0))
    uneven = grid.filter(pl.col(WIDTH) > width if options.pad_rows else ~even)
    if uneven.height:
        raise _ragged(uneven[LINE][0], uneven[WIDTH][0], width)
    return grid


def _ragged(line: int, found: int, width: int) -> NearwiseError:
    remedy = (
        f"Complete it, or set {flag('pad_rows')} if it only lacks empty cells at its end."
        if found < width
        else "Put quotes around any cell that holds the separator."
    )
    return NearwiseError(
        f"Line {line:,} has {counted(found, 'cell')}, and the table has "
        f"{counted(width, 'column')}. {remedy} If the table's layout was misjudged, "
        f"give {flag('separator')} or {flag('skip')}."
    )
