"""Public files as their publishers saved them."""

import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from nearwise.tables import read_as, schema_of

# The shape, and how many columns are text.
FILES = {
    "presidential_pasted_twice.csv": (3048, 14, 0),
    "air_quality_decimal_comma.csv": (9357, 15, 1),
    "un_education_cp1252.csv": (8162, 7, 4),
    "home_grants_title.csv": (10, 4, 1),
    "home_grants_title.xlsx": (10, 4, 1),
    "credit_default_two_headers.csv": (30000, 25, 0),
    "chipotle.tsv": (4622, 5, 2),
    "adult.data": (32561, 15, 9),
    "horse_colic.data": (300, 28, 3),
    "credit_g.arff": (1000, 21, 14),
    "pendigits.arff": (10992, 17, 1),
    "titanic3.xls": (1309, 14, 7),
    "telco_churn.csv": (7043, 21, 17),
    "bank_churners.csv": (10127, 23, 6),
    "bank_full.csv.gz": (45211, 17, 10),
    "auto_mpg.csv": (398, 9, 1),
    "penguins.csv": (344, 7, 3),
    "pinot.rds": (8380, 6, 3),
}
CELLS = {
    "air_quality_decimal_comma.csv": {"Date": datetime.date(2004, 3, 10), "AH": 0.7578},
    "un_education_cp1252.csv": {"Value": 678990.0},
    "home_grants_title.xlsx": {"Number of Applications": 1069},
    "credit_default_two_headers.csv": {"ID": 1, "default payment next month": 1},
    "chipotle.tsv": {"item_price": 2.39, "choice_description": None},
    "adult.data": {"column_2": "State-gov", "column_15": "<=50K"},
    "horse_colic.data": {"column_4": 38.5, "column_9": None, "column_26": "00000"},
    "credit_g.arff": {"checking_status": "<0", "other_parties": "none"},
    "pendigits.arff": {"input1": 47, "class": "8"},
    "titanic3.xls": {"age": 29.0, "ticket": "24160"},
}


@pytest.mark.parametrize("name", FILES)
def test_shape_types_and_the_same_rows_at_prediction(shared, noted, name):
    path = shared / "data/messy" / name
    table, _ = noted(path)
    assert (*table.shape, table.dtypes.count(pl.String)) == FILES[name]
    assert {column: table[column][0] for column in CELLS.get(name, ())} == CELLS.get(name, {})
    again, _ = noted(path, schema_of(table), reader=read_as)
    assert_frame_equal(again.filter(pl.any_horizontal(pl.all().is_not_null())), table)


@pytest.mark.parametrize("name", ["presidential", "pinot", "wine", "oregon"])
def test_a_clean_file_reads_as_polars_reads_it_and_without_a_note(shared, noted, name):
    path = shared / f"data/course/{name}.csv"
    table, note = noted(path)
    plain = pl.read_csv(path, infer_schema_length=None)
    assert_frame_equal(table, plain.with_columns(plain_text(pl.col(pl.String))))
    assert note == ""


def plain_text(text):
    return (
        text.str.strip_chars().str.replace_all("\xa0", " ").str.normalize("NFC").replace("", None)
    )


def test_the_table_pasted_twice_is_the_clean_one_twice(shared, noted):
    clean, _ = noted(shared / "data/course/presidential.csv")
    twice, note = noted(shared / "data/messy/presidential_pasted_twice.csv")
    assert_frame_equal(twice, pl.concat([clean, clean]))
    assert "1 repeated header" in note
    assert "1 empty row" in note
