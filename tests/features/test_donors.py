"""Imputing by neighbors, against scikit-learn's KNNImputer."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsRegressor

import nearwise as nw

RECIPE = nw.Recipe(impute="neighbors")
RNG = np.random.default_rng(0)
FULL = (RNG.normal(size=(120, 1)) + 0.3 * RNG.normal(size=(120, 4))) * [1, 10, 100, 1000]
X = np.where(RNG.random(FULL.shape) < [0, 0.15, 0.15, 0.15], np.nan, FULL)
Y = FULL[:, 1] + RNG.normal(size=120)
TABLE = pl.DataFrame(X, list("abcd"), nan_to_null=True).with_columns(y=Y)


def expected(fitted, asked, values=X):
    medians = np.nanmedian(values[fitted], axis=0)
    filled = np.where(np.isnan(values[fitted]), medians, values[fitted])
    scaled = (values - filled.mean(axis=0)) / filled.std(axis=0, ddof=1)
    return KNNImputer().fit(scaled[fitted]).transform(scaled[asked])


def test_blanks_are_filled_as_scikit_learn_fills_them():
    found = RECIPE.fit(TABLE[:80], "y").transform(TABLE)
    np.testing.assert_allclose(found.to_numpy(), expected(slice(80), slice(None)), atol=1e-9)


def test_filling_comes_after_the_transform():
    table = pl.DataFrame(np.exp(X / [1, 10, 100, 1000]), nan_to_null=True)
    found = nw.Recipe(impute="neighbors", transform="log").fit(table[:80]).transform(table)
    np.testing.assert_allclose(found.to_numpy(), expected(slice(80), slice(None)), atol=1e-9)


def test_each_resample_has_its_own_donors():
    folds = [(np.delete(np.arange(120), held), held) for held in np.arange(120).reshape(24, 5)]
    model = nw.train(TABLE, "y", recipe=RECIPE, k=3, weights="uniform", resampling=folds, test=0)
    theirs = [
        KNeighborsRegressor(3).fit(expected(fit, fit), Y[fit]).predict(expected(fit, held))
        for fit, held in folds
    ]
    np.testing.assert_allclose(model.out_of_fold["prediction"], np.concatenate(theirs))


def test_a_constant_and_a_column_with_no_value_give_zero():
    table = {"a": [1.0, 2, 3], "b": [5.0, 5, None], "c": [None, 1.0, 3]}
    fitted = nw.Recipe(impute="neighbors", keep="b").fit(table)
    assert fitted.transform({"a": None, "b": None, "c": None}).row(0) == (0, 0, 0)


@pytest.mark.parametrize("options", [{"k": 3}, {}], ids=["plain", "blend"])
def test_the_file_holds_the_donors_and_no_test_row(options, tmp_path):
    model = nw.train(TABLE[:100], "y", recipe=RECIPE, test=TABLE[100:], **options)
    assert "blanks with the mean of the 5 most similar rows" in " ".join(str(model).split())
    model.save(tmp_path / "m.nw")
    loaded, predictions = nw.load(tmp_path / "m.nw"), model.predict(TABLE[100:])
    assert_frame_equal(loaded.predict(TABLE[100:]), predictions)
    assert_frame_equal(pl.concat(map(loaded.predict, TABLE[100:].to_dicts())), predictions)
    assert len(loaded.predictor.recipe.steps[0].donors.rows) == 100
