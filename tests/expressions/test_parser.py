import contextlib
import math
import random
import sqlite3
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.expressions import INVERTIBLE, parse
from nearwise.expressions.functions import FUNCTIONS
from nearwise.features import Target

AS_GIVEN = {"test": 0, "resampling": None, "audit": False}
TABLE = pl.DataFrame(
    {
        "a": [7, -5, 0, None],
        "b": [2.5, 2.0, -1.5, 4.0],
        "s": ["Oak", " elm", "a.c", None],
        "day": [date(2024, 1, 31), date(2023, 12, 25), date(2024, 3, 3), None],
        "seen": [datetime(2024, 2, 1, 12)] * 4,
        "unit price": [1.0, 10.0, 100.0, 1000.0],
        "id": [2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3],
    }
)


def read(text):
    return parse(text, TABLE.schema, "derive")


def values(text):
    return read(text).evaluate(TABLE).to_list()


@pytest.mark.parametrize(
    "text",
    [
        "a + b * 2 - 1",
        "a - b - 1",
        "-(a - b) / b / 2",
        "b / a",
        "- -a",
        "a % 3",
        "id % 2",
        "abs(a) + round(b)",
        "not a > 0 and b > 0 or a = 0",
        "a not between -5 and 0 and b > 0",
        "a in (7, 0.0)",
        "a not in (7, null)",
        "b in (a + 7, 4)",
        "id in (1152921504606846977, 3)",
        "id = 1152921504606846977",
        "a is not null",
        "(a > 0) + (b > 0)",
        "(a > 0) is true",
        "case when a > 0 then 'up' when a < 0 then 'down' end",
        "case a when 7 then b when 0 then 1 else -1 end",
        "coalesce(a, b)",
        "nullif(a, 7)",
        "upper(trim(s)) || '-' || a",
        "substr(s, 2, 2) || substr(s, 3) || substr(s, 0, 2)",
        "replace(s, '.', '$0')",
        "length(s) - 10",
        "s like '_.c'",
        "cast(b as int)",
    ],
)
def test_values_match_sqlite(text):
    rows = TABLE.select("a", "b", "s", "id").rows()
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table t (a, b, s, id)")
        database.executemany("insert into t values (?, ?, ?, ?)", rows)
        expected = [row[0] for row in database.execute(f"select {text} from t")]
    assert values(text) == expected
    assert values(str(read(text))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / 2", [3.5, -2.5, 0, None]),
        ("-a^2", [-49, -25, 0, None]),
        ("2^b^2 * 2^-1", [2**6.25 / 2, 8, 2**2.25 / 2, 2**15]),
        ("LN(a)", [math.log(7), None, None, None]),
        ("sqrt(a) > 1", [True, None, False, None]),
        ("id * id", [2.0**120] * 4),
        ("log10(unit price)", [0, 1, 2, 3]),
        ("round(`unit price` * 6, -1)", [10, 60, 600, 6000]),
        ("seen - day", [1.5, 38.5, -30.5, None]),
        ("day + 1 = '2024-02-01'", [True, False, False, None]),
        ("day in ('2024-01-31', '2024-03-03')", [True, False, True, None]),
        ("date(seen) > day", [True, True, False, None]),
        ("month(day) * 100 + date_part('dow', day)", [103, 1201, 300, None]),
        ("s ilike 'o%'", [True, False, False, None]),
        ("left(s, 1) || right(s, 1)", ["Ok", " m", "ac", None]),
        ("greatest(a, b, 1)", [7, 2, 1, 4]),
        ("if_else(a > 0, b, 0)", [2.5, 0, 0, 0]),
        ("a::text = '7'", [True, False, False, None]),
    ],
)
def test_values_worked_by_hand(text, expected):
    assert values(text) == pytest.approx(expected)


def test_an_expression_knows_its_columns_and_has_one_spelling():
    found = read('LN( "Unit Price"+1 )/B^2*a')
    assert found.columns == ("unit price", "b", "a")
    assert str(found) == "log(`unit price` + 1)/b^2 * a"
    assert found == read(str(found))
    assert TABLE.select(found.polars).item(0, 0) == pytest.approx(math.log(2) / 2.5**2 * 7)


