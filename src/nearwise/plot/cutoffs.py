"""Where to cut a probability: what each cut-off finds and costs, and the gain chart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.formatting import number, percent
from nearwise.model import Model
from nearwise.plot import canvas, inputs

_RATES = {"recall": "found (recall)", "precision": "right (precision)", "flagged": "rows flagged"}
_GAIN_POINTS = 200
_QUOTED_SHARE = 0.2


def thresholds(
    model: Model, costs: Mapping[Any, float] | None = None, *, ax: canvas.Canvas = None
) -> list[Axes]:
    """Plot `model.thresholds()`: what each cut-off finds and flags, and what its mistakes cost.

    Parameters
    ----------
    model : Model
        A model of two classes. Its out-of-fold predictions are drawn, and not its test rows.
    costs : dict, optional
        By label, the cost of getting such a row wrong. By default they are the model's own, and
        if it has none, every mistake costs 1.
    ax : list of matplotlib Axes, or Figure, optional
        Two axes, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    list of matplotlib.axes.Axes
        The axes of the rates, and those of the cost.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> rates, cost = nw.plot.thresholds(nw.train(table, "size", k=3), {"large": 5})
    >>> cost.get_ylabel()
    'cost per row'
    """
    inputs.check_type(model, Model, "thresholds", "a model").thresholds(0, costs)  # or refuse
    left, right = canvas.panels(2, ax, size=(8.6, 3.8))
    return [cutoff_rates(model, ax=left), cutoff_costs(model, costs, ax=right)]


def cutoff_rates(model: Model, *, ax: canvas.Canvas) -> Axes:
    table, panel, handles = model.thresholds(), canvas.axes(ax), list[Artist]()
    for place, name in enumerate(_RATES):
        handles += panel.plot(table["threshold"], table[name], color=canvas.color(place))
    canvas.legend(panel, handles, _RATES.values())
    canvas.as_percent(panel.yaxis)
    panel.set_ylim(-0.02, 1.02)
    canvas.label(panel, title="What each cut-off does")
    return _with_cutoff_axis(panel, model)


def cutoff_costs(model: Model, costs: Mapping[Any, float] | None, *, ax: canvas.Canvas) -> Axes:
    table, panel = model.thresholds(costs=costs), canvas.axes(ax)
    panel.plot(table["threshold"], table["cost"], color="black")
    cut, least = table.select("threshold", "cost").row(int(table["cost"].to_numpy().argmin()))
    panel.plot([cut], [least], "o", ms=10, mfc="none", mec="black", mew=1.5, gid="least")
    panel.set_ylim(bottom=0)
    measure = "cost per row" if costs or model.costs else "mistakes per row"
    canvas.label(panel, title=f"Least: {number(least, 3)} at {percent(cut)}", y=measure)
    return _with_cutoff_axis(panel, model)


def _with_cutoff_axis(panel: Axes, model: Model) -> Axes:
    panel.axvline(own_cutoff(model), color=canvas.GUIDE, linestyle=":", linewidth=1.2)
    canvas.as_percent(panel.xaxis)
    canvas.note(panel, "dotted: the model's cut-off")
    canvas.label(panel, x=f"cut-off on the chance of {model.positive}")
    return panel


def own_cutoff(model: Model) -> float:
    """The probability from which a model of two classes predicts the positive one."""
    return model.predictor.probability_at(0.5) if model.threshold is None else model.threshold


def gain(model: Model, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the gain chart: how much of the positive class is among the likeliest rows.

    Parameters
    ----------
    model : Model
        A model of two classes. Its out-of-fold predictions are drawn, and not its test rows.
    ax : matplotlib Axes or Figure, optional
        The axes to draw on, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> nw.plot.gain(nw.train(table, "size", k=3)).get_title()
    'The likeliest 20% of rows hold 40%'
    """
    positives = inputs.check_type(model, Model, "gain", "a model").thresholds(0)["precision"][0]
    assert model.out_of_fold is not None
    given = model.out_of_fold[f"p_{model.positive}"].to_numpy()
    table = model.thresholds(np.quantile(given, np.linspace(0, 1, _GAIN_POINTS), method="lower"))
    flagged, found = (np.append(0, table[name].reverse()) for name in ("flagged", "recall"))
    panel = canvas.axes(ax, (5.2, 4.6))
    handles = [
        *panel.plot(flagged, found, color=canvas.MAIN, linewidth=1.8, zorder=3),
        *panel.plot([0, positives, 1], [0, 1, 1], color=canvas.GUIDE, linewidth=0.8),
        *panel.plot([0, 1], [0, 1], color=canvas.GUIDE, linestyle="--", linewidth=1),
    ]
    canvas.legend(panel, handles, ["the model", "perfect", "at random"], loc="lower right")
    for axis in (panel.xaxis, panel.yaxis):
        canvas.as_percent(axis)
    held = percent(np.interp(_QUOTED_SHARE, flagged, found), 0)
    title = f"The likeliest {percent(_QUOTED_SHARE, 0)} of rows hold {held}"
    canvas.label(panel, title=title, x="rows taken, likeliest first", y=f"{model.positive} found")
    return panel
