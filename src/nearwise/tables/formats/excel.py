"""xlsx, xls, xlsb and ods sheets, as the same grid of text that a CSV file gives."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.worksheet_xml import CellRange, sheet_outline
from nearwise.tables.layout.body import data_rows
from nearwise.tables.layout.grid import LINE, WIDTH, with_lines
from nearwise.tables.layout.header import HEAD_ROWS, find_header
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions
from nearwise.tables.values.clock import clock_text

_BYTES_A_CELL = 32
_DAMAGE = (KeyError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, ElementTree.ParseError)
# Times and durations count days as dates do, and fastexcel spells them as dates near the epoch.
_NEAR_EPOCH = r"^(189|190)\d-\d\d-\d\d \d\d:"


class _Workbook:
    """A sheet is held as a full rectangle, so its size is checked before it is loaded."""

    def __init__(self, path: Path, reader: Any) -> None:
        self._path, self._reader = path, reader
        self.names: list[str] = reader.sheet_names
        self.merged: dict[str, list[CellRange]] = {}

    def load(self, name: str, **options: Any) -> Any:
        if name not in self.merged:
            outline = sheet_outline(self._path, name)
            check_loadable(_BYTES_A_CELL * outline.cells)
            self.merged[name] = sorted(set(outline.merged))
        return self._reader.load_sheet(name, header_row=None, **options)


def workbook_cells(
    path: Path, options: ReadOptions, notes: Notes, expected: Collection[str]
) -> Cells:
    """The chosen sheet, or else the first that holds a table."""
    import fastexcel

    try:
        book = _Workbook(path, fastexcel.read_excel(path.read_bytes()))
        name = _chosen_sheet(book, options.sheet, notes)
        grid, first_column = _grid(book, name)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_DAMAGE) as error:
        reason = str(error).partition("\n")[0]
        raise NearwiseError(
            f"The workbook is damaged or has a password ({reason}). Save it again without one."
        ) from error
    grid = with_lines(grid, pl.int_range(1, grid.height + 1, eager=True)).slice(options.skip or 0)
    head = grid.head(HEAD_ROWS).drop(LINE, WIDTH).fill_null("").rows()
    header = find_header([list(row) for row in head], options, expected, notes)
    [(frame, lines)] = data_rows([grid.slice(header.data_start)], header, options, notes)
    frame = _with_merged(frame, lines, book.merged[name], first_column, notes)
    return Cells(frame, "workbook", lines=lines)


def _with_merged(
    frame: pl.DataFrame, lines: pl.Series, merged: list[CellRange], first_column: int, notes: Notes
) -> pl.DataFrame:
    """Each cell of a merged range holds its value, unless the range is a heading across a row."""
    columns, rows = frame.get_columns(), lines.to_numpy()
    filled: dict[int, Any] = {}
    room = frame.height * frame.width  # ranges do not overlap, so together they are no larger
    for area in merged:
        top, end = np.searchsorted(rows, [area.top, area.bottom + 1]).tolist()
        left = area.left - first_column
        places = range(left, min(area.right - first_column + 1, frame.width))
        if top >= end or rows[top] != area.top or left < 0 or not 0 < len(places) < frame.width:
            continue
        if (room := room - (end - top) * len(places)) < 0:
            break
        for place in places:
            if place not in filled:
                filled[place] = np.array(columns[place].to_list(), dtype=object)
            filled[place][top:end] = columns[left][top]
    for place, cells in sorted(filled.items()):
        columns[place] = pl.Series(columns[place].name, cells.tolist(), pl.String)
        notes.add("repeated the values of merged cells in {}", item=quoted(columns[place].name))
    return pl.DataFrame(columns)


def _chosen_sheet(book: _Workbook, sheet: str | None, notes: Notes) -> str:
    names = book.names
    if not names:
        raise NearwiseError("The workbook has no sheets. Save it again.")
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


def _table_size(book: _Workbook, name: str) -> int:
    """The filled cells among a visible sheet's first rows, where they stand side by side."""
    sheet = book.load(name, n_rows=100, dtypes="string")
    if sheet.width == 0 or sheet.visible != "visible":
        return 0
    filled = pl.DataFrame(sheet).select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return int(filled.filter(filled > 1).sum())


def _grid(book: _Workbook, name: str) -> tuple[pl.DataFrame, int]:
    """The sheet from its first row, and the place of the first column that is in use."""
    texts, numbers = (book.load(name, skip_rows=0, dtypes=dtype) for dtype in ("string", "float"))
    if texts.width == 0:
        raise NearwiseError(f"Sheet {quoted(name)} is empty. Choose another with sheet (--sheet).")
    pairs = zip(pl.DataFrame(texts), pl.DataFrame(numbers), strict=True)
    first_column = texts.selected_columns[0].absolute_index
    columns = _with_times([_spelled(*pair) for pair in pairs], book, name, first_column)
    grid = pl.DataFrame([_without_midnight(c).alias(str(place)) for place, c in enumerate(columns)])
    return grid, first_column


def _spelled(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text rounds numbers to nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)


def _with_times(
    columns: list[pl.Series], book: _Workbook, name: str, first_column: int
) -> list[pl.Series]:
    """Times of day and durations as 32:50:00. Only its format tells a duration from a date."""
    early = [text.str.contains(_NEAR_EPOCH).fill_null(False) for text in columns]
    if not any(found.any() for found in early):
        return columns
    spans = pl.DataFrame(book.load(name, skip_rows=0, dtypes="duration")).get_columns()
    for place, (text, span) in enumerate(zip(columns, spans, strict=True)):
        is_time = early[place] & (span.dt.total_days() == 0)
        for row in (early[place] & ~is_time).arg_true().head(1):
            column = [first_column + place]
            cell = book.load(name, skip_rows=row, n_rows=1, use_columns=column)
            if cell.selected_columns[0].dtype == "duration":
                is_time = span.is_not_null()
        columns[place] = clock_text(span).zip_with(is_time.fill_null(False), text)
    return columns


def _without_midnight(text: pl.Series) -> pl.Series:
    """fastexcel gives every date a time."""
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
