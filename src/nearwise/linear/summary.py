"""The printed summary of a regression."""

from typing import Any

import polars as pl

from nearwise.formatting import MISSING, counted, decimal, joined, listing, number, percent, quoted
from nearwise.linear.diagnostics import Diagnostics, size_text
from nearwise.linear.display import bullets, grid, interval_cell, interval_name, p_cell
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.selection import RowSelection
from nearwise.views import Block, Bullet, Section, TextTable

_MAX_MODELS = 8


def model_sections(
    diagnostics: list[Diagnostics], table: pl.DataFrame, level: float
) -> list[Section]:
    """Each model's terms and assumptions. `table` has the terms of them all."""
    sections, rows = [], table.iter_rows(named=True)
    for diagnosed in diagnostics[:_MAX_MODELS]:
        fit = diagnosed.fit
        prefix = f"{fit.group.title}: " if fit.group.title else ""
        terms = [next(rows) for _ in fit.design.columns]
        sections += [
            Section(f"{prefix}terms" if prefix else "Terms", _terms(fit, terms, level)),
            Section(f"{prefix}assumptions" if prefix else "Assumptions", _checks(diagnosed)),
        ]
    return sections


def overview(
    fits: list[LinearFit], selection: RowSelection, robust: bool | None, cluster: str | None
) -> Section:
    """How well the models fit, on which rows, and with what kind of standard error."""
    formula, n = fits[0].design.formula, sum(fit.n for fit in fits)
    blocks: list[Block] = []
    if selection.by is None:
        blocks.append(_quality(fits[0], formula.outcome.name))
    else:
        blocks.append(f"A model for each {selection.by}, on {counted(n, 'row')} in all.")
        blocks += grid([selection.by, "rows", "R²", "RMSE"], list(map(_cells, fits)), ".statistics")
    blocks += selection.sentences()
    if cluster is not None:
        blocks.append(f"Standard errors are clustered by {cluster}.")
    elif robust:
        blocks.append("Standard errors are robust to unequal spread (HC3).")
    elif unequal := [fit.group.label for fit in fits if fit.covariance.kind == "HC3"]:
        groups = f" where {selection.by} is {listing(unequal, last='or')}" if selection.by else ""
        blocks.append(
            f"The residuals' spread is unequal{groups}, so the standard errors are robust to that "
            "(HC3). For the classical ones, as in R, use robust=False (--no-robust)."
        )
    if len(fits) > _MAX_MODELS:
        blocks.append(f"The first {_MAX_MODELS} are shown; .terms (--json) has them all.")
    if formula.terms:
        blocks.append(
            "The effects are associations. They do not show that one thing causes another."
        )
    return Section(f"Linear regression: {formula}", blocks)


def _quality(fit: LinearFit, outcome: str) -> str:
    figures = fit.statistics()
    if not fit.design.formula.terms:
        return (
            f"On {counted(fit.n, 'row')}, with no predictor, the mean typically misses {outcome} "
            f"by {number(figures['rmse'])} (RMSE)."
        )
    variation = "variation" if fit.design.formula.intercept else "variation around zero"
    return (
        f"On {counted(fit.n, 'row')}, the model explains {percent(figures['r_squared'])} of the "
        f"{variation} in {outcome} (R² {decimal(figures['r_squared'])}), and typically misses "
        f"{outcome} by {number(figures['rmse'])} (RMSE)."
    )


def _cells(fit: LinearFit) -> list[str]:
    figures = fit.statistics()
    return [
        str(fit.group.label),
        f"{fit.n:,}",
        decimal(figures["r_squared"]),
        number(figures["rmse"]),
    ]


def _terms(fit: LinearFit, terms: list[dict[str, Any]], level: float) -> list[Block]:
    header = ["term", "estimate", "std error", "t", "p", interval_name(level)]
    cells = [
        [
            term["term"],
            *(number(term[name]) for name in ("estimate", "std_error", "statistic")),
            p_cell(term["p_value"]),
            interval_cell(term["lower"], term["upper"]),
        ]
        for term in terms
    ]
    blocks = grid(header, cells, ".terms")
    if named := [f"{quoted(level)} for {name}" for name, level in fit.design.baselines.items()]:
        blocks.append(f"The baseline is {joined(named)}.")
    return blocks + bullets([term["meaning"] for term in terms], ".terms")


def _checks(diagnosed: Diagnostics) -> list[Block]:
    if all(check.verdict == "unchecked" for check in diagnosed.checks):
        return [diagnosed.meaning(diagnosed.checks[0])]
    cells = [
        [
            c.assumption.replace("_", " "),
            c.verdict,
            c.test or MISSING,
            p_cell(c.p_value),
            size_text(c),
        ]
        for c in diagnosed.checks
    ]
    notes = [
        f"{check.assumption.replace('_', ' ').capitalize()}: {diagnosed.meaning(check)}"
        for check in diagnosed.checks
        if check.verdict in ("violated", "unchecked")
    ]
    if any(check.verdict == "minor" for check in diagnosed.checks):
        notes.append("A minor departure is more than chance, but too small to matter.")
    notes += [diagnosed.advice] if diagnosed.advice else []
    return [
        TextTable(["assumption", "verdict", "test", "p", "size"], cells, 3),
        *map(Bullet, notes),
    ]
