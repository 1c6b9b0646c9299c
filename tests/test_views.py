import datetime
import json

import numpy as np
import polars as pl

from nearwise.views import Bullet, Section, TextTable, as_html, as_text, plain

HOSTILE = "<script>alert(1)</script>\x1b[2J"
SECTIONS = [Section(HOSTILE, [HOSTILE, Bullet(HOSTILE), TextTable([HOSTILE], [[HOSTILE]])])]


def test_control_characters_never_reach_a_terminal():
    assert as_text(SECTIONS).count("<script>alert(1)</script>\\x1b[2J") == 5


def test_markup_stays_text_in_html():
    page = as_html(SECTIONS)
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 5


def test_wide_characters_line_up():
    lines = as_text(
        [Section("", [TextTable(["a", "n"], [["東京", "1"], ["Rome", "22"]])])]
    ).splitlines()
    assert lines == ["  a      n", "  東京   1", "  Rome  22"]


def test_plain_values_are_strict_json():
    table = pl.DataFrame({"day": [datetime.date(2024, 1, 31)], "x": [float("nan")]})
    text = json.dumps(plain({"table": table, "array": np.array([np.inf, 1])}), allow_nan=False)
    assert json.loads(text) == {"table": [{"day": "2024-01-31", "x": None}], "array": [None, 1]}
