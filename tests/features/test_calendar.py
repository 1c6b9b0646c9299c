import datetime as dt

import numpy as np
import polars as pl
import pytest

import nearwise as nw


def coordinates(dates, queries=None):
    fitted = nw.Recipe(calendar="when").fit({"when": dates})
    again = nw.FittedRecipe.from_state(fitted.to_state())
    return again.transform({"when": dates if queries is None else queries})


def test_weekdays_and_the_time_of_day_are_those_of_the_standard_library():
    moments = [dt.datetime(1968, 12, 25) + dt.timedelta(hours=17 * i) for i in range(900)]
    found = coordinates(moments)
    for name in ("monday", "saturday"):
        assert found[f"when_{name}"].to_list() == [f"{m:%A}".lower() == name for m in moments]
    np.testing.assert_allclose(found["when_day_position"], [m.hour / 24 for m in moments])


def test_a_holiday_has_one_position_in_every_year_and_december_is_near_january():
    days = pl.date_range(dt.date(2019, 1, 1), dt.date(2021, 12, 31), eager=True)
    asked = [dt.date(2020, 7, 4), dt.date(2023, 7, 4), dt.date(2020, 12, 31), dt.date(2021, 1, 1)]
    season = coordinates(days, asked).select("^when_year_.*ine$").to_numpy()
    assert (season[0] == season[1]).all()
    assert np.linalg.norm(season[2] - season[3]) < 0.02


@pytest.mark.parametrize(
    ("interval", "end", "parts"),
    [
        ("1mo", dt.date(2024, 1, 1), "season and month"),
        ("1d", dt.date(2020, 2, 1), "weekday"),
        ("1y", dt.date(2040, 1, 1), None),
    ],
)
def test_only_the_parts_that_recur_are_used(interval, end, parts):
    dates = pl.date_range(dt.date(2020, 1, 1), end, interval, eager=True)
    done = nw.Recipe(calendar="when").fit({"when": dates}).summary()["done"].item()
    assert done == "days, standardised" + (f"; its {parts}" if parts else "")


def test_a_blank_date_has_finite_coordinates():
    days = pl.date_range(dt.date(2019, 1, 1), dt.date(2021, 1, 1), eager=True)
    assert np.isfinite(coordinates(days, [None, dt.date(2020, 1, 1)]).to_numpy()).all()
