"""Names, outputs and surroundings that a verb could trip over."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import nearwise as nw
from nearwise.runtime.threads import thread_count


def rewrite(names, **columns):
    Path("odd.csv").write_text(
        pl.read_csv("plants.csv").with_columns(**columns).write_csv().replace(*names, 1), "utf-8"
    )


@pytest.mark.parametrize("name", ["*", "^x.*$"])
@pytest.mark.parametrize("column", ["height", "soil", "thrives"])
def test_a_name_that_looks_like_a_pattern_is_one_column(run, name, column):
    rewrite((column, name))

    def results(file, name):
        target, term = (name if column == old else old for old in ("thrives", "height"))
        trained = run("train", file, "--target", target, "--k", 5, "--out", "m.nw", "--json")
        audited = run("audit", file, "--target", target, "--k", 5, "--json")
        fitted = run("regress", file, f"water ~ `{term}`", "--json")
        described = run("describe", file, "--target", target, "--json")
        return (
            json.loads(trained.stdout)["holdout"]["scores"],
            run("predict", "m.nw", file).stdout.splitlines()[1:],
            json.loads(audited.stdout)["full"],
            [row["estimate"] for row in json.loads(fitted.stdout)["terms"]],
            [row["role"] for row in json.loads(described.stdout)["columns"]],
        )

    assert results("odd.csv", name) == results("plants.csv", column)


@pytest.mark.parametrize("out", ["p.csv", "p.xlsx"])
def test_label_sets_are_written_as_json(run, out):
    run("train", "plants.csv", "--target", "thrives", "--out", "m.nw")
    run("predict", "m.nw", "plants.csv", "--level", 0.9, "--out", out)
    expected = nw.load("m.nw").predict("plants.csv", level=0.9)["labels"].to_list()
    assert list(map(json.loads, nw.read(out)["labels"])) == expected


def test_a_remedy_is_not_cut_between_an_option_and_its_value(run):
    for length in range(1, 60, 7):
        name = "g" * length
        rewrite(("gift", name), gift=pl.col("thrives"))
        assert f"--drop={name}" in run("audit", "odd.csv", "--target", "thrives", "--k", 5).stdout


def test_pictures_leave_any_script_to_the_browsers_fonts(run):
    rewrite(("", ""), thrives=pl.col("thrives").replace({"yes": "健康", "no": "枯れ"}))
    said = run("train", "odd.csv", "--target", "thrives", "--report", "r.html").stderr
    pictures = re.findall(r"base64,([^\"]+)", Path("r.html").read_text("utf-8"))
    assert any(">健康</text>" in base64.b64decode(each).decode() for each in pictures)
    assert "Glyph" not in said


def test_a_home_that_cannot_be_written_costs_no_warning(run):
    hidden = ("MPLCONFIGDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["HOME"] = str(Path("plants.csv").resolve())  # not even root can make folders there
    environment["PYTHONPATH"] = str(Path(nw.__file__).parents[1])
    words = ["-m", "nearwise", "correlate", "plants.csv", "height", "water", "--report", "r.html"]
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    assert done.stderr == "Wrote the report to r.html\n"


def test_the_thread_count_lasts_only_as_long_as_the_command(run, monkeypatch):
    before, during = thread_count(), []
    monkeypatch.setattr("nearwise.cli.terminal.show_json", lambda _: during.append(thread_count()))
    run("audit", "plants.csv", "--target", "thrives", "--k", 5, "--json", "--threads", before + 1)
    assert (during, thread_count()) == ([before + 1], before)
