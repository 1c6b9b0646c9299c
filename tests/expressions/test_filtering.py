import contextlib
import random
from datetime import date

import polars as pl
import pytest

import nearwise as nw
from nearwise.expressions import filter_rows, matching_rows

TABLE = pl.DataFrame(
    {
        "price": [10, 20, 30, None],
        "province": ["Oregon", "O'Hare", "select", "back\\"],
        "unit size": [0.5, 1.5, 2.5, 3.5],
        "date": [date(2020 + i, 1, 1) for i in range(4)],
        "from": [True, False, True, False],
        "grade": pl.Series(["low", "high", "low", "high"], dtype=pl.Enum(["low", "high"])),
        "*": [1, 2, 3, 4],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("province = 'Oregon'", [0]),
        ("PROVINCE == 'O''Hare'", [1]),
        ("province IN ('select', 'back\\')", [2, 3]),
        ("price > 10 AND NOT (price >= 3e1)", [1]),
        ("price <> 10", [1, 2]),
        ("price IS NULL", [3]),
        ("price BETWEEN 15 AND 30", [1, 2]),
        ('"unit size" * 2 > 4 OR `unit size` < .6', [0, 2, 3]),
        ("lower(province) LIKE 'o%'", [0, 1]),
        ("date >= '2022-01-01'", [2, 3]),
        ("date < DATE '2021-01-01' OR year(date) = 2023", [0, 3]),
        ('"from"', [0, 2]),
        ("grade LIKE 'h%'", [1, 3]),
        ('"*" = 2', [1]),
        ("CASE WHEN price > 15 THEN true ELSE false END", [1, 2]),
        ("CAST(price AS text) = '10'", [0]),
        pytest.param(" OR ".join(["price = 20"] * 160), [1], id="many"),
        pytest.param(f"price IN ({', '.join(map(str, range(-4000, 15)))})", [0], id="long list"),
    ],
)
def test_rows_that_match(condition, rows):
    assert matching_rows(TABLE, condition).arg_true().to_list() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("province = 'oregon'", "matches none of the 4 rows.*'Oregon'.*case matters"),
        ("price > 99", "'price' runs from 10 to 30"),
        ("price + 1", "not true or false"),
        ("province = Oregon", "no column 'Oregon'.*single quotes"),
        ("prise > 1", "Did you mean 'price'"),
        ("price = 'ten'", "cannot compare"),
        ("price >", "expected a column or a value after 'price >'"),
        ("province = 'Oregon", "quote is not closed"),
        ("price > 1) OR (true", "bracket"),
        ("price > 1; price", "found ';'"),
        ("price > 1 -- note", "found '--'"),
        ("price > avg(price)", "one row at a time"),
        ("", "names no column"),
        (True, "must be text"),
        pytest.param("price" + "+1" * 600 + ">0", "over 500 names and signs", id="deep"),
        pytest.param("x" * 50_001, "the limit is 50,000", id="long"),
    ],
)
def test_refusals(condition, message):
    with pytest.raises(nw.NearwiseError, match=message):
        matching_rows(TABLE, condition)


@pytest.mark.parametrize(
    "condition",
    [
        "price IN (SELECT price FROM read_csv('{}'))",
        "price IN (FROM read_csv('{}'))",
        "price IN (sElEcT price fRoM '{}')",
        "EXISTS (SELECT 1 FROM read_csv('{}'))",
        "price IN (read_csv('{}'))",
        "price IN (/* ' */ SELECT price FROM read_csv('{}') /* ' */)",
        "province = E'\\'' OR price IN (SELECT price FROM read_csv('{}')) OR province = '",
    ],
)
def test_a_query_is_refused(condition, tmp_path):
    TABLE.select("price").write_csv(path := tmp_path / "other.csv")
    with pytest.raises(nw.NearwiseError):
        matching_rows(TABLE, condition.format(path))


def test_any_text_gives_rows_or_a_refusal():
    draw = random.Random(0)
    values = [
        "price",
        "province",
        "date",
        "grade",
        '"from"',
        "1",
        "'a'",
        "null",
        "abs(price)",
        "()",
    ]
    signs = [*"=<>+-*/%,()'", "and", "or", "in", "is", "not", "like", "::", "as", "||", "left", "²"]
    matched = 0
    for _ in range(1500):
        parts = [draw.choice(signs if i % 2 else values) for i in range(draw.randrange(1, 7))]
        with contextlib.suppress(nw.NearwiseError):
            assert len(matching_rows(TABLE, " ".join(parts))) == TABLE.height
            matched += 1
    assert matched > 20


def test_a_date_is_not_compared_with_a_number():
    table = pl.DataFrame({"day": pl.Series(["1979-05-01", "1981-05-01"]).str.to_date(), "n": 1980})
    for condition in [
        "day > 1980",
        "1980 < day",
        "day > n",
        "day > 1980-01-01",
        "day not in (1980, 1981)",
        "day between 1980 and 1990",
    ]:
        with pytest.raises(nw.NearwiseError, match="compares the dates in 'day' with a number"):
            matching_rows(table, condition)
    for condition in ["year(day) > 1980", "1980 < year(day)", "day > '1980-01-01' and n > 0"]:
        assert matching_rows(table, condition).to_list() == [False, True]


def test_filter_rows_keeps_whole_rows():
    assert filter_rows(TABLE, "price >= 20").rows() == TABLE.rows()[1:3]
    assert filter_rows(TABLE, None) is TABLE
