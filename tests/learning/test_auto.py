import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli.app import app

THREE_FOLDS = nw.CV(3)


def shops(n, seed=0):
    """A fifth of the shops close, mostly by rent and region. Twelve columns are noise."""
    rng = np.random.default_rng(seed)
    rent, region = rng.lognormal(size=n), rng.choice(["north", "south", "west"], n)
    risk = 2 * np.log(rent) + 2 * (region == "west") + 0.5 * rng.normal(size=n)
    columns = {f"noise{at}": rng.normal(size=n) for at in range(12)}
    columns |= {"rent": rent, "region": region, "closed": np.where(risk > 2.5, "yes", "no")}
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def model():
    return nw.train(shops(400), "closed", audit=False)


def test_the_default_beats_plain_knn_and_says_how(model):
    new, plain = shops(1000, seed=1), nw.train(shops(400), "closed", auto=False, audit=False)
    assert model.evaluate(new).scores["kappa"] > plain.evaluate(new).scores["kappa"] + 0.15
    assert dict(model.column_weights.rows())["rent"] > 0.5
    assert set(model.tuning["learn"]) == {"blend", "estimate", None}
    assert model.members.select("kind", "k").rows() == [(model.learn, model.k)]
    assert model.members["share"].sum() == pytest.approx(1)
    assert "Auto learned" in str(model)
    assert len(str(model).splitlines()) <= 40
    assert "Plain kNN" in str(plain)
    assert "--auto" in str(plain)
    assert plain.column_weights is None


@pytest.mark.parametrize(
    ("options", "is_auto"),
    [
        ({"k": 5}, False),
        ({"distance": "euclidean"}, False),
        ({"weights": "uniform"}, False),
        ({"learn": "none"}, False),
        ({"resampling": nw.LeaveOneOut()}, False),
        ({"auto": False}, False),
        ({"score": "roc_auc", "resampling": nw.Bootstrap(3), "ties": "all"}, True),
        ({"k": 5, "auto": True}, True),
    ],
)
def test_only_textbook_options_turn_auto_off(options, is_auto):
    model = nw.train(shops(60), "closed", audit=False, **options)
    assert (model.record.auto, model.learn is not None) == (is_auto, is_auto)


def test_a_saved_model_predicts_identically(model, tmp_path):
    model.save(tmp_path / "shops.nw")
    loaded, new = nw.load(tmp_path / "shops.nw"), shops(200, seed=1)
    assert loaded.predict(new, level=0.9).equals(model.predict(new, level=0.9))
    assert str(loaded) == str(model)


def test_probabilities_are_never_certain_and_agree_with_the_threshold(model):
    answers = model.predict(shops(1000, seed=1))
    assert answers["p_yes"].is_between(0, 1, closed="none").all()
    assert ((answers["p_yes"] >= model.threshold) == (answers["prediction"] == "yes")).all()


def test_a_prediction_is_the_weighted_vote_that_explain_shows():
    table, queries = shops(200), shops(5, seed=1)
    model = nw.train(table, "rent", learn="full", k=7, weights="gaussian", resampling=None)
    explanation = model.explain(queries)
    voters = explanation.neighbors
    assert voters["outcome"].to_list() == table["rent"].gather(voters["row"]).to_list()
    votes = np.bincount(voters["query"], voters["weight"] * voters["outcome"])
    np.testing.assert_allclose(votes, model.predict(queries)["prediction"])
    np.testing.assert_allclose(explanation.shares.sum_horizontal(), 1)
    assert model.explain(table, row=3).neighbors.select("row", "distance").row(0) == (3, 0)


def test_a_resample_scores_what_a_model_of_its_fitted_rows_would():
    table, fitted, held_out = shops(200), np.arange(120), np.arange(120, 200)
    options = {"learn": "full", "k": 5, "test": 0, "audit": False}
    tuned = nw.train(table, "rent", resampling=[(fitted, held_out)], **options)
    alone = nw.train(table[fitted], "rent", resampling=None, **options)
    assert tuned.tuning["rmse"][0] == pytest.approx(alone.evaluate(table[held_out]).scores["rmse"])


def noise_columns(rng):
    return pl.DataFrame(rng.normal(size=(100, 2000)))


def noise_category(rng):
    return pl.DataFrame({"kind": [f"level {code}" for code in rng.integers(40, size=100)]})


