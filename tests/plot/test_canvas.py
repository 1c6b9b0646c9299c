import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

from nearwise import NearwiseError
from nearwise.plot import canvas


def drawn_text(figure):
    """The strings that reach the page. Typeset mathematics arrives in pieces."""
    page = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(page, format="svg")
    return [node.text for node in ElementTree.fromstring(page.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("parse_math", [True, False])
@pytest.mark.parametrize("name", ["$a_b$", r"$\bad{$", r"a\$b$", "_x", "<script>", "=1+1"])
def test_users_text_is_drawn_as_it_is(name, parse_math):
    with matplotlib.rc_context({"text.parse_math": parse_math}):
        figure = Figure()
        ax = canvas.axes(figure)
        canvas.label(ax, title=name, x=name, y=name)
        canvas.name_ticks(ax, "x", [name])
        canvas.name_ticks(ax, "y", [name])
        canvas.legend(ax, ax.plot([0, 1]), [name], title=name)
        canvas.note(ax, name)
        assert drawn_text(figure).count(name) == 8


def test_long_names_are_bounded_and_stay_distinct():
    first, second = (canvas.literal("x" * 500 + end, 20, lines=2) for end in "12")
    assert first != second
    assert [len(line) for line in first.split("\n")] == [20, 20]


def test_given_axes_are_used_and_too_few_are_refused():
    given = Figure().subplots(2, 2)
    assert canvas.panels(3, given) == list(given.flat)[:3]
    with pytest.raises(NearwiseError, match="has 5 panels, and ax holds 4"):
        canvas.panels(5, given)
    with pytest.raises(NearwiseError, match="not str"):
        canvas.axes("left")


def test_a_given_figure_needs_no_pyplot_and_no_settings_change():
    program = """
import io, sys, matplotlib, matplotlib.figure
before = matplotlib.rcParams.copy()
from nearwise.plot import canvas
figure = matplotlib.figure.Figure()
assert len(canvas.panels(5, figure, share=True)) == len(figure.axes) == 5
figure.savefig(io.BytesIO())
assert "matplotlib.pyplot" not in sys.modules
assert dict.__eq__(before, matplotlib.rcParams)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_samples_are_bounded_and_repeatable():
    rows = canvas.sample_rows(10**6)
    assert len(set(rows)) == canvas.MAX_POINTS
    assert (rows == canvas.sample_rows(10**6)).all()
    assert canvas.sample_rows(3).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("letter", "rotation"), [("a", 0), ("鳥", 40)])
def test_wide_letters_count_double_where_ticks_would_run_together(letter, rotation):
    ax = Figure().add_subplot()
    canvas.name_ticks(ax, "x", [letter * 10] * 3)
    assert ax.get_xticklabels()[0].get_rotation() == rotation
