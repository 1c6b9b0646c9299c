"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula.

Writing adds one to whatever reading would take one from, so every text comes back as it was.
"""

import polars as pl

_START = r"(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^\s*([+-]?[$€£]?[0-9.,]+([eE][+-]?[0-9]+)?%?|[+-]+)\s*$"


def escape_formulas(cells: pl.Series) -> pl.Series:
    """Text with an apostrophe before each cell that could run. A signed number cannot."""
    risky = cells.str.contains(f"^'*{_START}")
    if risky.any():  # mostly negative numbers, which parse much faster than they match
        risky &= ~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    if not risky.any():
        return cells
    return ("'" + cells).zip_with(risky & ~cells.str.contains(_HARMLESS), cells).alias(cells.name)


def without_single_quotes(cells: pl.Series) -> pl.Series:
    """A column without the single quotes that Weka and MATLAB put around each of its labels."""
    if not cells.str.starts_with("'").any() or not cells.str.contains(r"^('[^']*'|\?)$").all():
        return cells
    return cells.str.strip_chars("'").str.strip_chars().replace("", None)


def unescape_formulas(cells: pl.Series) -> pl.Series:
    """The text as it was before `escape_formulas`."""
    if not cells.str.starts_with("'").any():
        return cells
    return cells.str.replace(f"^'('*{_START})", "${1}")
