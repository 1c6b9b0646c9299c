import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer.main
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.cli import app
from nearwise.tables import public_name

TRAIN = ("train", "plants.csv", "--target", "thrives")
HEAVY = ("sklearn", "lightgbm", "statsmodels", "scipy.stats", "pandas", "matplotlib", "jinja2")


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        (
            "--k 5:23:2 --score roc_auc --folds 5 --repeats 2 --test 0.3 --seed 4",
            {
                "k": range(5, 24, 2),
                "score": "roc_auc",
                "resampling": nw.CV(5, 2),
                "test": 0.3,
                "seed": 4,
            },
        ),
        (
            "--k 3,7 --bootstrap 4 --drop wat* --scale none --positive no --select one-se",
            {
                "k": [3, 7],
                "resampling": nw.Bootstrap(4),
                "recipe": nw.Recipe(drop="water", scale=None),
                "positive": "no",
                "select": "one-se",
            },
        ),
        (
            "--k 5 --leave-one-out --weights uniform,distance --classes yes=2 --threshold 0.4",
            {
                "k": 5,
                "resampling": nw.LeaveOneOut(),
                "weights": ["uniform", "distance"],
                "balance": nw.Balance({"yes": 2}, threshold=0.4),
            },
        ),
        (
            "--k 5 --no-resampling --test plants.csv --transform water=log",
            {
                "k": 5,
                "resampling": None,
                "test": "plants.csv",
                "recipe": nw.Recipe(transform={"water": "log"}),
            },
        ),
    ],
)
def test_the_command_gives_what_the_function_does(run, words, options):
    ours = json.loads(run(*TRAIN, *words.split(), "--json").stdout)
    model = nw.train("plants.csv", "thrives", **options)
    assert (ours["k"], ours["holdout"]["scores"]) == (model.k, model.holdout.scores)
    assert ours["tuning"] == model.tuning.to_dicts()
    assert [finding["code"] for finding in ours["findings"]] == [f.code for f in model.findings]


def test_train_predict_evaluate(run):
    assert "How it predicts" in run(*TRAIN, "--out", "plants.nw").stdout
    run("predict", "plants.nw", "plants.csv", "--out", "out.csv")
    predictions = nw.load("plants.nw").predict("plants.csv")
    assert_frame_equal(pl.read_csv("out.csv"), pl.read_csv("plants.csv").hstack(predictions))
    assert run("predict", "plants.nw", "plants.csv").stdout == Path("out.csv").read_text()
    as_json = json.loads(run("predict", "plants.nw", "plants.csv", "--json").stdout)
    assert as_json["predictions"] == predictions.to_dicts()
    evaluation = json.loads(run("evaluate", "plants.nw", "plants.csv", "--json").stdout)
    assert evaluation["findings"][0]["code"] == "seen_rows"


def test_a_second_round_of_predictions_overwrites_no_column(run):
    run(*TRAIN, "--out", "plants.nw")
    run("predict", "plants.nw", "plants.csv", "--out", "first.csv")
    result = run("predict", "plants.nw", "first.csv", "--out", "second.csv")
    assert "end in _2" in result.stderr
    assert pl.read_csv("second.csv").columns[-6::3] == ["prediction", "prediction_2"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train plants.csv --target thrive", "Did you mean 'thrives'?"),
        ("train absent.csv --target thrives", "absent.csv"),
        ("train plants.csv --target thrives --k 9:5", "--k cannot be '9:5'"),
        ("train plants.csv --target thrives --k five", "--k cannot be 'five'"),
        ("train plants.csv --target thrives --k 1:99999999999", "more than 10,000 values"),
        ("train plants.csv --target thrives --k 500", "k = 500 is more than the 108 rows"),
        ("train plants.csv --target thrives --folds 5 --bootstrap 9", "Give only one"),
        ("train plants.csv --target thrives --threads 0", "--threads"),
        ("predict plants.csv plants.csv", "not a nearwise model"),
    ],
)
def test_bad_input_exits_2_and_spares_the_output(run, words, message):
    Path("out.csv").write_text("precious")
    result = run(*words.split(), "--out", "out.csv", code=2)
    assert message in result.stderr
    assert (result.stdout, Path("out.csv").read_text()) == ("", "precious")


