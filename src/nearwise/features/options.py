"""The forms in which a recipe's options may be written, each brought to a single one."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from nearwise.errors import NearwiseError, check_count
from nearwise.features.levels import level_text
from nearwise.formatting import quoted

Value = TypeVar("Value")

EVERY_COLUMN = "*"


def option_name(field: str) -> str:
    """An option as both Python and the command spell it."""
    return f"{field} (--{field.replace('_', '-')})"


def column_names(field: str, given: object) -> tuple[str, ...]:
    """One name or pattern, or several."""
    names = _items(given)
    for name in names:
        if not isinstance(name, str) or isinstance(given, Mapping):
            raise NearwiseError(
                f"{option_name(field)} takes a column's name or a list of names, "
                f"not {quoted(given)}."
            )
    return tuple(dict.fromkeys(names))


def column_pairs(field: str, given: object) -> tuple[str, ...]:
    """Two names, "one,other", or a list of such pairs, as one flat tuple."""
    items = _items(given)
    if items and all(isinstance(item, str) and item.count(",") == 1 for item in items):
        items = [item.split(",") for item in items]
    names = [name for item in items for name in _items(item)]
    column_names(field, names)
    are_pairs = all(isinstance(item, str) or len(_items(item)) == 2 for item in items)
    if len(names) % 2 or not are_pairs or isinstance(given, Mapping | set | frozenset):
        raise NearwiseError(
            f"{option_name(field)} needs a latitude and a longitude, not {quoted(given)}. Write "
            '("lat", "lon"), or on the command line lat,lon.'
        )
    return tuple(names)


def setting_by_column(field: str, given: object, read: Callable[[Any], Value]) -> dict[str, Value]:
    """A mapping from columns, or "column=setting" texts; a bare setting is for every column."""
    pairs: list[Any]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [
            item.rsplit("=", 1) if isinstance(item, str) and "=" in item else (EVERY_COLUMN, item)
            for item in _items(given)
        ]
    column_names(field, [column for column, _ in pairs])
    return {column: read(setting) for column, setting in pairs}


def words_by_column(field: str, given: object) -> dict[str, tuple[str, ...]]:
    """A mapping from columns to words, or "column=word,word" texts."""
    if isinstance(given, Mapping):
        column_names(field, list(given))
        return {column: _words(field, column, _items(words)) for column, words in given.items()}
    gathered: dict[str, list[str]] = {}
    for item in _items(given):
        if not isinstance(item, str) or "=" not in item:
            raise NearwiseError(
                f"{option_name(field)} needs a column and its words, not {quoted(item)}. "
                'Write {"column": ["one", "two"]}, or on the command line column=one,two.'
            )
        column, words = item.split("=", 1)
        gathered.setdefault(column, []).extend(word.strip() for word in words.split(","))
    return {column: _words(field, column, words) for column, words in gathered.items()}


def formula_by_name(field: str, given: object) -> dict[str, str]:
    """A mapping from new names to expressions, or "name=expression" texts."""
    pairs: list[Any] = list(given.items()) if isinstance(given, Mapping) else _items(given)
    formulas: dict[str, str] = {}
    for item in pairs:
        parts = item.split("=", 1) if isinstance(item, str) else item
        is_pair = isinstance(parts, list | tuple) and len(parts) == 2
        if not is_pair or not all(isinstance(part, str) and part.strip() for part in parts):
            raise NearwiseError(
                f"{option_name(field)} needs a name and an expression, not {quoted(item)}. Write "
                '{"share": "debt / income"}, or on the command line "share=debt / income".'
            )
        if (name := parts[0].strip()) in formulas:
            raise NearwiseError(f"{option_name(field)} makes {quoted(name)} twice. Rename one.")
        formulas[name] = parts[1].strip()
    return formulas


def level_count(given: object) -> int | None:
    """How many levels `lump` keeps; None is all of them."""
    if given is None or given == "none":
        return None
    if isinstance(given, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", given):
        given = int(given)
    return check_count(option_name("lump"), given)


def _words(field: str, column: str, given: list[Any]) -> tuple[str, ...]:
    words = [level_text(word) for word in given if isinstance(word, str | int | float)]
    if not given or len(words) < len(given) or not all(map(str.strip, words)):
        raise NearwiseError(
            f"{option_name(field)} needs one or more words for {quoted(column)}, none of them "
            f"empty, not {quoted(given)}."
        )
    return tuple(dict.fromkeys(words))


def _items(given: object) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
