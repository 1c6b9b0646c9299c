"""The examples in the README and the docs run, and print what the page shows.

A page's blocks run in order, in one folder and one namespace. A `text` block is what the block
before it prints, with `...` for anything left out. Spacing and line breaks are not compared.
"""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# What is not run: other languages; commands other than nearwise, such as make, pip and dask; and
# whatever needs a running scheduler, which tests/cluster covers.
NEEDS_A_SCHEDULER = re.compile(r"--scheduler|\bclient\b")


@pytest.fixture(scope="module")
def files(shared, tmp_path_factory):
    """The files that the pages name. Long tables are thinned, as no page shows their output."""
    folder, data = tmp_path_factory.mktemp("files"), shared / "data"
    shutil.copy(data / "messy/titanic3.xls", folder)
    nw.read(folder / "titanic3.xls").drop("survived").head(20).write_csv(folder / "passengers.csv")
    shutil.copy(data / "messy/penguins.csv", folder)
    pl.read_csv(data / "course/pinot.csv").gather_every(12).write_csv(folder / "pinot.csv")
    nw.read(data / "course/wine.csv").gather_every(40).write_csv(folder / "wine.csv")
    telco = nw.read(data / "messy/telco_churn.csv")
    telco.head(3000).write_csv(folder / "churn.csv")
    telco.tail(300).write_csv(folder / "last_month.csv")
    new = telco.tail(50).drop("Churn")
    new.write_csv(folder / "new.csv")
    (folder / "customers").mkdir()
    new.write_parquet(folder / "customers/0.parquet")
    (folder / "export.csv").write_text("Sales\nby month\nmonth;amount\n1;2,5\n2;-999\n")
    nw.train(folder / "churn.csv", "Churn", k=9, audit=False).save(folder / "churn.nw")
    return folder


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if not NEEDS_A_SCHEDULER.search(code):
            exec(code, namespace)
    return printed.getvalue()


def run_commands(code):
    printed = ""
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("nearwise ") and not NEEDS_A_SCHEDULER.search(line):
            words = shlex.split(line, comments=True)[1:]
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            printed += result.stdout
    return printed


def matches(shown, printed):
    parts = [" ".join(part.split()) for part in shown.split("...")]
    return re.fullmatch(".*".join(map(re.escape, parts)), " ".join(printed.split())) is not None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, request):
    if page.name not in ("tutorial.md", "CONTRIBUTING.md"):  # which must need no file
        shutil.copytree(request.getfixturevalue("files"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    namespace, printed = {"__name__": "__main__"}, ""
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            printed = run_python(code, namespace)
        elif language in ("sh", ""):
            printed = run_commands(code)
        elif language == "text":
            assert matches(code, printed), f"The page shows:\n{code}\nIt prints:\n{printed}"


def test_shown_output_must_match_but_for_what_is_left_out():
    assert matches("a\n...\nd\n", "a\nb\nc\nd\n")
    assert matches("kappa ... on 36 rows\n", "kappa 0.81 on\n36 rows\n")
    assert not matches("kappa ... on 36 rows\n", "kappa 0.81 on 37 rows\n")
    assert not matches("a\nd\n", "a\nb\nd\n")
    assert not matches("kappa 0.8\n", "kappa 0.81\n")
