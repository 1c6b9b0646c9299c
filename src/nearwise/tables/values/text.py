"""Text as the levels of a category: differences that nobody meant make no new level."""

import unicodedata

import polars as pl

from nearwise.tables.values.missing import set_null

PADDING = " \t\r\n\x0b\x0c\x00\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
# A variant is taken for a typing slip if it has at most this share of the commonest spelling's
# rows. In a small table no share is that low, so a variant seen once also counts as a slip if the
# commonest spelling has at least _COMMON_ROWS.
_RARE = 0.05
_COMMON_ROWS = 4
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def normalize_text(cells: pl.Series) -> pl.Series:
    """Text without padding, with one code for each accent and space, and null where blank."""
    text = cells.str.strip_chars(PADDING)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")
    return set_null(text, text == "")


def is_normalized(cell: str) -> bool:
    """True only if `normalize_text` would leave the cell alone. No padding but " " is printable."""
    unpadded = cell.isprintable() and cell == cell.strip() != ""
    return unpadded and unicodedata.is_normalized("NFC", cell)


def rare_variants(levels: pl.Series, counts: pl.Series) -> dict[str, str]:
    """Each rare spelling that differs only in case or typography from a common one, with that.

    Where two spellings are common, as AA and Aa are, case has a meaning and a third is kept.
    """
    table = pl.DataFrame({"level": levels, "count": counts}).drop_nulls()
    spellings = table["level"].to_list()
    families = list(map(spelling_key, spellings))
    if len(set(families)) == len(set(spellings)):
        return {}
    count, family = pl.col("count"), "family"
    top = count.max().over(family)
    rare = (count <= _RARE * top) | ((count == 1) & (top >= _COMMON_ROWS))
    variants = (
        table.with_columns(family=pl.Series(families))
        .group_by("level", family)
        .agg(count.sum())
        .with_columns(common=pl.col("level").sort_by(count).last().over(family), rare=rare)
        .filter(pl.col("rare") & ((~pl.col("rare")).sum().over(family) == 1))
        .sort("level")
    )
    return dict(zip(variants["level"], variants["common"], strict=True))


def spelling_key(level: str) -> str:
    """A spelling without its padding, case, full-width letters, curly quotes or closing period."""
    if not level.isascii():
        level = unicodedata.normalize("NFKC", level).translate(_STRAIGHT_QUOTES)
    return level.strip().casefold().removesuffix(".")


def na_is_a_level(levels: pl.Series) -> bool:
    """Whether "NA" stands among short upper-case codes like itself, such as EU and APAC."""
    others = levels.drop_nulls().unique()
    others = others.filter(others != "NA")
    codes = others.str.contains(r"^[A-Z]{2,4}$") & ~others.is_in(["YES", "NO", "MALE", "TRUE"])
    return 2 * codes.sum() >= len(others)
