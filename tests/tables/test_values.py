"""From spellings to numbers, dates, booleans and levels."""

from datetime import date, datetime

import polars as pl
import pytest

import nearwise as nw
from nearwise.tables import write_table

MANY = [str(number) for number in range(100, 140)]


@pytest.fixture
def column(save, noted):
    """Read cells as column x of a file, and give its values and the note."""

    def read(cells, separator=",", **options):
        rows = [f'{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        table, note = noted(save("\n".join([f"row{separator}x", *rows])), **options)
        return table["x"].to_list(), note

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2 ", "+3"], [1, 2, 3]),
        (["1", "2.5", "1e3", ".5"], [1.0, 2.5, 1000.0, 0.5]),
        (["1,234", "12", "1,234,567", "1,23,456"], [1234, 12, 1234567, 123456]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234.0, 7.0]),
        (["1 234,5", "1\u202f000", "1'500"], [1234.5, 1000.0, 1500.0]),
        (["4.041", "3.446"], [4.041, 3.446]),
        (["1.5", "2.25", "2,5"], [1.5, 2.25, 2.5]),
        (["$2.39 ", "-$1,000", "($5)", "7 $", "USD 3"], [2.39, -1000.0, -5.0, 7.0, 3.0]),
        (["−5", "5-", "(5)", "\uff15"], [-5, -5, -5, 5]),
        (["12.3%", "5 %", "0"], [0.123, 0.05, 0.0]),
        (["12 kg", "7kg", "9 kg", "3 kg", "5"], [12, 7, 9, 3, 5]),
        (["1", "NA", "?", "NULL", "#N/A", "", " ", "NaN", "-", "2"], [1, *[None] * 8, 2]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (["1.5", "inf"], [1.5, float("inf")]),
        (["02134", "90210", "10001"], ["02134", "90210", "10001"]),
        (["1" * 22, "2" * 22], ["1" * 22, "2" * 22]),
        (["1", "2", "3+"] * 3, ["1", "2", "3+"] * 3),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["yes", "no"], ["yes", "no"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_spellings(column, cells, values):
    found, _ = column(cells)
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize("stray", ["oops", "12..5", "about 7", "5%", "2024-01-31", "1,2,3"])
@pytest.mark.parametrize("place", [0, 20, 40])
def test_one_stray_cell_leaves_a_number_column_one(column, stray, place):
    values, note = column([*MANY[:place], stray, *MANY[place:]])
    assert values == [*range(100, 100 + place), None, *range(100 + place, 140)]
    assert f"'{stray}' in 'x' on line {place + 2}" in note


def test_one_leading_zero_makes_no_codes(column):
    assert column([*MANY, "07"])[0][-1] == 7


def test_a_private_word_for_missing(column):
    assert column(MANY + ["not measured"] * 30)[0] == [*range(100, 140), *[None] * 30]


def test_many_strays_keep_a_column_text_and_say_so(column):
    cells = MANY + [f"A{number}" for number in range(8)]
    values, note = column(cells)
    assert values == cells
    assert "--number-columns" in note
    assert column(cells, number_columns="x")[0] == [*range(100, 140), *[None] * 8]


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.234"), (";", "1,234"), ("\t", "1,234")])
def test_an_ambiguous_number_is_refused_until_settled(column, separator, cell):
    with pytest.raises(nw.NearwiseError, match=f"'x', '{cell}' on line 3 could be.*--decimal"):
        column(["7", cell], separator)
    point, comma = (column(["7", cell], separator, decimal=mark)[0][1] for mark in ".,")
    assert (point, comma) == ((1.234, 1234) if "." in cell else (1234, 1.234))


def test_other_columns_settle_a_number(save, noted):
    assert noted(save("a;b\n1.234;2,5\n5.678;3,5\n9;4,5\n"))[0]["a"].to_list() == [1234, 5678, 9]
    assert noted(save("a;b\n1.234;2.5\n5.678;3.5\n"))[0]["a"].to_list() == [1.234, 5.678]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024"),
        *("31-01-2024", "31 Jan 2024", "31-JAN-24", "January 31, 2024", "Wed, 31st January 2024"),
    ],
)
def test_dates(column, cell):
    assert column([cell, "NA"]) == ([date(2024, 1, 31), None], "")


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31 13:05", "2024-01-31T13:05:00.000Z", "2024-01-31T15:35:00+02:30"),
        *("1/31/2024 1:05 PM", "31.01.2024 13:05:00"),
    ],
)
def test_moments(column, cell):
    assert column([cell, cell])[0] == [datetime(2024, 1, 31, 13, 5)] * 2


