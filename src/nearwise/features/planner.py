"""What a step sees when it claims its columns: the table, and the recipe resolved against it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.features import roles
from nearwise.features.options import EVERY_COLUMN, option_name
from nearwise.findings import Finding
from nearwise.formatting import listing, quoted
from nearwise.tables import Kind, match_columns, schema_of


class ColumnTypes(NamedTuple):
    """The columns that an option may name, and what an error calls them."""

    name: str
    kinds: tuple[Kind, ...]


NUMBERS = ColumnTypes("numbers", ("integer", "number", "date", "datetime"))
TEXT = ColumnTypes("text", ("text",))


class FindingText(NamedTuple):
    """A finding, worded for one column and for several. It may quote no value of a column."""

    code: str
    one: str
    several: str
    order: int = 100


_LEFT_OUT = {
    "identifier": FindingText(
        "identifier",
        "{} is left out, as it looks like an identifier. keep (--keep) uses it anyway.",
        "{} are left out, as they look like identifiers. keep (--keep) uses them anyway.",
        order=1,
    ),
    "free text": FindingText(
        "free_text",
        "{} is left out, as it is free text. text (--text) or keywords (--keywords) uses it.",
        "{} are left out, as they are free text. text (--text) or keywords (--keywords) uses them.",
        order=2,
    ),
    "constant": FindingText(
        "constant",
        "{} is left out, as its value never varies.",
        "{} are left out, as their values never vary.",
        order=3,
    ),
}
_ALL_CONSTANT = FindingText(
    "all_constant",
    "{} never varies and there is no other column, so every row gets the same prediction.",
    "{} never vary and there is no other column, so every row gets the same prediction.",
    order=4,
)


class Planner:
    """A table's columns while their roles are being decided.

    Attributes
    ----------
    frame, schema, recipe, target
        The training rows, their columns' types, the `Recipe`, and the target's column if known.
    columns : list of str
        The columns that are to be used, in the table's order.
    left_out : dict
        Every other column, with the reason.
    named : dict
        For each option that a step declares, {column: its setting, or None for a plain list}.
        Patterns are resolved, and columns that are left out are gone.
    claimed : set of str
        The columns that a step has taken so far, and that therefore get no default treatment.
    """

    def __init__(
        self,
        frame: pl.DataFrame,
        recipe: Any,
        reserved: Collection[str],
        target: str | None,
        options: Mapping[str, ColumnTypes | None],
        identifiers: Collection[str] = (),
    ) -> None:
        self.frame, self.recipe, self.target, self._reserved = frame, recipe, target, reserved
        self.schema = schema_of(frame, frame.columns)
        self.claimed: set[str] = set()
        self._findings: dict[FindingText, list[str]] = defaultdict(list)
        dropped = match_columns(frame.columns, recipe.drop, option_name("drop"))
        self.left_out = dict.fromkeys(dropped, "dropped") | dict.fromkeys(reserved, "reserved")
        self.named = {o: self._resolve(o, types) for o, types in {"keep": None, **options}.items()}
        self._leave_out_unusable(identifiers)
        self.columns = [column for column in self.schema if column not in self.left_out]
        for option, named in self.named.items():
            self.named[option] = {c: named[c] for c in self.columns if c in named}

    def report(self, finding: FindingText, column: str) -> None:
        self._findings[finding].append(column)

    def findings(self) -> tuple[Finding, ...]:
        """One for each code, so that a wide table does not bury the summary."""
        found = []
        for text, columns in sorted(self._findings.items(), key=lambda item: item[0].order):
            message = (text.several if len(columns) > 1 else text.one).format(listing(columns))
            found.append(Finding(text.code, tuple(columns), message))
        return tuple(found)

    def _resolve(self, option: str, types: ColumnTypes | None) -> dict[str, Any]:
        given = getattr(self.recipe, option)
        if not isinstance(given, Mapping):
            return {c: None for pattern in given for c in self._matches(option, pattern, types)}
        # A column's own name comes last, so that it wins over a pattern.
        patterns = sorted(given, key=lambda pattern: not {"*", "?"} & set(pattern))
        # One setting for every column, unlike a list of words, is a default that names none.
        if not isinstance(given.get(EVERY_COLUMN, ()), tuple):
            patterns.remove(EVERY_COLUMN)
        return {c: given[each] for each in patterns for c in self._matches(option, each, types)}

    def _matches(self, option: str, pattern: str, types: ColumnTypes | None) -> list[str]:
        """The matches that suit the option. A pattern may catch others too, but not only those."""
        matched = match_columns(list(self.schema), [pattern], option_name(option))
        free = [column for column in matched if column not in self._reserved]
        if not free:
            raise NearwiseError(
                f"{option_name(option)} names {listing(matched)}, but the target, id, group and "
                f"time columns never become coordinates. Take it out of {option}."
            )
        suited = [column for column in free if not types or self.schema[column] in types.kinds]
        if types and not suited:
            raise NearwiseError(
                f"{option_name(option)} needs a column of {types.name}, but the type of "
                f"{quoted(free[0])} is {self.schema[free[0]]}. Take it out of {option}."
            )
        return suited

    def _leave_out_unusable(self, identifiers: Collection[str]) -> None:
        candidates = [column for column in self.schema if column not in self.left_out]
        unusable = roles.unusable_columns(self.frame, candidates)
        unusable |= dict.fromkeys(identifiers, "identifier")
        # Identical rows still make a model: they all tie, and so all vote.
        are_identical = all(
            unusable.get(c) == "constant" and not self.frame[c].has_nulls() for c in candidates
        )
        for column in candidates:
            if are_identical:
                self.report(_ALL_CONSTANT, column)
            elif (reason := unusable.get(column)) and not self._is_wanted(column, reason):
                self.left_out[column] = reason
                self.report(_LEFT_OUT[reason], column)

    def _is_wanted(self, column: str, reason: roles.Unusable) -> bool:
        """Whether an option that names the column overrules the reason to leave it out."""
        naming = {option for option, named in self.named.items() if column in named}
        if reason != "constant" or not naming.isdisjoint(["keep", "place"]):
            return bool(naming)
        # One number and some blanks is a constant, but as a category it has two levels.
        as_category = not naming.isdisjoint(["categorical", "also_categorical"])
        return as_category and self.frame.get_column(column).n_unique() > 1
