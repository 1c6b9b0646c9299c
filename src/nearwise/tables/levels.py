"""Text as the levels of a category: differences that nobody meant make no new level."""

import unicodedata

import polars as pl

from nearwise.tables.markers import PADDING

_RARE = 0.05  # of the commonest spelling's count
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(cells: pl.Series) -> pl.Series:
    """Text without padding, with one code for each accent and space, and null where blank."""
    text = cells.str.strip_chars(PADDING)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")
    return blanked(text, text == "")


def tidied(cell: str) -> str | None:
    """`tidy` for one cell."""
    text = cell.strip(PADDING)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.replace("\xa0", " "))
    return text or None


def blanked(values: pl.Series, where: pl.Series) -> pl.Series:
    """The values, with null where `where` is true."""
    return values.set(where.fill_null(False), None) if where.any() else values


def stray_spellings(levels: pl.Series, counts: pl.Series) -> dict[str, str]:
    """Each rare spelling that differs only in case or typography from a common one, with that.

    Where two spellings are common, as AA and Aa are, case has a meaning and a third is kept.
    """
    tally = pl.DataFrame({"level": levels, "count": counts}).drop_nulls()
    spellings = tally["level"].to_list()
    families = list(map(family_of, spellings))
    if len(set(families)) == len(set(spellings)):
        return {}
    count, family = pl.col("count"), "family"
    top = count.max().over(family)
    rare = (count <= _RARE * top) | ((count == 1) & (top >= 4))
    strays = (
        tally.with_columns(family=pl.Series(families))
        .group_by("level", family)
        .agg(count.sum())
        .with_columns(common=pl.col("level").sort_by(count).last().over(family), rare=rare)
        .filter(pl.col("rare") & ((~pl.col("rare")).sum().over(family) == 1))
        .sort("level")
    )
    return dict(zip(strays["level"], strays["common"], strict=True))


def family_of(level: str) -> str:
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
