import csv
import datetime

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.tables import write_table

RISKY = ["=1+1", "+a", "-a", "@sum", "\t=x", "'=x", "''-1", " =x", "-1+2"]
HARMLESS = ["'tis", "-5", "-", "a=b", "http://example.org", "{=1}", "<r>x</r>"]
TEXTS = pl.DataFrame({"=name": RISKY + HARMLESS, "n": range(-16, 0)})
TABLE = pl.DataFrame(
    {
        "text": ['a,"b"\nc', None, "é"],
        "x": [-0.1, 1e-300, None],
        "ok": [True, False, None],
        "day": [datetime.date(2024, 1, 31), None, datetime.date(1850, 2, 1)],
        "at": [datetime.datetime(2024, 1, 31, 1, 2, 3)] * 3,
    }
)


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "parquet", "xlsx"])
def test_batches_read_back(tmp_path, suffix):
    write_table(TABLE.iter_slices(1), path := tmp_path / f"out.{suffix}")
    assert_frame_equal(nw.read(path), TABLE)


def test_csv_guards_formulas_and_reading_takes_the_guard_off(tmp_path):
    write_table(TEXTS, path := tmp_path / "out.csv")
    with path.open(newline="") as text:
        cells, numbers = zip(*csv.reader(text), strict=True)
    assert list(cells) == [f"'{cell}" for cell in ["=name", *RISKY]] + HARMLESS
    assert numbers[1] == "-16"
    assert_frame_equal(nw.read(path), TEXTS)


def test_a_workbook_gets_string_cells(tmp_path):
    write_table(TEXTS.with_columns(big=2**62), path := tmp_path / "out.xlsx")
    texts, numbers, big = openpyxl.load_workbook(path).active.columns
    assert [cell.value for cell in texts] == ["=name", *RISKY, *HARMLESS]
    assert {cell.data_type for cell in texts} == {"s"}
    assert (numbers[1].value, big[1].value) == (-16, str(2**62))


def test_parquet_is_untouched_and_others_take_nested_columns(tmp_path):
    table = TEXTS.with_columns(tags=pl.lit(["a"]), small=pl.lit(1, pl.UInt8))
    write_table(table.iter_slices(5), tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), table)
    for name in ("out.csv", "out.xlsx"):
        write_table(table, tmp_path / name)
        assert nw.read(tmp_path / name)["tags"][0] == '["a"]'


def test_standard_output(capsys):
    write_table(pl.DataFrame({"a": ["=é", "b"]}).iter_slices(1), None)
    assert capsys.readouterr().out == "a\n'=é\nb\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_late_error_spares_the_old_file(save, tmp_path, suffix):
    def batches():
        yield from TABLE.iter_slices(1)
        raise nw.NearwiseError("a bad row")

    path = save("old", f"out.{suffix}")
    with pytest.raises(nw.NearwiseError, match="a bad row"):
        write_table(batches(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (TABLE, "out.doc", "end its name in .csv"),
        (pl.DataFrame({"a": range(2**20)}), "out.xlsx", "at most 1,048,575 rows"),
        (pl.DataFrame({"a": ["x" * 40_000]}), "out.xlsx", "'a' has 40,000 characters in row 0"),
    ],
)
def test_refusals(tmp_path, table, name, message):
    with pytest.raises(nw.NearwiseError, match=message):
        write_table(table, tmp_path / name)
    assert not list(tmp_path.iterdir())
