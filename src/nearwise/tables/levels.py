"""Text as the levels of a category: differences that nobody meant make no new level."""

import unicodedata

import polars as pl

from nearwise.tables.markers import PADDING

_RARE = 0.05  # of the commonest spelling's count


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
    count, family = pl.col("count"), _family(pl.col("level"))
    if tally.select(family.n_unique()).item() == tally["level"].n_unique():
        return {}
    top = count.max().over(family)
    rare = (count <= _RARE * top) | ((count == 1) & (top >= 4))
    strays = (
        tally.group_by("level")
        .agg(count.sum())
        .with_columns(common=pl.col("level").sort_by(count).last().over(family), rare=rare)
        .filter(pl.col("rare") & ((~pl.col("rare")).sum().over(family) == 1))
        .sort("level")
    )
    return dict(zip(strays["level"], strays["common"], strict=True))


def _family(level: pl.Expr) -> pl.Expr:
    """A spelling without its case, full-width letters, curly quotes or closing period."""
    plain = level.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return plain.str.replace_many(list("\u2018\u2019\u201c\u201d"), list("''\"\""))


def na_is_a_level(levels: pl.Series) -> bool:
    """Whether "NA" stands among short upper-case codes like itself, such as EU and APAC."""
    others = levels.drop_nulls().unique()
    others = others.filter(others != "NA")
    codes = others.str.contains(r"^[A-Z]{2,4}$") & ~others.is_in(["YES", "NO", "MALE", "TRUE"])
    return 2 * codes.sum() >= len(others)
