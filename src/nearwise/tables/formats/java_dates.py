"""Dates in a format of Java's SimpleDateFormat, such as dd/MM/yyyy, as ARFF files declare it."""

import datetime
import re

import polars as pl

_PIECE = re.compile(r"'([^']*)'|(([A-Za-z])\3*)|(.)")
_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S"},
    **{"SSS": "%3f", "Z": "%z", "X": "%#z"},
}
# Java starts from the first moment of 1970 for whatever a format leaves out.
_DEFAULTS = {"y": ("%Y", "1970"), "M": ("%m", "1"), "d": ("%d", "1")}
_TIME_DEFAULTS = {"Hh": ("%H", "0"), "m": ("%M", "0")}


def parse_java_dates(cells: pl.Series, pattern: str) -> pl.Series | None:
    """Dates, moments in UTC or times of day; or None for a format that is not understood."""
    form, letters = "", set()
    for literal, field, letter, other in _PIECE.findall(pattern):
        directive = _DIRECTIVES.get(field) or _DIRECTIVES.get(letter)
        if field and not directive:
            return None
        form += directive or (literal or other or "'").replace("%", "%%")
        letters.add(letter)
    for alternatives, (directive, value) in (_DEFAULTS | _TIME_DEFAULTS).items():
        if letters.isdisjoint(alternatives):
            form, cells = f"{form} {directive}", cells + f" {value}"
    try:
        moments = cells.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return None
    if "%y" in form:  # Java puts two-digit years at most 20 years ahead
        too_late = moments.dt.year() > datetime.date.today().year + 20
        moments = moments.dt.offset_by("-100y").zip_with(too_late.fill_null(False), moments)
    if letters.isdisjoint("yMd"):
        return moments.dt.time()
    return moments.dt.date() if letters.isdisjoint("Hhms") else moments
