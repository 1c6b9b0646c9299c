"""Plots about single columns: how much each matters, and what its transform does."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.arrays import Floats
from nearwise.checks import Audit
from nearwise.errors import NearwiseError, check_count, warn
from nearwise.features import FittedRecipe
from nearwise.formatting import decimal
from nearwise.model import Model
from nearwise.plot import canvas, inputs
from nearwise.scoring import SCORES
from nearwise.tables import TableLike, as_table

MAX_IMPORTANT = 15
MAX_TRANSFORMED = 6
_BINS = 30


def importance(
    result: Model | Audit, top: int = MAX_IMPORTANT, *, ax: canvas.Canvas = None
) -> Axes:
    """Plot how much each column matters.

    For a model this is `model.importance`, with bars of one standard error. For an audit it is
    plain kNN's score without each column, and with that column alone.

    A column that a finding calls a leak or a proxy is always shown, and is shaded.

    Parameters
    ----------
    result : Model or Audit
        A model, its `audit`, or the result of `nw.audit`.
    top : int, default 15
        How many columns to show. Those that are missed the most come first.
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
    >>> model = nw.train(table, "target", k=5)
    >>> len(nw.plot.importance(model, top=3).get_yticklabels())
    3
    """
    if not isinstance(result, Model):
        inputs.check_type(result, Audit, "importance", "a model or an audit")
        if result.importance.is_empty():
            raise NearwiseError(f"There is no importance to draw. {result.method}")
    flagged = {c for f in result.findings if f.code in ("leak", "proxy") for c in f.columns}
    is_flagged = result.importance["column"].is_in(flagged).to_numpy()
    places = np.sort(np.argsort(~is_flagged, kind="stable")[: check_count("top", top)])
    table = result.importance[places]
    panel = canvas.axes(ax, (6.4, 2 + 0.27 * len(table)))
    if isinstance(result, Model):
        measure = _draw_shuffled(panel, result, table)
    else:
        measure = _draw_audit(panel, result, table)
    _name_rows(panel, table["column"], flagged)
    cut = f"; {len(table)} of {len(result.importance):,} columns" * (len(result.importance) > top)
    canvas.label(panel, x=measure + cut)
    return panel


def _draw_shuffled(panel: Axes, model: Model, table: pl.DataFrame) -> str:
    values, errors = table.select("importance", "importance_se").to_numpy().T
    panel.barh(range(len(table)), values, 0.62, xerr=errors, color=canvas.MAIN)
    panel.axvline(0, color="black", linewidth=0.8)
    panel.grid(False, axis="y")
    panel.locator_params("x", nbins=5)
    canvas.note(panel, "black: one standard error")
    canvas.label(panel, title="The loss when a column is shuffled")
    return f"rise in {'Brier score' if model.labels else 'RMSE'}"


def _draw_audit(panel: Axes, audit: Audit, table: pl.DataFrame) -> str:
    rows = np.arange(len(table))
    marks: dict[str, Artist] = {
        "without it": panel.plot(table["without"], rows, "o", color=canvas.MAIN, zorder=3)[0],
        "alone": panel.plot(table["alone"], rows, "D", color=canvas.ACCENT, ms=5, zorder=4)[0],
    }
    if audit.full is not None:
        panel.hlines(rows, table["without"].to_numpy(), audit.full, color=canvas.MAIN, alpha=0.5)
        marks["all columns"] = panel.axvline(audit.full, color="black", linewidth=1)
    if audit.guessing is not None:
        marks["guessing"] = panel.axvline(audit.guessing, color=canvas.GUIDE, ls="--", lw=1)
    canvas.legend(
        panel,
        list(marks.values()),
        marks,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2,
        frameon=False,
    )
    return SCORES[audit.score].label


def _name_rows(ax: Axes, names: Iterable[str], flagged: set[str]) -> None:
    names = list(names)
    canvas.name_ticks(ax, "y", names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    for row, name in enumerate(names):
        if name in flagged:
            ax.axhspan(row - 0.45, row + 0.45, color=canvas.ACCENT, alpha=0.12, lw=0)
            ax.get_yticklabels()[row].set(color=canvas.ACCENT, weight="bold")


def distributions(
    result: Model | FittedRecipe,
    columns: str | Iterable[str] | None = None,
    *,
    data: TableLike | None = None,
    ax: canvas.Canvas = None,
) -> list[Axes]:
    """Plot two histograms for each number column: before its transform, and after it.

    After Box-Cox or Yeo-Johnson, the values are also standardised.

    Parameters
    ----------
    result : Model or FittedRecipe
        A model, or the result of `recipe.fit`.
    columns : str or list of str, optional
        The columns to draw. By default, the first six that have a transform.
    data : table, optional
        The rows to draw. By default, the model's own. A fitted recipe keeps none, so it needs this.
    ax : list of matplotlib Axes, or Figure, optional
        Two axes for each column, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    list of matplotlib.axes.Axes
        The axes before and after the transform, for each column in turn.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"income": [1.2**n for n in range(40)], "buys": ["no", "yes"] * 20}
    >>> model = nw.train(table, "buys", recipe=nw.Recipe(transform="log"), k=5, audit=False)
    >>> [ax.get_xlabel() for ax in nw.plot.distributions(model)]
    ['income', 'income, transformed']
    """
    if isinstance(result, Model):
        recipe, data = result.predictor.recipe, result.predictor.rows if data is None else data
    else:
        recipe = inputs.check_type(
            result, FittedRecipe, "distributions", "a model or fitted recipe"
        )
    if data is None:
        raise NearwiseError("A fitted recipe keeps no rows. Pass the table to draw as data.")
    table = as_table(data)
    pairs = {name: recipe.before_and_after(table, name) for name in _chosen(recipe, columns)}
    # A power is taken of the values over their geometric mean, so it has no units of its own.
    powered = recipe.summary().drop_nulls("lambda")["column"]
    panels = canvas.panels(2 * len(pairs), ax, columns=2, size=(7.2, 2.3 * len(pairs)))
    for (name, pair), before, after in zip(pairs.items(), panels[::2], panels[1::2], strict=True):
        _histogram(before, pair["before"].to_numpy(), canvas.GUIDE, "before")
        values, stage = pair["after"], "transformed" if name in recipe.transformed else "as is"
        if name in powered:
            values, stage = (
                (values - values.mean()) / (values.std() or 1),
                "transformed and standardised",
            )
        _histogram(after, values.to_numpy(), canvas.MAIN, "after")
        canvas.label(before, x=name, y="rows")
        canvas.label(after, x=f"{name}, {stage}")
    return panels


def _chosen(recipe: FittedRecipe, columns: str | Iterable[str] | None) -> list[str]:
    names = [columns] if isinstance(columns, str) else list(columns or ())
    if not (names or recipe.transformed):
        raise NearwiseError(
            "No column has a transform. Ask the recipe for one with transform (--transform), "
            "or name the columns to draw."
        )
    if not names and len(recipe.transformed) > MAX_TRANSFORMED:
        warn(
            f"Only the first {MAX_TRANSFORMED} of {len(recipe.transformed):,} transformed columns "
            "are drawn. Name others as columns."
        )
    return names or recipe.transformed[:MAX_TRANSFORMED]


def _histogram(ax: Axes, values: Floats, color: str, stage: str) -> None:
    if len(values) == 0 or values.min() == values.max():
        canvas.note(ax, f"{stage}: no spread to draw")
        return
    ax.stairs(*np.histogram(values, _edges(values)), fill=True, color=color)
    centred = (values - values.mean()) / np.ptp(values)
    canvas.note(ax, f"{stage}: skew {decimal(np.mean(centred**3) / centred.std() ** 3, 2)}")


def _edges(values: Floats) -> Floats:
    """Bins of whole numbers each hold as many of them, or the histogram would look like a comb."""
    low, high = values.min(), values.max()
    if (values % 1).any() or high - low > 1e6 or abs(low) > 1e12:
        return np.linspace(low, high, _BINS + 1)
    step = np.ceil((high - low + 1) / _BINS)
    return np.asarray(np.arange(low - 0.5, high + step, step))
