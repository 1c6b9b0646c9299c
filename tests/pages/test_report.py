import datetime
import html
import json
import re
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from awkward import HOSTILE, blobs, houses
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli import app
from nearwise.pages.worked_example import explain_without_itself
from nearwise.scoring import SCORES

AS_GIVEN = {"k": 3, "resampling": None, "test": 0, "audit": False}


@pytest.fixture
def page(tmp_path):
    """A result's page, with its entities read and its images' bytes left out."""

    def page(result):
        text = nw.report(result, tmp_path / "page.html").read_text(encoding="utf-8")
        return html.unescape(re.sub(r'src="data:[^"]*"', "", text))

    return page


@pytest.fixture(scope="module")
def model():
    return nw.train(blobs(["no", "yes"], 200, "abc", spread=0.6), "y", k=[3, 5, 7])


def plots(text):
    return re.findall('alt="Plot: ([^"]*)"', text)


def test_a_models_page_answers_the_readers_questions_in_order(page, model):
    text = page(model)
    assert re.findall("<h2>(.*)</h2>", text) == [
        *("Can I trust it?", "How good is it?", "Where do I cut?", "What drives it?"),
        *("Where does it fail?", "How it was made", "The columns"),
    ]
    assert text.split("<h2>The columns</h2>")[1].split()[0] == "<details>"
    for name, kappa in model.baselines.select("model", "kappa").rows():
        assert re.search(f">{name}</td>.*?>{kappa:.3f}<", text)
    assert text.index(model.holdout.verdict) < text.index("<h2>")
    assert f'class="value">{model.holdout.scores["kappa"]:.3f}<' in text
    assert all(SCORES[name].meaning in text for name in model.holdout.scores)
    assert model.record.call in text
    assert list(dict.fromkeys(plots(text))) == [
        *("roc", "precision recall", "calibration", "cutoff rates", "cutoff costs", "gain"),
        *("importance", "effect", "reasons", "neighborhood", "confusion", "tuning"),
    ]
    assert "too good to be true" not in text


def test_a_leak_comes_before_the_scores(page):
    table = blobs("ab", 200, spread=0.3).with_columns(answer=pl.col("y") == "a")
    model = nw.train(table, "y", k=5)
    text = page(model)
    assert text.index("too good to be true") < text.index('class="value"')
    assert text.count(model.findings[0].message) == 1


def test_a_loaded_model_gives_the_same_bytes_in_any_style(model, tmp_path):
    model.save(tmp_path / "model.nw")
    first = nw.report(model, tmp_path / "first.html").read_bytes()
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        second = nw.report(nw.load(tmp_path / "model.nw"), tmp_path / "second.html").read_bytes()
    assert first == second


def test_a_model_with_no_test_tuning_or_audit_says_so(page):
    text = page(nw.train(houses(), "log(price)", recipe=nw.Recipe(transform="log"), **AS_GIVEN))
    assert "there is no honest score" in text
    assert "not checked for leaks" in text
    assert set(plots(text)) == {"importance", "effect", "reasons", "neighborhood", "distributions"}


@pytest.mark.parametrize("ids", [None, list(range(60)), [None, *range(1, 60)]])
def test_the_worked_row_does_not_vote_on_itself(ids):
    table = blobs("ab", 60)
    named = table if ids is None else table.with_columns(name=pl.Series(ids))
    model = nw.train(named, "y", id=ids and "name", recipe=nw.Recipe(scale=None), **AS_GIVEN)
    points = table.drop("y").to_numpy()
    nearest = np.argsort(np.linalg.norm(points - points[0], axis=1))
    assert explain_without_itself(model.predictor, 0).neighbors["row"].to_list() == list(
        nearest[1:4]
    )


@pytest.mark.parametrize("target", ["price", "zone"])
def test_a_blend_predicts_the_worked_row_as_if_it_had_never_seen_it(page, target):
    model = nw.train(houses(), target, test=0, audit=False)
    predictor, text = model.predictor, page(model)
    row = np.array([int(re.search(r"The query is row (\d+)", text)[1])])
    honest = predictor.out_of_fold_means(row, predictor.own_coordinates(row))[0, -1]
    shown = f"'south' is {honest:.1%}" if model.labels else f"The prediction is {honest:,.0f}"
    assert f"{shown}, against" in text
    voters = explain_without_itself(predictor, int(row[0])).positions
    assert predictor.folds[row] not in predictor.folds[voters]


