"""Names for coordinates and levels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nearwise.tables import family_of

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
# Without these, "<=50K" and ">50K", or "A+" and "A-", would differ only by a counter.
_SIGNS = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", "+": "plus", "%": "percent", "#": "number"}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))


def words_of(name: str) -> list[str]:
    """The words of a name in lower case: "CustomerID" and "customer id" give the same two."""
    spelled = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", _CAMEL_HUMP.sub(" ", name))
    # Marks count as letters, or scripts that write their vowels with them would fall apart.
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in spelled.lower())
    return "".join(letters).split()


def snake_names(labels: Iterable[str]) -> list[str]:
    """Each label in snake_case. A repeat gets the first of _2, _3... that no other label has."""
    wanted = ["_".join(words_of(label)) or "column" for label in labels]
    taken = set(wanted)
    last_suffix: dict[str, int] = {}
    names = []
    for name in wanted:
        if name in last_suffix:
            while (numbered := f"{name}_{last_suffix[name]}") in taken:
                last_suffix[name] += 1
            taken.add(numbered)
            names.append(numbered)
        else:
            last_suffix[name] = 2
            names.append(name)
    return names


def level_text(value: object) -> str:
    """A level's one spelling, so that 2012 and 2012.0 are the same level."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


class Spellings:
    """Finds a level's position: exactly, or as a stray spelling of just one level."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: position for position, level in enumerate(levels)}
        self._loose: dict[str, int | None] = {}
        for position, key in enumerate(map(family_of, levels)):
            self._loose[key] = None if key in self._loose else position

    def find(self, level: str) -> int | None:
        position = self._exact.get(level)
        return self._loose.get(family_of(level)) if position is None else position
