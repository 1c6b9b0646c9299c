"""What a model remembers of how its training table was read, so that new rows are read alike."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from nearwise.arrays import State
from nearwise.tables.names import name_key
from nearwise.tables.options import ReadOptions
from nearwise.tables.schema import Schema


@dataclass(frozen=True)
class ReadingRules:
    """`forced` names the columns whose unparsed cells were taken as missing on the user's word.

    `choices` says by column whether the decimal mark was a point, or the day came first. They
    settle only what a new table leaves open, and only if it has the same `form`.
    """

    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    form: str = ""
    choices: dict[str, bool] = field(default_factory=dict)

    def only(self, columns: Collection[str]) -> "ReadingRules":
        """The rules without any trace of other columns, which a model file must not name."""
        choices = {name: choice for name, choice in self.choices.items() if name in columns}
        forced = tuple(name for name in self.forced if name in columns)
        return replace(self, forced=forced, choices=choices)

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
        """What training settled for the column, if the new table has the same form."""
        named = (
            choice for name, choice in self.choices.items() if name_key(name) == name_key(column)
        )
        return next(named, None) if form == self.form else None

    def has_decimal_comma(self, schema: Schema) -> bool:
        """Whether any of the model's numbers was written with a decimal comma."""
        numbers = (name for name, kind in schema.items() if kind in ("integer", "number"))
        return not all(self.choices.get(name, True) for name in numbers)

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> "ReadingRules":
        lists = (tuple(map(str, state[name])) for name in ("missing", "not_missing", "forced"))
        missing, not_missing, forced = lists
        return cls(missing, not_missing, forced, state["form"], dict(state["choices"]))


NO_RULES = ReadingRules()
