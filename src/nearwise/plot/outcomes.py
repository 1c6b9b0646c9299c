"""Predictions against the truth: a matrix for classes, and a scatter for numbers."""

import numpy as np
from matplotlib.axes import Axes

from nearwise.arrays import Floats, Ints
from nearwise.formatting import decimal, number
from nearwise.model import Model
from nearwise.plot import canvas, inputs
from nearwise.scoring import Confusion, Evaluation
from nearwise.scoring.matrices import cells_of, matrix_of

MAX_CLASSES = 30
_LOG_AXES_FROM = 200  # the largest value over the smallest


def confusion(result: Model | Evaluation | Confusion, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the confusion matrix, with predicted classes as rows and actual ones as columns.

    A cell is shaded by its share of the actual class. Beyond 30 classes, the plot shows those in
    the most common mistakes.

    Parameters
    ----------
    result : Model, Evaluation or Confusion
        A model, whose test rows are drawn, or the result of `model.evaluate` or `nw.confusion`.
    ax : matplotlib Axes or Figure, optional
        The axes to draw on, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import nearwise as nw
    >>> matrix = nw.confusion(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
    >>> ax = nw.plot.confusion(matrix)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('actual', 'predicted')
    """
    if not isinstance(result, Confusion):
        result = inputs.class_evaluation(result, "confusion").confusion
    kept = _most_confused(result.matrix)
    counts = matrix_of(*cells_of(result.matrix[np.ix_(kept, kept)]), len(kept))
    shares = counts / np.maximum(result.matrix.sum(axis=0)[kept], 1)
    side = 4.6 + 0.14 * len(kept)
    panel, edges = canvas.axes(ax, (side, side)), np.arange(len(kept) + 1) - 0.5
    panel.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    _write_counts(panel, counts, shares)
    for axis in ("x", "y"):
        canvas.name_ticks(panel, axis, [result.labels[code] for code in kept])
    panel.set_ylim(edges[-1], edges[0])
    panel.grid(False)
    cut = f"{len(kept)} most confused of {len(result.labels):,} classes"
    whole = len(kept) == len(result.labels)
    canvas.note(panel, "darker: more of the actual class" if whole else cut)
    canvas.label(panel, title="Confusion matrix", x="actual", y="predicted")
    return panel


def _most_confused(matrix: Ints) -> Ints:
    if matrix.shape[0] <= MAX_CLASSES:
        return np.arange(matrix.shape[0])
    cells = np.array(cells_of(matrix))
    said, truth, mistakes = cells[:, cells[0] != cells[1]]
    order = np.argsort(-mistakes, kind="stable")[: MAX_CLASSES**2]
    pairs = np.column_stack([truth[order], said[order]]).ravel()
    wanted = dict.fromkeys([*pairs, *np.argsort(-matrix.sum(axis=0), kind="stable")])
    return np.sort(list(wanted)[:MAX_CLASSES])


def _write_counts(ax: Axes, counts: Ints, shares: Floats) -> None:
    """As large as fits. Among many classes, zeros are left blank."""
    size = float(np.clip(480 / (len(counts) * len(f"{counts.max():,}")), 5, 11))
    for (row, column), count in np.ndenumerate(counts):
        if count or len(counts) <= 6:
            ink = "white" if shares[row, column] > 0.55 else "black"
            text = ax.text(
                column, row, f"{count:,}", ha="center", va="center", color=ink, size=size
            )
            text.set_in_layout(False)


def predicted(result: Model | Evaluation, *, ax: canvas.Canvas = None) -> Axes:
    """Plot predicted against actual numbers. A perfect prediction lies on the dashed line.

    At most 5,000 rows are drawn, on log axes if the values have a very long tail.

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
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> model = nw.train(table, "target", k=5, audit=False)
    >>> nw.plot.predicted(model).get_title()
    'Predicted against actual'
    """
    evaluation = inputs.number_evaluation(result, "predicted")
    inputs.check_has_rows(evaluation, "predicted")
    points = evaluation.sample.select("actual", "predicted").to_numpy()
    points = points[canvas.sample_rows(len(points))]
    panel, ends = canvas.axes(ax, (5.2, 4.8)), (points.min(), points.max())
    panel.scatter(*points.T, color=canvas.MAIN, **canvas.dots(len(points)))
    panel.plot(ends, ends, color=canvas.GUIDE, linestyle="--", linewidth=1)
    scale = ""
    if ends[1] > _LOG_AXES_FROM * ends[0] > 0 and np.median(points) < ends[1] / 10:
        panel.set(xscale="log", yscale="log")
        scale = " (log scale)"
    scores = evaluation.scores
    remark = f"RMSE {number(scores['rmse'])}, R² {decimal(scores['r2'])}"
    if len(points) < evaluation.n:
        remark += f"; {len(points):,} of {evaluation.n:,} rows drawn"
    canvas.note(panel, remark)
    target = f" {result.target}" if isinstance(result, Model) else ""
    x, y = f"actual{target}{scale}", f"predicted{target}{scale}"
    canvas.label(panel, title="Predicted against actual", x=x, y=y)
    return panel
