"""The ways people write that a value is missing. Markers are listed in lower case."""

import functools
import math

import polars as pl

from nearwise.tables.options import ReadOptions
from nearwise.tables.values.numbers import values_of

# In any column. "NA" and "None" are not here: each may be a real level.
TEXT_MARKERS = frozenset(
    {"", "?", "null", "\\n", "n/a", "<na>", "#n/a", "#na", "#n/a n/a"}
    | {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
# Among numbers, dates and booleans.
NUMBER_MARKERS = TEXT_MARKERS | {
    *("na", "nan", "-nan", "nat", "none", "nil", "n.a.", "missing", "unknown"),
    *("-", "--", "–", "—", ".", "..", "...", "…", ":"),
}


def means_missing(text: str) -> bool:
    """Whether a value that is not a known level is best taken as a missing one."""
    return text.strip().lower() in NUMBER_MARKERS


def is_marker(cells: pl.Series, markers: frozenset[str], options: ReadOptions) -> pl.Series:
    """Which of the unpadded cells are one of `markers`, or missing by the user's word."""
    found = cells.str.to_lowercase().is_in(list(markers))
    if options.not_missing:
        found &= ~cells.is_in(list(options.not_missing))
    return found | holds_any(cells, options.missing, options.decimal) if options.missing else found


def holds_any(values: pl.Series, markers: tuple[str, ...], decimal: str | None = None) -> pl.Series:
    """Which values are among the user's markers. A number matches by value: -999 is -999.0."""
    numbers = missing_numbers(markers)
    if values.dtype.is_numeric():
        return values.cast(pl.Float64).is_in(numbers)
    text = values.cast(pl.String)
    found = text.is_in(list(markers))
    if numbers:  # but a code such as 099 is not the number 99
        found |= _by_value(text, decimal).is_in(numbers) & ~text.str.contains("^0[0-9]+$")
    return found.fill_null(False)


def _by_value(text: pl.Series, decimal: str | None) -> pl.Series:
    values = values_of(text, decimal or "point")
    return values if decimal else values.fill_null(values_of(text, "comma"))


def without_nan(values: pl.Series) -> pl.Series:
    """Null is the one way to be missing."""
    may_have_nan = values.dtype.is_float() and math.isnan(values.sum())  # quicker than `is_nan`
    return values.fill_nan(None) if may_have_nan else values


def set_null(values: pl.Series, where: pl.Series) -> pl.Series:
    """The values, with null where `where` is true."""
    return values.set(where.fill_null(False), None) if where.any() else values


def without_markers(values: pl.Series, options: ReadOptions) -> pl.Series:
    """Typed values without those, such as -999, that the user calls missing."""
    if not options.missing or values.dtype == pl.String:
        return values
    return set_null(values, holds_any(values, options.missing))


@functools.lru_cache
def missing_numbers(missing: tuple[str, ...]) -> tuple[float, ...]:
    """Those of the user's markers that are numbers, by value."""
    return tuple(_by_value(pl.Series(missing, dtype=pl.String), None).drop_nulls())
