"""One recipe against the table that R's caret made from the same wines."""

import numpy as np
import polars as pl

import nearwise as nw

PINOT = nw.Recipe(
    transform="boxcox",
    also_categorical="year",
    lump={"taster_name": 5},
    dummies="drop-most-frequent",
    keywords={"description": ["cherry", "chocolate", "earth"]},
    match_case=True,
)


def test_pinot_is_engineered_as_in_r(shared):
    wines = nw.read(shared / "data/course/pinot.csv")
    fitted = PINOT.fit(wines, "province")
    ours = fitted.transform(wines)
    theirs = pl.read_csv(shared / "reference/pinot_engineered.csv").drop("province")
    theirs = theirs.rename(lambda n: n.replace("year_f_", "year_").replace("note_", "description_"))
    assert sorted(ours.columns) == sorted(theirs.columns)
    expected = theirs.select(ours.columns).cast(pl.Float64)
    np.testing.assert_allclose(ours.to_numpy(), expected.to_numpy(), rtol=0, atol=1e-9)
    assert fitted.summary()["lambda"].to_list() == [-0.2, 2.0, 2.0, None, None]
