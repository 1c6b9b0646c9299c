"""New columns, each worked out from the other values of its own row.

They are added before any column gets a role, so from then on they are columns like any other. An
expression learns nothing from the table, so there is nothing to fit inside a resample.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from nearwise import expressions
from nearwise.arrays import State
from nearwise.errors import NearwiseError
from nearwise.features.options import option_name
from nearwise.formatting import quoted
from nearwise.tables import ReadingRules, ReadOptions, Schema, TableLike, read_as, schema_of
from nearwise.tables.names import name_key
from nearwise.tables.schema import DTYPES, kind_of

_OPTION = option_name("derive")


@dataclass(frozen=True, eq=False)
class Derivation:
    """`formulas` are in order, as one may use those before it. `inputs` are the table's own."""

    formulas: dict[str, expressions.Expression] = field(default_factory=dict)
    inputs: Schema = field(default_factory=dict)

    @classmethod
    def of(
        cls, texts: Mapping[str, str], schema: Schema, target: str | None = None
    ) -> "Derivation":
        dtypes, formulas = {name: DTYPES[kind] for name, kind in schema.items()}, {}
        for name, text in texts.items():
            formulas[name] = expressions.parse(text, dtypes, _OPTION)
            _check(name, formulas[name], dtypes, target)
            dtypes[name] = _values(formulas[name], pl.DataFrame(schema=dtypes)).dtype
        return cls(formulas, schema).only(formulas)

    def only(self, columns: Iterable[str]) -> "Derivation":
        """What it takes to work out those of the columns that are derived."""
        needed = self.formulas.keys() & columns
        for name in reversed(self.formulas):
            if name in needed:
                needed.update(self.formulas[name].columns)
        return Derivation(
            {name: formula for name, formula in self.formulas.items() if name in needed},
            {name: kind for name, kind in self.inputs.items() if name in needed},
        )

    def to_read(self, wanted: Schema, optional: Collection[str] = ()) -> tuple[Schema, list[str]]:
        """The columns that give the `wanted` ones, and those of them that a table may lack."""
        inputs = self.only(wanted).inputs
        schema = {name: kind for name, kind in wanted.items() if name not in self.formulas}
        return schema | inputs, [name for name in optional if name not in inputs]

    def added_to(self, frame: pl.DataFrame) -> pl.DataFrame:
        for name, formula in self.formulas.items():
            frame = frame.hstack([_values(formula, frame).alias(name)])
        return frame

    def apply(self, frame: pl.DataFrame, wanted: Schema) -> pl.DataFrame:
        """From the columns of `to_read` to the `wanted` ones. Other inputs go no further."""
        if not self.formulas:
            return frame
        return pl.DataFrame([c for c in self.only(wanted).added_to(frame) if c.name in wanted])

    def read(
        self,
        table: TableLike,
        wanted: Schema,
        options: ReadOptions | None = None,
        optional: Collection[str] = (),
        *,
        rules: ReadingRules,
    ) -> pl.DataFrame:
        """`read_as`, where some of the `wanted` columns may be derived."""
        if not self.formulas or self._was_applied_to(table, wanted):
            return read_as(table, wanted, options, optional, rules=rules)
        schema, optional = self.to_read(wanted, optional)
        return self.apply(read_as(table, schema, options, optional, rules=rules), wanted)

    def _was_applied_to(self, table: TableLike, wanted: Schema) -> bool:
        """A model's own rows have its derived columns, but not the inputs that were dropped."""
        if not isinstance(table, pl.DataFrame):
            return False
        if not (self.formulas.keys() & wanted).issubset(table.columns):
            return False
        return not set(map(name_key, self.inputs)).issubset(map(name_key, table.columns))

    def to_state(self) -> State:
        formulas = {name: formula.text for name, formula in self.formulas.items()}
        return {"formulas": formulas, "inputs": self.inputs}

    @classmethod
    def from_state(cls, state: State) -> "Derivation":
        return cls.of(state["formulas"], state["inputs"])


def with_derived(
    frame: pl.DataFrame, texts: Mapping[str, str], target: str | None
) -> tuple[pl.DataFrame, Derivation]:
    derivation = Derivation.of(texts, schema_of(frame), target) if texts else Derivation()
    return derivation.added_to(frame), derivation


def _values(formula: expressions.Expression, frame: pl.DataFrame) -> pl.Series:
    values = formula.evaluate(frame)
    return values.cast(DTYPES[kind_of(values.dtype)])


def _check(
    name: str, formula: expressions.Expression, taken: Collection[str], target: str | None
) -> None:
    """No formula may read the target, so none can reach it through another either."""
    if name_key(name) in map(name_key, taken):
        raise NearwiseError(
            f"{_OPTION} cannot make {quoted(name)}, as there is such a column already. Give it "
            "another name, and drop the old one if you do not want both."
        )
    if target in formula.columns:
        raise NearwiseError(
            f"{_OPTION} makes {quoted(name)} from the target, {quoted(target)}, which would give "
            "the answer away and is unknown for new rows. Use other columns."
        )
