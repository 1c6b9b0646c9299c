"""Reading as a model's types."""

import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.tables import ReadOptions, read_as, read_batches
from nearwise.tables.columns.few_rows import cast_few

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.ReadingNote")
SCHEMA = {"code": "text", "n": "integer", "x": "number"}


@pytest.mark.parametrize(
    "text",
    [
        "code,n,x\n7,2,3\n",
        " X ,extra,N,CODE\n3,hello,2.0, 7",
        "New rows, to score\ncode;n;x\n7;2;3,0\n",
        "code,n,x\n7,2,$3\ncode,n,x\n",
    ],
)
def test_one_row_is_never_guessed_again(save, text):
    expected = pl.DataFrame({"code": ["7"], "n": [2], "x": [3.0]})
    assert_frame_equal(read_as(save(text), SCHEMA), expected)


def test_a_row_of_missing_values_stays_a_row(save):
    nothing = (None, None, None)
    rows = read_as(save("code,n,x\n,,\na,1,2\n\n?,NA,\nb,,\n,,\n"), SCHEMA).rows()
    assert rows == [nothing, ("a", 1, 2.0), nothing, ("b", None, None), nothing]
    assert read_as(save("code,n,x\n,,\n"), SCHEMA).rows() == [nothing]
    assert read_as(dict.fromkeys(SCHEMA), SCHEMA).rows() == [nothing]
    assert read_as(save("x\n1\n\n3\n"), {"x": "number"})["x"].to_list() == [1, None, 3]
    assert read_as(save("code,n,x\n"), SCHEMA).shape == (0, 3)


def test_a_model_without_a_header_reads_rows_without_one(save):
    schema = {"column_1": "text", "column_2": "text"}
    assert read_as(save("a,b\n"), schema).rows() == [("a", "b")]
    assert read_as(save(",\na,b\n"), schema).rows() == [(None, None), ("a", "b")]


def test_text_keeps_its_case_and_takes_numbers():
    table = {"a": ["Male"] * 30 + [" male"], "b": [1.0] * 31, "c": [True] * 31}
    assert read_as(table, dict.fromkeys("abc", "text")).row(-1) == ("male", "1", "true")


def test_fractions_in_an_integer_column():
    assert read_as({"n": [1.5, 2]}, {"n": "integer"})["n"].to_list() == [1.5, 2.0]


def test_missing_and_optional_columns():
    with pytest.raises(nw.NearwiseError, match=r"lacks the column 'code'.*Did you mean 'cod'"):
        read_as({"cod": "a", "n": 1, "x": 2}, SCHEMA)
    assert read_as({"n": 1, "x": 2}, SCHEMA, optional=["code"]).columns == ["n", "x"]


def test_a_few_strays_are_missing_and_many_are_refused(save):
    assert read_as({"x": ["oops", *"12345"]}, {"x": "number"})["x"].null_count() == 1
    with pytest.raises(nw.NearwiseError, match=r"'n' holds 'oops' in row 0 \(line 2\).*a number"):
        read_as(save("code,n,x\na,oops,1\n"), SCHEMA)
    with pytest.raises(nw.NearwiseError, match="--day-first"):
        read_as({"d": "01/02/2024"}, {"d": "date"})
    settled = read_as({"d": "01/02/2024"}, {"d": "date"}, ReadOptions(day_first=True))
    assert settled.item() == datetime.date(2024, 2, 1)


def test_a_few_rows_read_as_a_dict_of_columns_does():
    moment = datetime.datetime(2024, 1, 31, 12)
    values = [None, 1, 2**70, 1.0, 1.5, np.nan, np.inf, np.float64(2), np.int32(3), True]
    values += [" a ", "", "7", "e\u0301", moment, moment.date()]
    kinds = ["integer", "number", "boolean", "text", "date", "datetime"]

    def outcome(source, kind):
        try:
            frame = read_as(source, {"v": kind})
        except nw.NearwiseError as error:
            return str(error)
        return frame.schema, frame.rows()

    for value, kind in itertools.product(values, kinds):
        assert outcome({"v": value}, kind) == outcome({"v": [value]}, kind), (value, kind)
    for pair, kind in itertools.product(itertools.combinations(values, 2), kinds):
        if (few := cast_few([{"v": value} for value in pair], {"v": kind}, ())) is not None:
            assert (few.schema, few.rows()) == outcome({"v": list(pair)}, kind), (pair, kind)


def test_a_short_frame_reads_as_a_long_one_does():
    columns = {
        "n": [1, 2],
        "gappy": [None, 3],
        "x": [0.5, np.nan],
        "code": [" a", None],
        "flag": [True, False],
        "day": [datetime.date(2024, 1, 31), None],
    }
    kinds = ["integer", "integer", "number", "text", "boolean", "date"]
    schema, long = dict(zip(columns, kinds, strict=True)), {n: v * 500 for n, v in columns.items()}
    for frame in (pl.DataFrame(long), pd.DataFrame(long)):
        for height in (1, 2):
            assert_frame_equal(read_as(frame[:height], schema), read_as(frame, schema)[:height])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_batches_add_up_to_the_table(tmp_path, small_blocks, suffix):
    count = 2500 if suffix == "parquet" else 400
    codes = [f'line\n"{row}", too' if row % 7 else None for row in range(count)]
    table = pl.DataFrame({"code": codes, "n": range(count), "x": np.arange(count) / 8})
    getattr(table, f"write_{suffix}")(path := tmp_path / f"table.{suffix}")
    batches = list(read_batches(path, SCHEMA))
    assert len(batches) > 2
    assert_frame_equal(pl.concat(batch.typed for batch in batches), table)
    assert [batch.first_row for batch in batches] == [batch.typed["n"][0] for batch in batches]
    assert batches[0].share_done <= batches[-1].share_done == 1


def test_batches_agree_on_conventions_and_drop_the_total(save, small_blocks):
    path = save("k;x\n" + "a;2,5\n" * 40 + "a;1,234\n" * 400 + "Total;593,6\n")
    values = pl.concat(batch.typed for batch in read_batches(path, {"x": "number"}))["x"]
    assert values.to_list() == [2.5] * 40 + [1.234] * 400


def test_the_echo_is_unaltered(save):
    path = save("id,n,x,price,day\n007,1, 1.50,2.50,2024-01-31\n'=1,2,?,3,\n")
    [spelled] = read_batches(path, {"x": "number"})
    assert spelled.given.rows() == [
        ("007", "1", "1.50", "2.50", "2024-01-31"),
        ("=1", "2", "?", "3", None),
    ]
    [typed] = read_batches(path, {"x": "number"}, typed_input=True)
    assert typed.given.row(0) == ("007", 1, "1.50", 2.5, datetime.date(2024, 1, 31))
    nested = pl.DataFrame({"x": pl.Series([1], dtype=pl.UInt8), "tags": [["a"]]})
    assert_frame_equal(next(read_batches(nested, {"x": "number"})).given, nested)


def test_a_european_file_is_echoed_with_its_types(save):
    text = "x;day;unclear;dotted\n1,5;31.01.2024;1,234;7.804\n-0,125;01.02.2024;2,5;1.250\n"
    [batch] = read_batches(save(text), {"x": "number"}, typed_input=True)
    assert batch.given.row(1) == (-0.125, datetime.date(2024, 2, 1), "2,5", "1.250")
