"""Short runs of the simulations in benchmarks/honesty.py. Limits allow for their sampling error."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import nearwise as nw

SIMULATIONS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/honesty.py"))
DEPENDENT = ["30 groups of 20", "each row four times", "random walks"]


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("table", DEPENDENT)
def test_luck_seldom_beats_guessing_among_dependent_rows(table, classes):
    assert SIMULATIONS["pass_rate"](table, 0, classes, runs=60) <= 0.1


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(
    "table", ["200 groups of 10, guessed", "each row four times", "series that keep 0.9"]
)
def test_a_strong_signal_beats_guessing_among_dependent_rows(table, classes):
    assert SIMULATIONS["pass_rate"](table, 2, classes, runs=15) >= 0.8


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("rows", ["30 rows", "40 groups of 10"])
def test_intervals_cover(rows, classes):
    shares = list(SIMULATIONS["coverage"](rows, classes, runs=150).values())
    assert min(shares) >= 0.9
    assert np.mean(shares) <= 0.98


def test_the_interval_of_a_difference_covers_and_has_power():
    held, named = SIMULATIONS["difference_coverage"]("40 groups of 10", "rmse", False, runs=100)
    assert held >= 0.89
    assert named >= 0.6


def test_a_skewed_target_with_a_high_r2_is_not_called_luck(shared):
    model = nw.train(shared / "data/faults/r2_called_luck.csv", "this_year", k=3, audit=False)
    assert model.holdout.beats_guessing
