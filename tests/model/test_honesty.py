"""Tables on which a careless test flatters, with no options but those named."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import nearwise as nw
from nearwise.model.assessment.linear import fit_linear
from nearwise.voting import Voters

each_kind = pytest.mark.parametrize("auto", [None, False])


def findings(model):
    return {finding.code: finding.message for finding in model.findings}


def summary(model):
    return " ".join(str(model).split())


def visits(seed=0):
    """Ten similar visits of each of 200 patients, whose labels are random."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(200), 10)
    values = rng.normal(size=(200, 5))[patient] + rng.normal(0, 0.05, (2000, 5))
    names = pl.Series([f"P{number:03}" for number in patient])
    return pl.from_numpy(values).with_columns(
        patient_id=names, y=rng.integers(2, size=200)[patient]
    )


def signal(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    return pl.from_numpy(x, ["a", "b", "noise"]).with_columns(
        y=2 * x[:, 0] + x[:, 1] + rng.normal(0, 0.5, n)
    )


@each_kind
def test_a_survey_pasted_twice_scores_at_chance(auto):
    rng = np.random.default_rng(0)
    sizes = {"age": 60, "sex": 2, "region": 4, "children": 4, "y": 2}
    once = pl.DataFrame({name: rng.integers(size, size=1000) for name, size in sizes.items()})
    model = nw.train(pl.concat([once, once]), "y", auto=auto)
    assert abs(model.holdout.scores["kappa"]) < 0.15
    assert "A random split would show" in findings(model)["copied_rows"]


@each_kind
def test_repeated_patients_are_split_by_their_identifier(auto):
    model = nw.train(visits(), "y", auto=auto)
    assert abs(model.holdout.scores["kappa"]) < 0.3
    assert not model.holdout.beats_guessing
    flattered = findings(model)["repeated_groups"].split("would show kappa ")[1][:4]
    assert float(flattered) > 0.7
    assert "whole groups of 'patient_id'" in summary(model)
    assert nw.train(visits(), "y", k=3, group=False).holdout.scores["kappa"] > 0.7


@each_kind
def test_near_copies_with_no_identifier_are_told_by_their_effect(auto):
    model = nw.train(visits().drop("patient_id"), "y", auto=auto)
    assert model.holdout.scores["kappa"] > 0.7
    honest = findings(model)["near_copies"].split("scores kappa ")[1].split(",")[0]
    assert float(honest) < 0.35


def test_an_ordinary_table_has_no_findings():
    assert nw.train(signal(600), "y").findings == []


def test_no_signal_in_groups_seldom_beats_guessing():
    def passes(seed):
        table = visits(seed).head(300)
        options = {"group": "patient_id", "k": 3, "resampling": None, "audit": False}
        return nw.train(table, "y", seed=seed, **options).holdout.beats_guessing

    assert sum(map(passes, range(40))) <= 5


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_linear_rivals_match_scikit_learn(classes):
    table, new = signal(300).to_numpy(), signal(20, seed=1).to_numpy()[:, :3]
    x, y = table[:, :3], table[:, 3] + np.random.default_rng(2).normal(0, 2, 300)
    if not classes:
        expected, voters = Ridge().fit(x, y).predict(new)[:, None], Voters(y[:, None])
    else:
        codes = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
        # Two classes share one penalised logit there, and have one each here.
        theirs = LogisticRegression(C=2 if classes == 2 else 1, tol=1e-8).fit(x, codes)
        expected, voters = theirs.predict_proba(new), Voters(codes, classes)
    np.testing.assert_allclose(fit_linear(x, voters)(new), expected, atol=2e-3)


def test_the_rivals_are_scored_on_the_test_rows_and_a_better_one_is_named():
    model = nw.train(signal(600), "y", k=60)
    training, testing = nw.split(signal(600), "y")
    rivals = {row["model"]: row for row in model.baselines.rows(named=True)}
    assert list(rivals) == ["guessing", "linear regression", "'a' alone"]
    line = Ridge().fit(training.drop("y"), training["y"]).predict(testing.drop("y"))
    rmse = np.sqrt(np.mean((line - testing["y"].to_numpy()) ** 2))
    assert rivals["linear regression"]["rmse"] == pytest.approx(rmse, rel=1e-3)
    assert rivals["guessing"]["rmse"] == pytest.approx(model.holdout.baseline["rmse"])
    assert "A simple rival is clearly better: linear regression" in summary(model)
    assert "rival_as_good" in findings(model)
    assert nw.train(training, "y", k=60, test=testing).baselines["rmse"].to_list() == pytest.approx(
        model.baselines["rmse"].to_list()
    )


def test_following_the_advice_on_a_better_rival_closes_the_gap():
    model = nw.train(signal(600), "y", k=60, auto=True)
    assert "rival_as_good" not in findings(model)
    assert "Plain kNN scores" in summary(model)


def test_under_time_the_last_value_and_the_last_season_are_rivals():
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 5, 19), eager=True)
    y = 10.0 * days.dt.weekday().to_numpy() + np.random.default_rng(0).normal(size=140)
    model = nw.train({"day": days, "x": np.sin(range(140)), "y": y}, "y", time="day", k=5)
    mae, past, future = dict(model.baselines.select("model", "mae").rows()), y[:112], y[112:]
    assert mae["the last value"] == pytest.approx(np.abs(future - past[-1]).mean())
    assert mae["the last week's value"] == pytest.approx(
        np.abs(future - np.tile(past[-7:], 4)).mean()
    )
    assert "Its 90% intervals held" in summary(model)


