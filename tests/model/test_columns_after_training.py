"""Derived columns in `describe`, and the range of numbers after `add`."""

import warnings

import pytest

import nearwise as nw


def test_describe_has_the_derived_columns():
    recipe = nw.Recipe(derive={"share": "debt / income"}, drop="debt")
    found = nw.describe({"debt": [10, 30, 20], "income": [100, 60, 80]}, recipe)
    assert found.select("column", "role", "median").row(2) == ("share", "number", 0.25)


def test_numbers_like_added_ones_are_no_longer_far_outside():
    model = nw.train({"x": [0.5, 1.5, 2.5, 4.5], "y": list("aabb")}, "y", k=1, test=0)
    with pytest.warns(nw.NearwiseWarning, match="far outside"):
        larger = model.add({"x": 500.0, "y": "a"})
    with warnings.catch_warnings(action="error"):
        assert larger.predict({"x": 501.0})["prediction"][0] == "a"
