"""Each format against what its own programs write."""

import datetime
import gzip
import struct
import sys
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import feather, ipc, parquet

import nearwise as nw
from nearwise.tables import read_as, read_batches, schema_of, table_and_rules, write_table

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.ReadingNote")
DAY = datetime.date(2020, 2, 1)
NA = -(2**31)


# R's serialisation, from "R Internals", section 1.8.
def ints(*values):
    return struct.pack(f">{len(values)}i", *values)


def r_string(text):
    return ints(9, -1) if text is None else ints(9 | 8 << 12, len(text.encode())) + text.encode()


def r_pairs(tagged):
    links = (ints(2 | 1 << 10, 1) + r_string(tag) + value for tag, value in tagged.items())
    return b"".join(links) + ints(254)


def r_vector(kind, values, **attributes):
    code, pack = {
        "int": (13, ints),
        "real": (14, struct.Struct(">d").pack),
        "bits": (14, struct.Struct(">q").pack),
        "text": (16, r_string),
        "list": (19, bytes),
    }[kind]
    tagged = {name.rstrip("_"): value for name, value in attributes.items()}
    flags = code | bool(tagged) << 9 | ("class" in tagged) << 8
    body = ints(flags, len(values)) + b"".join(map(pack, values))
    return body + (r_pairs(tagged) if tagged else b"")


def r_text(*values):
    return r_vector("text", values)


def r_frame(**columns):
    return r_vector("list", columns.values(), names=r_text(*columns), class_=r_text("data.frame"))


def r_file(content, magic=b""):
    return gzip.compress(magic + b"X\n" + ints(3, 0x40400, 0x30500, 5) + b"UTF-8" + content)


def r_compact(kind, state):
    return ints(238, 2, 1) + r_string(kind) + ints(254) + state + ints(254)


R_COLUMNS = {
    "date": (r_vector("real", [18293, float("nan")], class_=r_text("Date")), [DAY, None]),
    "whole date": (r_vector("int", [18293, NA], class_=r_text("IDate", "Date")), [DAY, None]),
    "moment": (
        r_vector("real", [1.5, 60], class_=r_text("POSIXct"), tzone=r_text("Asia/Tokyo")),
        [datetime.datetime(1970, 1, 1, 0, 0, 1, 500_000), datetime.datetime(1970, 1, 1, 0, 1)],
    ),
    "difftime": (
        r_vector("real", [1, 2], class_=r_text("difftime"), units=r_text("mins")),
        [60, 120],
    ),
    "scaled": (r_vector("real", [-1, 1], dim=r_vector("int", [2, 1])), [-1, 1]),
    "named": (r_vector("int", [1, NA], names=r_text("a", "b")), [1, None]),
    "addNA": (
        r_vector("int", [2, 1], levels=r_text("a", None), class_=r_text("factor")),
        [None, "a"],
    ),
    "integer64": (r_vector("bits", [100, -(2**63)], class_=r_text("integer64")), [100, None]),
    "descending": (r_compact("compact_intseq", r_vector("real", [2, 5, -1])), [5, 4]),
    "as.character": (
        r_compact("deferred_string", ints(2) + r_vector("int", [7, NA]) + r_vector("int", [0])),
        ["7", None],
    ),
    "haven": (
        r_vector(
            "real",
            [2, 9],
            labels=r_vector("real", [2, 9], names=r_text("Köln", "Refused")),
            na_values=r_vector("real", [9]),
            class_=r_text("haven_labelled_spss", "haven_labelled"),
        ),
        ["Köln", None],
    ),
}


@pytest.mark.parametrize("kind", R_COLUMNS)
def test_columns_from_r(save, kind):
    column, values = R_COLUMNS[kind]
    assert nw.read(save(r_file(r_frame(x=column))))["x"].to_list() == values