def test_an_output_never_replaces_an_input(run):
    before = Path("plants.csv").read_text()
    assert "would overwrite" in run(*TRAIN, "--out", "./plants.csv", code=2).stderr
    assert Path("plants.csv").read_text() == before


def test_labels_stay_text_in_the_terminal(run):
    labels = {"yes": "[bold]x", "no": "a\x1b[31mb"}
    pl.read_csv("plants.csv").with_columns(pl.col("thrives").replace(labels)).write_csv(
        "plants.csv"
    )
    summary = run(*TRAIN).stdout
    assert "'[bold]x'" in summary
    assert "'a\\x1b[31mb'" in summary


def test_demo_beats_guessing(run):
    assert json.loads(run("demo", "--json").stdout)["holdout"]["scores"]["kappa"] > 0.8


def test_every_verb_takes_json_and_every_option_has_help():
    for verb in typer.main.get_command(app).commands.values():
        assert verb.help
        assert any("--json" in option.opts for option in verb.params)
        assert all(option.help for option in verb.params)


def test_plain_training_and_any_prediction_load_no_heavy_library(run):
    run(*TRAIN, "--out", "auto.nw")
    script = f"""
import sys
from nearwise.cli import app
app({[*TRAIN, "--no-auto", "--out", "plants.nw"]}, standalone_mode=False)
app(["predict", "auto.nw", "plants.csv", "--out", "auto.csv"], standalone_mode=False)
app(["predict", "plants.nw", "plants.csv", "--out", "out.csv"], standalone_mode=False)
sys.exit(", ".join(name for name in {HEAVY} if name in sys.modules) or 0)
"""
    source = {"PYTHONPATH": str(Path(nw.__file__).parents[1])}
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | source
    )
    assert result.returncode == 0, result.stderr
    assert Path("out.csv").exists()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": np.arange(3, 20, 4), "weights": ["uniform", "gaussian"], "smooth": False, "seed": 2},
        {"k": [3, 9], "resampling": nw.Bootstrap(3), "test": "plants.csv", "positive": "no"},
        {"resampling": nw.CV(4, 2), "balance": nw.Balance({"yes": 2.0}, "water", "tune")},
        {"recipe": nw.Recipe(scale=None, transform="log", keywords={"soil": ["cl", "an"]})},
        {"k": 5, "resampling": None, "distance": "minkowski", "p": 3, "audit": False, "test": 0},
    ],
)
def test_the_recorded_call_and_command_repeat_the_run(run, options):
    model = nw.train("plants.csv", "thrives", **options)
    repeated = json.loads(run(*shlex.split(model.record.command)[1:], "--json").stdout)
    for again in (repeated, eval(model.record.call).to_dict()):
        assert again | {"record": None} == model.to_dict() | {"record": None}


def test_a_run_on_a_table_in_memory_has_a_call_but_no_command(run):
    record = nw.train(nw.read("plants.csv"), "thrives", k=[1, 3, 5, 7]).record
    assert (record.call, record.command) == ("nw.train(data, 'thrives', k=range(1, 8, 2))", None)


def test_a_recorded_url_keeps_no_secret():
    shown = public_name("http://me:pw@localhost:80/a.csv?token=1")
    assert shown == "http://localhost:80/a.csv?..."


def test_explain_one_row(run):
    run(*TRAIN, "--k", 5, "--out", "plants.nw")
    explain = ("explain", "plants.nw", "plants.csv", "--row")
    assert "Query 7: thrives is predicted as" in run(*explain, 7).stdout
    neighbors = json.loads(run(*explain, 7, "--show", 8, "--json").stdout)["neighbors"]
    assert (neighbors[0]["query"], neighbors[0]["row"]) == (7, 7)
    assert [row["weight"] for row in neighbors] == [0.2] * 5 + [0] * 3
    assert "no row 150: the table has 150 rows" in run(*explain, 150, code=2).stderr
