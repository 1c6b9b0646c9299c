"""`nw.group_means`: each group's mean, and how far it lies from the first group's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearwise.expressions import parse
from nearwise.findings import Finding
from nearwise.formatting import MISSING, number, quoted
from nearwise.linear import display
from nearwise.linear.display import interval_name
from nearwise.linear.selection import (
    RowSelection,
    Subgroup,
    UnusableGroupError,
    check_level,
    optional_column,
    select,
)
from nearwise.linear.variables import ModelVariable
from nearwise.tables import TableLike, as_table
from nearwise.views import Block, Result, Section, plain

_FIGURES = (
    *("mean", "lower", "upper"),
    *("difference", "difference_lower", "difference_upper", "percent_difference"),
)


@dataclass(frozen=True, repr=False, eq=False)
class GroupMeans(Result):
    """The result of `nw.group_means`. Print it for sentences, or give it to `nw.plot.box`.

    Attributes
    ----------
    table : polars.DataFrame
        A row per group: the `by` column, `n`, and `mean` with its interval `lower` to `upper`.
        `difference`, `difference_lower`, `difference_upper` and `percent_difference` compare the
        group with the first.
    variable : ModelVariable
        What was averaged; `str` gives its text.
    level : float
        The coverage of the intervals.
    findings : list of Finding
        The groups that were skipped, and why.
    selection, groups
        The rows used, which the plots draw.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"soil": ["clay", "clay", "sand", "sand"], "height": [9, 11, 14, 16]}
    >>> nw.group_means(table, "height", "soil").table["mean"].to_list()
    [10.0, 15.0]
    """

    variable: ModelVariable
    selection: RowSelection
    groups: list[Subgroup]
    level: float
    table: pl.DataFrame
    findings: list[Finding]

    def sections(self) -> list[Section]:
        """The parts of the printed summary."""
        summary = self._summary()
        blocks = [*summary.blocks, *self.selection.sentences()]
        return [Section(summary.title, blocks), *display.findings_section(self.findings)]

    def _summary(self) -> Section:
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
                display.interval_cell(row["lower"], row["upper"]),
                number(row["difference"]),
                MISSING
                if row["percent_difference"] is None
                else f"{row['percent_difference']:+z,.2f}%",
            ]
            for group, row in zip(self.groups, self.table.iter_rows(named=True), strict=True)
        ]
        return display.grid([*header, "difference", "percent"], cells, ".table")

    def _comparisons(self) -> list[Block]:
        rows = zip(self.groups[1:], self.table[1:].iter_rows(named=True), strict=True)
        return display.bullets([self._comparison(group, row) for group, row in rows], ".table")

    def _comparison(self, group: Subgroup, row: dict[str, Any]) -> str:
        share, logged = row["percent_difference"], self.variable.is_log
        size = number(abs(row["difference"])) if share is None else f"{number(abs(share))}%"
        subject = f"typical {self.variable.argument}" if logged else f"mean {self.variable.name}"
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
    """Compare the mean of a column between groups.

    Parameters
    ----------
    data : table
        A file's path, a data frame, a dict of columns or a list of rows.
    column : str
        A column's name, or an expression such as "log(price)". For a log, the percent difference
        is between the groups' typical values (geometric means).
    by : str
        The column that gives the groups. The first in sorted order is the baseline.
    where : str, optional
        A condition that rows must meet, such as "country = 'US' AND price < 100".
    level : float, default 0.95
        The coverage of the intervals.

    Returns
    -------
    GroupMeans
        Its `table` has each group's mean, and its difference from the baseline.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"soil": ["clay", "clay", "sand", "sand"], "height": [9, 11, 14, 16]}
    >>> nw.group_means(table, "height", "soil").table["percent_difference"].to_list()
    [0.0, 50.0]
    """
    level, table = check_level(level), as_table(data)
    variable = ModelVariable(parse(column, table.schema, "the mean"))
    selection = select(table, [variable.expression], optional_column(table, by, "by (--by)"), where)
    groups, findings = selection.map_groups(_unless_empty)
    return compare_means(variable, selection, groups, level, findings)


def compare_means(
    variable: ModelVariable,
    selection: RowSelection,
    groups: list[Subgroup],
    level: float,
    findings: Sequence[Finding] = (),
) -> GroupMeans:
    from statsmodels.stats.weightstats import DescrStatsW

    samples = [DescrStatsW(variable.numbers(group)) for group in groups]
    with np.errstate(all="ignore"):  # a group of one row has no interval
        rows = [(len(s.data), *_figures(variable, s, samples[0], level)) for s in samples]
    schema = {"n": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    table = selection.with_labels(table, [group.label for group in groups])
    return GroupMeans(variable, selection, groups, level, table, list(findings))


def _unless_empty(group: Subgroup) -> Subgroup:
    if not len(group):
        raise UnusableGroupError(f"Every value is missing{group.suffix}.")
    return group


def _figures(variable: ModelVariable, sample: Any, baseline: Any, level: float) -> list[float]:
    """The mean and its t interval; the difference and its Welch interval; and that in percent."""
    difference = sample.mean - baseline.mean
    if sample is baseline or min(sample.nobs, baseline.nobs) < 2:
        interval = (math.nan, math.nan)
    elif sample.var or baseline.var:
        interval = sample.get_compare(baseline).tconfint_diff(1 - level, usevar="unequal")
    else:
        interval = (difference, difference)
    # A percent needs a scale that starts at zero, which dates and signed values lack.
    from_zero = variable.expression.type != "date" and baseline.mean > 0
    if variable.log_scale:
        share = np.expm1(variable.log_scale * difference)
    elif from_zero and min(sample.data.min(), baseline.data.min()) >= 0:
        share = difference / baseline.mean
    else:
        share = math.nan
    own = (sample.mean, *sample.tconfint_mean(1 - level))
    return list(map(float, (*own, difference, *interval, 100 * share)))
