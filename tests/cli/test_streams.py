"""The command as a real process, with a terminal, a full disk or a closed pipe for its output."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import typer

import nearwise as nw
from nearwise.cli import main

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a pty")

COMMAND = [sys.executable, "-m", "nearwise"]
CELL = 'a\x1b]0;title\x07\x9b2J\r"b"\nc\u202e'
SHOWN = r'"a\x1b]0;title\x07\x9b2J\r""b""\nc\u202e"'


@pytest.fixture
def files(run):
    """A model, and a table with control characters in a header, a label and a cell."""
    table = pl.read_csv("plants.csv").rename({"water": "w\x1b[2J"})
    table = table.with_columns(pl.col("thrives").replace("yes", "y\x1b[31m"), note=pl.lit(CELL))
    table.write_csv("odd.csv")
    table.head(60).write_csv("some.csv")
    run("train", "some.csv", "--target", "thrives", "--k", 5, "--no-audit", "--out", "m.nw")


def on_a_terminal(*words):
    import pty

    screen, device = pty.openpty()
    # On a dumb terminal the command itself uses no color, so any escape came from the data.
    environment = os.environ | {"TERM": "dumb"}
    process = subprocess.Popen([*COMMAND, *words], stdout=device, stderr=device, env=environment)
    os.close(device)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while piece := os.read(screen, 65536):
            shown += piece
    os.close(screen)
    return process.wait(), shown.decode().replace("\r\n", "\n")


@linux_only
@pytest.mark.usefixtures("files")
def test_predict_escapes_cells_on_a_terminal_and_nowhere_else():
    code, shown = on_a_terminal("predict", "m.nw", "odd.csv")
    assert code == 0
    assert shown.replace("\n", "").isprintable()
    assert shown.count(SHOWN) == 150
    assert r"w\x1b[2J" in shown

    piped = subprocess.run([*COMMAND, "predict", "m.nw", "odd.csv"], capture_output=True).stdout
    assert pl.read_csv(io.BytesIO(piped))["note"].to_list() == [CELL] * 150
    nw.load("m.nw").predict_to("odd.csv", "out.csv")
    assert Path("out.csv").read_bytes() == piped


@linux_only
@pytest.mark.usefixtures("files")
def test_a_terminal_is_refused_as_an_output_file():
    code, shown = on_a_terminal("predict", "m.nw", "odd.csv", "--out", "/dev/stdout")
    assert (code, shown) == (2, "Error: '/dev/stdout' is a terminal. Name a file to write.\n")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_no_verb_or_message_prints_a_control_character(run, as_json):
    for code, *words in [
        (0, "describe", "odd.csv"),
        (0, "train", "odd.csv", "--target", "thrives", "--k", 5, "--report", "\x1b[2J.html"),
        (0, "explain", "m.nw", "odd.csv"),
        (0, "evaluate", "m.nw", "odd.csv"),
        (0, "audit", "odd.csv", "--target", "thrives", "--k", 5),
        (0, "correlate", "odd.csv", "height", "`w\x1b[2J`", "--by", "thrives"),
        (0, "regress", "odd.csv", "height ~ thrives + `w\x1b[2J`"),
        (2, "train", "odd.csv", "--target", "w[2J"),
        (2, "predict", "m.nw", "plants.csv"),
    ]:
        result = run(*words, *as_json, code=code)
        assert (result.stdout + result.stderr).replace("\n", "").isprintable(), words


def test_errors_warnings_and_findings_are_safe_to_print():
    assert str(nw.NearwiseError("a\x1b[2J\nb")) == "a\\x1b[2J\nb"
    assert str(nw.Finding("code", (), "a\x1b[2J")) == "a\\x1b[2J"
    with pytest.warns(nw.NearwiseWarning, match=r"a\\x1b"):
        nw.errors.warn("a\x1b[2J")


@linux_only
@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("words", ["predict m.nw odd.csv", "describe odd.csv", "--help"])
def test_a_full_disk_is_one_message(words):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *words.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.decode() == (
        "Error: Cannot write to standard output: No space left on device. Send it somewhere else.\n"
    )


@linux_only
@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("errors_too", [False, True])
def test_a_closed_pipe_is_one_message(errors_too):
    reader, writer = os.pipe()
    os.close(reader)
    errors = writer if errors_too else subprocess.PIPE
    done = subprocess.run([*COMMAND, "predict", "m.nw", "odd.csv"], stdout=writer, stderr=errors)
    os.close(writer)
    assert done.returncode == 1
    said = b"Error: Standard output was closed before the whole result was written.\n"
    assert errors_too or done.stderr == said


def test_patterns_are_not_expanded_to_files_on_windows(monkeypatch):
    """typer expands them only on Windows, so this checks that it is told not to."""
    given = {}
    monkeypatch.setattr(typer.core.TyperGroup, "main", lambda _, **options: given.update(options))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("atexit.register", lambda _: None)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
    main()
    assert given["windows_expand_args"] is False


def test_garbage_is_collected_in_long_work_but_not_at_start_up_or_exit():
    script = """
import atexit, gc, time, typer
from nearwise.cli import main

def long_work(*_, **__):
    print(gc.isenabled())
    while not gc.isenabled():
        time.sleep(0.01)

assert gc.isenabled()
typer.core.TyperGroup.main = long_work
atexit.register(lambda: print(gc.get_freeze_count() > 10_000))
main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert done.stdout.split() == [b"False", b"True"], done.stderr
