"""What the plots of correlations and regressions share. Each bounds what it draws."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from matplotlib import cbook, dates
from matplotlib.axes import Axes

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, suggestion, warn
from nearwise.formatting import joined, quoted
from nearwise.linear import Regression
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.selection import Subgroup
from nearwise.linear.variables import ModelVariable
from nearwise.plot import canvas

# One axes, or a list of them where there are groups or several panels.
Panels: TypeAlias = Axes | list[Axes]
Item = TypeVar("Item", LinearFit, Subgroup)

MAX_PANELS = 12
MAX_BOXES = 30
_EXTREMES = 25  # at each end of an axis, kept in every sample
_MAX_FLIERS = 150
_FUNCTION_NAMES = {
    "Regression": "nw.regress",
    "Correlation": "nw.correlation",
    "GroupMeans": "nw.group_means",
}


def check_result(result: object, plot: str, *kinds: type) -> None:
    if not isinstance(result, kinds):
        functions = joined([_FUNCTION_NAMES[kind.__name__] for kind in kinds], last="or")
        raise NearwiseError(
            f"nw.plot.{plot} draws the result of {functions}, not a {type(result).__name__}."
        )


def predictor(result: Regression, name: str | None) -> ModelVariable:
    """The predictor called `name`, or by default the first number, or else the first category."""
    variables, categories = result.formula.predictors, result.fits[0].design.levels
    if not variables:
        raise NearwiseError("This model has no predictor to plot against. Try nw.plot.box.")
    if name is None:
        return min(variables, key=lambda variable: variable in categories)
    known = {name: v for v in reversed(variables) for name in v.columns}
    known |= {text: v for v in variables for text in (str(v), v.name)}
    if name not in known:
        raise NearwiseError(f"{quoted(name)} is not a predictor. {suggestion(name, known)}")
    return known[name]


def largest(sizes: Sequence[int], limit: int) -> list[int]:
    """The places of the `limit` greatest sizes, in their given order."""
    return sorted(sorted(range(len(sizes)), key=lambda place: -sizes[place])[:limit])


def shown_groups(items: Sequence[Item], limit: int) -> list[Item]:
    if len(items) > limit:
        warn(
            f"Only the {limit} largest of {len(items):,} groups are drawn. "
            "Choose others with where (--where)."
        )
    return [items[place] for place in largest([len(_group(item)) for item in items], limit)]


def group_panels(
    items: Sequence[Item],
    ax: canvas.Canvas,
    draw: Callable[[Axes, Item], None],
    share: bool = False,
) -> Panels:
    """Draw each fit or group in a panel of its own."""
    shown = shown_groups(items, MAX_PANELS)
    panels = canvas.panels(len(shown), ax, share=share)
    for panel, item in zip(panels, shown, strict=True):
        draw(panel, item)
        canvas.label(panel, title=_group(item).title or None)
    return panels[0] if _group(items[0]).by is None else panels


def _group(item: LinearFit | Subgroup) -> Subgroup:
    return item.group if isinstance(item, LinearFit) else item


def positions(variable: ModelVariable, group: Subgroup) -> Any:
    """A variable as an axis takes it: numbers, or dates as dates."""
    if variable.expression.type == "date":
        return variable.values(group.columns).to_numpy()
    return variable.numbers(group)


def scatter_sample(ax: Axes, x: Any, y: Any, shades: Ints | None = None, remark: str = "") -> None:
    """A scatter of a bounded sample, which keeps the extremes so that no outlier is hidden."""
    rows = canvas.sample_rows(len(x))
    if len(rows) < len(x):
        cuts = [_EXTREMES, len(x) - _EXTREMES]
        orders = [np.argpartition(values, cuts) for values in (x, y)]
        ends = [end for order in orders for end in (order[: cuts[0]], order[cuts[1] :])]
        rows = np.unique(np.concatenate([rows, *ends]))
    color = canvas.MAIN if shades is None else [canvas.color(shade) for shade in shades[rows]]
    ax.scatter(x[rows], y[rows], color=color, **canvas.dots(len(rows)))
    if x.dtype.kind == "M":
        short = dates.ConciseDateFormatter(ax.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(short)
    sampled = f"{len(rows):,} of {len(x):,} rows" if len(rows) < len(x) else ""
    if text := "; ".join(filter(None, [remark, sampled])):
        canvas.note(ax, text)


def boxes(ax: Axes, values: Mapping[Any, Floats]) -> None:
    """A box for each of the largest groups, from all of its rows."""
    names = list(values)
    names = [names[place] for place in largest([len(v) for v in values.values()], MAX_BOXES)]
    ax.bxp(
        [_box_figures(values[name]) for name in names],
        positions=range(len(names)),
        widths=0.6,
        showmeans=True,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": (canvas.MAIN, 0.25), "edgecolor": canvas.MAIN},
        whiskerprops={"color": canvas.MAIN},
        capprops={"color": canvas.MAIN},
        medianprops={"color": canvas.MAIN, "linewidth": 2},
        meanprops={"marker": "D", "markersize": 5, "mfc": canvas.ACCENT, "mec": "white"},
        flierprops={"marker": ".", "mfc": canvas.GUIDE, "mec": "none", "alpha": 0.6},
    )
    ax.set_xlim(-0.6, len(names) - 0.4)
    ax.grid(False, axis="x")
    canvas.name_ticks(ax, "x", names)
    if len(names) < len(values):
        canvas.note(ax, f"the {len(names)} largest of {len(values):,} groups")


def _box_figures(values: Floats) -> dict[str, Any]:
    figures = cbook.boxplot_stats(values)[0]
    fliers = np.unique(figures["fliers"])
    spaced = np.linspace(0, len(fliers) - 1, min(len(fliers), _MAX_FLIERS)).round().astype(int)
    return {**figures, "fliers": fliers[spaced]}
