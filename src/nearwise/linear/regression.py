"""`nw.regress` and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.linear import layout, predictions
from nearwise.linear.fitting import Fit, fit_group
from nearwise.linear.formula import Formula, parse_formula
from nearwise.linear.meanings import term_rows
from nearwise.linear.remedies import MEASURES, Review, review
from nearwise.linear.selection import Selection, check_level, optional_column, select
from nearwise.tables import TableLike, as_table
from nearwise.views import Result, Section, plain


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Result):
    """A linear model, or one for each group. Every table starts with the `by` column, if any."""

    formula: Formula
    selection: Selection
    level: float
    cluster: str | None
    fits: list[Fit]
    terms: pl.DataFrame
    cautions: list[Finding]  # the findings that need no check of the assumptions

    @property
    def by(self) -> str | None:
        return self.selection.by

    @property
    def n(self) -> int:
        """The rows fitted, over all groups."""
        return sum(fit.n for fit in self.fits)

    @property
    def left_out(self) -> int:
        """The rows that met `where` but lacked a value."""
        return self.selection.left_out

    @property
    def r_squared(self) -> float | dict[Any, float]:
        """The share of the outcome's variance that is explained; with `by`, a dict by group."""
        return self._statistic("r_squared")

    @property
    def rmse(self) -> float | dict[Any, float]:
        """The root mean squared residual, on the formula's scale; with `by`, a dict by group."""
        return self._statistic("rmse")

    @cached_property
    def statistics(self) -> pl.DataFrame:
        """A row per model: its rows, R², RMSE and kind of standard error."""
        rows = [[{**fit.statistics(), "errors": fit.errors}] for fit in self.fits]
        return _stacked(self.selection, self.fits, rows)

    @cached_property
    def baselines(self) -> pl.DataFrame:
        """A row per category that has a baseline: `column`, and `baseline` as text."""
        rows = [
            [
                {"column": name, "baseline": str(level)}
                for name, level in fit.design.baselines.items()
            ]
            for fit in self.fits
        ]
        return _stacked(self.selection, self.fits, rows, ["column", "baseline"])

    @cached_property
    def reviews(self) -> list[Review]:
        return [review(fit) for fit in self.fits]

    @cached_property
    def assumptions(self) -> pl.DataFrame:
        """A row per assumption: its verdict, its test, its size, and what those mean."""
        return _stacked(self.selection, self.fits, list(map(_assumption_rows, self.reviews)))

    @cached_property
    def findings(self) -> list[Finding]:
        """All that there is to watch: skipped groups, violated assumptions, advice."""
        return [*self.cautions, *(found for each in self.reviews for found in each.findings())]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`row`, `actual`, `fitted` and `residual` of each fitted row, on the formula's scale."""
        parts = [(fit.group.rows, fit.outcome, fit.fitted, fit.residuals) for fit in self.fits]
        columns = map(np.concatenate, zip(*parts, strict=True))
        table = pl.DataFrame(
            dict(zip(["row", "actual", "fitted", "residual"], columns, strict=True))
        )
        return _labelled(self.selection, self.fits, table, [fit.n for fit in self.fits]).sort("row")

    def predict(self, table: TableLike, level: float | None = None) -> pl.DataFrame:
        """A row for each row of `table`, in the outcome's own units.

        The centre is `prediction`, or both `typical` and `mean` where the outcome is a log or a
        root. `lower` and `upper` bound one new row; `fit_lower` and `fit_upper` bound the line.
        """
        level = self.level if level is None else check_level(level)
        return predictions.predict(self.fits, self.selection, table, level)

    def sections(self) -> list[Section]:
        return layout.regression_sections(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `rows`, which is as long as the table."""
        names = ("cluster", "level", "n", "r_squared", "rmse", "statistics", "terms", "baselines")
        values = {name: plain(getattr(self, name)) for name in (*names, "assumptions", "findings")}
        return {"formula": str(self.formula), **self.selection.to_dict(), **values}

    def _statistic(self, name: str) -> float | dict[Any, float]:
        values: dict[Any, float] = {fit.group.label: fit.statistics()[name] for fit in self.fits}
        return values[None] if self.by is None else values


def regress(
    data: TableLike,
    formula: str,
    by: str | None = None,
    where: str | None = None,
    *,
    robust: bool = False,
    cluster: str | None = None,
    level: float = 0.95,
) -> Regression:
    """Fit a formula such as "log(price) ~ points * variety" by least squares.

    `by` fits a model to each group, and `where` keeps the rows that meet an SQL condition.
    `robust` allows for residuals of unequal spread. `cluster` names a column within whose values
    the rows may be alike, and allows for both. `level` is the coverage of the intervals.
    """
    level, table = check_level(level), as_table(data)
    by = optional_column(table, by, "by (--by)")
    cluster = optional_column(table, cluster, "cluster (--cluster)")
    reserved = [name for name in (by, cluster) if name is not None]
    parsed = parse_formula(formula, table.columns, reserved)
    used = [variable.column for variable in (parsed.outcome, *parsed.predictors)]
    selection = select(table, [*used, *reserved], by, where)
    fits, cautions = selection.each(lambda group: fit_group(parsed, group, robust, cluster))
    cautions += [finding for fit in fits for finding in (*fit.findings, *_exactness(fit))]
    terms = _stacked(selection, fits, [list(term_rows(fit, level)) for fit in fits])
    return Regression(parsed, selection, level, cluster, fits, terms, cautions)


def _exactness(fit: Fit) -> list[Finding]:
    if not fit.is_exact:
        return []
    outcome = fit.design.formula.outcome.column
    message = (
        f"The predictors give {quoted(outcome)} exactly{fit.group.suffix}, so the intervals and "
        "p-values mean nothing. Check whether one was computed from the other."
    )
    return [Finding("exact_fit", (outcome,), message)]


def _assumption_rows(reviewed: Review) -> list[dict[str, Any]]:
    fields = ("assumption", "verdict", "test", "statistic", "p_value", "size")
    return [
        {name: getattr(check, name) for name in fields}
        | {"measure": MEASURES[check.assumption], "meaning": reviewed.meaning(check)}
        for check in reviewed.checks
    ]


def _stacked(
    selection: Selection,
    fits: list[Fit],
    rows: list[list[dict[str, Any]]],
    names: list[str] | None = None,
) -> pl.DataFrame:
    """One table from each fit's rows. A column keeps its type though it has no values."""
    table = pl.DataFrame([row for part in rows for row in part], names, infer_schema_length=None)
    empty = [name for name, dtype in table.schema.items() if dtype == pl.Null]
    texts = {"column", "baseline", "test"}
    table = table.cast({name: pl.String if name in texts else pl.Float64 for name in empty})
    return _labelled(selection, fits, table, list(map(len, rows)))


def _labelled(
    selection: Selection, fits: list[Fit], table: pl.DataFrame, counts: list[int]
) -> pl.DataFrame:
    labels = pl.Series([fit.group.label for fit in fits], dtype=selection.by_type)
    return selection.labelled(table, labels.gather(np.repeat(np.arange(len(fits)), counts)))
