"""Digits that are no amounts: postcodes, and lists of ticked answers such as 1,3."""

import polars as pl

ZERO_LED = r"^0[0-9]+$"
_CHOICES = r"^[1-9]?[0-9](, ?[1-9][0-9]?)*$"
_MOST_CHOICES = 30  # that a question offers; numbers with decimal commas have more different parts
_COMMON = 0.1  # the share of the rows above which leading zeros are the column's custom
_FEW_CODES = 10


def are_codes(cells: pl.Series) -> bool:
    """Whether digits name things: they have leading zeros, or are too long for a number.

    However rare, a leading zero counts, so that more rows do not change the answer. The exceptions
    are a typed 07 for 7, and columns that also hold fractions or negative numbers.
    """
    if cells.str.contains(r"^[0-9]{19,}$").any() and cells.str.contains("^[0-9]+$").all():
        return cells.cast(pl.Int64, strict=False).null_count() > cells.null_count()
    padded = cells.filter(cells.str.contains(ZERO_LED))
    if padded.is_empty() or len(padded) > _COMMON * cells.count():
        return not padded.is_empty()
    is_slip = padded.n_unique() == 1 and len(padded[0]) == 2
    return not is_slip and not cells.str.contains(r"^-[0-9]|^[0-9]+[.,][0-9]+$").any()


def may_be_amounts(codes: pl.Series) -> bool:
    """Whether leading zeros may be mere padding.

    Postcodes have one width, and at most a zero or two. Serial numbers do not repeat.
    """
    codes = codes.drop_nulls()
    widths, distinct = codes.str.len_bytes(), codes.n_unique()
    if distinct <= _FEW_CODES:
        return False
    padded = codes.str.contains(ZERO_LED).sum()
    if widths.n_unique() > 1:
        return bool(padded <= _COMMON * len(codes))
    sizes = codes.str.strip_chars_start("0").str.len_bytes().n_unique()
    repeats_or_round = distinct < len(codes) or 2 * codes.str.ends_with("0").sum() > len(codes)
    return bool(2 * padded > len(codes) and sizes > 1 and repeats_or_round)


def may_be_choices(cells: pl.Series) -> bool:
    """Whether every cell could list the numbers of a few answers, and some list several."""
    if not (cells.str.contains(",", literal=True).any() and cells.str.contains(_CHOICES).all()):
        return False
    choices = {part.strip() for cell in cells.drop_nulls().unique() for part in cell.split(",")}
    return len(choices) <= _MOST_CHOICES
