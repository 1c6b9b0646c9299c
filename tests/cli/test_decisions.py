"""Costs, thresholds, segments and new columns from the command line, against the library."""

import json
import shlex

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw

TRAIN = ("train", "plants.csv", "--target", "thrives")
pytestmark = pytest.mark.filterwarnings("ignore:These are rows that the model was trained on")


def test_a_costed_run_writes_its_tables_and_repeats_itself(run):
    options = (
        "--costs",
        "yes=4",
        "--derive",
        "dry=greatest(height, 40) / water",
        "--where",
        "water > 2",
    )
    files = (
        "--predictions",
        "test.csv",
        "--out-of-fold",
        "folds.parquet",
        "--thresholds",
        "cuts.csv",
    )
    shown = json.loads(run(*TRAIN, *options, *files, "--out", "plants.nw", "--json").stdout)
    model = nw.train(
        "plants.csv",
        "thrives",
        where="water > 2",
        recipe=nw.Recipe(derive={"dry": "greatest(height, 40) / water"}),
        balance=nw.Balance(costs={"yes": 4}),
    )
    assert shown["costs"] == {"no": 1, "yes": 4}
    assert shown["holdout"]["scores"]["cost"] == model.holdout.scores["cost"]
    assert shown["holdout"]["predictions"] == model.holdout.predictions.to_dicts()
    assert shown["out_of_fold"] == model.out_of_fold.to_dicts()
    assert shown["thresholds"] == model.thresholds().to_dicts()
    assert_frame_equal(pl.read_csv("test.csv"), model.holdout.predictions)
    assert_frame_equal(pl.read_parquet("folds.parquet"), model.out_of_fold)
    assert_frame_equal(pl.read_csv("cuts.csv"), model.thresholds())
    assert json.loads(run(*shlex.split(shown["record"]["command"])[1:], "--json").stdout) == shown


def test_predict_and_evaluate_take_a_threshold(run):
    run(*TRAIN, "--k", 9, "--out", "plants.nw")
    model, given = nw.load("plants.nw"), ("plants.nw", "plants.csv", "--threshold", 0.2)
    expected = model.predict("plants.csv", threshold=0.2, top=1)
    shown = json.loads(run("predict", *given, "--top", 1, "--json").stdout)
    assert shown["predictions"] == expected.to_dicts()
    run("predict", *given, "--top", 1, "--out", "out.csv")
    assert_frame_equal(pl.read_csv("out.csv")[expected.columns], expected)

    shown = json.loads(run("evaluate", *given, "--by", "soil", "--json").stdout)
    table = pl.read_csv("plants.csv")
    right = (expected["prediction"] == table["thrives"]).filter(table["soil"] == "sand")
    assert shown["segments"][1]["accuracy"] == pytest.approx(right.mean())
    text = run("evaluate", *given, "--by", "soil", "--predictions", "rows.csv").stdout
    assert "Scores by 'soil'" in text
    assert pl.read_csv("rows.csv")["prediction"].equals(expected["prediction"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--costs", "10"), "--costs bad=10"),
        (("--costs", "yes=lots"), "each above 0"),
        (("--where", "soil = 'loam'"), "matches none"),
        (("--derive", "hint=thrives = 'yes'"), "from the target"),
        (("--test", 0, "--predictions", "rows.csv"), "has none"),
        (("--k", 3, "--no-resampling", "--thresholds", "cuts.csv"), "come from resampling"),
    ],
)
def test_bad_options_are_refused(run, words, message):
    assert message in " ".join(run(*TRAIN, *words, code=2).stderr.split())
