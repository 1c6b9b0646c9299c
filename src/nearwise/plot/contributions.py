"""What moves a prediction: the reasons for one row's, and one column's effect on all of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import number, percent
from nearwise.model import Explanation, Model
from nearwise.model.effects import effect_of, is_ordered
from nearwise.model.reasons_text import column_and_value, signed_effect
from nearwise.plot import canvas, inputs
from nearwise.tables import find_column

MAX_REASONS = 8
_MAX_CLASSES = 6
_BLANK = "(blank)"


def reasons(
    explanation: Explanation,
    row: int | None = None,
    top: int = MAX_REASONS,
    *,
    ax: canvas.Canvas = None,
) -> Axes:
    """Plot how each column moves one prediction, in steps from the prediction for an average row.

    Parameters
    ----------
    explanation : Explanation
        The result of `model.explain`.
    row : int, optional
        Which of several queries to draw, counted from 0. By default, the first.
    top : int, default 8
        How many columns get a bar of their own. The others share the last one.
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
    >>> model = nw.train(table, "size", k=3)
    >>> nw.plot.reasons(model.explain({"x": 2.0})).get_title()
    'From 50.0% on average to 100.0%'
    """
    inputs.check_type(explanation, Explanation, "reasons", "the result of model.explain")
    position = inputs.query_position(explanation, row)
    verdict, found = (
        explanation.verdicts.row(position, named=True),
        explanation._reasons_at(position),
    )
    if found.is_empty():
        raise NearwiseError(f"Query {verdict['query']} has no prediction, so it has no reasons.")
    own = found.drop_nulls("column").head(check_count("top", top))
    names = [column_and_value(explanation.queries[position], name) for name in own["column"]]
    effects = own["effect"].to_list()
    if len(own) < len(found):
        names.append("all other columns")
        effects.append(found["effect"][len(own) :].sum())
    panel, is_chance = canvas.axes(ax, (6.4, 1.6 + 0.34 * len(names))), "class" in verdict
    end = _waterfall(panel, verdict["base"], effects, is_chance)
    canvas.name_ticks(panel, "y", names, width=36)
    shown: Callable[[float], str] = number
    measure = f"predicted {explanation.predictor.outcome.target.column}"
    if is_chance:
        canvas.as_percent(panel.xaxis)
        shown, measure = percent, f"chance of {verdict['class']}"
    canvas.note(panel, "dashed: an average row; solid: this row")
    canvas.label(
        panel, title=f"From {shown(verdict['base'])} on average to {shown(end)}", x=measure
    )
    return panel


def _waterfall(ax: Axes, base: float, effects: list[float], is_chance: bool) -> float:
    """Each bar starts where the one above it ends. Returns where the last one ends."""
    edges, rows = base + np.cumsum([0, *effects]), np.arange(len(effects))
    colors = [canvas.ACCENT if effect > 0 else canvas.MAIN for effect in effects]
    for bar in ax.barh(rows, effects, 0.62, edges[:-1], color=colors, zorder=2):
        bar.sticky_edges.x.clear()
    ax.vlines(edges[1:-1], rows[:-1], rows[1:], color=canvas.GUIDE, linewidth=0.7)
    ax.axvline(base, color=canvas.GUIDE, linestyle="--", linewidth=1, zorder=1)
    ax.axvline(edges[-1], color="black", linewidth=1, zorder=1)
    beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center", "size": 9}
    for row, effect in enumerate(effects):
        ax.text(1.02, row, signed_effect(effect, is_chance), color=colors[row], **beside)
    ax.set_ylim(len(effects) - 0.5, -0.5)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
    ax.grid(False, axis="y")
    return float(edges[-1])


def effect(model: Model, column: str, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the mean prediction when every row is given each of a column's values in turn.

    Of two classes, the positive one is drawn. Of more, the six that the column moves most.

    Parameters
    ----------
    model : Model
        A trained model.
    column : str
        A column that the model uses.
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
    >>> nw.plot.effect(nw.train(table, "size", k=3), "x").get_ylabel()
    'mean chance of small'
    """
    predictor = inputs.check_type(model, Model, "effect", "a model").predictor
    column = find_column(list(predictor.recipe.schema), column, "column")
    table, panel = effect_of(predictor, column, model.record.seed), canvas.axes(ax)
    series, is_line = _series(model, table), is_ordered(predictor, column)
    draw = _draw_curves if is_line else _draw_levels
    handles = draw(panel, table, list(series.values()))
    measure = f"mean predicted {model.target}"
    if model.labels:
        canvas.as_percent(panel.yaxis if is_line else panel.xaxis)
        measure = f"mean chance of {next(iter(series)) if len(series) == 1 else 'each class'}"
    if len(series) > 1:
        canvas.legend(panel, handles, series, loc="upper left", bbox_to_anchor=(1, 1))
    canvas.label(panel, title=f"The effect of {column}", x=measure)
    if is_line:
        canvas.label(panel, x=column, y=measure)
    return panel


def _series(model: Model, table: pl.DataFrame) -> dict[Any, str]:
    """By label, the columns of the table to draw."""
    if not model.labels:
        return {None: "prediction"}
    names = {label: f"p_{label}" for label in model.labels}
    if len(names) == 2:
        return {model.positive: names[model.positive]}
    moved = sorted(names, key=lambda label: -np.ptp(table[names[label]].to_numpy()))
    return {label: names[label] for label in moved[:_MAX_CLASSES]}


def _draw_curves(ax: Axes, table: pl.DataFrame, names: list[str]) -> list[Artist]:
    known, blank = table.drop_nulls("value"), table.filter(pl.col("value").is_null())
    values, handles = known["value"].to_numpy(), list[Artist]()
    sizes = 10 + 40 * known["rows"].to_numpy() / max(known["rows"], default=1)
    for place, name in enumerate(names):
        handles += ax.plot(values, known[name], color=canvas.color(place), linewidth=1.6)
        ax.scatter(values, known[name], sizes, color=canvas.color(place), linewidths=0)
        for level in blank[name]:
            ax.axhline(level, color=canvas.color(place), linestyle=":", linewidth=1.2)
    canvas.short_ticks(ax, known["value"].dtype)
    canvas.note(ax, "larger dots hold more rows" + "; dotted: if blank" * len(blank))
    return handles


def _draw_levels(ax: Axes, table: pl.DataFrame, names: list[str]) -> list[Artist]:
    table = table.sort(names[0], descending=True, maintain_order=True)
    sizes = 18 + 70 * table["rows"].to_numpy() / max(table["rows"])
    handles: list[Artist] = [
        ax.scatter(table[name], range(len(table)), sizes, color=canvas.color(place), linewidths=0)
        for place, name in enumerate(names)
    ]
    canvas.name_ticks(ax, "y", [_BLANK if value is None else value for value in table["value"]])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.margins(x=0.1)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
    canvas.note(ax, "larger dots hold more rows")
    return handles