def test_day_and_month(column, save):
    with pytest.raises(nw.NearwiseError, match=r"line 3 could be 1 February 2024 or 2 January"):
        column(["01/01/2024", "01/02/2024"])
    with pytest.raises(nw.NearwiseError, match="--day-first"):
        column(["13/01/2024", "01/13/2024", "01/02/2024"])
    assert column(["01/02/2024"], day_first=False)[0] == [date(2024, 1, 2)]
    assert column(["01/02/2024", "13/02/2024"])[0][0] == date(2024, 2, 1)
    assert nw.read(save("a,b\n01/02/2024,01/31/2024\n"))["a"][0] == date(2024, 1, 2)


def test_levels(column):
    assert column(["NA", "EU", "APAC"]) == (["NA", "EU", "APAC"], "")
    assert column(["NA", "Europe", "Asia"])[0][0] == "NA"
    assert column(["None", "Some", "none"] * 2) == (["None", "Some", "none"] * 2, "")
    assert column(["red", "blue"] * 20 + ["NA"])[0][-1] is None
    assert column([" red", "red\xa0", "?"])[0] == ["red", "red", None]
    assert column(["caf\xe9", "cafe\u0301"])[0] == ["caf\xe9"] * 2


def test_na_is_missing_in_text_where_the_numbers_use_it(save, noted):
    table, _ = noted(save("sex,mass\nmale,1\nNA,NA\nfemale,3\n"))
    assert table.row(1) == (None, None)


def test_letter_case(column):
    values, note = column(["Male"] * 9 + ["male", "Female"])
    assert set(values) == {"Male", "Female"}
    assert "'male' as 'Male'" in note
    assert len(set(column(["Male"] * 9 + ["male"], keep_case=True)[0])) == 2
    assert len(set(column(["AA"] * 81 + ["Aa"] * 18 + ["aa"])[0])) == 3


def test_options_override_values(column):
    assert column(["1", "-999"], missing=[-999])[0] == [1, None]
    assert column(["a", "?"], not_missing="?")[0] == ["a", "?"]
    assert column(["1.50", "2"], text_columns="X")[0] == ["1.50", "2"]
    assert column(["007", "010"], number_columns="x")[0] == [7, 10]
    assert column(["20240131"], date_columns="x")[0] == [date(2024, 1, 31)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seperator": ";"}, "no option 'seperator'. Did you mean 'separator'"),
        ({"separator": "::"}, "must be one character"),
        ({"encoding": "klingon"}, "--encoding.*cannot be 'klingon'"),
        ({"skip": -1}, "--skip.*at least 0"),
        ({"text_columns": "y"}, "no column 'y'"),
        ({"text_columns": "x", "date_columns": "x"}, "is in both"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.read(save("x\n1\n"), **options)


@pytest.mark.parametrize("stray", ["St John\u2019s", "St John's.", "\uff33t John's"])
def test_a_stray_in_other_typography_joins_its_level(noted, stray):
    table, note = noted({"x": ["St John's"] * 9 + [stray, "Hull"]})
    assert table["x"].to_list() == ["St John's"] * 10 + ["Hull"]
    assert "keep-case" in note


def test_points_mark_thousands_in_a_workbook_of_decimal_commas(tmp_path, noted):
    path = tmp_path / "table.xlsx"
    amounts = ["1.549,34", "2,5", "17,25", "8,1"]
    write_table(pl.DataFrame({"amount": amounts, "units": ["1.365", "2.519", "12", "800"]}), path)
    assert noted(path)[0]["units"].to_list() == [1365, 2519, 12, 800]
    write_table(pl.DataFrame({"amount": amounts, "rate": [1.365, 2.519, 1.25, 0.5]}), path)
    assert noted(path)[0]["rate"].to_list() == [1.365, 2.519, 1.25, 0.5]


@pytest.mark.parametrize("last", ["Male", "male", "Other"])
def test_a_long_column_with_a_late_spelling(noted, last):
    levels = noted({"x": ["Male", "Female", None] * 3000 + [last]})[0]["x"]
    assert levels.to_list() == ["Male", "Female", None] * 3000 + [last.title()]
