"""The ways people write that a value is missing, in lower case."""

import polars as pl

from nearwise.tables.options import ReadOptions

PADDING = " \t\r\n\x0b\x0c\x00\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"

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


def marked(cells: pl.Series, markers: frozenset[str], options: ReadOptions) -> pl.Series:
    """Which of the unpadded cells are one of `markers`, or missing by the user's word."""
    found = cells.str.to_lowercase().is_in(list(markers))
    if options.not_missing:
        found &= ~cells.is_in(list(options.not_missing))
    return found | cells.is_in(list(options.missing)) if options.missing else found
