import json

import numpy as np
import polars as pl
import pytest


def test_describe(run):
    plants = pl.read_csv("plants.csv")
    described = json.loads(run("describe", "plants.csv", "--drop", "water", "--json").stdout)
    assert [column["role"] for column in described["columns"]] == [
        "number",
        "dropped",
        "category",
        "category",
    ]
    assert described["columns"][0]["median"] == pytest.approx(plants["height"].median())
    text = run("describe", "-", stdin=plants.write_csv()).stdout
    assert "150 rows and 4 columns." in text
    assert all(name in text for name in plants.columns)


def test_correlate(run):
    clay = pl.read_csv("plants.csv").filter(soil="clay")
    result = json.loads(
        run("correlate", "plants.csv", "log(water)", "height", "--by", "soil", "--json").stdout
    )
    expected = np.corrcoef(np.log(clay["water"]), clay["height"])[0, 1]
    assert result["table"][0]["correlation"] == pytest.approx(expected)


def test_regress(run):
    clay = pl.read_csv("plants.csv").filter(soil="clay")
    words = ("regress", "plants.csv", "height ~ water", "--where", "soil = 'clay'")
    result = json.loads(run(*words, "--out", "rows.csv", "--json").stdout)
    line = np.polyfit(clay["water"], clay["height"], 1)
    assert [term["estimate"] for term in result["terms"]] == pytest.approx(line[::-1])
    np.testing.assert_allclose(pl.read_csv("rows.csv")["fitted"], np.polyval(line, clay["water"]))
    assert "Did you mean 'water'" in run("regress", "plants.csv", "height ~ watr", code=2).stderr
