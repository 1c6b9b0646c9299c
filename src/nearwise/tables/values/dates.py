"""Dates and times in their usual spellings. A time with an offset becomes UTC."""

import datetime
import re
from collections.abc import Collection
from typing import Any

import polars as pl

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name: str(number)
    for number, month in enumerate(_MONTHS, 1)
    for name in (month, month[:3], month[:4])
}
_MONTH = f"(?P<m>{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})\\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?\s?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<east>[0-9]{2}):?(?P<east_minutes>[0-9]{2})?)?)?"
)
_EITHER_ORDER = rf"(?P<d>[0-9]{{1,2}})[/-](?P<m>[0-9]{{1,2}})[/-]{_YEAR}"
# With points the day comes first. A short year needs two digits in each part, unlike 1.2.10.
_DOTTED = (
    r"(?P<d>[0-9]{1,2})\. ?(?P<m>[0-9]{1,2})\. ?(?P<y>[0-9]{4})",
    r"(?P<d>[0-9]{2})\.(?P<m>[0-9]{2})\.(?P<y>[0-9]{2})",
)
_FORMS = (
    r"(?P<y>[12][0-9]{3})[-/.年](?P<m>[0-9]{1,2})[-/.月](?P<d>[0-9]{1,2})日?",
    _EITHER_ORDER,
    *_DOTTED,
    rf"{_WEEKDAY}{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}",
)
_COMPACT = r"(?P<y>[12][0-9]{3})(?P<m>[0-9]{2})(?P<d>[0-9]{2})"
_PATTERNS = {form: f"(?i)^{form}{_TIME}$" for form in (*_FORMS, _COMPACT)}
_ANY_DATE = re.sub(r"\?P<\w+>", "?:", f"(?i)^(?:{'|'.join(_FORMS)}){_TIME}$")
POSIX_CENTURY = 1969  # 69 is 1969, and 68 is 2068
# Tables are mostly about the past, so 41 is 1941 and 40 is 2040. But years that lead up to 41 with
# no longer gap than this belong with it, as the birth years 30 to 99 do.
_FIRST_SHORT_YEAR, _LONGEST_GAP = 41, 10


def looks_like_date(cell: str) -> bool:
    """A quick test of one unpadded cell."""
    return re.match(_ANY_DATE, cell) is not None


def dates_in(
    cells: pl.Series, compact: bool = False, century_start: int = POSIX_CENTURY
) -> tuple[pl.Series, pl.Series]:
    """Each cell's moment, or null: with the day first, and with the month first.

    `compact` admits 20240131, which is a number unless the column is known to hold dates.
    """
    day_first = month_first = pl.Series(cells.name, dtype=pl.Datetime("us")).clear(len(cells))
    for form in (*_FORMS, _COMPACT) if compact else _FORMS:
        if cells.str.contains(_PATTERNS[form]).any():
            parts = cells.str.extract_groups(_PATTERNS[form]).struct.unnest()
            moments = parts.select(_moment("d", "m", century_start)).to_series()
            day_first = day_first.fill_null(moments)
            if form == _EITHER_ORDER:
                moments = parts.select(_moment("m", "d", century_start)).to_series()
            month_first = month_first.fill_null(moments)
    return day_first, month_first


def has_times(cells: pl.Series) -> bool:
    """Whether any of the dates comes with a time of day."""
    return bool(cells.str.contains(r"[0-9]:[0-9]").any())


def short_years(cells: pl.Series) -> set[int]:
    """The years that are written with two digits."""
    cells = cells.filter(~cells.str.contains(r"^[^:]*[0-9]{4}"))
    years = (cells.str.extract_groups(_PATTERNS[form]).struct["y"] for form in _FORMS)
    return {int(year) for found in years for year in found.drop_nulls().unique()}


def century_of(years: Collection[int]) -> int:
    """The first of the 100 years that two-digit years most likely stand for."""
    start = min((year for year in years if year >= _FIRST_SHORT_YEAR), default=99)
    for year in sorted(years, reverse=True):
        if 0 < start - year <= _LONGEST_GAP:
            start = year
    if years and start + 100 - max(years) <= _LONGEST_GAP:  # a whole century, up to the present
        return datetime.date.today().year - 99
    return 1900 + min(start, _FIRST_SHORT_YEAR)


def century_around(dates: pl.Series) -> int:
    """The first of the 100 years that have the dates in their middle, or else at their end."""
    years = dates.dt.year()
    ends: tuple[Any, Any] = years.min() or POSIX_CENTURY, years.max() or POSIX_CENTURY
    return int(min(max((sum(ends) - 98) // 2, ends[1] - 99, 1), 9899))


def _moment(day: str, month: str, century_start: int) -> pl.Expr:
    year, is_short = _part("y"), pl.col("y").str.len_bytes() <= 2
    date = pl.concat_str(
        pl.when(is_short).then(century_start + (year - century_start) % 100).otherwise(year),
        pl.col(month).str.to_lowercase().replace(_MONTH_NUMBERS),
        pl.col(day),
        separator="-",
    ).str.to_date("%Y-%m-%d", strict=False)
    return date.cast(pl.Datetime("us")) + _time_of_day()


def _time_of_day() -> pl.Expr:
    half, hour = pl.col("half").str.to_lowercase(), _part("hour")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    east = (60 * _part("east") + _part("east_minutes")) * pl.when(sign="-").then(-1).otherwise(1)
    micro = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    seconds = 3600 * hours + 60 * (_part("minute") - east) + _part("second")
    valid = (hour <= 24) & (_part("minute") < 60) & (_part("second") <= 60)
    return pl.when(valid).then(seconds * 1_000_000 + micro).cast(pl.Duration("us"))


def _part(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)
