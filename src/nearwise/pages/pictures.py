"""Plots as images inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from nearwise.errors import NearwiseError, NearwiseWarning
from nearwise.pages.outline import Picture

HALF, WHOLE = (4.4, 3.7), (6.6, 4.2)  # inches; two halves fit side by side
_PIXELS_AN_INCH = 96
# The browser draws the text, so any script that the reader has a font for shows. The salt and the
# missing date make the same result give the same bytes.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "nearwise"}]
_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")  # either would blank the whole picture
_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


def picture(
    plot: Callable[..., object],
    *arguments: Any,
    caption: str,
    panel: tuple[float, float] = HALF,
) -> Picture | None:
    """A plot with each panel of the given size, or None where it does not apply to the result.

    What the plot warns of, such as groups left out, joins the caption.
    """
    with matplotlib.style.context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure(layout="constrained")
        try:
            plot(*arguments, ax=figure)
        except NearwiseError:
            return None
        grid = figure.axes[0].get_gridspec()
        assert grid is not None
        width, height = grid.ncols * panel[0], grid.nrows * panel[1]
        figure.set_size_inches(width, height)
        source = _data_url(figure)
    notes = [str(each.message) for each in caught if issubclass(each.category, NearwiseWarning)]
    caption = " ".join([caption, *dict.fromkeys(notes)])
    name = f"Plot: {plot.__name__.replace('_', ' ')}"
    return Picture(
        name, source, caption, round(width * _PIXELS_AN_INCH), round(height * _PIXELS_AN_INCH)
    )


def _data_url(figure: Figure) -> str:
    """An SVG in an img element can run nothing and load nothing."""
    svg = io.StringIO()
    figure.savefig(svg, format="svg", dpi=150, metadata=_METADATA)
    encoded = base64.b64encode(svg.getvalue().translate(_NOT_XML).encode())
    return f"data:image/svg+xml;base64,{encoded.decode()}"
