"""Reports and plots on several threads equal those made alone, and change no global state."""

import io
import re
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import polars as pl
import pytest
from awkward import blobs, houses
from matplotlib import pyplot
from matplotlib.figure import Figure

import nearwise as nw
from nearwise.errors import collected_warnings, warn
from nearwise.pages import svg
from nearwise.pages.pictures import picture

USERS_STYLE = {"font.size": 30.0, "axes.facecolor": "black", "svg.fonttype": "path"}


def shapes(document):
    """The document with its coordinates rounded to whole points, and its ids left out."""
    text = re.sub(r"[a-z]+[0-9a-f]{10}\b", "id", document)
    return re.sub(r"-?\d+\.\d+", lambda number: f"{float(number[0]):z.0f}", text).splitlines()


@pytest.fixture(scope="module")
def model():
    return nw.train(blobs(["健康", "枯れ"], 120, spread=0.6), "y", k=[1, 5, 45], audit=False)


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("frequent_switches")
def test_reports_on_threads_equal_those_made_alone(model, tmp_path):
    results = [model.explain(blobs("ab", 2)), nw.correlation(houses(), "area", "price")] * 2

    def page(number):
        return nw.report(results[number], tmp_path / f"{number}.html").read_bytes()

    alone = [page(0), page(1)] * 2
    with matplotlib.rc_context(USERS_STYLE), ThreadPoolExecutor(4) as pool:
        before = dict(matplotlib.rcParams.copy().find_all("^(?!backend$)")), warnings.filters[:]
        assert list(pool.map(page, range(4))) == alone
        assert (dict(matplotlib.rcParams.find_all("^(?!backend$)")), warnings.filters) == before
    assert type(matplotlib.rcParams) is matplotlib.RcParams


def test_a_report_sets_no_rcparam_and_gives_no_warning(model, tmp_path, monkeypatch):
    written = []
    with matplotlib.rc_context(USERS_STYLE), monkeypatch.context() as patch:
        patch.setattr(matplotlib.RcParams, "__setitem__", lambda _, key, __: written.append(key))
        with warnings.catch_warnings(action="error", category=UserWarning):
            nw.report(model, tmp_path / "page.html")
    assert written == []


def test_plots_never_swap_the_warnings_filters(model, monkeypatch):
    plots = [nw.plot.confusion, nw.plot.tuning, nw.plot.roc, nw.plot.neighborhood]
    for plot in plots:  # matplotlib's own imports may use them
        picture(plot, model, caption="")
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")
        assert all(picture(plot, model, caption="") for plot in plots)


def test_other_threads_keep_their_style_and_warnings_while_a_picture_is_drawn(model):
    def users_plot():
        figure, pixels = Figure(), io.BytesIO()
        nw.plot.tuning(model, ax=figure)
        figure.savefig(pixels, format="raw")
        return pixels.getvalue()

    def meanwhile():
        assert users_plot() == alone
        matplotlib.rcParams["lines.linewidth"] = 7
        with pytest.warns(nw.NearwiseWarning, match="the user's"):
            warn("the user's")

    def interrupted(ax):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(meanwhile).result()
        warn("Its own.")
        nw.plot.tuning(model, ax=ax)

    with matplotlib.rc_context(USERS_STYLE | {"font.size": 12}):
        alone = users_plot()
        drawn = picture(interrupted, caption="A plot.")
        assert matplotlib.rcParams["lines.linewidth"] == 7
    assert drawn.caption == "A plot. Its own."
    assert drawn.source == picture(nw.plot.tuning, model, caption="").source


def test_a_picture_is_what_matplotlib_itself_would_save(model):
    def figure():
        drawn = Figure(layout="constrained")
        nw.plot.tuning(model, ax=drawn).scatter([2, 3], [0.5, 0.6], rasterized=True)
        return drawn

    with matplotlib.rc_context(USERS_STYLE), svg.default_style():
        ours = svg.render(figure())
    with matplotlib.style.context(
        ["default", {"svg.fonttype": "none", "svg.hashsalt": "nearwise"}]
    ):
        saved, metadata = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure().savefig(saved, format="svg", dpi=150, metadata=metadata)
    assert shapes(ours) == shapes(saved.getvalue())


def test_a_failure_restores_the_users_style():
    with matplotlib.rc_context(USERS_STYLE):
        with pytest.raises(ZeroDivisionError), svg.default_style():
            _ = 1 / (matplotlib.rcParams["font.size"] - matplotlib.rcParamsDefault["font.size"])
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.usefixtures("frequent_switches")
def test_each_thread_gets_a_figure_of_its_own():
    pyplot.switch_backend("agg")
    matrix, start = nw.confusion(pl.Series([0, 1]), pl.Series([0, 1])), threading.Barrier(8)

    def draw(_):
        start.wait()
        return nw.plot.confusion(matrix).figure

    with ThreadPoolExecutor(8) as pool:
        figures = list(pool.map(draw, range(8)))
    assert len({figure.number for figure in figures}) == 8
    pyplot.close("all")


def test_collected_warnings_nest():
    with collected_warnings() as outer:
        with collected_warnings() as inner:
            warn("first")
        warn("second")
    assert (inner, outer) == (["first"], ["second"])
