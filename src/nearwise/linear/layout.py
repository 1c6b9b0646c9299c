"""A regression as sections, and the pieces that the other results share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, joined, number, percent, quoted
from nearwise.linear.fitting import Fit
from nearwise.linear.meanings import interval_name
from nearwise.linear.remedies import Review, size_text
from nearwise.views import Block, Bullet, Grid, Section

if TYPE_CHECKING:
    from nearwise.linear.regression import Regression

MAX_GRID_ROWS = 60
_MAX_MODELS = 8
_MAX_BULLETS = 20


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], source: str) -> list[Block]:
    """The first rows of a table, and where to find the rest."""
    return [Grid(header, rows[:MAX_GRID_ROWS]), *_rest(len(rows) - MAX_GRID_ROWS, source)]


def bullets(texts: Sequence[str], source: str) -> list[Block]:
    return [*map(Bullet, texts[:_MAX_BULLETS]), *_rest(len(texts) - _MAX_BULLETS, source)]


def _rest(count: int, source: str) -> list[Block]:
    return [f"And {count:,} more, in {source} (--json)."] if count > 0 else []


def watch(findings: Sequence[Finding]) -> list[Section]:
    messages = [finding.message for finding in findings]
    return [Section("What to watch", bullets(messages, ".findings"))] if findings else []


def p_cell(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else decimal(value)


def between(lower: float | None, upper: float | None) -> str:
    return MISSING if lower is None else f"{number(lower)} to {number(upper)}"


def regression_sections(result: "Regression") -> list[Section]:
    sections = [Section(f"Linear regression: {result.formula}", _overview(result))]
    rows = result.terms.iter_rows(named=True)
    for reviewed in result.reviews[:_MAX_MODELS]:
        fit = reviewed.fit
        prefix = f"{fit.group.title}: " if fit.group.title else ""
        terms = [next(rows) for _ in fit.design.columns]
        sections += [
            Section(f"{prefix}terms" if prefix else "Terms", _terms(fit, terms, result.level)),
            Section(f"{prefix}assumptions" if prefix else "Assumptions", _checks(reviewed)),
        ]
    return sections + watch(result.cautions)


def _overview(result: "Regression") -> list[Block]:
    outcome = result.formula.outcome.name
    blocks: list[Block] = []
    if result.by is None:
        blocks.append(_quality(result.fits[0], outcome))
    else:
        blocks.append(f"A model for each {result.by}, on {counted(result.n, 'row')} in all.")
        blocks += grid(
            [result.by, "rows", "R²", "RMSE"], list(map(_cells, result.fits)), ".statistics"
        )
    blocks += result.selection.sentences()
    if result.cluster is not None:
        blocks.append(f"Standard errors are clustered by {result.cluster}.")
    elif kinds := sorted({fit.errors for fit in result.fits} - {"classical"}):
        blocks.append(f"Standard errors are robust to unequal spread ({joined(kinds)}).")
    if len(result.fits) > _MAX_MODELS:
        blocks.append(f"The first {_MAX_MODELS} are shown; .terms (--json) has them all.")
    if result.formula.terms:
        blocks.append(
            "The effects are associations. They do not show that one thing causes another."
        )
    return blocks


def _quality(fit: Fit, outcome: str) -> str:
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


def _cells(fit: Fit) -> list[str]:
    figures = fit.statistics()
    return [
        str(fit.group.label),
        f"{fit.n:,}",
        decimal(figures["r_squared"]),
        number(figures["rmse"]),
    ]


def _terms(fit: Fit, terms: list[dict[str, Any]], level: float) -> list[Block]:
    header = ["term", "estimate", "std error", "t", "p", interval_name(level)]
    cells = [
        [
            term["term"],
            *(number(term[name]) for name in ("estimate", "std_error", "statistic")),
            p_cell(term["p_value"]),
            between(term["lower"], term["upper"]),
        ]
        for term in terms
    ]
    blocks = grid(header, cells, ".terms")
    if named := [f"{quoted(level)} for {name}" for name, level in fit.design.baselines.items()]:
        blocks.append(f"The baseline is {joined(named)}.")
    return blocks + bullets([term["meaning"] for term in terms], ".terms")


def _checks(reviewed: Review) -> list[Block]:
    if all(check.verdict == "unchecked" for check in reviewed.checks):
        return [reviewed.meaning(reviewed.checks[0])]
    cells = [
        [
            c.assumption.replace("_", " "),
            c.verdict,
            c.test or MISSING,
            p_cell(c.p_value),
            size_text(c),
        ]
        for c in reviewed.checks
    ]
    notes = [
        f"{check.assumption.replace('_', ' ').capitalize()}: {reviewed.meaning(check)}"
        for check in reviewed.checks
        if check.verdict in ("violated", "unchecked")
    ]
    if any(check.verdict == "minor" for check in reviewed.checks):
        notes.append("A minor departure is more than chance, but too small to matter.")
    notes += [reviewed.advice] if reviewed.advice else []
    return [Grid(["assumption", "verdict", "test", "p", "size"], cells, 3), *map(Bullet, notes)]
