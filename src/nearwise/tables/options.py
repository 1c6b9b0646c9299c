"""The options that override each guess of the reader."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from nearwise.errors import NearwiseError, check_choice, check_count, suggestion
from nearwise.formatting import quoted

FORMATS = ("csv", "parquet", "arrow", "json", "excel", "arff", "rds", "spss", "stata", "sas")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LISTS = ("missing", "not_missing", "text_columns", "number_columns", "date_columns")


def _option(default: object, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """Options that override the reader's guesses. Whatever is left at None is worked out.

    `read` takes them as keywords. Other functions take one `ReadOptions`, as `reading`.

    Parameters
    ----------
    format : str, optional
        The kind of file: "csv", "parquet", "arrow", "json", "excel", "arff", "rds" (also for
        .RData), "spss", "stata" or "sas". By default it is known from the file's first bytes.
    member : str, optional
        The file to read from a zip archive, or the data frame from an .RData file.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1. By default, the first with a table.
    encoding : str, optional
        The text encoding, such as "shift_jis". UTF-8, UTF-16 and Windows-1252 are detected.
    separator : str, optional
        What stands between cells: one character, "tab", or "space" for any run of spaces.
    quote : str, optional
        The single or double quote that encloses cells, or "none" if quotes are plain text.
    skip : int, optional
        How many lines stand above the header.
    header_rows : int, optional
        How many rows hold column names. With 0, the columns are column_1, column_2 and so on.
    decimal : {"point", "comma"}, optional
        The decimal mark.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February (True) or the second of January (False).
    missing : sequence of str, default ()
        Further values that mean missing, such as "-999".
    not_missing : sequence of str, default ()
        Values such as "NA" or "?" that are real levels in this table.
    text_columns : sequence of str, default ()
        Columns to read as text, by name or by a pattern with * and ?.
    number_columns : sequence of str, default ()
        Columns to read as numbers. A cell that is no number becomes missing.
    date_columns : sequence of str, default ()
        Columns to read as dates. A cell that is no date becomes missing.
    pad_rows : bool, default False
        Take the cells that a short row lacks as missing, instead of refusing the file.
    keep_rows : bool, default False
        Keep rows that look like units, totals, footnotes or a repeated header.
    keep_case : bool, default False
        Keep a rare spelling, such as one "male" among many "Male", as a level of its own.
    row_names : bool, optional
        Where rows have one cell more than the header, whether it is the first (True), as R writes
        row names, or the last (False).
    century_start : int, optional
        The first of the 100 years that two-digit years stand for. With 1930, 29 is 2029.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"size": [1, 2, -999, 8, 9, 10], "kind": list("aaabbb")}
    >>> reading = nw.ReadOptions(missing=["-999"])
    >>> model = nw.train(table, "kind", k=1, test=0, resampling=None, reading=reading)
    >>> model.predict({"size": 9})["prediction"].to_list()
    ['b']
    """

    format: str | None = _option(None, f"The kind of file: {', '.join(FORMATS)}.")
    member: str | None = _option(None, "The file in a zip archive, or the table in .RData.")
    sheet: str | None = _option(None, "The workbook's sheet, by name or by number from 1.")
    encoding: str | None = _option(None, "The text encoding, such as shift_jis.")
    separator: str | None = _option(None, "What parts the cells: one character, tab or space.")
    quote: str | None = _option(None, "The character around quoted cells, or none.")
    skip: int | None = _option(None, "How many lines stand above the header.")
    header_rows: int | None = _option(None, "How many rows hold column names; 0 for none.")
    decimal: str | None = _option(None, "The decimal mark: point or comma.")
    day_first: bool | None = _option(None, "Whether 01/02/2024 is the first of February.")
    missing: tuple[str, ...] = _option((), "A further value that means missing, such as -999.")
    not_missing: tuple[str, ...] = _option((), "A value such as NA or ? that is a real level.")
    text_columns: tuple[str, ...] = _option((), "A column to read as text.")
    number_columns: tuple[str, ...] = _option((), "A column to read as numbers.")
    date_columns: tuple[str, ...] = _option((), "A column to read as dates.")
    pad_rows: bool = _option(False, "Take the cells that a short row lacks as missing.")
    keep_rows: bool = _option(False, "Keep rows that look like totals, notes or a second header.")
    keep_case: bool = _option(False, "Keep a rare spelling in another letter case as a level.")
    row_names: bool | None = _option(None, "Whether rows start with a cell that has no name.")
    century_start: int | None = _option(None, "The first year that a two-digit year can mean.")

    def __post_init__(self) -> None:
        for name in _LISTS:
            self._set(name, _texts(getattr(self, name)))
        for name in ("skip", "header_rows"):
            if getattr(self, name) is not None:
                check_count(flag(name), getattr(self, name), least=0)
        if self.century_start is not None and self.century_start not in range(1000, 9900):
            raise NearwiseError(
                f"{flag('century_start')} must be a year such as 1930, "
                f"not {quoted(self.century_start)}."
            )
        if self.format is not None:
            check_choice(flag("format"), self.format, FORMATS)
        if self.sheet is not None:
            self._set("sheet", str(self.sheet))
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None:
            self._set("separator", _SEPARATOR_NAMES.get(self.separator, self.separator))
            _check_separator(self.separator)
        if self.quote is not None:
            check_choice(flag("quote"), self.quote, ('"', "'", "none"))
        if self.decimal is not None:
            self._set("decimal", {".": "point", ",": "comma"}.get(self.decimal, self.decimal))
            check_choice(flag("decimal"), self.decimal, ("point", "comma"))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def options_from(keywords: Mapping[str, Any]) -> ReadOptions:
    """Options from keyword arguments, with a refusal for a name that is not one."""
    known = [option.name for option in fields(ReadOptions)]
    for name in keywords:
        if name not in known:
            raise NearwiseError(f"There is no option {quoted(name)}. {suggestion(name, known)}")
    return ReadOptions(**keywords)


def flag(option: str) -> str:
    """An option as messages name it, for Python and the command alike."""
    return f"{option} (--{option.replace('_', '-')})"


def _texts(values: object) -> tuple[str, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return () if values is None else (str(values),)
    return tuple(str(value) for value in values)


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise NearwiseError(
            f"{flag('encoding')} cannot be {quoted(encoding)}. "
            "Give a name such as utf-8, windows-1250 or shift_jis."
        ) from error


def _check_separator(separator: object) -> None:
    if not isinstance(separator, str) or len(separator) != 1 or separator in "\"'\\\r\n":
        raise NearwiseError(
            f"{flag('separator')} must be one character other than a quote, or the word tab or "
            f"space, not {quoted(separator)}."
        )
