"""The resampled score of each setting that tuning tried."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.errors import NearwiseError, check_choice
from nearwise.learning.blending import BLEND
from nearwise.model import Model
from nearwise.plot import canvas, inputs
from nearwise.scoring import SCORES
from nearwise.views import cell

_MAX_LINES = 6
_MAX_SETTINGS = 20
_LOG_AXIS_FROM = 20  # the largest k over the smallest

Lines = dict[str, pl.DataFrame]


def tuning(model: Model, score: str | None = None, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the resampled score against k, with a band of one standard error and the chosen k.

    If other settings were tuned too, the six best combinations of them each have a line. A blend
    has no single k, so it is a level line, beside its spaces and plain kNN at each k.

    Parameters
    ----------
    model : Model
        A model that was tuned over more than one setting.
    score : str, optional
        A score among the columns of `model.tuning`. By default, the one that was tuned.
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
    >>> model = nw.train(table, "target", k=[1, 5, 9], audit=False)
    >>> nw.plot.tuning(model, "accuracy").get_xlabel()
    'k, the number of neighbors'
    """
    table, record = inputs.check_type(model, Model, "tuning", "a model").tuning, model.record
    if record.chosen is None or len(table) == 1:
        raise NearwiseError(
            "This model was given its one setting, so there is no tuning to draw. "
            "Train it with several values of k, or with none."
        )
    score = check_choice("score", score or record.score, [n for n in table.columns if n in SCORES])
    lines, panel = _lines(table, record.chosen, score), canvas.axes(ax)
    if model.predictor.is_blend:
        _draw_blend(panel, table, record.chosen, score)
    elif table["k"].n_unique() == 1:
        _draw_settings(panel, lines, score)
    else:
        _draw_curves(panel, lines, score)
    return panel


def _lines(table: pl.DataFrame, chosen: int, score: str) -> Lines:
    """By the name of the other settings: the chosen line, then the rest from the best down."""
    others = [n for n in table.columns if n != "k" and n.removesuffix("_se") not in SCORES]
    names = [", ".join(_setting(n, row[n]) for n in others) for row in table.iter_rows(named=True)]
    points = table.select(
        "k",
        name=pl.Series(names),
        value=pl.col(score).cast(pl.Float64),
        error=pl.col(f"{score}_se").cast(pl.Float64),
        chosen=pl.int_range(pl.len()) == chosen,
    )
    signed = pl.col("value") * (1 if SCORES[score].higher_is_better else -1)
    ordered = points.sort("chosen", signed, descending=True, nulls_last=True, maintain_order=True)
    return {part["name"][0]: part.sort("k") for part in ordered.partition_by("name")}


def _setting(name: str, value: Any) -> str:
    if value is None:
        return f"no {name}"
    return value if isinstance(value, str) else f"{name} {cell(value)}"


def _draw_curves(ax: Axes, lines: Lines, score: str) -> None:
    shown = dict(list(lines.items())[:_MAX_LINES])
    handles: list[Artist] = []
    for place, line in enumerate(shown.values()):
        style: dict[str, Any] = {"color": canvas.color(place), "lw": 1 if place else 2}
        handles += ax.plot(line["k"], line["value"], marker=".", zorder=3 - bool(place), **style)
    best = next(iter(shown.values()))
    ks, values, errors = (best[name].to_numpy() for name in ("k", "value", "error"))
    ax.fill_between(ks, values - errors, values + errors, color=canvas.MAIN, alpha=0.15, lw=0)
    k, value = best.filter("chosen").select("k", "value").row(0)
    ax.axvline(k, color=canvas.GUIDE, linestyle=":", linewidth=1)
    ax.plot([k], [value], "o", ms=10, mfc="none", mec="black", mew=1.5, zorder=4, gid="chosen")
    _k_axis(ax, pl.concat(shown.values())["k"].to_numpy())
    if len(lines) > 1:
        canvas.legend(ax, handles, shown)
    remarks = [] if np.isnan(errors).all() else ["band: one standard error"]
    remarks += [f"best {len(shown)} of {len(lines)} lines"] * (len(lines) > len(shown))
    canvas.note(ax, "; ".join(remarks))
    canvas.label(ax, title=f"Chosen: k = {k}", x="k, the number of neighbors", y=_name(score))


def _draw_blend(ax: Axes, table: pl.DataFrame, chosen: int, score: str) -> None:
    """Each space has a line, at its best weighting for each k."""
    value, error = table[score][chosen] or 0, table[f"{score}_se"][chosen] or 0
    handles = [ax.axhline(value, color=canvas.MAIN, linewidth=2, gid="chosen")]
    ax.axhspan(value - error, value + error, color=canvas.MAIN, alpha=0.15, lw=0)
    best = pl.max(score) if SCORES[score].higher_is_better else pl.min(score)
    parts = table.filter(pl.col("learn").ne_missing(BLEND)).group_by("learn", "k").agg(best)
    names = ["the blend"]
    for (learn,), line in parts.sort("learn", "k").group_by("learn", maintain_order=True):
        handles += ax.plot(line["k"], line[score], ".-", color=canvas.color(len(names)), lw=1)
        names.append("plain kNN" if learn is None else f"the {learn} space alone")
    _k_axis(ax, parts["k"].to_numpy())
    canvas.legend(ax, handles, names)
    has_cutoff = "threshold" in table.columns and SCORES[score].needs == "labels"
    canvas.note(ax, "band: one standard error" + "; only the blend's cut-off is tuned" * has_cutoff)
    title = "The blend, its parts and plain kNN"
    canvas.label(ax, title=title, x="k, the number of neighbors", y=_name(score))


def _k_axis(ax: Axes, ks: Any) -> None:
    if ks.max() < _LOG_AXIS_FROM * ks.min():
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        return
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _draw_settings(ax: Axes, lines: Lines, score: str) -> None:
    """With one k, each line is a point, so the settings go down the side."""
    points = pl.concat(lines.values()).head(_MAX_SETTINGS)
    values, errors = points["value"].to_numpy(), points["error"].fill_null(0).to_numpy()
    ax.errorbar(values, range(len(points)), xerr=errors, fmt="o", color=canvas.MAIN)
    ax.plot(values[:1], [0], "o", ms=12, mfc="none", mec="black", mew=1.5, gid="chosen")
    canvas.name_ticks(ax, "y", points["name"])
    ax.set_ylim(len(points) - 0.5, -0.5)
    cut = f"; best {len(points)} of {len(lines)}" * (len(lines) > len(points))
    canvas.note(ax, f"bars: one standard error{cut}")
    canvas.label(ax, title=f"Chosen at k = {points['k'][0]}: {points['name'][0]}", x=_name(score))


def _name(score: str) -> str:
    return f"{SCORES[score].label} ({'higher' if SCORES[score].higher_is_better else 'lower'} wins)"
