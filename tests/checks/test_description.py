import datetime

import numpy as np
import pytest
from scipy import stats

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def by_column(*arguments, **options):
    return {row["column"]: row for row in nw.describe(*arguments, **options).to_dicts()}


@pytest.mark.parametrize("size", [1, 1e200])
def test_numbers_match_numpy_and_scipy(size):
    values = np.random.default_rng(0).lognormal(size=101)
    row = by_column({"x": [*(values * size).tolist(), None]})["x"]
    assert (row["type"], row["role"], row["missing"], row["distinct"]) == ("number",) * 2 + (1, 101)
    expected = [*np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), values.mean(), values.std(ddof=1)]
    found = [row[name] / size for name in ("min", "q1", "median", "q3", "max", "mean", "sd")]
    assert found == pytest.approx(expected)
    assert row["skew"] == pytest.approx(stats.skew(values))


def test_roles_levels_and_dates():
    table = {
        "id": list(range(12)),
        "count": list("bbbaaacccccd"),
        "grade": [1, 2, 2] * 4,
        "day": [datetime.date(2020, 1, day) for day in range(1, 13)],
        "y": [True, False] * 6,
    }
    rows = by_column(table, nw.Recipe(categorical="grade"), target="y")
    roles = [row["role"] for row in rows.values()]
    assert roles == ["identifier", "category", "category", "date", "target"]
    assert rows["count"]["top_levels"] == "c (5), a (3), b (3)"
    assert rows["grade"]["top_levels"] == "2 (8), 1 (4)"
    assert rows["day"]["period"] == "2020-01-01 to 2020-01-12"


def test_a_table_that_cannot_be_trained_on_is_still_described():
    rows = by_column({"same": [0.1] * 3, "wild": [1.0, 3.0, np.inf]})
    assert [rows["same"][name] for name in ("role", "sd", "skew")] == ["constant", 0, None]
    assert (rows["wild"]["max"], rows["wild"]["mean"]) == (np.inf, 2)
    assert by_column({"x": [5]})["x"]["sd"] is None