def test_a_columns_own_name_comes_first():
    schema = dict.fromkeys(["a", "b", "a-b", "case", "end", "null"], pl.Float64())
    assert parse("a-b", schema, "x").columns == parse("log(a-b)", schema, "x").columns == ("a-b",)
    assert parse("a - b", schema, "x").columns == ("a", "b")
    assert parse("case + end + `null`", schema, "x").columns == ("case", "end", "null")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mean(a)", "'mean' is not a function.*one row at a time"),
        ("log(s)", "'log' needs a number, but 's' is a category"),
        ("log(a, 2)", r"log\(\) takes 1 argument, not 2"),
        ("round(b, a)", "needs a fixed whole number"),
        ("a and b", "needs true or false"),
        ("a > 0 & b > 0", "Write AND"),
        ("day > 'May'", "'May' is not a date"),
        ("unit prize", "Did you mean 'unit price'"),
        ("unit-price", "Did you mean 'unit price'"),
        ("1 + 1", "names no column"),
        ("cast(s as int)", "cannot be worked out"),
        ("(" * 60 + "a" + ")" * 60, "more than 50 deep"),
        ("a" + " % 2" * 30, "over 500 names and signs"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(nw.NearwiseError, match=message):
        values(text)


def test_any_call_gives_values_or_a_refusal():
    draw, worked = random.Random(0), 0
    operands = [*TABLE.columns[:5], "a > 0", "2", "-3", "1e999", "10" * 9, "9" * 30, "'x'", "null"]
    for _ in range(3000):
        arguments = draw.choices(operands, k=draw.randrange(1, 4))
        text = f"{draw.choice(list(FUNCTIONS))}({', '.join(arguments)})"
        if draw.random() < 0.3:
            text = f"{draw.choice(operands)} {draw.choice(['in', 'is', '%', '||', '-', '<'])} "
            text += f"({', '.join(arguments)})"
        with contextlib.suppress(nw.NearwiseError):
            assert len(values(text)) == TABLE.height, text
            worked += 1
    assert worked > 300


@pytest.mark.parametrize("name", [*INVERTIBLE, "ln"])
def test_a_function_means_the_same_everywhere(name):
    x = np.linspace(0.5, 3, 40)
    table, text = pl.DataFrame({"x": x, "z": np.cos(x)}), f"{name}(x)"
    expected = getattr(np, {"ln": "log"}.get(name, name))(x)
    target = Target.parse(text, table.columns)
    np.testing.assert_allclose(target.forward(x), expected)
    np.testing.assert_allclose(target.backward(expected), x)
    assert Target.parse(str(target), table.columns) == target
    np.testing.assert_allclose(nw.regress(table, f"{text} ~ z").rows["actual"], expected)
    found = nw.correlate(table, text, "z", where=f"{text} > 0.2")["correlation"].item()
    kept = expected > 0.2
    assert found == pytest.approx(np.corrcoef(expected[kept], np.cos(x)[kept])[0, 1])


def test_a_model_averages_on_the_targets_scale():
    model = nw.train({"x": [0, 1, 9, 10], "y": [1, 9, 50, 60]}, "sqrt(y)", k=2, **AS_GIVEN)
    assert model.predict({"x": [0.4]})["prediction"].item() == pytest.approx(4)


def test_a_target_must_be_invertible():
    for text in ["abs(a)", "a / b", "log(a + 1)", "log(sqrt(a))"]:
        with pytest.raises(nw.NearwiseError, match=r"could not be turned back.*log1p, sqrt or exp"):
            Target.parse(text, TABLE.columns)
    with pytest.raises(nw.NearwiseError, match="'a' is below 0 in 1 row"):
        Target("a", "sqrt").forward([0, -1, np.nan])
    with pytest.raises(nw.NearwiseError, match="transform cannot be 'cube'"):
        Target("a", "cube")
    assert Target("a", "sqrt").backward([-1, 2]).tolist() == [0, 4]
