"""Write a workbook in which text is always a string cell, and never a formula or a link."""

import datetime
import math
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.values.dtypes import nested_as_text

MOST_ROWS = 1_048_575  # below the header
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
_TOO_MANY_DIGITS = 10**15
_DAY = datetime.timedelta(days=1)
_REMEDY = "Write CSV or Parquet instead."


def write_workbook(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    """One sheet, with the names in a frozen first row."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="nearwise-") as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(stream, settings)
        sheet = _Sheet(book)
        try:
            for frame in frames:
                sheet.add(frame)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.release()


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet()
        self._row = 0
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._time = book.add_format({"num_format": "hh:mm:ss"})
        self._duration = book.add_format({"num_format": "[h]:mm:ss"})

    def add(self, frame: pl.DataFrame) -> None:
        if frame.width > MOST_COLUMNS or max(1, self._row) + frame.height > MOST_ROWS + 1:
            raise NearwiseError(
                f"A workbook holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, "
                f"and this table has more. {_REMEDY}"
            )
        names = frame.columns
        if self._row == 0:
            self._lay_out(frame)
            self._add_row(names, names)
        for values in pl.DataFrame([nested_as_text(values) for values in frame]).iter_rows():
            self._add_row(values, names)

    def release(self) -> None:
        """Close the scratch file that xlsxwriter leaves open after an error."""
        self._sheet.row_data_fh.close()

    def _lay_out(self, frame: pl.DataFrame) -> None:
        self._sheet.freeze_panes(1, 0)
        for place, (name, dtype) in enumerate(frame.schema.items()):
            least = 19 if dtype == pl.Datetime else 11  # a date that does not fit shows as ####
            self._sheet.set_column(place, place, min(40, max(least, len(name) + 2)))

    def _add_row(self, values: Any, names: list[str]) -> None:
        for place, value in enumerate(values):
            if value is not None and value == value:
                self._add_cell(place, value, names[place])
        self._row += 1

    def _add_cell(self, place: int, value: Any, name: str) -> None:
        """A value that Excel's own types would change is written as text."""
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, place, value)
        elif _is_excel_number(value):
            self._sheet.write_number(self._row, place, value)
        elif _is_excel_date(value):
            style = self._moment if isinstance(value, datetime.datetime) else self._date
            self._sheet.write_datetime(self._row, place, value, style)
        elif isinstance(value, datetime.time):
            self._sheet.write_datetime(self._row, place, value, self._time)
        elif isinstance(value, datetime.timedelta) and value.days >= 0:
            self._sheet.write_number(self._row, place, value / _DAY, self._duration)
        else:
            self._add_text(place, str(value), name)

    def _add_text(self, place: int, text: str, name: str) -> None:
        if len(text) > LONGEST_TEXT:
            raise NearwiseError(
                f"Column {quoted(name)} has {len(text):,} characters in row {self._row - 1:,}, "
                f"and a workbook's cell holds {LONGEST_TEXT:,}. {_REMEDY}"
            )
        if text.startswith("<r>"):  # xlsxwriter would take it as markup of its own
            self._sheet.write_rich_string(self._row, place, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, place, text)


def _is_excel_number(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < _TOO_MANY_DIGITS
    return isinstance(value, float) and math.isfinite(value)


def _is_excel_date(value: object) -> bool:
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return False
    return isinstance(value, datetime.date) and value.year > 1900
