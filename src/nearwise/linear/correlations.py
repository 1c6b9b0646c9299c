"""`nw.correlate`, and `nw.correlation`, which adds sentences and keeps the rows for plots."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from nearwise.arrays import Floats
from nearwise.errors import check_choice
from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, quoted
from nearwise.linear import layout
from nearwise.linear.formula import parse_variable
from nearwise.linear.meanings import interval_name
from nearwise.linear.means import GroupMeans, compare_means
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

METHODS = ("pearson", "spearman")
_STRENGTHS = ((0.7, "strongly"), (0.3, "moderately"), (0.1, "weakly"), (0.0, "very weakly"))
_FIGURES = ("correlation", "lower", "upper", "p_value")


@dataclass(frozen=True, repr=False, eq=False)
class Correlation(Result):
    """`table` has a row per group, with a missing correlation where there can be none."""

    x: Variable
    y: Variable
    method: str
    level: float
    selection: Selection
    table: pl.DataFrame
    findings: list[Finding]

    @property
    def groups(self) -> list[Group]:
        """The groups that have rows."""
        return [group for group in self.selection.groups if len(group)]

    @cached_property
    def means(self) -> list[GroupMeans]:
        """With `by`, the groups' means of x and of y, over the same rows."""
        variables = [] if self.selection.by is None else dict.fromkeys([self.x, self.y])
        return [compare_means(v, self.selection, self.groups, self.level) for v in variables]

    def sections(self) -> list[Section]:
        title = f"{self.method.capitalize()} correlation of {self.x.name} and {self.y.name}"
        rows = list(zip(self.selection.groups, self.table.iter_rows(named=True), strict=True))
        said = [self._sentence(group, row) for group, row in rows if row["correlation"] is not None]
        blocks = [*self._grid(rows), *layout.bullets(said, ".table"), *self.selection.sentences()]
        blocks.append(
            "A correlation runs from -1 to 1. It does not show that one causes the other."
        )
        means = [each.summary() for each in self.means]
        return [Section(title, blocks), *means, *layout.watch(self.findings)]

    def to_dict(self) -> dict[str, Any]:
        names = ("method", "level", "table", "means", "findings")
        values = {name: plain(getattr(self, name)) for name in names}
        return {"x": str(self.x), "y": str(self.y), **self.selection.to_dict(), **values}

    def _grid(self, rows: list[tuple[Group, dict[str, Any]]]) -> list[Block]:
        header = [self.selection.by or "", "rows", "correlation", interval_name(self.level), "p"]
        cells = [
            [
                "all" if group.by is None else str(group.label),
                f"{row['n']:,}",
                decimal(row["correlation"]),
                MISSING
                if row["lower"] is None
                else f"{decimal(row['lower'])} to {decimal(row['upper'])}",
                layout.p_cell(row["p_value"]),
            ]
            for group, row in rows
        ]
        return layout.grid(header, cells, ".table")

    def _sentence(self, group: Group, row: dict[str, Any]) -> str:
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
    """The correlation of two columns, or expressions such as "log(price)", with its interval.

    The table has the `by` column, `n`, `correlation`, `lower`, `upper` and `p_value`. `method` is
    "pearson" or "spearman". `nw.correlation` gives the same with sentences, means and plots.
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
    """`nw.correlate` as a result that prints in words and can be plotted."""
    method = check_choice("method (--method)", method, METHODS)
    level, table = check_level(level), as_table(data)
    pair = parse_variable(x, table.columns, "x"), parse_variable(y, table.columns, "y")
    by = optional_column(table, by, "by (--by)")
    selection = select(table, [variable.column for variable in pair], by, where)
    values, findings = selection.each(lambda group: (group, _coefficient(pair, group, method)))
    known = dict(values)
    rows = [
        (len(group), *_figures(known.get(group, math.nan), len(group), method, level))
        for group in selection.groups
    ]
    schema = {"n": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
    figures = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    figures = selection.labelled(figures, [group.label for group in selection.groups])
    return Correlation(*pair, method, level, selection, figures, findings)


def _coefficient(pair: tuple[Variable, Variable], group: Group, method: str) -> float:
    if len(group) < 3:
        raise UnfitError(
            f"Too few rows for a correlation{group.suffix}: {counted(len(group), 'complete row')}. "
            "It needs at least 3."
        )
    x, y = (_unit_vector(variable, group, method) for variable in pair)
    return float(np.clip(x @ y, -1, 1))


def _unit_vector(variable: Variable, group: Group, method: str) -> Floats:
    values = variable.numbers(group)
    if values.min() == values.max():
        raise UnfitError(
            f"{quoted(variable.column)} is the same in every row{group.suffix}, so it has no "
            "correlation. Choose a column that varies."
        )
    if method == "spearman":
        values = pl.Series(values).rank("average").cast(pl.Float64).to_numpy()
    centred: Floats = values - values.mean()
    centred /= np.abs(centred).max()  # so that the squares neither overflow nor vanish
    return centred / math.sqrt(centred @ centred)


def _figures(value: float, n: int, method: str, level: float) -> tuple[float, ...]:
    """Fisher's interval, with Bonett and Wright's wider error for ranks, and the t test."""
    if math.isnan(value):
        return (math.nan,) * len(_FIGURES)
    variance = (1 + value**2 / 2 if method == "spearman" else 1) / (n - 3) if n > 3 else math.nan
    margin = special.ndtri((1 + level) / 2) * math.sqrt(variance)
    with np.errstate(divide="ignore"):
        lower, upper = np.tanh(np.arctanh(value) + np.array([-margin, margin]))
    return value, float(lower), float(upper), float(special.betainc(n / 2 - 1, 0.5, 1 - value**2))
