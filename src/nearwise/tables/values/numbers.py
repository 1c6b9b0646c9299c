"""Numbers as people write them: 1,234.5, 1 234,5, $2.39, (12), 45%, 12 kg."""

import re

import polars as pl

_CURRENCY = r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?[$€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr\.?|zł)"
_UNIT = (
    r"(?:[kmµμ]?g|lbs?|oz|[kcmµμn]?m[²³23]?|mi|ft|in|sq ?ft|[mM]?[lL]|ms|s|sec|min|h|hrs?|"
    r"(?:minute|hour|day|week|month|year|yr|unit|mile)s?|pcs|°[CF]?|mph|km/h|kmpl|mpg|cc|CC|b?hp|"
    r"kWh?|[kMG]?Hz|[kKMGT]B|mmHg|bpm|ppm|kcal)"
)
# A point that cannot be a mark of thousands.
_CLEAR_POINT = re.compile(r"(^|[^0-9])0?\.|[0-9]{4}\.|\.(?![0-9]{3}$)")
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def _pattern(decimal: str) -> str:
    mark, group = _MARKS[decimal]
    indian = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[ '’][0-9]{{3}})+)"
    whole = f"(?:[0-9]+|{grouped}|{indian})"
    return rf"^[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in _MARKS}
_ROUGHLY = re.compile(
    rf"(?i:[+-]?inf(inity)?)|[(+\-−]?(?:{_CURRENCY} ?)?[+\-−]?"
    rf"(?:\d+|\d{{1,3}}(?:[.,'’\s]\d{{2,3}})*[.,'’\s]\d{{3}}|(?=[.,]\d))(?:[.,]\d*)?"
    rf"(?:[eE][+-]?\d+)?(?:\s?(?:%|{_CURRENCY}|{_UNIT}))?[)-]?"
)


def looks_like_number(cell: str) -> bool:
    """A quick test of one unpadded cell, under either decimal mark."""
    return len(cell) < 50 and _ROUGHLY.fullmatch(cell) is not None


def numbers_in(cells: pl.Series, decimal: str) -> pl.Series:
    """Each cell's value under a decimal mark, or null."""
    return values_of(without_symbols(cells), decimal)


def without_symbols(cells: pl.Series) -> pl.Series:
    """Cells without currency signs, with any minus in front, and with % as an exponent."""
    if not (has_symbols := cells.str.contains(r"[^0-9.,eE+-]|-$")).any():
        return cells
    text = pl.first().str.normalize("NFKC").str.replace(r"^\s*[−–]", "-")
    text = text.str.replace(rf"^(\s*[(+-]?)\s*{_CURRENCY}\s*|\s*{_CURRENCY}(\)?\s*)$", "${1}${2}")
    text = text.str.strip_chars().str.replace(r"^\((.*)\)$|^(.*[0-9])-$|^−(.*)$", "-${1}${2}${3}")
    changed = cells.filter(has_symbols).to_frame().select(text.str.replace(r"\s?%$", "e-2"))
    return cells.clone().scatter(has_symbols.arg_true(), changed.to_series())


def values_of(digits: pl.Series, decimal: str) -> pl.Series:
    """`numbers_in`, for cells whose symbols are gone already."""
    text = pl.first()
    plain = text.str.replace_all(f"[ '’]|{_MARKS[decimal][1]}", "").str.replace(",", ".")
    valid = text.str.contains(_PATTERNS[decimal]) | text.str.contains(r"(?i)^[+-]?inf(inity)?$")
    value = pl.when(valid).then(plain.cast(pl.Float64, strict=False))
    return digits.to_frame().select(value).to_series()


def without_unit(cells: pl.Series) -> pl.Series:
    """Cells without the unit that most of them end in. Any other unit stays, and is not parsed."""
    units = cells.str.extract(rf"[0-9] ?({_UNIT})$").drop_nulls()
    if 2 * len(units) <= len(cells):
        return cells
    return cells.str.strip_suffix(units.mode().sort()[0]).str.strip_chars()


def has_signs(cells: pl.Series) -> bool:
    """Whether any cell carries a currency sign or a unit."""
    return bool(cells.str.contains(rf"{_CURRENCY}|[0-9] ?{_UNIT}$").any())


def are_codes(cells: pl.Series) -> bool:
    """Whether digits name things: they have leading zeros, or are too long for a number."""
    if cells.str.contains(r"^[0-9]{19,}$").any() and cells.str.contains("^[0-9]+$").all():
        return cells.cast(pl.Int64, strict=False).null_count() > cells.null_count()
    zeros = cells.str.contains(r"^0[0-9]+$").sum()
    if not zeros:
        return False
    widths = cells.str.len_bytes().drop_nulls()
    usual = widths.mode().max()
    fixed_width = (widths == usual).sum() >= 0.9 * len(widths)
    one_slip = zeros == 1 and not (fixed_width and (widths >= 4).any())
    return zeros > 0.1 * len(widths) or (not one_slip and (fixed_width or zeros > len(widths) / 50))


def plain_type(cells: pl.Series) -> pl.DataType | None:
    """The type that a column's first cells suggest, if they are numbers that read only one way."""
    sample = [cell for cell in cells.head(100).to_list() if cell not in (None, "", "NA")]
    if sample and all(cell.lstrip("-").isdigit() for cell in sample):
        return pl.Int64()
    if sample and re.fullmatch(r"[0-9.eE+-]+", "".join(sample)):
        return pl.Float64() if any(map(_CLEAR_POINT.search, sample)) else None
    return None