@pytest.mark.parametrize(("noise", "tries"), [(noise_columns, 1), (noise_category, 4)])
def test_noise_scores_at_chance_in_every_style(noise, tries):
    rng = np.random.default_rng(0)
    tables = [noise(rng).with_columns(y=rng.integers(2, size=100)) for _ in range(tries)]
    options = {"auto": True, "resampling": nw.CV(2), "test": 0, "audit": False}
    tuning = pl.concat([nw.train(table, "y", **options).tuning for table in tables], how="diagonal")
    # A map that had seen the held-out rows would reach a kappa near 1 on the columns.
    assert tuning.group_by("learn").agg(pl.col("kappa").mean())["kappa"].max() < 0.2


def test_the_thread_count_changes_nothing(model):
    nw.set_threads(1)
    try:
        alone = nw.train(shops(400), "closed", audit=False)
    finally:
        nw.set_threads(None)
    assert alone.tuning.equals(model.tuning)
    assert alone.predict(shops(50, seed=1)).equals(model.predict(shops(50, seed=1)))


def test_auto_leaves_alone_what_was_given():
    given = {"k": 9, "distance": "euclidean", "weights": "uniform", "score": "roc_auc"}
    model = nw.train(shops(80), "closed", auto=True, resampling=nw.CV(10), audit=False, **given)
    assert (model.k, model.distance, model.weights) == (9, "euclidean", "uniform")
    assert model.threshold is None
    assert set(model.tuning.filter(learn="estimate")["k"]) == {9}
    assert "resampling=nw.CV(" in model.record.call


@pytest.mark.parametrize("role", ["group", "time"])
def test_auto_keeps_to_groups_and_time(role):
    table = shops(120).with_columns(week=pl.int_range(pl.len()) // 6)
    model = nw.train(table, "closed", audit=False, **{role: "week"})
    assert role in model.record.resampling
    assert ("week" in model.predictor.recipe.schema) == (role == "time")


def test_auto_reads_free_text():
    rng = np.random.default_rng(0)
    filler, happy = [f"word{at}" for at in range(60)], rng.random(200) < 0.5
    reviews = [" ".join([*rng.choice(filler, 7), "good" if h else "poor"]) for h in happy]
    table = {"review": reviews, "happy": happy}
    model = nw.train(table, "happy", auto=True, resampling=THREE_FOLDS, audit=False)
    assert model.holdout.scores["accuracy"] > 0.95


def test_auto_with_cosine_tunes_the_plain_distance():
    model = nw.train(shops(80), "closed", auto=True, distance="cosine", audit=False)
    assert (model.distance, model.learn) == ("cosine", None)


def test_auto_trains_on_a_handful_of_rows():
    table = {"x": [1.0, 2, 3, 10, 11, 12], "y": list("aaabbb")}
    model = nw.train(table, "y", auto=True, test=0, audit=False)
    assert model.predict({"x": [0, 13]})["prediction"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learn": "weight"}, "learn cannot be 'weight'. Did you mean 'weights'?"),
        ({"learn": "full", "distance": "cosine"}, "The cosine distance cannot be learned"),
        ({"auto": True, "resampling": None, "k": 3}, r"auto \(--auto\) chooses by resampling"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train(shops(50), "closed", **options)


def test_the_command_takes_auto_and_learn(tmp_path):
    shops(100).write_csv(path := tmp_path / "shops.csv")
    words = "--target closed --auto --learn none,weights --folds 2 --no-audit --json"
    result = json.loads(CliRunner().invoke(app, ["train", str(path), *words.split()]).stdout)
    assert {row["learn"] for row in result["tuning"]} == {None, "weights"}
    assert {row["weights"] for row in result["tuning"]} == {"gaussian", "distance"}


def test_the_text_of_a_pinot_review_gives_its_province(shared):
    recipe = nw.Recipe(drop="taster_name")
    options = {"learn": "score", "resampling": nw.CV(2), "audit": False}
    model = nw.train(
        shared / "data/course/pinot.csv", "province", recipe=recipe, auto=True, **options
    )
    assert model.holdout.scores["kappa"] > 0.9
    assert model.column_weights["column"][0] == "description"


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": nw.Recipe(scale="range")},
        {"recipe": nw.Recipe(dummies="drop-most-frequent")},
        {"select": "one-se"},
    ],
)
def test_what_a_blend_cannot_honor_gets_a_single_space(options):
    model = nw.train(shops(200), "closed", audit=False, test=0, resampling=THREE_FOLDS, **options)
    assert set(model.tuning["learn"]) == {None, "full"}
