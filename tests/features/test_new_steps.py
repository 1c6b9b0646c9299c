"""A step in a file of its own works throughout, with no other change."""

import datetime
import sys

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.features import plan_columns, registry, steps

# It reads two columns, adds to their usual treatment, and learns a number.
RATIO = """
from dataclasses import dataclass

from nearwise.features.steps import ColumnUse, Coordinate, FittedStep, Step, stored_floats


def ratios(frame):
    return (frame["debt"] / frame["income"]).to_numpy()


class RatioStep(Step):
    kind = "ratio"
    columns = ("debt", "income")
    replaces_default = False

    @classmethod
    def claim(cls, planner):
        return [cls()] if set(cls.columns) <= set(planner.columns) else []

    def prepare(self, frame, row_numbers):
        return ratios(frame)

    def fit(self, data, rows, encoding):
        return FittedRatio(data[rows].mean())

    @staticmethod
    def from_state(state, schema, encoding):
        return FittedRatio(float(stored_floats(state, "mean", ())))


@dataclass
class FittedRatio(FittedStep):
    kind = "ratio"
    columns = RatioStep.columns
    width = 1

    mean: float

    def read(self, frame, first_row, unseen):
        return ratios(frame)

    def apply(self, data, rows, out, start):
        out[:, start] = data[rows] - self.mean

    def coordinates(self):
        return [Coordinate("debt", "number", "ratio", "debt ratio")]

    def uses(self):
        return [ColumnUse(column, "ratio", "in debt / income") for column in self.columns]

    def to_state(self):
        return {"mean": float(self.mean)}
"""

# It takes columns by their type, in place of their usual treatment. As it learns nothing, one class
# is both the step and the fitted step.
WEEKDAY = """
from dataclasses import dataclass

from nearwise.features.steps import ColumnUse, Coordinate, FittedStep, Step


@dataclass
class WeekdayStep(Step, FittedStep):
    kind = "weekday"
    width = 1

    column: str

    @classmethod
    def claim(cls, planner):
        return [cls(column) for column in planner.columns if planner.schema[column] == "date"]

    def prepare(self, frame, *_):
        return frame[self.column].dt.weekday().to_numpy()

    read = prepare

    def fit(self, data, rows, encoding):
        return self

    def apply(self, data, rows, out, start):
        out[:, start] = data[rows]

    def coordinates(self):
        return [Coordinate(self.column, "number", "weekday", f"{self.column} weekday")]

    def uses(self):
        return [ColumnUse(self.column, "weekday", "1 for Monday to 7 for Sunday")]

    def to_state(self):
        return {"column": self.column}

    @staticmethod
    def from_state(state, schema, encoding):
        return WeekdayStep(state["column"])
"""


@pytest.fixture
def loans(tmp_path, monkeypatch):
    (tmp_path / "test_ratio.py").write_text(RATIO)
    (tmp_path / "test_weekday.py").write_text(WEEKDAY)
    monkeypatch.setattr(steps, "__path__", [*steps.__path__, str(tmp_path)])
    for kind, step in registry._discover().items():
        monkeypatch.setitem(registry.STEPS, kind, step)
    rng = np.random.default_rng(0)
    debt, income = rng.uniform(1, 9, (2, 80))
    days = [datetime.date(2024, 1, day) for day in rng.integers(1, 29, 80)]
    yield pl.DataFrame({"debt": debt, "income": income, "day": days, "late": debt > income})
    for name in ("test_ratio", "test_weekday"):
        del sys.modules[f"{steps.__name__}.{name}"]


def test_new_steps_claim_their_columns_and_learn_from_the_fitted_rows(loans):
    plan = plan_columns(loans, nw.Recipe(), ["late"])
    both = "number and ratio"
    assert plan.roles == {"debt": both, "income": both, "day": "weekday", "late": "reserved"}
    fitted = plan.prepare(loans).fit(np.arange(50))
    found, ratio = fitted.transform(loans), loans["debt"] / loans["income"]
    assert found.columns == ["debt", "income", "debt_ratio", "day_weekday"]
    np.testing.assert_allclose(found["debt_ratio"], ratio - ratio[:50].mean())
    assert found["day_weekday"].to_list() == [day.isoweekday() for day in loans["day"]]
    assert "income: standardised; in debt / income" in str(fitted)


def test_a_model_with_new_steps_is_tuned_audited_saved_and_explained(loans, tmp_path):
    model = nw.train(loans, "late", k=[3, 5], resampling=nw.CV(3))
    model.save(tmp_path / "loans.nw")
    loaded = nw.load(tmp_path / "loans.nw")
    assert loaded.predict(loans).equals(model.predict(loans))
    assert "debt" in str(loaded.explain(loans.head(1)))
