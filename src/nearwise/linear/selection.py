"""The rows that an analysis uses: filtered by `where`, divided by `by`, and complete."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError, warn
from nearwise.expressions import Expression, matching_rows
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, quoted
from nearwise.tables import find_column

MAX_GROUPS = 5_000

Output = TypeVar("Output")


class UnusableGroupError(NearwiseError):
    """One group's rows cannot support the analysis, though another's may."""


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The complete rows where `by` is `label`. `rows` has their numbers in the source."""

    by: str | None
    label: Any
    rows: Ints
    columns: Mapping[str, pl.Series]
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def title(self) -> str:
        return "" if self.by is None else f"{self.by} = {self.label}"

    @property
    def suffix(self) -> str:
        """The words that tie a sentence to this group."""
        return "" if self.by is None else f" where {self.by} is {quoted(self.label)}"


@dataclass(frozen=True, eq=False)
class RowSelection:
    """Groups in sorted order; just one without `by`. `incomplete` columns have missing values."""

    groups: list[Subgroup]
    by: str | None
    by_type: pl.DataType | None
    where: str | None
    filtered_out: int
    left_out: int
    incomplete: list[str]

    def sentences(self) -> list[str]:
        """What became of the rows that are not used."""
        sentences = []
        if self.where is not None:
            sentences.append(
                f"The condition {self.where} sets aside {counted(self.filtered_out, 'row')}."
            )
        if self.left_out:
            incomplete = listing(self.incomplete, last="or")
            sentences.append(
                f"Left out for a missing {incomplete}: {counted(self.left_out, 'row')}."
            )
        return sentences

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("by", "where", "filtered_out", "left_out")}

    def with_labels(self, table: pl.DataFrame, labels: Sequence[Any] | pl.Series) -> pl.DataFrame:
        """The table with the `by` column in front, renamed if the table has its name already."""
        if self.by is None:
            return table
        name = f"{self.by}_group" if self.by in table.columns else self.by
        return pl.DataFrame([pl.Series(name, labels, self.by_type), *table.get_columns()])

    def map_groups(self, work: Callable[[Subgroup], Output]) -> tuple[list[Output], list[Finding]]:
        """`work` on every group that can support it, and a finding for each that cannot."""
        done, reasons = [], []
        for group in self.groups:
            try:
                done.append(work(group))
            except UnusableGroupError as error:
                reasons.append(str(error))
        if not done:
            prefix = "" if self.by is None else f"No group of {quoted(self.by)} can be used. "
            raise NearwiseError(prefix + reasons[0])
        if reasons:
            warn(f"Skipped {counted(len(reasons), 'group')} of {len(self.groups):,}. {reasons[0]}")
        columns = () if self.by is None else (self.by,)
        return done, [Finding("group_skipped", columns, f"Skipped a group. {r}") for r in reasons]


def select(
    table: pl.DataFrame, expressions: Sequence[Expression], by: str | None, where: str | None
) -> RowSelection:
    """The columns that the expressions read, in the rows that meet `where`, by group."""
    if table.is_empty():
        raise NearwiseError("The table has no rows. Give one that has some.")
    names = [name for expression in expressions for name in expression.columns]
    columns = unnamed_columns(table, [*names, *([] if by is None else [by])])
    kept = Subgroup(None, None, np.arange(table.height), columns)
    if where is not None:
        kept = _subset(kept, matching_rows(table, where).arg_true())
    incomplete = [name for name, values in kept.columns.items() if values.has_nulls()]
    parts = [kept] if by is None else _divided(kept, by)
    groups = [
        _complete(part, [e for e in expressions if set(e.columns) & set(incomplete)])
        for part in parts
    ]
    if not (used := sum(map(len, groups))):
        raise NearwiseError(
            f"Every row lacks a value for {listing(incomplete, last='or')}. "
            "Use columns with fewer gaps."
        )
    by_type = None if by is None else table[by].dtype
    return RowSelection(
        groups, by, by_type, where, table.height - len(kept), len(kept) - used, incomplete
    )


def unnamed_columns(table: pl.DataFrame, names: Iterable[str]) -> dict[str, pl.Series]:
    """Columns that do not carry their names, since polars takes one like ^a.*$ for a pattern."""
    return {name: table[name].alias("") for name in names}


def optional_column(table: pl.DataFrame, name: object, option: str) -> str | None:
    """The one column that an option names, if it is given."""
    if isinstance(name, list | tuple):
        raise NearwiseError(f"{option} takes one column's name, not a list. Combine them first.")
    return None if name is None else find_column(table.columns, name, option)


def check_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise NearwiseError(
            f"level (--level) must be between 0 and 1, such as 0.95, not {quoted(level)}."
        )
    return float(level)


def positions_by_value(values: pl.Series) -> dict[Any, pl.Series]:
    """Where each value stands, in the values' sorted order. Missing ones are in no group."""
    frame = values.to_frame("value").with_row_index("position").drop_nulls()
    grouped = frame.group_by("value").agg("position").sort("value")
    return dict(zip(grouped["value"], grouped["position"], strict=True))


def _divided(whole: Subgroup, by: str) -> list[Subgroup]:
    if (count := whole.columns[by].n_unique()) > MAX_GROUPS:
        raise NearwiseError(
            f"{quoted(by)} has {count:,} different values, and by (--by) is limited to "
            f"{MAX_GROUPS:,} groups. Choose a column with fewer."
        )
    places = positions_by_value(whole.columns[by])
    return [_subset(whole, positions, by, label) for label, positions in places.items()]


def _complete(group: Subgroup, expressions: list[Expression]) -> Subgroup:
    """A row with a missing value stays only if that does no harm, as in coalesce(x, 0)."""
    if not expressions:
        return group
    known = np.ones(len(group), dtype=bool)
    for expression in expressions:
        present = [group.columns[name].is_not_null().to_numpy() for name in expression.columns]
        has_value = expression.evaluate(group.columns).is_not_null().to_numpy()
        known &= has_value | np.logical_and.reduce(present)
    left_out = len(group) - int(known.sum())
    return _subset(group, pl.Series(np.flatnonzero(known)), group.by, group.label, left_out)


def _subset(
    group: Subgroup,
    positions: pl.Series,
    by: str | None = None,
    label: Any = None,
    left_out: int = 0,
) -> Subgroup:
    columns = {name: values.gather(positions) for name, values in group.columns.items()}
    return Subgroup(by, label, group.rows[positions.to_numpy()], columns, left_out)
