"""Numbers as people write them: 1,234.5, 1 234,5, $2.39, (12), 45%, 12 kg, <0.5."""

import re

import polars as pl

_CURRENCY = r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?[$€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr\.?|zł)"
_UNIT = (
    r"(?:[kmµμ]?g|lbs?|oz|[kcmµμn]?m[²³23]?|mi|ft|in|sq ?ft|[mM]?[lL]|ms|s|sec|min|h|hrs?|"
    r"(?:minute|hour|day|week|month|year|yr|unit|mile)s?|pcs|°[CF]?|mph|km/h|kmpl|mpg|cc|CC|b?hp|"
    r"kWh?|[kMG]?Hz|[kKMGT]B|mmHg|bpm|ppm|kcal)"
)
_BOUND = r"(?:[<>]=?|[≤≥]) ?"
_SYNONYMS = {
    spelling: usual
    for usual, *spellings in map(
        str.split,
        (
            *("$ US$ USD", "€ EUR", "£ GBP", "¥ JPY", "₹ INR", "CAD C$ CA$", "AUD A$ AU$"),
            *("kr kr.", "lb lbs", "ml mL Ml ML", "l L", "cc CC", "kB KB", "mi mile miles"),
            *("s sec", "min minute minutes", "h hr hrs hour hours", "days day", "weeks week"),
            *("months month", "years year yr yrs", "units unit pcs"),
        ),
    )
    for spelling in spellings
}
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
    rf"(?i:[+-]?inf(inity)?)|{_CURRENCY}\s*[-–]|[-–]\s*{_CURRENCY}|"
    rf"[(+\-−]?(?:{_CURRENCY}\s*)?[(+\-−]?"
    rf"(?:\d+|\d{{1,3}}(?:[.,'’\s]\d{{2,3}})*[.,'’\s]\d{{3}}|(?=[.,]\d))(?:[.,](?:-|\d*))?"
    rf"(?:[eE][+-]?\d+)?(?:\s?(?:%|{_CURRENCY}|{_UNIT}))?[)-]?"
)


def looks_like_number(cell: str) -> bool:
    """A quick test of one unpadded cell, under either decimal mark."""
    return len(cell) < 50 and _ROUGHLY.fullmatch(cell) is not None


def looks_like_bound(cell: str) -> bool:
    """Whether one unpadded cell is such as <0.5, the form of a reading past a limit."""
    sign = re.match(_BOUND, cell)
    return sign is not None and looks_like_number(cell[sign.end() :])


def are_bounds(cells: pl.Series) -> pl.Series:
    """Which cells start as <0.5 does."""
    return cells.str.contains(f"^{_BOUND}")


def numbers_in(cells: pl.Series, decimal: str) -> pl.Series:
    """Each cell's value under a decimal mark, or null."""
    return values_of(without_symbols(cells), decimal)


def without_symbols(cells: pl.Series) -> pl.Series:
    """Cells without currency signs, < or >, with any minus in front, and % as an exponent."""
    if not (has_symbols := cells.str.contains(r"[^0-9.,eE+-]|-$")).any():
        return cells
    text = pl.first().str.normalize("NFKC").str.replace(f"^{_BOUND}", "")
    # In accounts, a dash stands for zero: $- is no money, and 12,- is 12 and no cents.
    text = text.str.replace(rf"^(?:{_CURRENCY}\s*[-–]|[-–]\s*{_CURRENCY})$", "0")
    text = text.str.replace(r"([0-9][.,])[-–]", "${1}0").str.replace(r"^\s*[−–]", "-")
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
    """Cells without a unit of measurement, such as kg, at their end."""
    return cells.str.replace(rf"([0-9]) ?{_UNIT}$", "${1}")


def units_in(cells: pl.Series) -> pl.Series:
    """Each cell's unit, currency or percent sign, in one spelling for each; or null."""
    if not cells.str.contains(r"[^0-9.,eE+-]").any():
        return cells.clear(len(cells))
    text = pl.first().str.normalize("NFKC")
    unit = pl.first().str.extract(rf"[0-9] ?({_UNIT})$").str.normalize("NFKC")
    found = pl.coalesce(unit.str.replace(" ", ""), text.str.extract(f"(%|{_CURRENCY})"))
    return cells.to_frame().select(found.replace(_SYNONYMS)).to_series()


def plain_type(cells: pl.Series) -> pl.DataType | None:
    """The type that a column's first cells suggest, if they are numbers that read only one way."""
    sample = [cell for cell in cells.head(100).to_list() if cell not in (None, "", "NA")]
    if sample and all(cell.lstrip("-").isdigit() for cell in sample):
        return pl.Int64()
    if sample and re.fullmatch(r"[0-9.eE+-]+", "".join(sample)):
        return pl.Float64() if any(map(_CLEAR_POINT.search, sample)) else None
    return None
