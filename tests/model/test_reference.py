"""Results against R's caret, class and pROC, on the same splits."""

import json

import numpy as np
import pytest

import nearwise as nw

UNSCALED = nw.Recipe(scale=None)


def sides(table, train_rows):
    return table[train_rows], table[np.setdiff1d(range(len(table)), train_rows)]


def expected(tuning, name):
    return [row[name] for row in tuning]


@pytest.fixture(scope="module")
def presidential(shared):
    reference = json.loads((shared / "reference/presidential.json").read_text())
    training, testing = sides(
        nw.read(shared / "data/course/presidential.csv"), reference["train_rows"]
    )
    folds = [(np.setdiff1d(range(len(training)), held), held) for held in reference["held_out"]]
    model = nw.train(
        training,
        "Win/Loss",
        k=range(5, 24, 2),
        score="roc_auc",
        resampling=folds,
        test=testing,
        ties="all",
    )
    return model, testing, reference


def test_presidential_tuning(presidential):
    model, _, reference = presidential
    for ours, theirs in [
        ("roc_auc",) * 2,
        ("sensitivity", "recall_of_1"),
        ("specificity", "recall_of_0"),
    ]:
        tolerance = 2e-4 if ours == "roc_auc" else 1e-3
        np.testing.assert_allclose(
            model.tuning[ours], expected(reference["tuning"], theirs), atol=tolerance
        )
    assert (model.k, model.positive) == (11, 1)


def test_presidential_test_rows(presidential):
    model, testing, reference = presidential
    assert model.holdout.scores["roc_auc"] == pytest.approx(reference["test_auc"], abs=1e-3)
    interval = model.holdout.auc.select("lower", "upper").row(0)
    assert interval == pytest.approx(reference["test_auc_delong_ci"], abs=1e-3)
    # R counts rows within 1e-4 of the k-th as tied, which moves a few probabilities.
    same = np.isclose(model.predict(testing)["p_1"], reference["test_probability_of_1"])
    assert same.mean() > 0.98


@pytest.fixture(scope="module")
def pinot(shared):
    reference = json.loads((shared / "reference/pinot.json").read_text())
    table = nw.read(shared / "reference/pinot_engineered.csv")
    return *sides(table, reference["train_rows"]), reference


def on_bootstrap(training, target, run, **options):
    resample = (run["fit_rows"], np.setdiff1d(range(len(training)), run["fit_rows"]))
    table = training.drop("^taster.*$")
    options |= {"recipe": UNSCALED, "k": range(5, 34, 2), "test": 0, "audit": False}
    return nw.train(table, target, resampling=[resample], ties="all", **options)


@pytest.mark.parametrize("run", ["by_accuracy", "by_kappa"])
def test_pinot_bootstraps(pinot, run):
    training, _, reference = pinot
    tuning = on_bootstrap(training, "province", reference[run]).tuning
    for score in ("accuracy", "kappa"):
        np.testing.assert_allclose(
            tuning[score], expected(reference[run]["tuning"], score), atol=0.012
        )


def test_pinot_price(pinot):
    training, _, reference = pinot
    table = training.to_dummies("province").drop("province_Burgundy")
    model = on_bootstrap(table, "price", reference["price"])
    for score, tolerance in [("rmse", 1e-3), ("mae", 1e-3), ("r2_corr", 2e-3)]:
        np.testing.assert_allclose(
            model.tuning[score], expected(reference["price"]["tuning"], score), atol=tolerance
        )
    assert model.k == 27


@pytest.mark.parametrize("group", ["", "year", "note", "taster"])
def test_pinot_without_each_group(pinot, group):
    training, testing, reference = pinot
    recipe = nw.Recipe(scale=None, drop=[f"{group}*"] if group else [])
    model = nw.train(
        training,
        "province",
        recipe=recipe,
        k=5,
        ties="all",
        resampling=None,
        test=testing,
        audit=False,
    )
    kappa = reference["test_kappa_at_k5"][f"without_{group}" if group else "all"]
    assert model.holdout.scores["kappa"] == pytest.approx(kappa, abs=0.02)