@each_kind
def test_label_sets_cover_a_rare_class(auto):
    rng = np.random.default_rng(0)
    y = rng.random(9000) < 0.065
    table = pl.DataFrame({"x": rng.normal(size=9000) + y, "y": y})
    model = nw.train(table[:3000], "y", auto=auto, test=0, audit=False)
    sets = model.predict(table[3000:], level=0.9)["labels"]
    for label in (False, True):
        assert sets.filter(y[3000:] == label).list.contains(label).mean() > 0.84


def test_coverage_that_falls_short_is_reported():
    drifted = signal(300, seed=1).with_columns(pl.col("y") + 2)
    assert "low_coverage" in findings(nw.train(signal(500), "y", k=9, test=drifted))
    assert "low_coverage" not in findings(nw.train(signal(500), "y", k=9, test=signal(300, seed=1)))


@each_kind
def test_importance_finds_what_matters_and_gives_noise_nothing(auto):
    table = signal(500).with_columns(pl.col("y") > 2.5)
    importance = nw.train(table, "y", auto=auto, audit=False).importance
    assert importance["column"].to_list() == ["a", "b", "noise"]
    strengths = (importance["importance"] / importance["importance_se"]).to_list()
    assert strengths[0] > 4 > 2.5 > abs(strengths[2])


def test_importance_is_the_rise_in_rmse():
    importance = nw.train(signal(1500), "y", audit=False, test=0).importance
    # Shuffling a term adds twice its variance to the squared error.
    expected = [np.sqrt(0.25 + 2 * slope**2) - 0.5 for slope in (2, 1, 0)]
    np.testing.assert_allclose(importance["importance"], expected, atol=0.15)


@each_kind
def test_predicting_the_training_rows_warns(auto, recwarn):
    model = nw.train(signal(100), "y", auto=auto, audit=False)
    model.predict(signal(100, seed=1))
    assert not recwarn
    with pytest.warns(nw.NearwiseWarning, match="out_of_fold"):
        model.predict(signal(100))


@each_kind
def test_a_wild_cell_among_the_test_rows_is_named_and_spares_the_default_model(auto):
    table, new = (signal(1000, seed).with_columns(pl.col("y") > 0) for seed in (0, 1))
    row = table.with_row_index().join(nw.split(table, "y")[1], on="a")["index"][0]
    model = nw.train(table.with_columns(table["a"].clone().scatter(row, 9999)), "y", auto=auto)
    assert f"row {row:,}" in findings(model)["missing_code"]
    if auto is None:
        assert model.evaluate(new).scores["kappa"] > model.holdout.scores["kappa"] - 0.08


def test_the_summary_says_what_was_filled_in():
    table = signal(200).with_columns(b=pl.when(pl.int_range(200) % 2 == 0).then("b"))
    assert "blanks with the median in 'b' (50%)" in summary(nw.train(table, "y", k=5))


def test_a_monthly_series_is_tested_forward_in_time(shared):
    table = nw.read(shared / "data/projects/drinks.csv")
    model = nw.train(table, table.columns[1])
    assert (model.record.time, model.holdout.n) == ("date", 62)
    assert "A random split would show R² 0.9" in findings(model)["time_order"]
