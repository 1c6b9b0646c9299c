"""What every plot shares: its axes, its colors, and the way that users' text is drawn.

Style is set on each axes and never in rcParams, which belong to the user. pyplot is imported only
to make a new figure, so a report that brings its own `Figure` needs no display or backend.
"""

import math
import textwrap
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import matplotlib
import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import FixedFormatter, MaxNLocator
from rich.cells import cell_len

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, printable

# Where to draw: on these axes, on new axes in this figure, or (None) in a new figure.
Canvas: TypeAlias = Axes | FigureBase | Iterable[Axes] | None

# Okabe and Ito's colors, which stay distinct under the common kinds of color blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
MAIN, ACCENT = PALETTE[:2]
GUIDE = "#6B7280"  # reference lines and notes
_GRID = "#E5E7EB"

MAX_POINTS = 5_000
_SINGLE_INCHES = (6.4, 4.2)
_PANEL_INCHES = (3.9, 3.2)
# pyplot gives two threads that ask at once the same figure number, and so the same figure.
_PYPLOT_LOCK = threading.Lock()


def color(position: int) -> str:
    """The color of a series. They repeat after eight."""
    return PALETTE[position % len(PALETTE)]


def axes(ax: Canvas = None, size: tuple[float, float] | None = None) -> Axes:
    """One styled axes. `size`, in inches, applies only to a new figure."""
    return panels(1, ax, size=size)[0]


def panels(
    count: int,
    ax: Canvas = None,
    *,
    columns: int | None = None,
    share: bool = False,
    size: tuple[float, float] | None = None,
) -> list[Axes]:
    """`count` styled axes in reading order. With `share`, new axes have the same scales."""
    columns = columns or (count if count <= 3 else min(4, math.ceil(math.sqrt(count))))
    rows = math.ceil(count / columns)
    if ax is None:
        grid_inches = (_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows)
        ax = _new_figure(size or (_SINGLE_INCHES if count == 1 else grid_inches))
    if isinstance(ax, FigureBase):
        found = _grid(ax, count, rows, columns, share)
    else:
        found = _given(ax, count)
    return [_styled(panel) for panel in found]


def _new_figure(size: tuple[float, float]) -> Figure:
    # Through pyplot, so that a notebook displays it and plt.show() finds it.
    from matplotlib import pyplot

    with _PYPLOT_LOCK:
        return pyplot.figure(figsize=size, layout="constrained")


def _grid(figure: FigureBase, count: int, rows: int, columns: int, share: bool) -> list[Axes]:
    cells = figure.add_gridspec(rows, columns)
    first = figure.add_subplot(cells[0])
    shared = first if share else None
    rest = (figure.add_subplot(cells[i], sharex=shared, sharey=shared) for i in range(1, count))
    return [first, *rest]


def _given(ax: object, count: int) -> list[Axes]:
    given = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(item, Axes) for item in given):
        raise NearwiseError(f"ax must be matplotlib axes or a figure, not {type(ax).__name__}.")
    if len(given) < count:
        raise NearwiseError(
            f"This plot has {counted(count, 'panel')}, and ax holds {len(given)}. "
            f"Pass {count} axes, an empty figure, or no ax."
        )
    return given[:count]


def _styled(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GUIDE)
    ax.tick_params(color=GUIDE, labelsize=9)
    ax.grid(color=_GRID, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def literal(value: object, width: int = 40, lines: int = 1) -> str:
    """Users' text as matplotlib must be given it, in at most `lines` lines of `width`.

    Every name and label goes through this once, or through a function below that calls it.
    """
    text = _shortened(printable(value), width * lines)
    if len(text) > width:
        by_word = textwrap.wrap(text, width)
        by_letter = [text[start : start + width] for start in range(0, len(text), width)]
        text = "\n".join(by_word if len(by_word) <= lines else by_letter)
    # An escape outlives parse_math=False, which is lost whenever matplotlib remakes a tick.
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


def _shortened(text: str, length: int) -> str:
    """Cut from the middle, because long names often differ only at their ends."""
    if len(text) <= length:
        return text
    tail = (length - 1) // 2
    return f"{text[: length - 1 - tail]}…{text[len(text) - tail :]}"


def label(ax: Axes, *, title: object = None, x: object = None, y: object = None) -> None:
    """Write the title and the axis labels that are given."""
    if title is not None:
        ax.set_title(literal(title, 38, lines=2), fontsize=10.5, pad=14)  # room for a note
    if x is not None:
        ax.set_xlabel(literal(x, 42, lines=2), fontsize=10)
    if y is not None:
        ax.set_ylabel(literal(y, 32, lines=2), fontsize=10)


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object], width: int = 28) -> None:
    """Put names at 0, 1, 2... on an axis, slanted where they would run together."""
    texts = [literal(name, width) for name in names]
    named = ax.xaxis if axis == "x" else ax.yaxis
    named.set_ticks(range(len(texts)))
    # set_ticklabels would swap the warnings filters, which all threads share.
    named.set_major_formatter(FixedFormatter(texts))
    if axis == "x" and len(texts) * max(map(cell_len, texts), default=0) > 48:
        for text in named.get_ticklabels():
            text.set(rotation=40, ha="right", rotation_mode="anchor")


def short_ticks(ax: Axes, dtype: pl.DataType) -> None:
    """For an x axis of dates or numbers: ticks few and short enough not to run together."""
    if dtype.is_temporal():
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=dtype.is_integer()))


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    names: Iterable[object],
    title: object = None,
    **options: Any,
) -> None:
    """A legend that names every handle. `options` go to `Axes.legend`."""
    options = {"fontsize": 9, "title_fontsize": 9, "edgecolor": _GRID, **options}
    heading = None if title is None else literal(title, 28)
    # Names go in afterwards, since matplotlib may skip one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(handles), title=heading, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(literal(name, 28, lines=2))


def note(ax: Axes, text: str) -> None:
    """A small remark above the right corner, where it hides no data."""
    corner: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "bottom"}
    ax.text(1, 1.005, literal(text, 60), fontsize=8, color=GUIDE, **corner)


def sample_rows(count: int, limit: int = MAX_POINTS) -> Ints:
    """At most `limit` of `count` row numbers, ascending, and the same ones every time."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


def dots(count: int) -> dict[str, Any]:
    """Options for `Axes.scatter` that make points smaller and fainter as they crowd."""
    size, alpha = (26, 0.85) if count <= 100 else (14, 0.5) if count <= 1_000 else (8, 0.3)
    return {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": count > 1_000}
