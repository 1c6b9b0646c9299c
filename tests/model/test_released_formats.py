"""Files of each released format must open, whole, in every later release. Never write them again.

They were trained on a made-up table of fruit, with options that use every part of the format.
Beside each are the predictions that it gave when it was saved.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"
QUERIES = FORMAT_1 / "queries.parquet"
each_file = pytest.mark.parametrize("name", ["classes", "numbers", "gower", "threshold"])


@each_file
def test_it_predicts_as_it_did(name):
    predicted = nw.load(FORMAT_1 / f"{name}.nw").predict(QUERIES, level=0.8)
    assert_frame_equal(predicted, pl.read_json(FORMAT_1 / f"{name}.json"), rel_tol=1e-6)


@each_file
def test_it_keeps_its_results_and_still_explains(name, tmp_path):
    model = nw.load(FORMAT_1 / f"{name}.nw")
    assert model.k in model.tuning["k"]
    assert model.holdout.n == 24
    assert "size" in model.audit.importance["column"]
    assert f"Which k won: {model.k}" in str(model)
    assert len(model.explain(QUERIES, row=0).neighbors) >= model.k
    nw.report(model, tmp_path / "page.html")
    assert model.target in (tmp_path / "page.html").read_text(encoding="utf-8")


@each_file
def test_it_keeps_the_tie_rule_that_it_was_tuned_under(name, tmp_path):
    model = nw.load(FORMAT_1 / f"{name}.nw")
    model.save(tmp_path / "again.nw")
    again = nw.load(tmp_path / "again.nw")
    assert (model.ties, again.ties) == ("all", "all")
    assert_frame_equal(again.predict(QUERIES), model.predict(QUERIES))


@pytest.mark.parametrize("name", ["classes", "numbers", "costs", "columns"])
def test_format_2_predicts_as_it_did_and_keeps_its_results(name):
    model, queries = nw.load(FORMAT_2 / f"{name}.nw"), FORMAT_2 / "queries.parquet"
    expected = pl.read_json(FORMAT_2 / f"{name}.json")
    assert_frame_equal(model.predict(queries, level=0.8), expected, rel_tol=1e-5)
    assert len(model.holdout.predictions) == model.holdout.n
    assert len(model.out_of_fold) == model.record.training_rows
    assert model.baselines.height >= 2
    assert "size" in model.explain(queries, row=0).reasons["column"]
