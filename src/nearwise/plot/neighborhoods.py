"""The picture of kNN: what is predicted where, a query, and the rows that vote on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, collected_warnings
from nearwise.formatting import counted, quoted
from nearwise.model import Explanation, Model
from nearwise.model.explaining import explain_rows
from nearwise.model.predictor import Predictor
from nearwise.plot import canvas, inputs
from nearwise.plot.decision_surface import (
    DecisionSurface,
    choose_axes,
    predict_surface,
    training_values,
    typical_row,
)
from nearwise.tables import TableLike

_MAX_DOTS = 1_500
_MAX_VOTERS = 300
_MAX_LINES = 40
_MAX_COLORS = 6
_OTHER = "#9CA3AF"
_REGION_ALPHA = 0.2

LegendEntries = list[tuple[Artist, object]]
Colors = Callable[[Ints], Floats]  # of some of the model's rows


def neighborhood(
    result: Model | Explanation,
    x: str | None = None,
    y: str | None = None,
    *,
    query: TableLike | None = None,
    row: int | None = None,
    ax: canvas.Canvas = None,
) -> Axes:
    """Plot the training rows on two number columns, over what the model predicts at each spot.

    Given a query, it also marks the query and the rows that vote on it. The other columns are held
    at the query's values, or with no query at their medians or most common values.

    Parameters
    ----------
    result : Model or Explanation
        A model, or the result of `model.explain`, which brings its own queries.
    x, y : str, optional
        The columns for the axes, which are in the table's own units. By default, two that are
        closely related to the target and not to each other.
    query : table, optional
        The row to predict, when `result` is a model.
    row : int, optional
        Which of several queries to mark, counted from 0. By default, the first.
    ax : matplotlib Axes or Figure, optional
        The axes to draw on, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import nearwise as nw
    >>> from sklearn.datasets import load_iris
    >>> table = load_iris(as_frame=True).frame
    >>> model = nw.train(table, "target", k=5, audit=False)
    >>> nw.plot.neighborhood(model, query=table[70:71]).get_title()
    'Predicted target at k = 5'
    """
    predictor, explanation = _predictor_and_explanation(result, query, row)
    x, y = choose_axes(predictor, x, y)
    points = np.column_stack([training_values(predictor, x), training_values(predictor, y)])
    held, voters = (
        (typical_row(predictor), None)
        if explanation is None
        else _query_and_voters(explanation, row, x, y)
    )
    surface, panel = predict_surface(predictor, held, x, y), canvas.axes(ax, (7.2, 4.8))
    draw = _draw_classes if predictor.outcome.labels else _draw_numbers
    colors, entries = draw(panel, predictor, surface, voters)
    drawn = canvas.sample_rows(len(points), _MAX_DOTS)
    panel.scatter(points[drawn, 0], points[drawn, 1], c=colors(drawn), **_dot_style(len(drawn)))
    if voters is not None:
        entries += _mark_vote(panel, held.select(x, y).row(0), points, voters, colors)
    _annotate(panel, predictor, entries, voters is not None, len(drawn))
    panel.set(xlim=surface.x[[0, -1]], ylim=surface.y[[0, -1]])
    canvas.label(panel, x=x, y=y)
    return panel


def _predictor_and_explanation(
    result: object, query: TableLike | None, row: int | None
) -> tuple[Predictor, Explanation | None]:
    if isinstance(result, Model):
        if query is None and row is not None:
            raise NearwiseError("row chooses among the rows of query. Pass query too.")
        return result.predictor, None if query is None else result.explain(query, row=row or 0)
    explanation = inputs.check_type(
        result, Explanation, "neighborhood", "a model or an explanation"
    )
    if query is not None:
        raise NearwiseError("An explanation has its own queries. Choose one with row.")
    return explanation.predictor, explanation


def _query_and_voters(
    explanation: Explanation, row: int | None, x: str, y: str
) -> tuple[pl.DataFrame, Ints]:
    """One query's values, and its voters' positions among the model's rows, the nearest first."""
    values = explanation.queries[inputs.query_position(explanation, row)]
    if missing := [name for name in (x, y) if values[name].has_nulls()]:
        raise NearwiseError(
            f"The query has no value for {quoted(missing[0])}, so it has no place in the picture. "
            "Name other columns as x and y."
        )
    # Asked again, since an explanation that was cut by `show` may not list every voter.
    with collected_warnings():
        return values, explain_rows(explanation.predictor, values, None, None).positions


