"""Column names and scores as the audit's sentences give them."""

import shlex
from collections.abc import Sequence

from nearwise.formatting import decimal, listing, printable
from nearwise.scoring import SCORES
from nearwise.tables import match_columns

_LONGEST_NAME = 60
_PREFIX = 22


def shortened(name: str, width: int = _LONGEST_NAME, gap: str = "...") -> str:
    """Cut in the middle, as long names often differ only at their ends."""
    kept = (width - len(gap)) // 2
    return name if len(name) <= width else name[:kept] + gap + name[-kept:]


def named(columns: Sequence[str]) -> str:
    return listing(map(shortened, columns))


def scored(score: str, value: float) -> str:
    """kappa 0.93."""
    return f"{SCORES[score].label} {decimal(value, 2)}"


def drop_options(names: Sequence[str], all_columns: Sequence[str]) -> str:
    """Options to paste into a shell, which no line break may cut.

    So = joins each to its value, and a long name becomes a pattern.
    """
    if len(names) > 1 and len(" ".join(names)) > _LONGEST_NAME:
        shared = _typable(names[0][:_PREFIX]) + "*"
        if set(match_columns(all_columns, [shared], "drop")) == set(names):
            names = [shared]
    return " ".join(f"--drop={shlex.quote(_pattern(name, all_columns))}" for name in names)


def _pattern(name: str, all_columns: Sequence[str]) -> str:
    typable = _typable(name)
    short = shortened(typable, 44, "*")
    if len(name) > _LONGEST_NAME and match_columns(all_columns, [short], "drop") == [name]:
        return short
    return typable


def _typable(name: str) -> str:
    """Names match despite their white space, and ? stands for any other control character."""
    return "".join(c if printable(c) == c else " " if c.isspace() else "?" for c in name)
