"""xlsx, xls, xlsb and ods sheets, as the same grid of text that a CSV file gives."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.layout.body import data_rows
from nearwise.tables.layout.grid import LINE, WIDTH, with_lines
from nearwise.tables.layout.header import HEAD_ROWS, find_header
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions

_BYTES_A_CELL = 32


def workbook_cells(
    path: Path, options: ReadOptions, notes: Notes, expected: Collection[str]
) -> Cells:
    """The chosen sheet, or else the first that holds a table."""
    import fastexcel

    _check_extent(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        grid = _grid(book, _chosen_sheet(book, options.sheet, notes))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise NearwiseError(
            f"The workbook is damaged or has a password ({reason}). Save it again without one."
        ) from error
    grid = with_lines(grid, pl.int_range(1, grid.height + 1, eager=True)).slice(options.skip or 0)
    head = grid.head(HEAD_ROWS).drop(LINE, WIDTH).fill_null("").rows()
    header = find_header([list(row) for row in head], options, expected, notes)
    [(frame, lines)] = data_rows([grid.slice(header.data_start)], header, options, notes)
    return Cells(frame, "workbook", lines=lines)


def _check_extent(path: Path) -> None:
    """A sheet is held as a full rectangle, so one cell in a far corner can need all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                columns = sum((letter - 64) * 26**power for power, letter in letters)
                check_loadable(_BYTES_A_CELL * columns * int(corner[2]))


def _chosen_sheet(book: Any, sheet: str | None, notes: Notes) -> str:
    names: list[str] = book.sheet_names
    if sheet is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        known = numbered | {name.casefold(): name for name in names}
        if sheet.casefold() not in known:
            raise NearwiseError(f"There is no sheet {quoted(sheet)}. {suggestion(sheet, names)}")
        return known[sheet.casefold()]
    if len(names) == 1:
        return names[0]
    sizes = {name: _table_size(book, name) for name in names}
    # A cover sheet can be a small table too.
    chosen = next(name for name in names if sizes[name] >= max(sizes.values()) / 20)
    if sum(map(bool, sizes.values())) > 1 or chosen != names[0]:
        notes.add(f"took sheet {quoted(chosen)} of {len(names)}", "sheet")
    return chosen


def _table_size(book: Any, name: str) -> int:
    """The filled cells among a visible sheet's first rows, where they stand side by side."""
    sheet = book.load_sheet(name, header_row=None, n_rows=100, dtypes="string")
    if sheet.width == 0 or sheet.visible != "visible":
        return 0
    filled = pl.DataFrame(sheet).select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return int(filled.filter(filled > 1).sum())


def _grid(book: Any, name: str) -> pl.DataFrame:
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        for dtype in ("string", "float")
    )
    if texts.width == 0:
        raise NearwiseError(f"Sheet {quoted(name)} is empty. Choose another with sheet (--sheet).")
    pairs = zip(pl.DataFrame(texts), pl.DataFrame(numbers), strict=True)
    return pl.DataFrame([_spelled(*pair).alias(str(place)) for place, pair in enumerate(pairs)])


def _spelled(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text rounds numbers to nine decimals, and gives every date a time."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(rounded, text)
    text = text.str.replace(r"^1899-12-31 (\d\d:\d\d:\d\d)", "${1}")  # a time without a date
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
