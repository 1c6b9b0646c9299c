import json
import shlex

import polars as pl


def test_a_clean_table(run):
    text = run("audit", "plants.csv", "--target", "thrives").stdout
    assert "No column looks like a leak." in text
    assert text.index("height") < text.index("water")


def test_json_follows_the_options(run):
    options = ["--k", "5", "--score", "roc_auc", "--groups", "*e*", "--json"]
    result = json.loads(run("audit", "plants.csv", "--target", "thrives", *options).stdout)
    assert (result["k"], result["score"], result["guessing"]) == (5, "roc_auc", 0.5)
    assert [row["column"] for row in result["importance"]] == ["*e*", "soil"]


def test_the_printed_option_removes_the_leak(run):
    plants = pl.read_csv("plants.csv")
    plants.with_columns(sold=pl.col("thrives") == "yes").write_csv("leaky.csv")
    command = "audit", "leaky.csv", "--target", "thrives"
    [finding] = json.loads(run(*command, "--json").stdout)["findings"]
    assert (finding["code"], finding["columns"]) == ("leak", ["sold"])
    option = shlex.split(finding["message"].rpartition(": ")[2])
    assert "No column looks like a leak." in run(*command, *option).stdout


def test_a_pattern_that_matches_nothing(run):
    refusal = run("audit", "plants.csv", "--target", "thrives", "--groups", "sun*", code=2).stderr
    assert "No column matches 'sun*', given for groups (--groups)" in refusal
