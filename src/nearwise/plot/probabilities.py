"""Curves that judge probabilities: ROC, precision-recall and calibration.

Of two classes, the positive one is drawn. Of more, each is set against the rest; the weakest
few curves are in color, and the others in grey.
"""

from collections.abc import Callable
from typing import Any

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import decimal
from nearwise.model import Model
from nearwise.plot import canvas, inputs
from nearwise.scoring import Evaluation
from nearwise.scoring.class_evaluation import ClassEvaluation

_MAX_COLORED = 5
_MAX_CURVES = 60
# A legend's title, and the corner that good curves leave empty.
_LEGENDS = {"auc": ("class (ROC AUC)", "lower right"), "pr_auc": ("class (PR AUC)", "lower left")}
_INCHES = (5.2, 4.6)
_GREY = {"color": "#B8BEC7", "linewidth": 0.7, "zorder": 1.5}

DrawCurve = Callable[[Axes, pl.DataFrame, dict[str, Any]], Artist]


def roc(result: Model | Evaluation, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the ROC curve: sensitivity against the false positive rate, at every threshold.

    Of two classes, the positive one is drawn. Of more, each is drawn against all the others.

    Parameters
    ----------
    result : Model or Evaluation
        A model, whose test rows are drawn, or the result of `model.evaluate(table)`.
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
    >>> nw.plot.roc(model).get_title()
    'ROC curve'
    """
    evaluation = inputs.class_evaluation(result, "roc")
    inputs.check_has_rows(evaluation, "roc")

    def draw_curve(panel: Axes, curve: pl.DataFrame, style: dict[str, Any]) -> Artist:
        return panel.plot(curve["false_positive_rate"], curve["true_positive_rate"], **style)[0]

    panel = _curves(ax, evaluation, evaluation.roc, draw_curve, "auc")
    _unit_square(panel, (0, 1))
    x, y = "false alarms (1 − specificity)", "found (sensitivity)"
    canvas.label(panel, title="ROC curve", x=x, y=y)
    return panel


def precision_recall(result: Model | Evaluation, *, ax: canvas.Canvas = None) -> Axes:
    """Plot precision against recall, at every threshold.

    Recall is the share of a class that is found, and precision is the share of the flagged rows
    that belong to it. With more than two classes, each is drawn against all the others.

    Parameters
    ----------
    result : Model or Evaluation
        A model, whose test rows are drawn, or the result of `model.evaluate(table)`.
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
    >>> nw.plot.precision_recall(model).get_title()
    'Precision and recall'
    """
    evaluation = inputs.class_evaluation(result, "precision_recall")
    inputs.check_has_rows(evaluation, "precision_recall")

    def draw_curve(panel: Axes, curve: pl.DataFrame, style: dict[str, Any]) -> Artist:
        # Steps, whose area is the PR AUC. A straight line between points would overstate it.
        recall, precision = [0, *curve["recall"]], [curve["precision"][0], *curve["precision"]]
        return panel.plot(recall, precision, drawstyle="steps-pre", **style)[0]

    table = evaluation.precision_recall
    panel = _curves(ax, evaluation, table, draw_curve, "pr_auc")
    share = table["precision"][-1]  # at the lowest cut-off, every row is flagged
    _unit_square(panel, (share, share) if len(evaluation.auc) == 1 else None)
    x, y = "found (recall)", "right when flagged (precision)"
    canvas.label(panel, title="Precision and recall", x=x, y=y)
    return panel


def calibration(result: Model | Evaluation, *, ax: canvas.Canvas = None) -> Axes:
    """Plot how often a class came true against the probability that it was given.

    The probabilities are grouped into ten bins. More than two classes are pooled, since one class
    alone has too few rows in most bins.

    Parameters
    ----------
    result : Model or Evaluation
        A model, whose test rows are drawn, or the result of `model.evaluate(table)`.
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
    >>> nw.plot.calibration(model).get_title()
    'Calibration'
    """
    evaluation = inputs.class_evaluation(result, "calibration")
    inputs.check_has_rows(evaluation, "calibration")
    given, observed, n = _pooled(evaluation.calibration)
    panel = canvas.axes(ax, _INCHES)
    panel.plot(given, observed, color=canvas.MAIN, linewidth=1)
    panel.scatter(given, observed, 14 + 160 * n / n.max(), color=canvas.MAIN, clip_on=False)
    _unit_square(panel, (0, 1))
    classes = evaluation.calibration["class"].unique()
    canvas.note(panel, "larger dots hold more rows" + "; all classes pooled" * (len(classes) > 1))
    x = "probability given" + f" to {classes[0]}" * (len(classes) == 1)
    canvas.label(panel, title="Calibration", x=x, y="share that came true")
    return panel


def _pooled(bins: pl.DataFrame) -> Floats:
    tenth = (pl.col("probability") * 10 + 1e-9).floor().clip(0, 9).alias("tenth")
    means = (pl.col("probability", "observed") * pl.col("n")).sum() / pl.col("n").sum()
    return bins.group_by(tenth).agg(means, pl.col("n").sum()).sort("tenth").to_numpy().T[1:]


def _curves(
    ax: canvas.Canvas,
    evaluation: ClassEvaluation,
    table: pl.DataFrame,
    draw_curve: DrawCurve,
    area: str,
) -> Axes:
    ranked = _ranked_classes(evaluation, area)
    shown, panel = ranked[:_MAX_CURVES], canvas.axes(ax, _INCHES)
    colored = len(shown) if len(shown) <= _MAX_COLORED + 1 else _MAX_COLORED
    handles, names = [], []
    for place, (label, value) in enumerate(shown):
        curve = table.filter(pl.col("class") == label)
        if place >= colored:
            draw_curve(panel, curve, _GREY)
            continue
        handles.append(draw_curve(panel, curve, {"color": canvas.color(place), "linewidth": 1.8}))
        names.append(f"{label} ({decimal(value)})")
    heading, corner = _LEGENDS[area]
    canvas.legend(panel, handles, names, heading, loc=corner if ranked[0][1] > 0.6 else "best")
    if len(shown) > colored:
        canvas.note(
            panel,
            f"weakest {colored} of {len(ranked):,} in color, next {len(shown) - colored} grey",
        )
    return panel


def _ranked_classes(evaluation: ClassEvaluation, area: str) -> list[tuple[Any, ...]]:
    """Each class that has a curve with its area, the weakest first."""
    areas = evaluation.auc.drop_nulls("auc").sort(area, maintain_order=True)
    if areas.is_empty():
        raise NearwiseError(
            "A curve needs rows inside a class and outside it, and these rows are all of one "
            "class. Evaluate the model on a table that has both."
        )
    return areas.select("class", area).rows()


def _unit_square(ax: Axes, guide: tuple[float, float] | None) -> None:
    """Both axes from 0 to 1, and a dashed line from one height on the left to one on the right."""
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if guide is not None:
        ax.plot((0, 1), guide, color=canvas.GUIDE, linestyle="--", linewidth=1, zorder=1.8)
