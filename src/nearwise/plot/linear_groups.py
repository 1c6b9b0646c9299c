"""Scatter plots with fitted lines, and box plots, by group."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import decimal
from nearwise.linear import Correlation, GroupMeans, Regression
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.predictions import fitted_line
from nearwise.linear.selection import Subgroup, positions_by_value
from nearwise.linear.variables import ModelVariable
from nearwise.plot import canvas
from nearwise.plot.linear_panels import (
    Panels,
    boxes,
    check_result,
    group_panels,
    positions,
    predictor,
    scatter_sample,
)

_LINE_POINTS = 80


def scatter(
    result: Correlation | Regression, x: str | None = None, *, ax: canvas.Canvas = None
) -> Panels:
    """Plot the rows and the fitted line, in a panel per group.

    A regression's first category gets a line per level. Its other predictors are held at their
    medians or commonest levels.

    Parameters
    ----------
    result : Correlation or Regression
        What `nw.correlation` or `nw.regress` returned.
    x : str, optional
        For a regression, the predictor on the horizontal axis. By default, the first number.
    ax : matplotlib axes or an empty figure, optional
        Where to draw. By default, in a new pyplot figure.

    Returns
    -------
    matplotlib axes, or a list of them
        The axes drawn on. With `by`, there is one for each group.

    Examples
    --------
    >>> import nearwise as nw
    >>> from matplotlib.figure import Figure
    >>> result = nw.regress({"x": [1, 2, 3, 4, 5], "y": [3, 5, 6, 10, 11]}, "y ~ x")
    >>> nw.plot.scatter(result, ax=Figure()).get_ylabel()
    'y'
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


def box(result: GroupMeans | Correlation | Regression, *, ax: canvas.Canvas = None) -> Panels:
    """Draw a box plot for each group, with a diamond at its mean.

    A regression shows its outcome by its `by` column, or else by its first category.

    Parameters
    ----------
    result : GroupMeans, Correlation or Regression
        What `nw.group_means`, `nw.correlation` or `nw.regress` returned.
    ax : matplotlib axes or an empty figure, optional
        Where to draw. By default, in a new pyplot figure.

    Returns
    -------
    matplotlib axes, or a list of them
        The axes drawn on. A correlation has one for x and one for y.

    Examples
    --------
    >>> import nearwise as nw
    >>> from matplotlib.figure import Figure
    >>> result = nw.regress({"x": [1, 2, 3, 4, 5], "y": [3, 5, 6, 10, 11]}, "y ~ x")
    >>> nw.plot.box(result, ax=Figure()).get_ylabel()
    'y'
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


def _group_boxes(ax: Axes, variable: ModelVariable, groups: Sequence[Subgroup]) -> Axes:
    by = groups[0].by
    boxes(ax, {"all rows" if by is None else g.label: variable.numbers(g) for g in groups})
    canvas.label(ax, x=by, y=variable.name)
    return ax


def _level_boxes(ax: Axes, fit: LinearFit, category: ModelVariable) -> None:
    places = positions_by_value(category.values(fit.group.columns))
    boxes(ax, {level: fit.outcome[rows.to_numpy()] for level, rows in places.items()})
    canvas.label(ax, x=category.name, y=fit.design.formula.outcome.name)


def _correlation_scatter(result: Correlation, ax: canvas.Canvas) -> Panels:
    values = dict(zip(result.selection.groups, result.table["correlation"], strict=True))

    def draw(panel: Axes, group: Subgroup) -> None:
        across, up = positions(result.x, group), positions(result.y, group)
        scatter_sample(
            panel,
            across,
            up,
            remark=f"{result.method.capitalize()} correlation {decimal(values[group])}",
        )
        if values[group] is not None:
            _straight_line(panel, result.x, result.y, group)
        canvas.label(panel, x=result.x.name, y=result.y.name)

    return group_panels(result.groups, ax, draw, share=True)


def _straight_line(ax: Axes, x: ModelVariable, y: ModelVariable, group: Subgroup) -> None:
    """Least squares of y on x. Dates are days since 1970 here, as they are to matplotlib."""
    across, up = x.numbers(group), y.numbers(group)
    centred, ends = across - across.mean(), np.array([across.min(), across.max()])
    slope = centred @ up / (centred @ centred)
    ax.plot(ends, up.mean() + slope * (ends - across.mean()), color=canvas.ACCENT)


def _fit_scatter(ax: Axes, fit: LinearFit, across: ModelVariable, level: float) -> None:
    category, values = _coloring(fit), fit.design.training_values(fit.group)
    colors = None if category is None else values[category].astype(np.int64)
    held = any(v != category and v.columns != across.columns for v in values)
    remark = "lines hold other predictors typical" if held else ""
    scatter_sample(ax, positions(across, fit.group), fit.outcome, colors, remark)
    lines = []
    for place, grid in enumerate(_line_grids(fit, values, across, category)):
        color = canvas.ACCENT if category is None else canvas.color(place)
        middle, error = fitted_line(fit, grid, _LINE_POINTS)
        along, margin = grid[across], fit.critical_value(level) * error
        ax.fill_between(along, middle - margin, middle + margin, color=color, alpha=0.2, lw=0)
        lines += ax.plot(along, middle, color=color)
    if category is not None:
        canvas.legend(ax, lines, fit.design.levels[category], category.name, loc="upper left")
    canvas.label(ax, x=across.name, y=fit.design.formula.outcome.name)


def _coloring(fit: LinearFit) -> ModelVariable | None:
    """The first category whose levels can each have a color."""
    levels = fit.design.levels
    return next((v for v in levels if len(levels[v]) <= len(canvas.PALETTE)), None)


def _line_grids(
    fit: LinearFit,
    values: dict[ModelVariable, Floats],
    across: ModelVariable,
    category: ModelVariable | None,
) -> Iterator[dict[ModelVariable, Floats]]:
    """For each line, the predictors' values as `across` runs over its range in that level."""
    medians = {
        name: column.sort(nulls_last=True).gather([column.count() // 2] * _LINE_POINTS)
        for name, column in fit.group.columns.items()
    }
    held = {v: np.bincount(values[v].astype(np.int64)).argmax() for v in fit.design.levels}
    name, *others = across.columns
    for code in range(1 if category is None else len(fit.design.levels[category])):
        rows = np.arange(fit.n) if category is None else np.flatnonzero(values[category] == code)
        source = fit.group.columns[name].gather(rows)
        if (
            others
            or source.has_nulls()
            or not (source.dtype.is_numeric() or source.dtype.is_temporal())
        ):
            grid = fit.design.new_values(medians)
            grid[across] = _sweep(pl.Series(values[across][rows])).to_numpy()
        else:  # moving the column moves all of its terms, as x and I(x^2)
            grid = fit.design.new_values(medians | {name: _sweep(source)})
        codes = held if category is None else held | {category: code}
        yield grid | {v: np.full(_LINE_POINTS, float(level)) for v, level in codes.items()}


def _sweep(values: pl.Series) -> pl.Series:
    """Values from the least to the greatest, half spaced evenly and half where the rows are."""
    numbers = values.to_physical().cast(pl.Float64).to_numpy()
    shares: Floats = np.linspace(0, 1, _LINE_POINTS // 2)
    even = np.linspace(numbers.min(), numbers.max(), len(shares))
    sweep = pl.Series(np.sort(np.concatenate([even, np.quantile(numbers, shares)])))
    return sweep.cast(pl.Int64).cast(values.dtype) if values.dtype.is_temporal() else sweep
