"""`nw.group_means`: each group's mean, and how far it lies from the first group's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from nearwise.findings import Finding
from nearwise.formatting import MISSING, number, quoted
from nearwise.linear import layout
from nearwise.linear.formula import parse_variable
from nearwise.linear.meanings import interval_name
from nearwise.linear.selection import (
    Group,
    Selection,
    UnfitError,
    check_level,
    optional_column,
    select,
)
from nearwise.linear.variables import Variable
from nearwise.tables import TableLike, as_table
from nearwise.views import Block, Result, Section, plain

_FIGURES = (
    *("mean", "lower", "upper"),
    *("difference", "difference_lower", "difference_upper", "percent_difference"),
)


@dataclass(frozen=True, repr=False, eq=False)
class GroupMeans(Result):
    """`table` has a row per group. The first is the baseline that the differences start from."""

    variable: Variable
    selection: Selection
    groups: list[Group]
    level: float
    table: pl.DataFrame
    findings: list[Finding]

    def sections(self) -> list[Section]:
        summary = self.summary()
        blocks = [*summary.blocks, *self.selection.sentences()]
        return [Section(summary.title, blocks), *layout.watch(self.findings)]

    def summary(self) -> Section:
        """The means alone, for a result that says itself which rows were used."""
        by = "" if self.selection.by is None else f" by {self.selection.by}"
        return Section(f"Mean {self.variable.name}{by}", [*self._grid(), *self._comparisons()])

    def to_dict(self) -> dict[str, Any]:
        values = {"level": self.level, "table": self.table, "findings": self.findings}
        return {"column": str(self.variable), **self.selection.to_dict(), **plain(values)}

    def _grid(self) -> list[Block]:
        header = [self.selection.by or "", "rows", "mean", interval_name(self.level)]
        cells = [
            [
                "all" if group.by is None else str(group.label),
                f"{row['n']:,}",
                number(row["mean"]),
                layout.between(row["lower"], row["upper"]),
                number(row["difference"]),
                MISSING
                if row["percent_difference"] is None
                else f"{row['percent_difference']:+z,.2f}%",
            ]
            for group, row in zip(self.groups, self.table.iter_rows(named=True), strict=True)
        ]
        return layout.grid([*header, "difference", "percent"], cells, ".table")

    def _comparisons(self) -> list[Block]:
        rows = zip(self.groups[1:], self.table[1:].iter_rows(named=True), strict=True)
        return layout.bullets([self._comparison(group, row) for group, row in rows], ".table")

    def _comparison(self, group: Group, row: dict[str, Any]) -> str:
        share, logged = row["percent_difference"], self.variable.is_log
        size = number(abs(row["difference"])) if share is None else f"{number(abs(share))}%"
        subject = f"typical {self.variable.column}" if logged else f"mean {self.variable.name}"
        direction, baseline = "lower" if row["difference"] < 0 else "higher", self.groups[0].label
        text = f"The {subject}{group.suffix} is {size} {direction} than for the baseline "
        text += f"{quoted(baseline)}."
        if row["difference_lower"] is None:
            return f"{text} One row is too few to tell that from chance."
        unclear = row["difference_lower"] <= 0 <= row["difference_upper"]
        return f"{text} That could be chance." if unclear else text


def group_means(
    data: TableLike, column: str, by: str, where: str | None = None, *, level: float = 0.95
) -> GroupMeans:
    """The mean of a column, or of an expression such as "log(price)", in each group.

    For a log, the percent difference is between the groups' typical values (geometric means).
    """
    level, table = check_level(level), as_table(data)
    variable = parse_variable(column, table.columns, "the mean")
    selection = select(table, [variable.column], optional_column(table, by, "by (--by)"), where)
    groups, findings = selection.each(_unless_empty)
    return compare_means(variable, selection, groups, level, findings)


def compare_means(
    variable: Variable,
    selection: Selection,
    groups: list[Group],
    level: float,
    findings: Sequence[Finding] = (),
) -> GroupMeans:
    means = [_Mean.of(variable, group) for group in groups]
    rows = [(mean.n, *_figures(mean, means[0], variable.is_log, level)) for mean in means]
    schema = {"n": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    table = selection.labelled(table, [group.label for group in groups])
    return GroupMeans(variable, selection, groups, level, table, list(findings))


def _unless_empty(group: Group) -> Group:
    if not len(group):
        raise UnfitError(f"Every value is missing{group.suffix}.")
    return group


class _Mean(NamedTuple):
    n: int
    value: float
    variance: float  # of the mean; NaN for one row
    never_negative: bool

    @classmethod
    def of(cls, variable: Variable, group: Group) -> "_Mean":
        values, n = variable.numbers(group), len(group)
        variance = float(values.var(ddof=1)) / n if n > 1 else math.nan
        # A percent needs a scale that starts at zero, which dates and signed values lack.
        from_zero = values.min() >= 0 and not group.columns[variable.column].dtype.is_temporal()
        return cls(n, float(values.mean()), variance, bool(from_zero))


def _figures(mean: _Mean, baseline: _Mean, logged: bool, level: float) -> tuple[float, ...]:
    margin = _margin(mean.variance, mean.n - 1, level)
    difference = mean.value - baseline.value
    reach = math.nan if mean is baseline else _welch_margin(mean, baseline, level)
    if logged:
        share = float(np.expm1(difference))
    elif mean.never_negative and baseline.never_negative and baseline.value > 0:
        share = difference / baseline.value
    else:
        share = math.nan
    own = (mean.value, mean.value - margin, mean.value + margin)
    return (*own, difference, difference - reach, difference + reach, 100 * share)


def _welch_margin(first: _Mean, second: _Mean, level: float) -> float:
    """For a difference of means whose groups may spread differently."""
    variance = first.variance + second.variance
    if not variance > 0:
        return variance
    df = 1 / sum((mean.variance / variance) ** 2 / (mean.n - 1) for mean in (first, second))
    return _margin(variance, df, level)


def _margin(variance: float, df: float, level: float) -> float:
    return float(special.stdtrit(df, (1 + level) / 2)) * math.sqrt(variance)