def test_an_ordered_factor_and_a_matrix_from_r(save):
    size = r_vector("int", [2, 1], levels=r_text("lo", "hi"), class_=r_text("ordered", "factor"))
    matrix = r_vector("int", [1, 2, 3, 4], dim=r_vector("int", [2, 2]))
    table = nw.read(save(r_file(r_frame(size=size, m=matrix))))
    assert table.to_dict(as_series=False) == {"size": ["hi", "lo"], "m.1": [1, 2], "m.2": [3, 4]}
    assert table["size"].dtype == pl.Enum(["lo", "hi"])


def test_a_workspace(save, noted, tmp_path):
    one, two = (r_frame(x=r_vector("int", [n])) for n in (1, 2))
    alone = save(r_file(r_pairs({"title": r_text("t"), "one": one}), b"RDX3\n"), "alone.RData")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(alone, "alone.RData")
    assert nw.read(alone).item() == nw.read(tmp_path / "a.zip", member="alone.RData").item() == 1
    both = save(r_file(r_pairs({"one": one, "two": two}), b"RDX3\n"))
    table, note = noted(both, member="two")
    assert (table.item(), note) == (2, "")
    with pytest.raises(nw.NearwiseError, match=r"'one' and 'two'\. Choose one with member"):
        nw.read(both)
    with pytest.raises(nw.NearwiseError, match="no data frame 'three'"):
        nw.read(both, member="three")


def test_a_workspace_with_the_parts_of_a_fitted_model(save):
    others = {"base": ints(250), "unbound": ints(252), "raw": ints(24, 3) + b"abc"}
    others["package"] = ints(248, 0, 1) + r_string("package:stats")
    objects = r_pairs(others | {"table": r_frame(x=r_vector("int", [250]))})
    assert nw.read(save(r_file(objects, b"RDX3\n"))).item() == 250
    with pytest.raises(nw.NearwiseError, match="an R object that nearwise cannot read"):
        nw.read(save(r_file(r_frame(x=others["raw"]))))


@pytest.fixture
def survey(tmp_path):
    columns = {"sex": [1, 2, 9], "mood": [3, 1, 2], "often": [1, 3, 5], "age": [30.5, 99, 41]}
    pyreadstat.write_sav(
        pd.DataFrame(columns | {"day": [DAY] * 3}),
        tmp_path / "survey.sav",
        variable_value_labels={
            "sex": {1: "Male", 2: "Female", 9: "Refused"},
            "mood": {1: "low", 2: "fair", 3: "high"},
            "often": {1: "never", 5: "always"},
        },
        missing_ranges={"sex": [9], "age": [{"lo": 98, "hi": 999}]},
        variable_measure={"mood": "ordinal"},
    )
    return tmp_path / "survey.sav"


def test_spss(survey, noted):
    table, note = noted(survey)
    assert table.rows() == [
        ("Male", "high", 1, 30.5, DAY),
        ("Female", "low", 3, None, DAY),
        (None, "fair", 5, 41, DAY),
    ]
    assert table["mood"].dtype == pl.Enum(["low", "fair", "high"])
    assert "only some have labels, in 'often'" in note
    assert nw.read(survey, number_columns="sex")["sex"].to_list() == [1, 2, None]
    assert nw.read(survey, text_columns="often")["often"].to_list() == ["never", "3", "always"]


def test_new_rows_may_have_codes_or_labels(survey, save):
    table, rules = table_and_rules(survey, None, None)
    schema = schema_of(table, ["sex", "often", "age"])
    assert read_as(survey, schema, rules=rules).equals(table[list(schema)])
    for sex, level in [(2, "Female"), ("Female", "Female"), (9, None)]:
        for new in ({"sex": sex, "often": 5, "age": 99}, save(f"sex,often,age\n{sex},5,99\n")):
            assert read_as(new, schema, rules=rules).row(0) == (level, 5, None)


