"""The words of a column's name, and snake_case names for coordinates."""

import re
import unicodedata
from collections.abc import Iterable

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
