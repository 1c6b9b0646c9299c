"""Small files of kinds that are easily misread."""

import datetime

import polars as pl
import pytest

import nearwise as nw

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.ReadingNote")

# The shape, and the start of one column.
FILES = {
    "short_header.csv": ((36, 4), "rain_mm", [50.3, 109.9]),
    "trailing_comma_one_remark.csv": ((36, 4), "id", [100, 101]),
    "two_digit_birth_year.csv": ((50, 2), "born", [datetime.date(1945, 2, 25)]),
    "merged_cells.xlsx": ((36, 3), "species", ["oak"] * 12),
    "zero_padded_amounts.csv": ((60, 3), "balance", ["00780"]),
    "single_quoted_labels.csv": ((40, 3), "label", [-1, -1]),
    "qualtrics_headers.csv": ((36, 5), "Q2", [3, 4]),
    "surveymonkey_headers.csv": ((20, 9), "Gender", ["Female", "Female", "Male"]),
    "times_and_durations.xlsx": ((40, 4), "run_time", [1200, 4200]),
    "accounting_zero.csv": ((40, 2), "discount", [0, 27.25]),
    "detection_limit.csv": ((50, 2), "lead", [1] * 10 + [1.29]),
    "multi_select.csv": ((40, 3), "channels", ["1", "2", "1,3"]),
    "stata.dta": ((30, 2), "y", ["a", "b"]),
    "workspace.RData": ((3, 4), "x", [1.5]),
    "dates.rds": ((3, 4), "day", [datetime.date(2020, 1, 1)]),
    "integer64.rds": ((3, 2), "big", [100, 2000, 30000]),
    "period.parquet": ((3, 2), "month", [datetime.date(2020, 1, 1)]),
    "offset.parquet": ((3, 2), "at", [datetime.datetime(2019, 12, 31, 18, 30)]),
    "ordered.parquet": ((3, 1), "size", ["lo", "hi", "mid"]),
    "styled_empty_cell.xlsx": ((10, 2), "b", [0, 2]),
    "comments.arff": ((3, 3), "c", ["x", "z", "x"]),
}


@pytest.fixture
def folder(shared):
    return shared / "data/faults"


@pytest.mark.parametrize("name", FILES)
def test_shape_and_values(folder, name):
    shape, column, values = FILES[name]
    table = nw.read(folder / name)
    assert (table.shape, table[column].head(len(values)).to_list()) == (shape, values)
    assert not table[column].has_nulls()


def test_orders_dates_and_markers(folder):
    assert nw.read(folder / "ordered.parquet").dtypes == [pl.Enum(["lo", "mid", "hi"])]
    assert nw.read(folder / "comments.arff")["day"][0] == datetime.date(2020, 2, 1)
    assert nw.read(folder / "missing_option_ignored.csv", missing=["-999"])["temp"].min() > -999


@pytest.mark.parametrize(
    ("stem", "target", "message"),
    [("percent", "drying_minutes", "Is that 10% or 1000%"), ("unit", "dose", "'lb'.*'kg'")],
)
def test_new_rows_on_another_scale_are_refused(folder, stem, target, message):
    model = nw.train(folder / f"{stem}_train.csv", target, k=1, resampling=None, test=0)
    with pytest.raises(nw.NearwiseError, match=message):
        model.predict(folder / f"{stem}_new.csv")


def test_codes_match_without_their_zeros(folder):
    model = nw.train(folder / "codes_train.csv", "rent", k=1, resampling=None, test=0)
    spelled_out = model.predict({"zip": ["02134", "07030", "10001"]})
    assert model.predict(folder / "codes_new.csv").equals(spelled_out)
    assert spelled_out["prediction"].n_unique() == 3
