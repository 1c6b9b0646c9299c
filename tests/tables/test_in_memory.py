import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.tables import as_table, find_column, match_columns

COLUMNS = {"n": [1, 2], "x": [0.5, None], "label": ["0", "NA"], "ok": [True, False]}
TABLE = pl.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    "source",
    [TABLE, TABLE.lazy(), COLUMNS, TABLE.to_dicts(), pd.DataFrame(COLUMNS), pa.table(COLUMNS)],
    ids=lambda source: type(source).__module__ + type(source).__name__,
)
def test_typed_tables_are_taken_as_typed(noted, source):
    table, note = noted(source)
    assert_frame_equal(table, TABLE)
    assert note == ""


def test_one_row():
    assert_frame_equal(nw.read(TABLE.row(0, named=True)), TABLE.head(1))


def test_pandas_types_and_its_ways_to_be_missing():
    moment = datetime.datetime(2024, 1, 31, 12)
    frame = pd.DataFrame(
        {
            0: pd.array([1, pd.NA], dtype="Int8"),
            "text": pd.Series(["a", np.nan], dtype=object),
            "flag": pd.array([True, pd.NA], dtype="boolean"),
            "when": pd.to_datetime(["2024-01-31 13:00+01:00", None]),
            "size": pd.Categorical(["low", None], ["low", "high"], ordered=True),
            "half": np.array([0.5, np.nan], dtype=np.float16),
            "wait": pd.to_timedelta(["90s", None]),
        },
    ).set_axis(pd.Index(["p", "q"], name="id"))
    table = nw.read(frame)
    assert table.columns[:2] == ["id", "0"]
    assert table.rows() == [("p", 1, "a", True, moment, "low", 0.5, 90.0), ("q", *[None] * 7)]
    assert table["size"].dtype == pl.Enum(["low", "high"])


def test_a_pandas_category_of_numbers_is_text_unless_it_is_the_target():
    frame = pd.DataFrame({"zone": pd.Categorical([1, 2]), "y": pd.Categorical([0, 1])})
    assert as_table(frame, target="y").rows() == [("1", 0), ("2", 1)]


def test_pandas_needs_no_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import nearwise, pandas
frame = pandas.DataFrame({"a": ["x", None], "b": pandas.Categorical(["y", "z"])})
assert nearwise.read(frame).rows() == [("x", "y"), (None, "z")]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_polars_types_come_down_to_a_few():
    table = nw.read(
        pl.DataFrame(
            [
                pl.Series("small", [1], pl.UInt8),
                pl.Series("huge", [2**64 - 1], pl.UInt64),
                pl.Series("nan", [float("nan")], pl.Float32),
                pl.Series("money", [decimal.Decimal("1.25")]),
                pl.Series("level", [" a "], pl.Categorical),
                pl.Series("list", [[1, 2]]),
                pl.Series("record", [{"a": 1}]),
                pl.Series("bytes", [b"\xff"]),
                pl.Series("nothing", [None]),
                pl.Series("object", [1j], pl.Object),
            ]
        )
    )
    texts = ("a", [1.0, 2.0], '{"a": 1}', "ff", None, "1j")
    assert table.row(0) == (1, str(2**64 - 1), None, 1.25, *texts)
    assert set(table.dtypes) == {pl.Int64, pl.Float64, pl.String, pl.List(pl.Float64)}


def test_a_stray_among_numbers(noted):
    mixed, _ = noted({"x": [1, 2.5, "?", np.int64(4)], "y": [1, "a", "b", True]})
    assert mixed.rows() == [(1.0, "1"), (2.5, "a"), (None, "b"), (4.0, "true")]
    spelled, note = noted({"x": [f"{n}.5" for n in range(30)] + ["oops"], "n": range(31)})
    assert spelled["x"].to_list() == [n + 0.5 for n in range(30)] + [None]
    assert "'oops' in 'x' on row 30" in note


def test_digits_stored_as_text_stay_text():
    assert nw.read({"code": [str(n) for n in range(30)], "n": range(30)})["code"].dtype == pl.String


def test_arrays():
    assert nw.read(np.eye(2)).columns == ["column_1", "column_2"]
    assert nw.read(np.array([(1, 2.5)], dtype=[("a", "i4"), ("b", "f4")])).rows() == [(1, 2.5)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "NoneType is not a table"),
        ([[1, 2]], "list is not a table"),
        (np.ones(3), "ndarray is not a table"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 value, and 'a' has 2"),
        ({"a": [1, 2], "b": 1}, "'b' is one value"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.read(source)


def test_finding_columns():
    names = ["Price", "price", "taster_name", "Taster [id]", "Smoker?", "Smokers"]
    assert find_column(names, "price", "the target") == "price"
    assert find_column(names, " TASTER_name", "the target") == "taster_name"
    assert match_columns(names, ["smoker?", "taster*"], "drop") == names[2:5]
    with pytest.raises(nw.NearwiseError, match="could be 'Price' or 'price'"):
        find_column(names, "PRICE", "the target")
    with pytest.raises(nw.NearwiseError, match="Did you mean 'taster_name'"):
        find_column(names, "tastername", "the target")
    with pytest.raises(nw.NearwiseError, match=r"No column matches 'z\*', given for drop"):
        match_columns(names, ["z*"], "drop")
