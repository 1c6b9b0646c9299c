"""Numbers, names and lists as they appear in sentences."""

import math
import re
from collections.abc import Iterable

# Control and direction characters would let a cell move the cursor or reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
MISSING = "-"


def printable(value: object, width: int | None = None) -> str:
    """Users' text made safe for one line of a terminal, and cut to `width` if given."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))
    return text if width is None or len(text) <= width else text[: width - 3] + "..."


def quoted(value: object) -> str:
    """A name or label inside a sentence: text in quotes, anything else bare."""
    return f"'{printable(value, 80)}'" if isinstance(value, str) else printable(value, 80)


def listing(values: Iterable[object], limit: int = 5, last: str = "and") -> str:
    """'a', 'b' and 'c', with a count in place of whatever comes after the first `limit`."""
    names = [quoted(value) for value in values]
    if len(names) > limit + 1:
        names[limit:] = [f"{len(names) - limit:,} more"]
    return joined(names, last)


def joined(phrases: list[str], last: str = "and") -> str:
    """a, b and c."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """1 row; 1,200 rows."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number(value: float | None, digits: int = 4) -> str:
    """`digits` significant digits, without an exponent unless the value is extreme."""
    if value is None or math.isnan(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def decimal(value: float | None, places: int = 3) -> str:
    """A fixed count of decimal places, for scores that lie near 0 to 1."""
    return MISSING if value is None or math.isnan(value) else f"{value:z.{places}f}"


def percent(share: float | None, places: int = 1) -> str:
    """0.125 as 12.5%."""
    return MISSING if share is None or math.isnan(share) else f"{share:z,.{places}%}"


def p_value(value: float | None) -> str:
    """p = 0.03; p < 0.001."""
    if value is None or math.isnan(value):
        return "p undefined"
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
