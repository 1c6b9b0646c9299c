"""`nw.correlate`, and `nw.correlation`, which adds sentences and keeps the rows for plots."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from scipy import special

from nearwise.arrays import Floats
from nearwise.errors import check_choice
from nearwise.expressions import parse
from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, quoted
from nearwise.linear import display
from nearwise.linear.display import interval_name
from nearwise.linear.means import GroupMeans, compare_means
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

METHODS = ("pearson", "spearman")
_STRENGTHS = ((0.7, "strongly"), (0.3, "moderately"), (0.1, "weakly"), (0.0, "very weakly"))
_FIGURES = ("correlation", "lower", "upper", "p_value")


@dataclass(frozen=True, repr=False, eq=False)
class Correlation(Result):
    """The result of `nw.correlation`. Print it for sentences, or give it to `nw.plot.scatter`.

    Attributes
    ----------
    table : polars.DataFrame
        A row per group, as `nw.correlate` gives it.
    x, y : ModelVariable
        What was correlated; `str` gives the text of each.
    method : str
        "pearson" or "spearman".
    level : float
        The coverage of the intervals.
    findings : list of Finding
        The groups that have no correlation, and why.
    selection : RowSelection
        The rows used, which the plots draw.

    Examples
    --------
    >>> import nearwise as nw
    >>> result = nw.correlation({"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}, "x", "y")
    >>> result.table["correlation"].round(2).to_list()
    [0.8]
    """

    x: ModelVariable
    y: ModelVariable
    method: str
    level: float
    selection: RowSelection
    table: pl.DataFrame
    findings: list[Finding]

    @property
    def groups(self) -> list[Subgroup]:
        """The groups that have rows."""
        return [group for group in self.selection.groups if len(group)]

    @cached_property
    def means(self) -> list[GroupMeans]:
        """With `by`, the groups' means of x and of y, over the same rows."""
        variables = [] if self.selection.by is None else dict.fromkeys([self.x, self.y])
        return [compare_means(v, self.selection, self.groups, self.level) for v in variables]

    def sections(self) -> list[Section]:
        """The parts of the printed summary."""
        title = f"{self.method.capitalize()} correlation of {self.x.name} and {self.y.name}"
        rows = list(zip(self.selection.groups, self.table.iter_rows(named=True), strict=True))
        sentences = [
            self._sentence(group, row) for group, row in rows if row["correlation"] is not None
        ]
        blocks = [
            *self._grid(rows),
            *display.bullets(sentences, ".table"),
            *self.selection.sentences(),
        ]
        blocks.append(
            "A correlation runs from -1 to 1. It does not show that one causes the other."
        )
        means = [each._summary() for each in self.means]
        return [Section(title, blocks), *means, *display.findings_section(self.findings)]

    def to_dict(self) -> dict[str, Any]:
        names = ("method", "level", "table", "means", "findings")
        values = {name: plain(getattr(self, name)) for name in names}
        return {"x": str(self.x), "y": str(self.y), **self.selection.to_dict(), **values}

    def _grid(self, rows: list[tuple[Subgroup, dict[str, Any]]]) -> list[Block]:
        header = [self.selection.by or "", "rows", "correlation", interval_name(self.level), "p"]
        cells = [
            [
                "all" if group.by is None else str(group.label),
                f"{row['n']:,}",
                decimal(row["correlation"]),
                MISSING
                if row["lower"] is None
                else f"{decimal(row['lower'])} to {decimal(row['upper'])}",
                display.p_cell(row["p_value"]),
            ]
            for group, row in rows
        ]
        return display.grid(header, cells, ".table")

    def _sentence(self, group: Subgroup, row: dict[str, Any]) -> str:
        value, x, y = row["correlation"], self.x.name, self.y.name
        if row["lower"] is None:
            return f"Three rows{group.suffix} are too few for an interval."
        if row["lower"] <= 0 <= row["upper"]:
            trend = "straight-line" if self.method == "pearson" else "rising or falling"
            return f"The rows{group.suffix} show no clear {trend} link between {x} and {y}."
        strength = next(word for least, word in _STRENGTHS if abs(value) >= least)
        direction = "higher" if value > 0 else "lower"
        return f"Higher {x} goes {strength} with {direction} {y}{group.suffix} ({decimal(value)})."


def correlate(
    data: TableLike,
    x: str,
    y: str,
    by: str | None = None,
    where: str | None = None,
    *,
    method: str = "pearson",
    level: float = 0.95,
) -> pl.DataFrame:
    """Measure how closely two columns move together, from -1 to 1.

    Parameters
    ----------
    data : table
        A file's path, a data frame, a dict of columns or a list of rows.
    x, y : str
        Each is a column's name, or an expression such as "log(price)" or "debt / income".
    by : str, optional
        A column. Each of its groups gets a correlation of its own.
    where : str, optional
        A condition that rows must meet, such as "country = 'US' AND price < 100".
    method : {"pearson", "spearman"}, default "pearson"
        Pearson's measures how close the rows lie to a straight line. Spearman's uses their ranks.
    level : float, default 0.95
        The coverage of the intervals.

    Returns
    -------
    polars.DataFrame
        A row per group: the `by` column, `n`, `correlation`, the interval `lower` to `upper`, and
        `p_value`. They are missing for a group with under three rows or a constant column.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [1, 2, 3, 4], "y": [1, 100, 10, 1000]}
    >>> nw.correlate(table, "x", "log(y)")["correlation"].round(2).to_list()
    [0.8]
    """
    return correlation(data, x, y, by, where, method=method, level=level).table


def correlation(
    data: TableLike,
    x: str,
    y: str,
    by: str | None = None,
    where: str | None = None,
    *,
    method: str = "pearson",
    level: float = 0.95,
) -> Correlation:
    """Do what `nw.correlate` does, for a result that prints in words and can be plotted.

    Parameters
    ----------
    data : table
        A file's path, a data frame, a dict of columns or a list of rows.
    x, y : str
        Each is a column's name, or an expression such as "log(price)" or "debt / income".
    by : str, optional
        A column. Each of its groups gets a correlation of its own.
    where : str, optional
        A condition that rows must meet, such as "country = 'US' AND price < 100".
    method : {"pearson", "spearman"}, default "pearson"
        Pearson's measures how close the rows lie to a straight line. Spearman's uses their ranks.
    level : float, default 0.95
        The coverage of the intervals.

    Returns
    -------
    Correlation
        Its `table` is what `nw.correlate` returns.

    Examples
    --------
    >>> import nearwise as nw
    >>> print(nw.correlation({"x": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 11]}, "x", "y"))
    Pearson correlation of x and y
    ...Higher x goes strongly with higher y (0.996)...
    """
    method = check_choice("method (--method)", method, METHODS)
    level, table = check_level(level), as_table(data)
    pair = ModelVariable(parse(x, table.schema, "x")), ModelVariable(parse(y, table.schema, "y"))
    by = optional_column(table, by, "by (--by)")
    selection = select(table, [variable.expression for variable in pair], by, where)
    values, findings = selection.map_groups(
        lambda group: (group, _figures(pair, group, method, level))
    )
    known, missing = dict(values), (math.nan,) * len(_FIGURES)
    rows = [(len(group), *known.get(group, missing)) for group in selection.groups]
    schema = {"n": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
    figures = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    figures = selection.with_labels(figures, [group.label for group in selection.groups])
    return Correlation(*pair, method, level, selection, figures, findings)


def _figures(
    pair: tuple[ModelVariable, ModelVariable], group: Subgroup, method: str, level: float
) -> tuple[float, ...]:
    """The correlation, its interval and its p-value."""
    from scipy.stats import pearsonr

    if len(group) < 3:
        raise UnusableGroupError(
            f"Too few rows for a correlation{group.suffix}: {counted(len(group), 'complete row')}. "
            "It needs at least 3."
        )
    found = pearsonr(*(_centred(variable, group, method) for variable in pair))
    if method == "spearman":  # Bonett and Wright widen Fisher's interval by this factor for ranks
        level = special.erf(special.erfinv(level) * math.sqrt(1 + found.statistic**2 / 2))
    interval = (
        found.confidence_interval(min(level, 1 - 1e-16)) if len(group) > 3 else [math.nan] * 2
    )
    return tuple(map(float, (found.statistic, *interval, found.pvalue)))


def _centred(variable: ModelVariable, group: Subgroup, method: str) -> Floats:
    """The values or their ranks, less the mean: scipy warns of those far from zero."""
    values = variable.numbers(group)
    if values.min() == values.max():
        raise UnusableGroupError(
            f"{quoted(variable.name)} is the same in every row{group.suffix}, so it has no "
            "correlation. Choose a column that varies."
        )
    if method == "spearman":  # polars ranks in about half the time of scipy's spearmanr
        values = pl.Series(values).rank("average").cast(pl.Float64).to_numpy()
    centred: Floats = values - values.mean()
    return centred
