"""Figures as SVG that is the same whatever the user's settings, and leaves those settings alone.

matplotlib keeps its style in one global `rcParams`, and its warnings go through Python's global
filters. `rc_context` and `catch_warnings` would change both for every thread, so neither is used.
"""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from rich.cells import cell_len

_POINTS_AN_INCH = 72
_RASTER_DPI = 150
_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")  # either would blank the whole picture
_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
# The browser draws the text, so any script that the reader has a font for shows. The salt and the
# missing date make the same result give the same bytes.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "nearwise"}
# matplotlib remembers the first value that it reads of these, so it must read the user's.
_REMEMBERED = ("backend", "date.epoch")
_LOCK = threading.Lock()


@contextlib.contextmanager
def default_style() -> Iterator[None]:
    """Let this thread read matplotlib's default settings, while others read and set the user's."""
    with _LOCK:
        original = type(matplotlib.rcParams)
        _ThreadDefaults.thread = threading.get_ident()
        try:
            matplotlib.rcParams.__class__ = _ThreadDefaults
            yield
        finally:
            matplotlib.rcParams.__class__ = original


class _ThreadDefaults(matplotlib.RcParams):
    """Holds the user's values untouched, and answers one thread with the defaults instead."""

    thread: int | None = None

    def __getitem__(self, key: Any) -> Any:
        drawing = self is matplotlib.rcParams and threading.get_ident() == self.thread
        if not drawing or key in _REMEMBERED:
            return super().__getitem__(key)
        return _SETTINGS[key] if key in _SETTINGS else matplotlib.rcParamsDefault[key]


def render(figure: Figure) -> str:
    """The figure as an SVG document. Call it under `default_style`."""
    return _Canvas(figure).document().translate(_NOT_XML)


class _Canvas(FigureCanvasSVG):
    """What `savefig` does, with `_Renderer` in place of matplotlib's."""

    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        figure.set_dpi(_POINTS_AN_INCH)
        self._text = io.StringIO()
        width, height = figure.get_size_inches()
        points = (width * _POINTS_AN_INCH, height * _POINTS_AN_INCH)
        vector = _Renderer(*points, self._text, image_dpi=_RASTER_DPI, metadata=_METADATA)
        self._renderer: Any = MixedModeRenderer(figure, width, height, _RASTER_DPI, vector)

    def get_renderer(self) -> Any:
        """The layout asks for this, to measure text."""
        return self._renderer

    def document(self) -> str:
        self.figure.draw(self._renderer)
        self._renderer.finalize()
        return self._text.getvalue()


class _Renderer(RendererSVG):
    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        """Measure a letter that the font lacks as a stand-in, where matplotlib would warn."""
        font = font_manager.get_font(font_manager.findfont(prop))
        measured = "".join(c if font.get_char_index(ord(c)) else "n" * cell_len(c) for c in s)
        return RendererSVG.get_text_width_height_descent(self, measured, prop, ismath)
