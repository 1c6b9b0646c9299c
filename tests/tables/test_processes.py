"""A forked child answers or refuses, and reading changes nothing for the rest of a program."""

import csv
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import rdata

import nearwise as nw

# Each parent is a fresh process, since this one has used polars. An alarm ends a child that hangs.
PROGRAM = """
import os, signal, sys, threading
{parent}
if os.fork() == 0:
    signal.alarm(60)
    {child}
    import nearwise as nw
    from nearwise import tables
    path, schema = sys.argv[1], dict(a="integer")
    for call in (
        lambda: nw.read(path),
        lambda: tables.read_as(dict(a="1"), schema),
        lambda: list(tables.read_batches(path, schema)),
        lambda: tables.write_table([], path + ".parquet"),
    ):
        try:
            call()
            print("answered")
        except nw.NearwiseError as error:
            print("refused" if "spawn" in str(error) and "--preload" in str(error) else error)
    sys.exit()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
POLARS_ALONE = "import polars as pl; pl.read_csv(sys.argv[1])"
READ = "import nearwise as nw; nw.read(sys.argv[1])"
MANY_THREADS = (
    "[threading.Thread(target=signal.pause, daemon=True).start() for _ in range(os.cpu_count())]"
)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux records a fork")


@needs_fork
@pytest.mark.parametrize(
    ("parent", "child", "outcome"),
    [
        ("", "", "answered"),
        ("from nearwise import read, train, load", MANY_THREADS, "answered"),
        (READ, "", "refused"),
        (READ, MANY_THREADS, "refused"),
        (f"import nearwise.tables; {POLARS_ALONE}", "", "refused"),
        pytest.param(POLARS_ALONE, "", "refused", marks=needs_linux),
    ],
    ids=["idle", "imported", "read", "threaded child", "polars alone", "imported in the child"],
)
def test_a_forked_child_answers_or_refuses(save, parent, child, outcome):
    program = PROGRAM.format(parent=parent, child=child)
    command = [sys.executable, "-c", program, save("a,b\n1,x\n2,y\n")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout.split()) == (0, [outcome] * 4), result.stderr


@needs_fork
def test_a_model_that_was_loaded_before_the_fork_refuses_to_predict(tmp_path):
    table = {"x": range(20), "kind": ["a", "b"] * 10, "y": ["lo"] * 10 + ["hi"] * 10}
    nw.train(table, "y", k=1, test=0, resampling=None, audit=False).save(tmp_path / "model.nw")
    program = """
import multiprocessing, sys
import nearwise as nw
model = nw.load(sys.argv[1])
def predict(): return model.predict(dict(x=1, kind="a"))
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(predict).get(60)
"""
    command = [sys.executable, "-c", program, tmp_path / "model.nw"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "NearwiseError: This process was forked" in result.stderr


@needs_fork
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_remedy_works(save, method):
    program = f"""
import multiprocessing, sys
{READ}
with multiprocessing.get_context("{method}").Pool(1) as pool:
    print(pool.apply_async(nw.read, [sys.argv[1]]).get(60).rows())
"""
    command = [sys.executable, "-c", program, save("a,b\n1,x\n")]
    assert subprocess.check_output(command, text=True, timeout=120).strip() == "[(1, 'x')]"


def test_a_long_cell_leaves_the_csv_modules_limit_alone(save):
    limit = csv.field_size_limit()
    assert limit < 200_000
    assert nw.read(save("a,b\n" + "x" * 200_000 + ",1\n"))["a"][0] == "x" * 200_000
    assert csv.field_size_limit() == limit


def test_an_unknown_r_class_needs_no_warning_filter(tmp_path, monkeypatch):
    frame = rdata.conversion.convert_python_to_r_data(pd.DataFrame({"x": [1.5, 2.5]}))
    classes = rdata.conversion.convert_python_to_r_object(np.array(["tbl_df", "data.frame"]))
    attribute = frame.object.attributes
    while attribute.tag.value.value != b"class":
        attribute = attribute.value[1]
    attribute.value = (classes, attribute.value[1])
    rdata.unparser.unparse_file(path := tmp_path / "tibble.rds", frame)
    with pytest.warns(UserWarning, match="tbl_df"):
        rdata.read_rds(path)
    with monkeypatch.context() as patch:
        patch.setattr(warnings, "warn", lambda text, **_: pytest.fail(text))
        assert nw.read(path).rows() == [(1.5,), (2.5,)]