def _draw_classes(
    ax: Axes, predictor: Predictor, surface: DecisionSurface, voters: Ints | None
) -> tuple[Colors, LegendEntries]:
    labels = predictor.outcome.labels
    named = _classes_to_color(predictor, surface, voters)
    palette = to_rgba_array([_OTHER] * len(labels))
    palette[named] = to_rgba_array([canvas.color(place) for place in range(len(named))])
    _regions(ax, surface, palette[surface.predicted], _REGION_ALPHA)
    entries: LegendEntries = [
        (_legend_marker("o", color=palette[code]), labels[code]) for code in named
    ]
    if others := len(labels) - len(named):
        rest = np.setdiff1d(np.arange(len(labels)), named)
        name = labels[rest[0]] if others == 1 else f"{others:,} other classes"
        entries.append((_legend_marker("o", color=_OTHER), name))
    return lambda rows: palette[predictor.actual[rows]], entries


def _classes_to_color(predictor: Predictor, surface: DecisionSurface, voters: Ints | None) -> Ints:
    """All of a few. Of many, those with the most voters, then those with the largest regions."""
    count = len(predictor.outcome.labels)
    voting = np.empty(0, np.int64) if voters is None else predictor.actual[voters]
    sizes = [np.bincount(codes, minlength=count) for codes in (surface.predicted.ravel(), voting)]
    return np.sort(np.lexsort(sizes)[-_MAX_COLORS:])


def _draw_numbers(
    ax: Axes, predictor: Predictor, surface: DecisionSurface, voters: Ints | None
) -> tuple[Colors, LegendEntries]:
    # The extremes would otherwise take up most of the colors.
    scale = ScalarMappable(Normalize(*np.quantile(predictor.actual, [0.02, 0.98])), "viridis")
    _regions(ax, surface, scale.to_rgba(surface.predicted), 2 * _REGION_ALPHA)
    bar = ax.figure.colorbar(scale, ax=ax, extend="both")
    canvas.label(bar.ax, y=predictor.outcome.target.column)
    return lambda rows: scale.to_rgba(predictor.actual[rows]), []


def _regions(ax: Axes, surface: DecisionSurface, colors: Floats, alpha: float) -> None:
    half_x, half_y = (surface.x[1] - surface.x[0]) / 2, (surface.y[1] - surface.y[0]) / 2
    left, right = surface.x[0] - half_x, surface.x[-1] + half_x
    extent = (left, right, surface.y[0] - half_y, surface.y[-1] + half_y)
    ax.imshow(
        colors, extent=extent, origin="lower", aspect="auto", interpolation="nearest", alpha=alpha
    )
    ax.grid(False)


def _mark_vote(
    ax: Axes, query: tuple[float, ...], points: Floats, voters: Ints, colors: Colors
) -> LegendEntries:
    placed = voters[~np.isnan(points[voters]).any(axis=1)][:_MAX_VOTERS]
    lines = [[query, tuple(point)] for point in points[placed[:_MAX_LINES]]]
    ax.add_collection(LineCollection(lines, colors="black", linewidths=0.6, alpha=0.45))
    size = 48 if len(placed) <= _MAX_LINES else 24
    x, y = points[placed].T
    ax.scatter(x, y, s=size, c=colors(placed), edgecolors="black", zorder=3, gid="voters")
    star = ax.plot(*query, "*", ms=15, mfc="white", mec="black", mew=1.2, zorder=4, gid="query")
    name = counted(len(voters), "voter")
    name = name if len(placed) == len(voters) else f"{len(placed):,} of {name}"
    return [(star[0], "query"), (_legend_marker("o", mfc="none", mec="black"), name)]


def _dot_style(count: int) -> dict[str, Any]:
    """Stronger than usual, to stand out from regions of their own color."""
    return canvas.dots(count) | {"alpha": 0.75}


def _legend_marker(marker: str, **style: Any) -> Artist:
    return Line2D([], [], marker=marker, linestyle="", **style)


def _annotate(
    ax: Axes, predictor: Predictor, entries: LegendEntries, has_query: bool, drawn: int
) -> None:
    if entries:
        beside: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1.01, 1),
            "frameon": False,
        }
        handles, names = zip(*entries, strict=True)
        canvas.legend(ax, handles, names, **beside if predictor.outcome.labels else {})
    remarks = [f"{drawn:,} of {len(predictor.rows):,} rows"] * (drawn < len(predictor.rows))
    if others := len(predictor.recipe.schema) - 2:
        held = "as in the query" if has_query else "at median or mode"
        remarks.append(f"{counted(others, 'other column')} held {held}")
    canvas.note(ax, "; ".join(remarks))
    target = predictor.outcome.target.column
    at_k = "" if predictor.is_blend else f" at k = {predictor.setting.k}"
    canvas.label(ax, title=f"Predicted {target}{at_k}")
