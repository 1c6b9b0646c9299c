"""Plots as images inside the page."""

import base64
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from nearwise.errors import NearwiseError, collected_warnings
from nearwise.pages import svg
from nearwise.pages.content import Picture

HALF, WHOLE = (4.4, 3.7), (6.6, 4.2)  # inches; two halves fit side by side
BARS = 5.6  # the width of a plot with names down its side, which a phone can still read
_PIXELS_AN_INCH = 96


def picture(
    plot: Callable[..., object],
    *arguments: Any,
    caption: str,
    panel: tuple[float, float] = HALF,
) -> Picture | None:
    """A plot with each panel of the given size, or None where it does not apply to the result.

    What the plot warns of, such as groups left out, joins the caption.
    """
    with svg.default_style(), collected_warnings() as notes:
        figure = Figure(layout="constrained")
        try:
            plot(*arguments, ax=figure)
        except NearwiseError:
            return None
        grid = figure.axes[0].get_gridspec()
        assert grid is not None
        width, height = grid.ncols * panel[0], grid.nrows * panel[1]
        figure.set_size_inches(width, height)
        image = svg.render(figure)
    # An SVG in an img element can run nothing and load nothing.
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
    caption = " ".join([caption, *dict.fromkeys(notes)])
    name = f"Plot: {plot.__name__.replace('_', ' ')}"
    return Picture(
        name, source, caption, round(width * _PIXELS_AN_INCH), round(height * _PIXELS_AN_INCH)
    )
