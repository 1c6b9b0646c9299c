"""A recipe with its numbers learned: the one way that rows become coordinates."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nearwise.arrays import Encoding, Flags, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.categories import CategoryStep
from nearwise.features.names import snake_names
from nearwise.features.numeric import NumberBlock, NumberStep
from nearwise.features.steps import (
    Coordinate,
    CoordinateKind,
    Part,
    Step,
    Treatment,
    UnseenValues,
    check_room,
    require,
    stored_list,
)
from nearwise.features.text import TextStep
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, quoted
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.tables import Kind, Schema, TableLike, find_column, read_as
from nearwise.views import Bullet, Result, Section, plain

if TYPE_CHECKING:
    from nearwise.features.prepared import Prepared

_STEP_READERS: dict[str, Callable[[State, bool], Step]] = {
    "numbers": NumberStep.from_state,
    "category": CategoryStep.from_state,
    "text": TextStep.from_state,
}
_SMALL_BLOCK = 2**23  # values; not worth threads, or asking how much memory is free
_SHOWN_COLUMNS = 40


@dataclass(frozen=True, repr=False, eq=False)
class FittedRecipe(Result):
    """Coordinates come in this order: numbers and flags, categories, text."""

    schema: Schema
    steps: Sequence[Step]
    gower: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def encoding(self) -> Encoding:
        """Which kind of distance the coordinates are for."""
        return "mixed" if self.gower else "numeric"

    def transform(self, table: TableLike) -> pl.DataFrame:
        """A table's coordinates, one row for each of its rows, under snake_case names."""
        return pl.DataFrame(self.encode(read_as(table, self.schema)), self.names, orient="row")

    def apply(self, prepared: "Prepared", rows: ArrayLike | None = None) -> Floats:
        """The coordinates of some prepared rows; None is all of them. It never warns."""
        parts = [prepared.parts[step.key] for step in self.steps]
        return self._written(parts, prepared.checked_rows(rows))

    def encode(
        self, frame: pl.DataFrame, first_row: int = 0, gathered: UnseenValues | None = None
    ) -> Floats:
        """The coordinates of new rows that already have the types of `schema`.

        `first_row` is the number by which an error calls the frame's first row. What is new in the
        rows gets a warning, or joins `gathered`, for one warning about many frames.
        """
        if absent := self.schema.keys() - frame.columns:
            raise NearwiseError(
                f"The table lacks {listing(sorted(absent))}, which the recipe uses. Add it."
            )
        surprises = UnseenValues()
        parts = [step.read(frame, first_row, surprises) for step in self.steps]
        coordinates = self._written(parts, np.arange(frame.height))
        if gathered is None:
            surprises.warn()
        else:
            gathered.add(surprises)
        return coordinates

    def _written(self, parts: list[Part], rows: Ints) -> Floats:
        if len(rows) * self.width > _SMALL_BLOCK:
            check_room(len(rows), self.width, Counter(self.sources))
        only_numbers = len(parts) == 1 and isinstance(parts[0], NumberBlock)
        out = (np.empty if only_numbers else np.zeros)((len(rows), self.width))
        if out.size <= _SMALL_BLOCK:
            self._write(parts, rows, out)
        else:
            pieces = chunks(len(rows), 1 + _SMALL_BLOCK // 8 // self.width)
            parallel_map(lambda some: self._write(parts, rows[some], out[some]), pieces)
        return out

    def _write(self, parts: list[Part], rows: Ints, out: Floats) -> None:
        start = 0
        for step, part in zip(self.steps, parts, strict=True):
            step.write(part, rows, out, start)
            start += step.width

    @functools.cached_property
    def width(self) -> int:
        return sum(step.width for step in self.steps)

    @functools.cached_property
    def _coordinates(self) -> list[Coordinate]:
        return [coordinate for step in self.steps for coordinate in step.coordinates()]

    @functools.cached_property
    def names(self) -> list[str]:
        """Each coordinate's name: snake_case, and unique."""
        return snake_names(coordinate.label for coordinate in self._coordinates)

    @functools.cached_property
    def sources(self) -> list[str]:
        """The column that each coordinate comes from."""
        return [coordinate.source for coordinate in self._coordinates]

    @functools.cached_property
    def kinds(self) -> list[CoordinateKind]:
        return [coordinate.kind for coordinate in self._coordinates]

    @functools.cached_property
    def keys(self) -> list[Hashable]:
        """What identifies each coordinate across fits, such as (column, level).

        Its median, curve and scale, or the members of a lump, may still differ between fits.
        """
        return [(coordinate.source, coordinate.detail) for coordinate in self._coordinates]

    @functools.cached_property
    def scales(self) -> Floats:
        """The divisor last applied to each coordinate: 1 for none, infinite for a constant."""
        return np.concatenate([step.scales for step in self.steps])

    @functools.cached_property
    def categorical(self) -> Flags:
        """The coordinates that gower compares by equality."""
        return np.array([kind in ("level", "flag") for kind in self.kinds])

    @property
    def transformed(self) -> list[str]:
        """The columns that have a transform."""
        numbers = self._numbers
        return [numbers.measures[at].column for at in numbers.curves] if numbers else []

    @property
    def _numbers(self) -> NumberStep | None:
        return next((step for step in self.steps if isinstance(step, NumberStep)), None)

    def before_and_after(self, table: TableLike, column: str) -> pl.DataFrame:
        """A number column's values as `before` and `after` its transform, without missing ones."""
        column = find_column(list(self.schema), column, "column")
        numbers = self._numbers
        measures = numbers.measures if numbers else ()
        positions = {m.column: at for at, m in enumerate(measures) if not m.is_flag}
        if numbers is None or column not in positions:
            raise NearwiseError(
                f"{quoted(column)} is not used as a number, so it has no transform. The columns "
                f"that are: {listing(positions) or 'none'}."
            )
        frame = read_as(table, {column: self.schema[column]})
        before, after = numbers.before_and_after(frame, positions[column])
        return pl.DataFrame({"before": before, "after": after})

    def summary(self) -> pl.DataFrame:
        """A row per source column: its role, what was done, lambda, and its coordinates."""
        uses: dict[str, list[Treatment]] = {column: [] for column in self.schema}
        for treatment in (t for step in self.steps for t in step.treatments()):
            uses[treatment.source].append(treatment)
        widths = Counter(self.sources)
        rows = [
            (
                column,
                " and ".join(use.role for use in used),
                "; ".join(use.done for use in used),
                used[0].lam,
                widths[column],
            )
            for column, used in uses.items()
        ]
        types = {"column": str, "role": str, "done": str, "lambda": float, "coordinates": int}
        return pl.DataFrame(rows, types, orient="row")

    def sections(self) -> list[Section]:
        title = f"{counted(len(self.schema), 'column')} as {counted(self.width, 'coordinate')}"
        lines = [
            Bullet(f"{column}: {done}{'' if lam is None else f'; lambda {lam:g}'}")
            for column, _, done, lam, _ in self.summary().head(_SHOWN_COLUMNS).rows()
        ]
        if (hidden := len(self.schema) - _SHOWN_COLUMNS) > 0:
            lines.append(Bullet(f"and {hidden:,} more, which summary() lists"))
        notes = [Bullet(finding.message) for finding in self.findings]
        return [Section(title, lines), *([Section("To watch", notes)] if notes else [])]

    def to_dict(self) -> dict[str, Any]:
        shown = {"summary": self.summary(), "names": self.names, "sources": self.sources}
        return dict(plain(shown | {"findings": self.findings}))

    def to_state(self) -> State:
        """What encodes new rows. Findings are left out: they name columns that are not used."""
        return {
            "schema": [list(item) for item in self.schema.items()],
            "gower": self.gower,
            "steps": [step.to_state() for step in self.steps],
        }

    @classmethod
    def from_state(cls, state: State) -> "FittedRecipe":
        schema, gower = dict(state["schema"]), state["gower"]
        require(isinstance(gower, bool), "distance")
        require(all(type(c) is str and k in get_args(Kind) for c, k in schema.items()), "columns")
        steps = [_STEP_READERS[s["step"]](s, gower) for s in stored_list(state, "steps", dict)]
        fitted = cls(schema, steps, gower)
        require(bool(steps) and set(fitted.sources) == schema.keys(), "steps")
        measures = fitted._numbers.measures if fitted._numbers else ()
        require(all(measure.suits(schema[measure.column]) for measure in measures), "columns")
        return fitted
