"""Values far outside the training range get a warning."""

import datetime
import warnings

import polars as pl
import pytest

import nearwise as nw
from nearwise.features import FittedRecipe, UnseenValues

DAYS = [datetime.date(2024, 1, day) for day in (1, 10, 20)]


def said(fitted, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted.transform(table)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("options", [{}, {"transform": "log"}, {"scale": "range"}, {"scale": None}])
def test_far_is_more_than_the_width_of_the_range_beyond_it(options):
    fitted = nw.Recipe(**options).fit({"x": [100, None, 110, 120]})
    for recipe in (fitted, FittedRecipe.from_state(fitted.to_state())):
        assert said(recipe, {"x": [80, 140, None]}) == []
        for value in (79, 141):
            for rows in ({"x": value}, {"x": [100] * 50 + [value]}):
                [message] = said(recipe, rows)
                assert f"'x' ({value}, against 100 to 120)" in message


@pytest.mark.parametrize(
    ("values", "near", "far"),
    [
        (DAYS, datetime.date(2025, 6, 1), datetime.date(2045, 1, 1)),
        (DAYS, datetime.date(2023, 12, 25), datetime.date(1924, 1, 1)),
        ([2022, 2023, 2023], 2025, 25),
    ],
)
def test_time_may_move_on(values, near, far):
    fitted = nw.Recipe().fit({"when": values})
    assert said(fitted, {"when": near}) == []
    assert f"'when' ({far}, against" in said(fitted, {"when": far})[0]


def test_batches_give_one_example():
    fitted, gathered = nw.Recipe().fit({"x": [1.0, 2.0]}), UnseenValues()
    for value in (1.5, 50.0, 70.0):
        fitted.encode(pl.DataFrame({"x": [value]}), gathered=gathered)
    assert gathered.far_outside == {"x": "50, against 1 to 2"}


def test_added_rows_widen_the_range_and_change_no_coordinate():
    fitted, added = nw.Recipe().fit({"x": [1.0, 2.0]}), pl.DataFrame({"x": [50.0, None]})
    assert said(fitted.including(added), {"x": 60}) == []
    assert fitted.including(added).transform({"x": 2}).equals(fitted.transform({"x": 2}))


def test_a_stored_recipe_without_ranges_is_silent():
    state = nw.Recipe().fit({"x": [1.0, 2.0]}).to_state()
    del state["steps"][0]["ranges"]
    assert said(FittedRecipe.from_state(state), {"x": 1000}) == []


def test_a_recipe_remembers_how_its_columns_were_written():
    with pytest.warns(nw.ReadingNote):
        fitted = nw.Recipe().fit({"x": [f"{n}.5 kg" for n in range(20)]})
    with pytest.raises(nw.NearwiseError, match=r"'lb'.*'kg'"):
        fitted.transform({"x": "5 lb"})
