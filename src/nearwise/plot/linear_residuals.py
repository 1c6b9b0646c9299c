"""A regression's residuals: a plot for each of the four assumptions, and their histogram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nearwise.arrays import Floats
from nearwise.linear import Regression
from nearwise.linear.assumptions import normal_quantiles
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.selection import positions_by_value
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
    shown_groups,
)

_MAX_MODELS = 6
_TREND_BINS = 15
_ROWS_A_BIN = 15
_QQ_POINTS = 1_000
_JITTER = 0.3  # of the smallest gap between values, so that their strips stay apart
_MAX_JITTERED_VALUES = 200  # with more, a strip is narrower than a dot


def residuals(
    result: Regression, against: str | None = None, *, ax: canvas.Canvas = None
) -> Panels:
    """Plot the residuals against the fitted values, or a predictor. Their trend should be flat.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
    against : str, optional
        A predictor to put on the horizontal axis. A category gets a box for each level, and whole
        numbers are jittered sideways so that their dots do not overlap.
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
    >>> nw.plot.residuals(result, ax=Figure()).get_ylabel()
    'residual'
    """
    check_result(result, "residuals", Regression)
    variable = None if against is None else predictor(result, against)
    return group_panels(result.fits, ax, lambda panel, fit: _residuals(panel, fit, variable))


def residual_order(result: Regression, *, ax: canvas.Canvas = None) -> Panels:
    """Plot the residuals in the table's order. Waves or steps mean that rows are not independent.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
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
    >>> nw.plot.residual_order(result, ax=Figure()).get_ylabel()
    'residual'
    """
    check_result(result, "residual_order", Regression)
    return group_panels(result.fits, ax, _order)


def residual_spread(result: Regression, *, ax: canvas.Canvas = None) -> Panels:
    """Plot the residuals' size against the fitted values. Its trend should be flat.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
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
    >>> nw.plot.residual_spread(result, ax=Figure()).get_ylabel()
    'size of residual'
    """
    check_result(result, "residual_spread", Regression)
    return group_panels(result.fits, ax, _spread)


def residual_histogram(result: Regression, *, ax: canvas.Canvas = None) -> Panels:
    """Plot the residuals' histogram, under the bell curve of the same spread.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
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
    >>> nw.plot.residual_histogram(result, ax=Figure()).get_ylabel()
    'rows'
    """
    check_result(result, "residual_histogram", Regression)
    return group_panels(result.fits, ax, _histogram)


def qq(result: Regression, *, ax: canvas.Canvas = None) -> Panels:
    """Plot the residuals' quantiles against a normal distribution's. They should follow the line.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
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
    >>> nw.plot.qq(result, ax=Figure()).get_ylabel()
    'residual'
    """
    check_result(result, "qq", Regression)
    return group_panels(result.fits, ax, _qq)


def assumptions(result: Regression, *, ax: canvas.Canvas = None) -> list[Axes]:
    """Draw a plot for each of the four assumptions of least squares, under its verdict.

    Parameters
    ----------
    result : Regression
        What `nw.regress` returned.
    ax : matplotlib axes or an empty figure, optional
        Where to draw. By default, in a new pyplot figure.

    Returns
    -------
    list of matplotlib axes
        Linearity, independence, normality and equal variance. With `by`, four for each group.

    Examples
    --------
    >>> import nearwise as nw
    >>> from matplotlib.figure import Figure
    >>> result = nw.regress({"x": [1, 2, 3, 4, 5], "y": [3, 5, 6, 10, 11]}, "y ~ x")
    >>> nw.plot.assumptions(result, ax=Figure())[2].get_xlabel()
    'normal quantile'
    """
    check_result(result, "assumptions", Regression)
    shown = shown_groups(result.fits, _MAX_MODELS)
    diagnostics = [diagnosed for diagnosed in result.diagnostics if diagnosed.fit in shown]
    panels = canvas.panels(4 * len(diagnostics), ax, columns=2 if len(diagnostics) == 1 else 4)
    remaining = iter(panels)
    for diagnosed in diagnostics:
        for check, draw in zip(diagnosed.checks, [_residuals, _order, _qq, _spread], strict=True):
            draw(panel := next(remaining), diagnosed.fit)
            canvas.label(panel, title=f"{check.assumption.replace('_', ' ')}: {check.verdict}")
            if result.by is not None:
                name = canvas.literal(diagnosed.fit.group.title, 38)
                panel.set_title(f"{name}\n{panel.get_title()}", fontsize=10.5, pad=14)
    return panels


def _residuals(ax: Axes, fit: LinearFit, against: ModelVariable | None = None) -> None:
    if against is None:
        scatter_sample(ax, fit.fitted, fit.residuals)
        _trend(ax, fit.fitted, fit.residuals)
    elif against in fit.design.levels:
        places = positions_by_value(against.values(fit.group.columns))
        boxes(ax, {level: fit.residuals[rows.to_numpy()] for level, rows in places.items()})
    else:
        across, remark = _jittered(positions(against, fit.group))
        scatter_sample(ax, across, fit.residuals, remark=remark)
        _trend(ax, against.numbers(fit.group), fit.residuals)
    _zero_line(ax)
    canvas.label(ax, x=_fitted_name(fit) if against is None else against.name, y="residual")


def _jittered(values: Any) -> tuple[Any, str]:
    """Whole numbers that repeat are spread sideways, or their dots would hide one another."""
    if values.dtype.kind != "f" or (values != values.round()).any():
        return values, ""
    distinct = np.unique(values)
    if not 1 < len(distinct) <= min(_MAX_JITTERED_VALUES, len(values) / 2):
        return values, ""
    width = _JITTER * np.diff(distinct).min()
    return values + np.random.default_rng(0).uniform(-width, width, len(values)), "jittered"


def _order(ax: Axes, fit: LinearFit) -> None:
    scatter_sample(ax, fit.group.rows, fit.residuals)
    _trend(ax, fit.group.rows.astype(np.float64), fit.residuals)
    _zero_line(ax)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    canvas.label(ax, x="row", y="residual")


def _spread(ax: Axes, fit: LinearFit) -> None:
    scatter_sample(ax, fit.fitted, np.abs(fit.residuals))
    _trend(ax, fit.fitted, np.abs(fit.residuals))
    canvas.label(ax, x=_fitted_name(fit), y="size of residual")


def _histogram(ax: Axes, fit: LinearFit) -> None:
    bins = int(np.clip(2 * fit.n ** (1 / 3), 5, 60))
    # Residuals that differ only by rounding would leave no room between the bins' edges.
    margin = 1e-9 * np.abs(fit.residuals).max()
    counts, edges = np.histogram(
        fit.residuals, bins, (fit.residuals.min() - margin, fit.residuals.max() + margin)
    )
    ax.stairs(counts, edges, fill=True, color=canvas.MAIN, alpha=0.6)
    if spread := fit.residuals.std():
        along = np.linspace(edges[0], edges[-1], 200)
        bell = np.exp(-(((along - fit.residuals.mean()) / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
        ax.plot(along, bell / spread * fit.n * (edges[1] - edges[0]), color=canvas.ACCENT)
    canvas.label(ax, x="residual", y="rows")


def _qq(ax: Axes, fit: LinearFit) -> None:
    expected, observed = normal_quantiles(fit.n), np.sort(fit.residuals)
    # Even steps along the axis thin the crowded middle and keep the tails whole.
    steps = np.searchsorted(expected, np.linspace(expected[0], expected[-1], _QQ_POINTS))
    shown = np.arange(fit.n) if fit.n <= _QQ_POINTS else np.unique(steps)
    scatter_sample(ax, expected[shown], observed[shown])
    ends = expected[[0, -1]]
    ax.plot(ends, observed.mean() + observed.std() * ends, color=canvas.ACCENT)
    canvas.label(ax, x="normal quantile", y="residual")


def _trend(ax: Axes, x: Floats, y: Floats) -> None:
    """The mean of y in bins of x that hold equal shares of all the rows."""
    bins = min(_TREND_BINS, len(x) // _ROWS_A_BIN)
    if bins < 3:
        return
    edges = np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]) + 1e-9 * np.ptp(x)
    places = np.searchsorted(edges, x)
    counts = np.bincount(places)
    across, up = (np.bincount(places, v)[counts > 0] / counts[counts > 0] for v in (x, y))
    ax.plot(across, up, color=canvas.ACCENT, marker="o", markersize=3)


def _zero_line(ax: Axes) -> None:
    ax.axhline(0, color=canvas.GUIDE, linewidth=1)


def _fitted_name(fit: LinearFit) -> str:
    return f"fitted {fit.design.formula.outcome.name}"
