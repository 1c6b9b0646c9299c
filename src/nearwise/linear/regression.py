"""`nw.regress` and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearwise.expressions import column
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.linear import display, predictions, summary
from nearwise.linear.diagnostics import MEASURES, Diagnostics, diagnose
from nearwise.linear.formula import Formula, parse_formula
from nearwise.linear.interpretation import term_rows
from nearwise.linear.least_squares import LinearFit, fit_group
from nearwise.linear.selection import RowSelection, check_level, optional_column, select
from nearwise.tables import TableLike, as_table
from nearwise.views import Result, Section, plain


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Result):
    """The result of `nw.regress`: a linear model, or one for each group. Print it for a summary.

    With `by`, every table starts with that column.

    Attributes
    ----------
    terms : polars.DataFrame
        A row per coefficient: `term`, `estimate`, `std_error`, `statistic`, `p_value`, the interval
        `lower` to `upper`, and `effect` with `effect_lower` and `effect_upper`, which restate it in
        units or percent. `meaning` says that in a sentence.
    formula : Formula
        The formula; `str` gives its text.
    level : float
        The coverage of the intervals.
    robust : bool or None
        As it was given. `statistics` has the kind of standard `errors` that each model got.
    cluster : str or None
        The column by which the standard errors are clustered.
    selection, fits, fit_findings
        What the plots and the properties are made from: the rows used, the fitted models, and
        those `findings` that need no test of the assumptions.

    Examples
    --------
    >>> import nearwise as nw
    >>> result = nw.regress({"x": [1, 2, 3, 4], "y": [3, 5, 6, 10]}, "y ~ x")
    >>> result.n, round(result.r_squared, 2)
    (4, 0.93)
    """

    formula: Formula
    selection: RowSelection
    level: float
    robust: bool | None
    cluster: str | None
    fits: list[LinearFit]
    terms: pl.DataFrame
    fit_findings: list[Finding]

    @property
    def by(self) -> str | None:
        """The column whose groups each have a model, if any."""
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
        rows = [[{**fit.statistics(), "errors": fit.covariance.kind}] for fit in self.fits]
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
    def diagnostics(self) -> list[Diagnostics]:
        """Each model's tests of its assumptions. They are slow, so they run when first wanted."""
        return [diagnose(fit) for fit in self.fits]

    @cached_property
    def assumptions(self) -> pl.DataFrame:
        """A row per assumption: its verdict, its test, its size, and what those mean."""
        return _stacked(self.selection, self.fits, list(map(_assumption_rows, self.diagnostics)))

    @cached_property
    def findings(self) -> list[Finding]:
        """All that there is to watch: skipped groups, violated assumptions, advice."""
        return [
            *self.fit_findings,
            *(found for each in self.diagnostics for found in each.findings()),
        ]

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
        """Predict the outcome of new rows, with intervals.

        Parameters
        ----------
        table : table
            Rows that have the predictors' columns, and the `by` column if there is one.
        level : float, optional
            The coverage of the intervals. By default it is that of the fit.

        Returns
        -------
        polars.DataFrame
            A row for each row of `table`. The centre is `prediction`. An outcome that is a log or
            a root is turned back into its own units, and has `typical` and `mean` instead.
            `lower` and `upper` bound one new row; `fit_lower` and `fit_upper` bound the line.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.regress({"x": [1, 2, 3, 4], "y": [3, 5, 6, 10]}, "y ~ x")
        >>> result.predict({"x": [5]})["prediction"].round(1).to_list()
        [11.5]
        """
        level = self.level if level is None else check_level(level)
        return predictions.predict(self.fits, self.selection, table, level)

    def sections(self) -> list[Section]:
        """The parts of the printed summary."""
        return [
            summary.overview(self.fits, self.selection, self.robust, self.cluster),
            *summary.model_sections(self.diagnostics, self.terms, self.level),
            *display.findings_section(self.fit_findings),
        ]

    def to_dict(self) -> dict[str, Any]:
        # `rows` is left out, being as long as the table.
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
    robust: bool | None = None,
    cluster: str | None = None,
    level: float = 0.95,
) -> Regression:
    """Fit a linear model by least squares, check its assumptions, and say what each term means.

    Rows that lack a value in a column that is used are left out and counted.

    Parameters
    ----------
    data : table
        A file's path, a data frame, a dict of columns or a list of rows.
    formula : str
        The outcome, a ~, and the predictors, as in R: "log(price) ~ points * variety".
    by : str, optional
        A column. Each of its groups gets a model of its own.
    where : str, optional
        A condition that rows must meet, such as "country = 'US' AND price < 100".
    robust : bool, optional
        Whether the standard errors allow for residuals of unequal spread (HC3). By default they do
        if the residuals show such a spread, and the summary says so. False gives the classical
        errors of R's `lm`.
    cluster : str, optional
        A column within whose values the rows may be alike, such as a firm or a patient. The
        standard errors then allow for that, and for unequal spread.
    level : float, default 0.95
        The coverage of the intervals.

    Returns
    -------
    Regression
        Its `terms` has the coefficients, and printing it gives a summary.

    Examples
    --------
    >>> import nearwise as nw
    >>> plants = {"water": [1, 2, 3, 4, 5], "height": [2.1, 3.9, 6.0, 7.9, 10.1]}
    >>> nw.regress(plants, "height ~ water").terms["meaning"][1]
    'Each extra unit of water goes with 2 more in height (95% interval 1.884 to 2.116).'
    """
    level, table = check_level(level), as_table(data)
    by = optional_column(table, by, "by (--by)")
    cluster = optional_column(table, cluster, "cluster (--cluster)")
    reserved = [name for name in (by, cluster) if name is not None]
    parsed = parse_formula(formula, table.schema, reserved)
    used = [variable.expression for variable in (parsed.outcome, *parsed.predictors)]
    used += [column(name, table.schema[name]) for name in reserved]
    selection = select(table, used, by, where)
    fits, fit_findings = selection.map_groups(
        lambda group: fit_group(parsed, group, robust, cluster)
    )
    fit_findings += [finding for fit in fits for finding in (*fit.findings, *_exactness(fit))]
    terms = _stacked(selection, fits, [list(term_rows(fit, level)) for fit in fits])
    return Regression(parsed, selection, level, robust, cluster, fits, terms, fit_findings)


def _exactness(fit: LinearFit) -> list[Finding]:
    if not fit.is_exact:
        return []
    outcome = fit.design.formula.outcome
    message = (
        f"The predictors give {quoted(outcome.name)} exactly{fit.group.suffix}, so the intervals "
        "and p-values mean nothing. Check whether one was computed from the other."
    )
    return [Finding("exact_fit", outcome.columns, message)]


def _assumption_rows(diagnosed: Diagnostics) -> list[dict[str, Any]]:
    fields = ("assumption", "verdict", "test", "statistic", "p_value", "size")
    return [
        {name: getattr(check, name) for name in fields}
        | {"measure": MEASURES[check.assumption], "meaning": diagnosed.meaning(check)}
        for check in diagnosed.checks
    ]


def _stacked(
    selection: RowSelection,
    fits: list[LinearFit],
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
    selection: RowSelection, fits: list[LinearFit], table: pl.DataFrame, counts: list[int]
) -> pl.DataFrame:
    labels = pl.Series([fit.group.label for fit in fits], dtype=selection.by_type)
    return selection.with_labels(table, labels.gather(np.repeat(np.arange(len(fits)), counts)))
