"""What a model remembers of how its training table was read, so that new rows are read alike."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from nearwise.arrays import State
from nearwise.tables.names import name_key
from nearwise.tables.notation import PLAIN, Notation
from nearwise.tables.options import ReadOptions
from nearwise.tables.schema import Schema


@dataclass(frozen=True)
class ReadingRules:
    """`forced` names the columns whose unparsed cells were taken as missing on the user's word.

    `choices` says by column whether the decimal mark was a point, or the day came first. They
    settle only what a new table leaves open, and only if it has the same `form` or is in memory.
    `notations` has the rest of how each column was written, which new rows must agree with.
    """

    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    form: str = ""
    choices: dict[str, bool] = field(default_factory=dict)
    notations: dict[str, Notation] = field(default_factory=dict)

    def completed(self, table: pl.DataFrame) -> "ReadingRules":
        """With what the values of the finished table add to their notations."""
        spelled = self.form != "typed"
        found = {c.name: self.notations.get(c.name, PLAIN).completed(c, spelled) for c in table}
        return replace(self, notations={name: one for name, one in found.items() if one != PLAIN})

    @cached_property
    def typed_notations(self) -> dict[str, Notation]:
        """Those that matter even for values that need no parsing."""
        return {name: one for name, one in self.notations.items() if one.bears_on_typed_values}

    def only(self, columns: Collection[str]) -> "ReadingRules":
        """The rules without any trace of other columns, which a model file must not name."""
        choices = {name: choice for name, choice in self.choices.items() if name in columns}
        forced = tuple(name for name in self.forced if name in columns)
        notations = {name: one for name, one in self.notations.items() if name in columns}
        return replace(self, forced=forced, choices=choices, notations=notations)

    def added_to(self, options: ReadOptions) -> ReadOptions:
        """Where the two disagree about a value, `options` wins."""
        if not (self.missing or self.not_missing or self.forced):
            return options
        missing = (value for value in self.missing if value not in options.not_missing)
        return replace(
            options,
            missing=(*options.missing, *missing),
            not_missing=(*options.not_missing, *self.not_missing),
            number_columns=(*options.number_columns, *self.forced),
        )

    def choice_for(self, column: str, form: str) -> bool | None:
        """What training settled for the column, if the new table has the same form or none."""
        named = (
            choice for name, choice in self.choices.items() if name_key(name) == name_key(column)
        )
        return next(named, None) if form in (self.form, "typed") else None

    def has_decimal_comma(self, schema: Schema) -> bool:
        """Whether any of the model's numbers was written with a decimal comma."""
        numbers = (name for name, kind in schema.items() if kind in ("integer", "number"))
        return not all(self.choices.get(name, True) for name in numbers)

    def to_state(self) -> State:
        plain = ("missing", "not_missing", "forced", "form", "choices")
        notations = {name: one.to_state() for name, one in self.notations.items()}
        return {name: getattr(self, name) for name in plain} | {"notations": notations}

    @classmethod
    def from_state(cls, state: State) -> "ReadingRules":
        lists = (tuple(map(str, state[name])) for name in ("missing", "not_missing", "forced"))
        missing, not_missing, forced = lists
        stored = dict(state.get("notations", {}))  # format 1 has none
        notations = {name: Notation.from_state(dict(one)) for name, one in stored.items()}
        return cls(missing, not_missing, forced, state["form"], dict(state["choices"]), notations)


NO_RULES = ReadingRules()