def test_labels_that_are_other_codes(tmp_path):
    labels = {"children": {1: "0", 2: "1", 3: "2+"}}
    frame, path = pd.DataFrame({"children": [1, 2, 3]}), tmp_path / "table.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels)
    table, rules = table_and_rules(path, None, None)
    for source in (path, table):
        assert read_as(source, schema_of(table), rules=rules).rows() == [("0",), ("1",), ("2+",)]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata(tmp_path, version):
    columns = {"kind": pd.Categorical(["b", "a", None]), "x": pd.array([5.1, None, 2], "float32")}
    pd.DataFrame(columns).to_stata(tmp_path / "table", write_index=False, version=version)
    assert nw.read(tmp_path / "table").rows() == [("b", 5.1), ("a", None), (None, 2)]


@pytest.mark.parametrize("writer", ["write_xport", "write_sas7bdat"])
def test_sas(tmp_path, writer):
    if not hasattr(pyreadstat, writer):
        pytest.skip("this pyreadstat cannot write the format")
    getattr(pyreadstat, writer)(pd.DataFrame({"x": [1.5, None], "k": ["a", "b"]}), tmp_path / "t")
    assert nw.read(tmp_path / "t").rows() == [(1.5, "a"), (None, "b")]


def test_a_refusal_names_the_extra_or_the_package(survey, save, monkeypatch):
    with pytest.raises(nw.NearwiseError, match="could not be read as a file from SPSS"):
        nw.read(save(survey.read_bytes()[:200]))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(nw.NearwiseError, match=r"from SPSS needs the extra nearwise\[stats\]"):
        nw.read(survey)


def write_stream(table, path):
    with ipc.new_stream(path, table.schema) as stream:
        stream.write(table)


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather, write_stream])
def test_arrow_types_read_as_they_do_from_pandas(tmp_path, write):
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2020-02", None], freq="M"),
            "hour": pd.PeriodIndex(["2020-02-01 05:00"] * 2, freq="h"),
            "at": pd.to_datetime(["2020-02-01 05:30+05:30"] * 2),
            "size": pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], ordered=True),
            "took": pd.to_timedelta(["1h", "2s"]),
            "opens": [datetime.time(7, 45), None],
        }
    )
    write(arrow := pa.Table.from_pandas(frame), tmp_path / "table")
    midnight = datetime.datetime(2020, 2, 1)
    for source in (frame, arrow, tmp_path / "table"):
        table = nw.read(source)
        assert table.row(0) == (DAY, midnight.replace(hour=5), midnight, "hi", 3600, 27_900)
        assert (table["month"][1], table["size"].dtype) == (None, pl.Enum(["lo", "mid", "hi"]))
        [batch] = read_batches(source, schema_of(table))
        assert batch.typed.rows() == table.rows()


def test_without_pyarrow_a_lost_order_is_reported(tmp_path, noted, monkeypatch):
    pd.DataFrame({"size": pd.Categorical(["hi"], ordered=True)}).to_parquet(tmp_path / "table")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "needs pyarrow to read the order" in noted(tmp_path / "table")[1]


def test_a_whole_file_is_not_called_damaged(tmp_path):
    parquet.write_table(pa.table({"x": pa.array([1], pa.decimal256(40, 2))}), tmp_path / "table")
    with pytest.raises(nw.NearwiseError, match="holds something that nearwise cannot read"):
        nw.read(tmp_path / "table")


def workbook(rows, left=0):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None] * left + list(row))
    return book


@pytest.mark.parametrize("left", [0, 2])
def test_merged_cells(tmp_path, left):
    rows = [("oak", 1, 2), (None, 3, 4), (None, 5, None), ("elm", 6, 7), (None, 8, 9)]
    book = workbook([["Trees"], ["kind", "a", "b"], *rows, ["Source: our own survey"]], left)
    for top, first, bottom, last in [(1, 1, 1, 3), (3, 1, 5, 1), (5, 2, 5, 3), (8, 1, 8, 3)]:
        book.active.merge_cells(None, top, first + left, bottom, last + left)
    book.create_sheet("Empty", 0)
    book.save(tmp_path / "book.xlsx")
    found = nw.read(tmp_path / "book.xlsx").rows()
    assert found == [("oak", 1, 2), ("oak", 3, 4), ("oak", 5, 5), ("elm", 6, 7), (None, 8, 9)]