def test_a_timed_model_states_its_test_period(page):
    days = pl.date_range(datetime.date(2020, 1, 1), datetime.date(2020, 7, 18), eager=True)
    text = page(nw.train(houses().with_columns(day=days), "price", time="day", k=3))
    assert f"The test period runs from {days[160]} to 2020-07-18, by 'day'." in text
    assert "errors over time" in plots(text)


def test_the_weakest_segment_is_named(page):
    table = houses(600)
    noise = np.random.default_rng(1).normal(0, 30, 600) * (table["zone"] == "south").to_numpy()
    table = table.with_columns(price=pl.col("age") + 200 * (pl.col("zone") == "south") + noise)
    text = page(nw.train(table, "price", k=9, audit=False)).split("The weakest segments")[1]
    assert re.findall("<td.*?>(.*?)<", text)[0] == "zone: south"


def test_plots_of_rows_that_a_model_file_lacks_are_left_out(page, tmp_path):
    table = blobs("ab", 200, spread=0.5)
    nw.train(table[:150], "y", k=5, test=table[150:], audit=False).save(tmp_path / "m.nw")
    drawn = plots(page(nw.load(tmp_path / "m.nw")))
    assert "confusion" in drawn
    assert not {"roc", "precision recall", "calibration"} & set(drawn)


@pytest.mark.parametrize("name", ["classes", "gower", "numbers", "threshold"])
def test_a_model_of_format_1_has_a_page(page, name):
    text = page(nw.load(Path(__file__).parents[1] / "model" / "format_1" / f"{name}.nw"))
    assert {"importance", "reasons"} <= set(plots(text))


def test_the_worked_prediction_gives_the_rows_true_value(page):
    table = pl.DataFrame({"x": range(0, 300, 10), "y": np.arange(30) + 0.5}).cast(pl.Float64)
    text = page(nw.train(table, "y", **AS_GIVEN | {"k": 2}))
    row = int(re.search(r"The query is row (\d+)", text)[1])
    assert f"is predicted as {row + 0.5}. The true value is {row + 0.5}." in text
    assert f"Row {row - 1}" in text or f"Row {row + 1}" in text


@pytest.mark.parametrize(
    ("labels", "rows", "columns"),
    [(1000, 5000, 3), (2, 60, 2000)],
    ids=["1,000 classes", "2,000 columns"],
)
def test_the_page_stays_small(tmp_path, labels, rows, columns):
    table = blobs([f"c{i}" for i in range(labels)], rows, [f"x{i}" for i in range(columns)])
    model = nw.train(table, "y", **AS_GIVEN | {"test": 0.2})
    text = nw.report(model, tmp_path / "page.html").read_text(encoding="utf-8")
    assert len(text) < 1_500_000
    assert text.count("<tr>") < 200


def test_results_are_tables_in_a_notebook():
    table = blobs(HOSTILE, 120)
    model = nw.train(table, "y", k=[3, 5])
    for result in (model, model.holdout, model.audit, model.explain(table[0])):
        shown = result._repr_html_()
        assert "<table>" in shown
        assert "<script>" not in shown
        assert "</ul>\n<ul>" not in shown


def test_a_refusal_leaves_the_old_page(tmp_path):
    (path := tmp_path / "page.html").write_text("old")
    with pytest.raises(nw.NearwiseError, match=r"no report of DataFrame.*nw\.correlation"):
        nw.report(nw.correlate(houses(), "area", "price"), path)
    assert path.read_text() == "old"


def test_every_verb_writes_its_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    houses().write_csv("h.csv")
    for command, drawn in {
        "train h.csv --target price --k 3 --out m.nw": [
            "predicted",
            "importance",
            *["effect"] * 3,
            "reasons",
            "neighborhood",
            "importance",
        ],
        "compare h.csv --target price --folds 2": ["comparison"],
        "evaluate m.nw h.csv": ["predicted"],
        "explain m.nw h.csv --row 4": ["reasons", "neighborhood"],
        "audit h.csv --target price --k 3": ["importance"],
        "correlate h.csv area price --by zone": ["scatter", "box"],
        "regress h.csv log(price)~age": ["scatter", "assumptions"],
    }.items():
        result = CliRunner().invoke(app, [*command.split(), "--json", "--report", "page.html"])
        assert result.exit_code == 0, result.output
        assert json.loads(result.stdout)
        assert plots((tmp_path / "page.html").read_text(encoding="utf-8")) == drawn
        refused = CliRunner().invoke(app, [*command.split(), "--report", "h.csv"])
        assert refused.exit_code == 2
        assert "would overwrite" in refused.stderr
