"""The findings about columns. None quotes a value, so none can disclose a column left out."""

from collections.abc import Mapping, Sequence

from nearwise.features.categories import DEFAULT_LEVELS
from nearwise.findings import Finding
from nearwise.formatting import listing

# Each is worded for one column and for several.
_MESSAGES = {
    "identifier": (
        "{} is left out, as it looks like an identifier. keep (--keep) uses it anyway.",
        "{} are left out, as they look like identifiers. keep (--keep) uses them anyway.",
    ),
    "free_text": (
        "{} is left out, as it is free text. text (--text) or keywords (--keywords) uses it.",
        "{} are left out, as they are free text. text (--text) or keywords (--keywords) uses them.",
    ),
    "constant": (
        "{} is left out, as its value never varies.",
        "{} are left out, as their values never vary.",
    ),
    "all_constant": (
        "{} never varies and there is no other column, so every row gets the same prediction.",
        "{} never vary and there is no other column, so every row gets the same prediction.",
    ),
    "many_levels": (
        f"{{}} has many levels, so all but the {DEFAULT_LEVELS} most frequent are lumped into one. "
        "lump (--lump) sets how many are kept.",
        f"{{}} have many levels, so all but the {DEFAULT_LEVELS} most frequent of each are lumped "
        "into one. lump (--lump) sets how many are kept.",
    ),
    "year_as_number": (
        "{} looks like a year and is used as a measurement, so close years count as alike. If each "
        "year stands alone, use categorical (--categorical).",
        "{} look like years and are used as measurements, so close years count as alike. If each "
        "year stands alone, use categorical (--categorical).",
    ),
    "code_as_number": (
        "{} looks like a code but is used as a measurement, so close codes count as alike. If "
        "their order means nothing, use categorical (--categorical).",
        "{} look like codes but are used as measurements, so close codes count as alike. If their "
        "order means nothing, use categorical (--categorical).",
    ),
    "not_positive": (
        "{} has values of 0 or less, which Box-Cox and the log cannot take. It gets Yeo-Johnson in "
        "place of Box-Cox, or log(1 + x) in place of the log.",
        "{} have values of 0 or less, which Box-Cox and the log cannot take. They get Yeo-Johnson "
        "in place of Box-Cox, or log(1 + x) in place of the log.",
    ),
}


def column_findings(columns_by_code: Mapping[str, Sequence[str]]) -> tuple[Finding, ...]:
    """One finding per code, so that a wide table does not bury the summary."""
    return tuple(
        Finding(code, tuple(columns), wordings[len(columns) > 1].format(listing(columns)))
        for code, wordings in _MESSAGES.items()
        if (columns := columns_by_code.get(code))
    )