@pytest.mark.parametrize("left", [0, 2])
def test_times_and_durations_are_seconds_and_are_written_back(tmp_path, left):
    rows = [
        (datetime.time(7, 45), datetime.timedelta(hours=32, minutes=50), datetime.date(1901, 1, 2)),
        (datetime.time(0, 0), datetime.timedelta(hours=9000), DAY),
    ]
    workbook([["start", "took", "day"], *rows], left).save(path := tmp_path / "book.xlsx")
    table = nw.read(path)
    assert table.rows() == [(27_900, 118_200, rows[0][2]), (0, 32_400_000, DAY)]
    [batch] = read_batches(path, schema_of(table), typed_input=True)
    write_table(batch.given, tmp_path / "out.xlsx")
    written = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:]
    assert [row[:2] for row in written] == [row[:2] for row in rows]


@pytest.mark.parametrize(
    "row",
    [
        '<row r="3"><c r="xfd1048576"><v>1</v></c></row>',
        "<row r='3'><c r = 'BBBBBBB3'><v>1</v></c></row>",
        '<row r="4000000000"><c><v>1</v></c></row>',
    ],
)
def test_a_far_cell_is_refused_however_its_place_is_written(tmp_path, row):
    workbook([["a", "b"], [1, 2]]).save(tmp_path / "book.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "book.xlsx") as book,
        zipfile.ZipFile(tmp_path / "far", "w") as far,
    ):
        for part in book.namelist():
            far.writestr(
                part, book.read(part).decode().replace("</sheetData>", row + "</sheetData>")
            )
    with pytest.raises(nw.NearwiseError, match=r"would need|past Excel's last column"):
        nw.read(tmp_path / "far")


def test_only_filled_cells_count_towards_a_sheets_size(tmp_path):
    book = workbook([["a", "b"], [1, 2]])
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "book.xlsx")
    assert nw.read(tmp_path / "book.xlsx").rows() == [(1, 2)]
    book.active["XFD1048576"] = 1
    book.active.calculate_dimension = lambda: "A1"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(nw.NearwiseError, match="would need"):
        nw.read(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    "row",
    [
        *(
            "7,x % checked, twice",
            "7 x",
            "7\t'x'",
            "007, x, {5}",
            "7,x,",
            "{0 7}",
            "{0 7, 1 x} {2}",
        ),
        "7,'x'% it's so",
    ],
)
def test_arff_rows(save, row):
    header = "@relation r % a\n@attribute a real % b\n@attribute 'c d'{x,'5%'} % c\n@data % d\n"
    assert nw.read(save(f"{header}{row}\n1,'5%'\n")).rows() == [(7, "x"), (1, "5%")]


@pytest.mark.parametrize(
    ("pattern", "cell", "value"),
    [
        ("dd/MM/yyyy", "01/02/2020", DAY),
        ("M/d/yy", "2/1/20", DAY),
        ("M/d/yy", "2/1/65", datetime.date(1965, 2, 1)),
        ("yyyyMMdd", "20200201", DAY),
        ("MMM yyyy", "Feb 2020", DAY),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2020-02-01T05:30:00+0530", datetime.datetime(2020, 2, 1)),
        ("dd.MM.yyyy h a", "01.02.2020 1 PM", datetime.datetime(2020, 2, 1, 13)),
        ("HH:mm", "07:45", 27_900),
    ],
)
def test_arff_dates_follow_their_declared_format(save, pattern, cell, value):
    header = f'@relation r\n@attribute day date "{pattern}"\n@data\n'
    assert nw.read(save(f'{header}"{cell}"\n?\n'))["day"].to_list() == [value, None]
    with pytest.raises(nw.NearwiseError, match="line 4, 'soon' is not a date in the declared"):
        nw.read(save(f"{header}soon\n"))
