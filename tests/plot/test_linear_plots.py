import io
from datetime import date, datetime, timedelta
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import nearwise as nw
from nearwise.plot import canvas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RESIDUAL_PLOTS = ["residuals", "residual_order", "residual_spread", "residual_histogram", "qq"]


def make(n=120, levels=("a", "b")):
    rng = np.random.default_rng(0)
    x, g = rng.uniform(1, 5, n), np.resize(levels, n)
    return {"x": x, "g": g, "y": np.exp(0.3 * x * (1 + (g == levels[1])) + rng.normal(0, 0.2, n))}


def points(ax):
    return np.asarray(ax.collections[0].get_offsets())


def test_each_panel_has_its_groups_rows_and_line():
    table = make()
    regression = nw.regress(table, "log(y) ~ x", by="g")
    for result in [regression, nw.correlation(table, "x", "log(y)", by="g")]:
        for ax, level in zip(nw.plot.scatter(result, ax=Figure()), "ab", strict=True):
            x, y = table["x"][table["g"] == level], np.log(table["y"][table["g"] == level])
            assert ax.get_title() == f"g = {level}"
            np.testing.assert_allclose(points(ax), np.c_[x, y])
            across, up = ax.lines[0].get_data()
            np.testing.assert_allclose(up, np.polyval(np.polyfit(x, y, 1), across))


def test_a_category_gets_a_line_per_level():
    result = nw.regress(make(), "y ~ g * x + I(x^2)")
    ax = nw.plot.scatter(result, ax=Figure())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
    across, up = ax.lines[1].get_data()
    np.testing.assert_allclose(
        up, result.predict({"x": across, "g": ["b"] * len(up)})["prediction"]
    )


def test_the_line_of_a_ratio_is_the_fitted_one():
    table = make() | {"z": np.linspace(1, 2, 120)}
    ax = nw.plot.scatter(nw.regress(table, "y ~ I(x / z)"), ax=Figure())
    across, up = ax.lines[0].get_data()
    expected = np.polyfit(table["x"] / table["z"], table["y"], 1)
    np.testing.assert_allclose(up, np.polyval(expected, across))


def test_residual_plots_show_the_residuals():
    table = make()
    result = nw.regress(table, "y ~ x")
    rows = result.rows
    for plot, options, expected in [
        (nw.plot.residuals, {}, rows["fitted", "residual"]),
        (nw.plot.residuals, {"against": "x"}, np.c_[table["x"], rows["residual"]]),
        (nw.plot.residual_order, {}, rows["row", "residual"]),
        (nw.plot.residual_spread, {}, np.c_[rows["fitted"], rows["residual"].abs()]),
    ]:
        np.testing.assert_allclose(points(plot(result, ax=Figure(), **options)), expected)
    np.testing.assert_allclose(
        points(nw.plot.qq(result, ax=Figure()))[:, 1], rows["residual"].sort()
    )
    assert nw.plot.residual_histogram(result, ax=Figure()).patches[0].get_data().values.sum() == 120
    titles = [ax.get_title() for ax in nw.plot.assumptions(result, ax=Figure())]
    assert [title.split(": ")[1] for title in titles] == result.assumptions["verdict"].to_list()


def test_whole_numbers_are_jittered_within_their_own_strips():
    table = make()
    table["x"] = 10 * table["x"].astype(int)
    result = nw.regress(table, "y ~ x")
    drawn, again = (points(nw.plot.residuals(result, "x", ax=Figure())) for _ in range(2))
    assert len(set(drawn[:, 0])) == 120
    assert 2 < np.abs(drawn[:, 0] - table["x"]).max() <= 3
    np.testing.assert_array_equal(drawn[:, 1], result.rows["residual"])
    np.testing.assert_array_equal(drawn, again)


def test_boxes_mark_each_groups_mean():
    table = make()
    means = nw.group_means(table, "y", "g")
    for result in [means, nw.regress(table, "y ~ g"), nw.regress(table, "y ~ x", by="g")]:
        ax = nw.plot.box(result, ax=Figure())
        diamonds = [line.get_ydata()[0] for line in ax.lines if line.get_marker() == "D"]
        assert diamonds == pytest.approx(means.table["mean"].to_list())


def test_large_tables_are_sampled_and_keep_their_outliers():
    table = make(100_000)
    table["y"][12_345] = 1e4
    result = nw.regress(table, "y ~ x")
    for plot in [nw.plot.scatter, nw.plot.residuals, nw.plot.residual_order, nw.plot.qq]:
        drawn = points(plot(result, ax=Figure()))
        assert len(drawn) <= canvas.MAX_POINTS + 100
        assert drawn[:, 1].max() > 9_000


def test_many_groups_are_bounded():
    table = make(400, levels=range(40))
    with pytest.warns(nw.NearwiseWarning, match="Only the 12 largest of 40 groups"):
        assert len(nw.plot.scatter(nw.correlation(table, "x", "y", by="g"), ax=Figure())) == 12
    assert len(nw.plot.box(nw.group_means(table, "y", "g"), ax=Figure()).get_xticks()) == 30


@pytest.mark.parametrize("start", [date(2024, 1, 1), datetime(2024, 1, 1, 12)])
def test_the_line_lies_over_dates(start):
    table = make() | {"x": [start + timedelta(i) for i in range(120)]}
    for result in [nw.regress(table, "y ~ x"), nw.correlation(table, "x", "y")]:
        ax = nw.plot.scatter(result, ax=Figure())
        np.testing.assert_allclose(ax.lines[0].get_xydata()[[0, -1], 0], points(ax)[[0, -1], 0])


@pytest.mark.parametrize("name", [*RESIDUAL_PLOTS, "scatter", "box", "assumptions"])
def test_an_exact_fit_is_drawn_in_a_new_figure(name):
    drawn = getattr(nw.plot, name)(nw.regress({"x": [1, 2, 3], "y": [2, 4, 6]}, "y ~ x"))
    figure = np.ravel(drawn)[0].figure
    figure.savefig(io.BytesIO(), dpi=30)
    assert all(ax.has_data() for ax in figure.axes)
    pyplot.close(figure)


@pytest.mark.parametrize("plot", ["scatter", "box"])
def test_names_and_levels_stay_text(plot):
    table = dict(zip(["x", "$g$", "$a_b$"], make(levels=("_a", r"$\b$")).values(), strict=True))
    figure, page = Figure(), io.StringIO()
    getattr(nw.plot, plot)(nw.regress(table, "`$a_b$` ~ x + `$g$`"), ax=figure)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(page, format="svg")
    texts = {node.text for node in ElementTree.fromstring(page.getvalue()).findall(".//{*}text")}
    assert {"$g$", "$a_b$", "_a", r"$\b$"} <= texts


def test_refusals():
    table = make()
    with pytest.raises(nw.NearwiseError, match=r"nw\.correlation or nw\.regress, not a DataFrame"):
        nw.plot.scatter(nw.correlate(table, "x", "y"))
    with pytest.raises(nw.NearwiseError, match="'g' is not a predictor"):
        nw.plot.residuals(nw.regress(table, "y ~ x"), "g")
    with pytest.raises(nw.NearwiseError, match="no predictor"):
        nw.plot.scatter(nw.regress(table, "y ~ 1"))
