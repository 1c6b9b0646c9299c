"""A recipe's names and patterns, resolved to the columns of one table."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from nearwise.errors import NearwiseError
from nearwise.features.options import EVERY_COLUMN, option_name
from nearwise.formatting import listing, quoted
from nearwise.tables import Kind, Schema, match_columns

if TYPE_CHECKING:
    from nearwise.features.recipe import Recipe

Value = TypeVar("Value")

_NUMBERS: tuple[Kind, ...] = ("integer", "number", "date", "datetime")
_NEEDS: dict[str, tuple[tuple[Kind, ...], str]] = {
    "also_categorical": (_NUMBERS, "numbers"),
    "transform": (_NUMBERS, "numbers"),
    "keywords": (("text",), "text"),
    "text": (("text",), "text"),
}


@dataclass(frozen=True)
class Requests:
    """Each option of a recipe, by exact column name. `drop` has won over all the others."""

    drop: set[str]
    keep: set[str]
    categorical: set[str]
    also_categorical: set[str]
    text: set[str]
    ordered: dict[str, tuple[str, ...]]
    keywords: dict[str, tuple[str, ...]]
    transform: dict[str, str | None]
    lump: dict[str, int | None]

    @classmethod
    def of(cls, recipe: "Recipe", schema: Schema, reserved: Collection[str]) -> "Requests":
        matcher = _Matcher(schema, reserved)
        drop = {c for pattern in recipe.drop for c in matcher.named("drop", pattern)}
        requests = cls(
            drop=drop - set(reserved),
            keep=matcher.columns("keep", recipe.keep),
            categorical=matcher.columns("categorical", recipe.categorical),
            also_categorical=matcher.columns("also_categorical", recipe.also_categorical),
            text=matcher.columns("text", recipe.text),
            ordered=matcher.settings("ordered", recipe.ordered),
            keywords=matcher.settings("keywords", recipe.keywords),
            transform=matcher.settings("transform", _by_name(recipe.transform)),
            lump=matcher.settings("lump", _by_name(recipe.lump)),
        )
        requests._check_agreement()
        return requests

    def insisted(self) -> set[str]:
        """The columns whose use the user has spelled out, so that no guess leaves them out."""
        named = self.keep | self.categorical | self.also_categorical | self.text
        return named.union(self.ordered, self.keywords, self.transform, self.lump)

    def _check_agreement(self) -> None:
        for other in ("ordered", "also_categorical"):
            if both := self.categorical.intersection(getattr(self, other)) - self.drop:
                raise NearwiseError(
                    f"Both {option_name('categorical')} and {option_name(other)} name "
                    f"{listing(sorted(both))}. Keep one of the two."
                )


def _by_name(settings: Mapping[str, Value]) -> dict[str, Value]:
    return {pattern: value for pattern, value in settings.items() if pattern != EVERY_COLUMN}


@dataclass(frozen=True)
class _Matcher:
    schema: Schema
    reserved: Collection[str]

    def named(self, field: str, pattern: str) -> list[str]:
        return match_columns(list(self.schema), [pattern], option_name(field))

    def columns(self, field: str, patterns: Iterable[str]) -> set[str]:
        return {column for pattern in patterns for column in self._usable(field, pattern)}

    def settings(self, field: str, given: Mapping[str, Value]) -> dict[str, Value]:
        """A column's own name wins over a pattern that also matches it."""
        patterns = sorted(given, key=lambda pattern: not {"*", "?"} & set(pattern))
        return {c: given[pattern] for pattern in patterns for c in self._usable(field, pattern)}

    def _usable(self, field: str, pattern: str) -> list[str]:
        """The matches that suit the option. A pattern may catch others too, but not only those."""
        matched = self.named(field, pattern)
        free = [column for column in matched if column not in self.reserved]
        if not free:
            raise NearwiseError(
                f"{option_name(field)} names {listing(matched)}, but the target, id, group and "
                f"time columns never become coordinates. Take it out of {field}."
            )
        kinds, needed = _NEEDS.get(field, (None, ""))
        suited = [column for column in free if kinds is None or self.schema[column] in kinds]
        if not suited:
            raise NearwiseError(
                f"{option_name(field)} needs a column of {needed}, but the type of "
                f"{quoted(free[0])} is {self.schema[free[0]]}. Take it out of {field}."
            )
        return suited
