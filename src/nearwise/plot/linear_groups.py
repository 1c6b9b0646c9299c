"""Scatter plots with fitted lines, and box plots, by group."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import decimal
from nearwise.linear import Correlation, GroupMeans, Regression
from nearwise.linear.design import codes
from nearwise.linear.fitting import Fit
from nearwise.linear.predictions import line
from nearwise.linear.selection import Group, positions_by_value
from nearwise.linear.variables import Variable
from nearwise.plot import canvas
from nearwise.plot.linear_panels import (
    Drawn,
    boxes,
    check_result,
    group_panels,
    positions,
    predictor,
    spots,
)

_LINE_POINTS = 80


def scatter(
    result: Correlation | Regression, x: str | None = None, *, ax: canvas.Canvas = None
) -> Drawn:
    """The rows and the fitted line, in a panel per group.

    For a regression, `x` is one of its predictors, by default the first number. Its first category
    gets a line per level, and other predictors are held at their medians or commonest levels.
    """
    check_result(result, "scatter", Correlation, Regression)
    if isinstance(result, Correlation):
        if x is not None:
            raise NearwiseError("x chooses among a regression's predictors. Leave it out here.")
        return _correlation_scatter(result, ax)
    across = predictor(result, x)
    if across in result.fits[0].design.levels:
        return group_panels(result.fits, ax, lambda panel, fit: _level_boxes(panel, fit, across))
    return group_panels(
        result.fits, ax, lambda panel, fit: _fit_scatter(panel, fit, across, result.level), True
    )


def box(result: GroupMeans | Correlation | Regression, *, ax: canvas.Canvas = None) -> Drawn:
    """A box per group, with a diamond at its mean. A correlation has a panel for x and one for y.

    A regression shows its outcome by its `by` column, or else by its first category.
    """
    check_result(result, "box", GroupMeans, Correlation, Regression)
    if isinstance(result, GroupMeans):
        return _group_boxes(canvas.axes(ax), result.variable, result.groups)
    if isinstance(result, Correlation):
        pairs = zip(canvas.panels(2, ax), [result.x, result.y], strict=True)
        return [_group_boxes(panel, variable, result.groups) for panel, variable in pairs]
    fit, panel = result.fits[0], canvas.axes(ax)
    if result.by is None and fit.design.levels:
        _level_boxes(panel, fit, next(iter(fit.design.levels)))
        return panel
    return _group_boxes(panel, result.formula.outcome, [fit.group for fit in result.fits])


def _group_boxes(ax: Axes, variable: Variable, groups: Sequence[Group]) -> Axes:
    by = groups[0].by
    boxes(ax, {"all rows" if by is None else g.label: variable.numbers(g) for g in groups})
    canvas.label(ax, x=by, y=variable.name)
    return ax


def _level_boxes(ax: Axes, fit: Fit, category: Variable) -> None:
    places = positions_by_value(fit.group.columns[category.column])
    boxes(ax, {level: fit.outcome[rows.to_numpy()] for level, rows in places.items()})
    canvas.label(ax, x=category.name, y=fit.design.formula.outcome.name)


def _correlation_scatter(result: Correlation, ax: canvas.Canvas) -> Drawn:
    values = dict(zip(result.selection.groups, result.table["correlation"], strict=True))

    def draw(panel: Axes, group: Group) -> None:
        across, up = positions(result.x, group), positions(result.y, group)
        spots(
            panel,
            across,
            up,
            remark=f"{result.method.capitalize()} correlation {decimal(values[group])}",
        )
        if values[group] is not None:
            _straight_line(panel, result.x, result.y, group)
        canvas.label(panel, x=result.x.name, y=result.y.name)

    return group_panels(result.groups, ax, draw, share=True)


def _straight_line(ax: Axes, x: Variable, y: Variable, group: Group) -> None:
    """Least squares of y on x. Dates are days since 1970 here, as they are to matplotlib."""
    across, up = x.numbers(group), y.numbers(group)
    centred, ends = across - across.mean(), np.array([across.min(), across.max()])
    slope = centred @ up / (centred @ centred)
    ax.plot(ends, up.mean() + slope * (ends - across.mean()), color=canvas.ACCENT)


def _fit_scatter(ax: Axes, fit: Fit, across: Variable, level: float) -> None:
    category = _coloring(fit)
    shades: Any = None
    if category is not None:
        places = codes(fit.group.columns[category.column], fit.design.levels[category])
        shades = places.astype(np.int64)
    free = {across.column, *([] if category is None else [category.column])}
    held = any(v.column not in free for v in fit.design.formula.predictors)
    remark = "lines hold other predictors typical" if held else ""
    spots(ax, positions(across, fit.group), fit.outcome, shades, remark)
    lines = []
    for place, columns in enumerate(_profiles(fit, across, category)):
        color = canvas.ACCENT if category is None else canvas.color(place)
        middle, error = line(fit, columns, len(columns[across.column]))
        along, margin = across.apply(columns[across.column]), fit.critical(level) * error
        ax.fill_between(along, middle - margin, middle + margin, color=color, alpha=0.2, lw=0)
        lines += ax.plot(along, middle, color=color)
    if category is not None:
        canvas.legend(ax, lines, fit.design.levels[category], category.name, loc="upper left")
    canvas.label(ax, x=across.name, y=fit.design.formula.outcome.name)


def _coloring(fit: Fit) -> Variable | None:
    """The first category whose levels can each have a color."""
    levels = fit.design.levels
    return next((v for v in levels if len(levels[v]) <= len(canvas.PALETTE)), None)


def _profiles(
    fit: Fit, across: Variable, category: Variable | None
) -> Iterator[dict[str, pl.Series]]:
    """For each line, rows that run over the range of `across` in its own level."""
    columns, design = fit.group.columns, fit.design
    held = {
        v.column: _typical(columns[v.column], v in design.levels) for v in design.formula.predictors
    }
    if category is None:
        yield held | {across.column: _sweep(columns[across.column])}
        return
    for rows in positions_by_value(columns[category.column]).values():
        level = columns[category.column].gather([rows[0]] * _LINE_POINTS)
        yield held | {
            across.column: _sweep(columns[across.column].gather(rows)),
            category.column: level,
        }


def _typical(values: pl.Series, is_category: bool) -> pl.Series:
    if is_category:
        return values.mode().sort().gather([0] * _LINE_POINTS)
    return values.sort().gather([len(values) // 2] * _LINE_POINTS)


def _sweep(values: pl.Series) -> pl.Series:
    """Values from the least to the greatest, half spaced evenly and half where the rows are."""
    numbers = values.to_physical().cast(pl.Float64).to_numpy()
    shares: Floats = np.linspace(0, 1, _LINE_POINTS // 2)
    even = np.linspace(numbers.min(), numbers.max(), len(shares))
    sweep = pl.Series(np.sort(np.concatenate([even, np.quantile(numbers, shares)])))
    return sweep.cast(pl.Int64).cast(values.dtype) if values.dtype.is_temporal() else sweep
