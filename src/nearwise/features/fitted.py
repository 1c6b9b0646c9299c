"""A recipe with its numbers learned: the one way that rows become coordinates."""

import functools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nearwise.arrays import Encoding, Flags, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.derived import Derivation
from nearwise.features.names import snake_names
from nearwise.features.registry import STEPS
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    CoordinateKind,
    FittedStep,
    UnseenValues,
    check_room,
    require,
    stored_list,
)
from nearwise.features.steps.numbers import FittedNumbers
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, quoted
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.tables import NO_RULES, Kind, ReadingRules, Schema, TableLike, find_column
from nearwise.views import Bullet, Result, Section, plain

_SMALL_BLOCK = 2**23  # values; not worth threads, or asking how much memory is free
_SHOWN_COLUMNS = 40


class PreparedRows(Protocol):
    """What is needed here of a `Prepared`."""

    @property
    def data(self) -> Mapping[Hashable, Any]: ...

    def checked_rows(self, rows: ArrayLike | None) -> Ints: ...


@dataclass(frozen=True, repr=False, eq=False)
class FittedRecipe(Result):
    """A recipe that has learned its medians, scales and levels, and can turn rows into coordinates.

    `Recipe.fit` returns one. Print it to see what is done with each column. Numbers and flags come
    first among the coordinates, then categories, and then text.

    Attributes
    ----------
    schema : dict
        The type of each column that it uses.
    steps : list
        What each step learned.
    encoding : {"numeric", "mixed"}
        The form that the distance needs. Under "mixed", numbers are neither filled nor scaled, and
        a category is one coordinate of codes.
    findings : tuple of Finding
        What to watch for, such as columns that were left out.
    reading_rules : ReadingRules
        How the columns were written in the table that `Recipe.fit` read, such as their units.
    derivation : Derivation
        The formulas of the derived columns that it uses.

    Examples
    --------
    >>> import nearwise as nw
    >>> fitted = nw.Recipe().fit({"price": [10, 20, 30], "color": ["red", "red", "white"]})
    >>> fitted.names
    ['price', 'color_red', 'color_white']
    >>> fitted.sources
    ['price', 'color', 'color']
    """

    schema: Schema
    steps: Sequence[FittedStep]
    encoding: Encoding = "numeric"
    findings: tuple[Finding, ...] = ()
    reading_rules: ReadingRules = NO_RULES
    derivation: Derivation = field(default_factory=Derivation)

    def transform(self, table: TableLike) -> pl.DataFrame:
        """Turn a table's rows into coordinates.

        Parameters
        ----------
        table : path or table
            It needs the columns that the recipe uses, and may have others.

        Returns
        -------
        polars.DataFrame
            A row for each of the table's, and a column for each of `names`.

        Examples
        --------
        >>> import nearwise as nw
        >>> fitted = nw.Recipe().fit({"price": [10, 20, 30], "color": ["red", "red", "white"]})
        >>> fitted.transform({"price": 40, "color": "red"}).to_dicts()
        [{'price': 2.0, 'color_red': 1.0, 'color_white': 0.0}]
        """
        return pl.DataFrame(self.encode(self._read(table, self.schema)), self.names, orient="row")

    def _read(self, table: TableLike, wanted: Schema) -> pl.DataFrame:
        return self.derivation.read(table, wanted, rules=self.reading_rules)

    def apply(self, prepared: PreparedRows, rows: ArrayLike | None = None) -> Floats:
        """The coordinates of some prepared rows; None is all of them. It never warns."""
        data = [prepared.data[step.key] for step in self.steps]
        return self._encoded(data, prepared.checked_rows(rows))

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
        unseen = UnseenValues()
        data = [step.read(frame, first_row, unseen) for step in self.steps]
        coordinates = self._encoded(data, np.arange(frame.height))
        if gathered is None:
            unseen.warn()
        else:
            gathered.add(unseen)
        return coordinates

    def including(self, frame: pl.DataFrame) -> "FittedRecipe":
        """The same coordinates, with no more warnings about numbers like those of these rows."""
        steps = [
            step.including(frame) if isinstance(step, FittedNumbers) else step
            for step in self.steps
        ]
        return replace(self, steps=steps)

    def redact(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Typed rows, less what the steps make no use of. Their coordinates stay the same.

        A column that is used only for its keywords keeps just those. Other columns are untouched,
        and redacting twice changes nothing more.
        """
        readers = Counter(column for step in self.steps for column in step.columns)
        columns = {series.name: series for series in frame}
        for step in self.steps:
            for column in step.columns:
                if readers[column] == 1 and column in columns:
                    columns[column] = step.redact(columns[column])
        return pl.DataFrame(columns)

    def _encoded(self, data: list[Any], rows: Ints) -> Floats:
        if len(rows) * self.width > _SMALL_BLOCK:
            check_room(len(rows), self.width, Counter(self.sources))
        is_overwritten = len(self.steps) == 1 and self.steps[0].writes_zeros
        out = (np.empty if is_overwritten else np.zeros)((len(rows), self.width))
        if out.size <= _SMALL_BLOCK:
            self._write(data, rows, out)
        else:
            pieces = chunks(len(rows), 1 + _SMALL_BLOCK // 8 // self.width)
            parallel_map(lambda some: self._write(data, rows[some], out[some]), pieces)
        return out

    def _write(self, data: list[Any], rows: Ints, out: Floats) -> None:
        start = 0
        for step, its_data in zip(self.steps, data, strict=True):
            step.apply(its_data, rows, out, start)
            start += step.width

    @functools.cached_property
    def width(self) -> int:
        """The number of coordinates."""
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
        """Whether each coordinate is a "number", "level", "flag" or "text"."""
        return [coordinate.kind for coordinate in self._coordinates]

    @functools.cached_property
    def keys(self) -> list[Hashable]:
        """What identifies each coordinate across fits, such as (column, level).

        Its median, transform and scale, or the members of a lump, may still differ between fits.
        """
        return [(coordinate.source, coordinate.detail) for coordinate in self._coordinates]

    @functools.cached_property
    def scales(self) -> Floats:
        """The divisor last applied to each coordinate: 1 for none, infinite for a constant."""
        return np.concatenate([step.scales() for step in self.steps])

    @functools.cached_property
    def categorical(self) -> Flags:
        """Whether each coordinate is a level or flag, and so is only equal or not."""
        return np.array([kind in ("level", "flag") for kind in self.kinds])

    @property
    def transformed(self) -> list[str]:
        """The columns that have a transform."""
        numbers = self._numbers
        return [numbers.features[at].column for at in numbers.transforms] if numbers else []

    @property
    def _numbers(self) -> FittedNumbers | None:
        return next((step for step in self.steps if isinstance(step, FittedNumbers)), None)

    def before_and_after(self, table: TableLike, column: str) -> pl.DataFrame:
        """Show what its transform does to a column of numbers.

        Parameters
        ----------
        table : path or table
            The rows to show.
        column : str
            A column that the recipe uses as a number.

        Returns
        -------
        polars.DataFrame
            The values `before` and `after` the transform, unscaled, and without the missing ones.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"price": [1, 10, 100]}
        >>> fitted = nw.Recipe(transform="rank").fit(table)
        >>> fitted.before_and_after(table, "price").rows()
        [(1.0, 0.0), (10.0, 0.5), (100.0, 1.0)]
        """
        column = find_column(list(self.schema), column, "column")
        numbers = self._numbers
        features = numbers.features if numbers else ()
        positions = {f.column: at for at, f in enumerate(features) if not f.is_flag}
        if numbers is None or column not in positions:
            raise NearwiseError(
                f"{quoted(column)} is not used as a number, so it has no transform. The columns "
                f"that are: {listing(positions) or 'none'}."
            )
        frame = self._read(table, {column: self.schema[column]})
        before, after = numbers.before_and_after(frame, positions[column])
        return pl.DataFrame({"before": before, "after": after})

    def summary(self) -> pl.DataFrame:
        """List what is done with each column.

        Returns
        -------
        polars.DataFrame
            A row for each `column` that is used: its `role`, what was `done`, the `lambda` of its
            transform, and its number of `coordinates`.

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.Recipe().fit({"price": [10, 20, 30]}).summary().rows()
        [('price', 'number', 'standardised', None, 1)]
        """
        uses: dict[str, list[ColumnUse]] = {column: [] for column in self.schema}
        for use in (use for step in self.steps for use in step.uses()):
            uses[use.source].append(use)
        widths = Counter(self.sources)
        rows = [
            (
                column,
                " and ".join(use.role for use in used),
                "; ".join(use.done for use in used),
                used[0].lam if used else None,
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
            "encoding": self.encoding,
            "steps": [{"step": step.kind, **step.to_state()} for step in self.steps],
        }

    @classmethod
    def from_state(cls, state: State) -> "FittedRecipe":
        schema, encoding = dict(state["schema"]), state["encoding"]
        require(encoding in get_args(Encoding), "encoding")
        require(all(type(c) is str and k in get_args(Kind) for c, k in schema.items()), "columns")
        stored = stored_list(state, "steps", dict)
        steps = [STEPS[each["step"]].from_state(each, schema, encoding) for each in stored]
        require(bool(steps) and {c for step in steps for c in step.columns} == set(schema), "steps")
        return cls(schema, steps, encoding)
