"""The text of an option as the value that the library takes."""

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted

_MOST_KS = 10_000


def k_values(text: str | None) -> list[int] | None:
    """7, or 5,7,9, or 5:23 or 5:23:2 with both ends included."""
    if text is None:
        return None
    try:
        ranges = [_inclusive(*map(int, part.split(":"))) for part in text.split(",")]
    except (TypeError, ValueError):
        ranges = []
    if not ranges or not all(ranges):
        raise NearwiseError(
            f"--k cannot be {quoted(text)}. Give a number (7), a list (5,7,9), or a range from "
            "low to high with an optional step (5:23:2)."
        )
    if any(values[_MOST_KS:] for values in ranges):
        raise NearwiseError(f"--k {text} is more than {_MOST_KS:,} values. Use a larger step.")
    return [k for values in ranges for k in values]


def _inclusive(first: int, last: int | None = None, step: int = 1) -> range:
    return range(first, (first if last is None else last) + 1, step)


def comma_lists(texts: list[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",")]


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def pairs(option: str, texts: list[str] | None, example: str) -> list[tuple[str, str]]:
    """Each NAME=VALUE, split at the last equals sign, as a name may have one too."""
    for text in texts or ():
        if "=" not in text:
            raise NearwiseError(f"{option} cannot be {quoted(text)}. Write it as in {example}.")
    return [(name, value) for name, _, value in (text.rpartition("=") for text in texts or ())]
