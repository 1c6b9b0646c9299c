"""How far each model of a comparison is behind the best."""

from matplotlib.axes import Axes

from nearwise.comparison import Comparison
from nearwise.plot import canvas, inputs
from nearwise.scoring import SCORES


def comparison(result: Comparison, *, ax: canvas.Canvas = None) -> Axes:
    """Plot each model's difference from the best, with its 95% interval.

    A model whose interval crosses the dashed line cannot be told from the best.

    Parameters
    ----------
    result : Comparison
        The result of `nw.compare`.
    ax : matplotlib Axes or Figure, optional
        The axes to draw on, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(60)], "y": [i / 2 for i in range(60)]}
    >>> result = nw.compare(table, "y", {"near": {"k": 2}, "far": {"k": 20}})
    >>> nw.plot.comparison(result).get_title()
    'Best: near'
    """
    table = inputs.check_type(result, Comparison, "comparison", "the result of nw.compare").table
    panel = canvas.axes(ax, (6.4, 1.7 + 0.36 * len(table)))
    gaps, lower, upper = table.select("difference", "lower", "upper").to_numpy().T
    colors = [canvas.GUIDE if clear else canvas.MAIN for clear in (lower > 0) | (upper < 0)]
    panel.hlines(range(len(table)), lower, upper, colors=colors, linewidth=2)
    panel.scatter(gaps, range(len(table)), color=colors, zorder=3)
    panel.axvline(0, color=canvas.GUIDE, linestyle="--", linewidth=1)
    canvas.name_ticks(panel, "y", table["model"])
    panel.set_ylim(len(table) - 0.5, -0.5)
    canvas.note(panel, "bars: 95% intervals; grey: clearly worse")
    measure = f"{SCORES[result.score].label}, less that of the best"
    canvas.label(panel, title=f"Best: {result.best}", x=measure)
    return panel
