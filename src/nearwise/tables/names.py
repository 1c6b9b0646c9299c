"""Column names: making them unique, and finding the ones that a user means."""

import re
from collections.abc import Iterable, Sequence

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import listing, quoted

_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)  # polars takes such a name for many columns


def name_key(name: object) -> str:
    """A name without its case and padding."""
    return " ".join(str(name).split()).casefold()


def unique_names(names: Iterable[object]) -> list[str]:
    """Names as text: a blank one becomes column_3 by its place, and a second x becomes x_2."""
    given = ["" if name is None else str(name) for name in names]
    given = list(map(_usable, given))
    taken = set(given)
    copies: dict[str, int] = {}
    unique = []
    for place, name in enumerate(given, 1):
        if not name or name in copies:
            stem = name or f"column_{place}"
            while (name := _numbered(stem, copies)) in taken:
                pass
            taken.add(name)
        copies.setdefault(name, 1)
        unique.append(name)
    return unique


def _usable(name: str) -> str:
    return f"{name}_" if _PATTERN.fullmatch(name) else name


def _numbered(stem: str, copies: dict[str, int]) -> str:
    copies[stem] = copies.get(stem, 0) + 1
    return stem if copies[stem] == 1 else f"{stem}_{copies[stem]}"


def find_column(names: Sequence[str], name: object, role: str) -> str:
    """The column called `name`, despite case and padding. `role` says what it is wanted for."""
    if isinstance(name, str) and name in names:
        return name
    wanted = name_key(_usable(str(name)))
    alike = [candidate for candidate in names if name_key(candidate) == wanted]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise NearwiseError(
            f"{quoted(name)}, given for {role}, could be {listing(alike, last='or')}. "
            "Spell it exactly."
        )
    raise NearwiseError(f"There is no column {quoted(name)} for {role}. {suggestion(name, names)}")


def match_columns(names: Sequence[str], patterns: Iterable[object], option: str) -> list[str]:
    """The columns that names or patterns with * and ? stand for, in the table's order."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    matched = {name for pattern in patterns for name in _matching(names, str(pattern), option)}
    return [name for name in names if name in matched]


def _matching(names: Sequence[str], pattern: str, option: str) -> list[str]:
    wanted = name_key(pattern if pattern == "*" else _usable(pattern))
    if not set("*?") & set(pattern) or wanted in map(name_key, names):  # "Smoker?" can be a name
        return [find_column(names, pattern, option)]
    expression = re.escape(re.sub(r"\*+", "*", wanted)).replace(r"\*", ".*").replace(r"\?", ".")
    matched = [name for name in names if re.fullmatch(expression, name_key(name))]
    if not matched:
        raise NearwiseError(
            f"No column matches {quoted(pattern)}, given for {option}. {suggestion(pattern, names)}"
        )
    return matched


def locate(names: Sequence[str], wanted: Iterable[str], optional: Iterable[str]) -> dict[str, str]:
    """For each of a model's columns, the one of `names` that holds it."""
    wanted, present = list(wanted), set(names)
    if present.issuperset(wanted):
        return dict(zip(wanted, wanted, strict=True))
    spare: dict[str, list[str]] = {}
    for name in sorted(present.difference(wanted)):
        spare.setdefault(name_key(name), []).append(name)
    found = {}
    for name in wanted:
        if name in present:
            found[name] = name
        elif alike := spare.pop(name_key(name), None):
            found[name] = find_column(alike, name, "the model")
    if absent := [name for name in wanted if name not in found and name not in optional]:
        raise _absent(absent, [name for group in spare.values() for name in group])
    return found


def _absent(absent: list[str], spare: list[str]) -> NearwiseError:
    noun, pronoun = ("column", "it") if len(absent) == 1 else ("columns", "them")
    hint = suggestion(absent[0], spare) if spare else ""
    if not hint.startswith("Did you mean"):
        hint = f"Its other columns are {listing(spare)}." if spare else ""
    return NearwiseError(
        f"The table lacks the {noun} {listing(absent)}, which the model uses. "
        f"Add {pronoun}, with blanks for unknown values. {hint}".rstrip()
    )
