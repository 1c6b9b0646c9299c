"""Formats, archives, encodings and the places that files come from."""

import bz2
import datetime
import functools
import gzip
import http.server
import io
import lzma
import sys
import threading
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
import rdata
from polars.testing import assert_frame_equal

import nearwise as nw

TABLE = pl.DataFrame({"city": ["Köln", "Zoë €", None], "n": [1, 2, 3], "x": [0.5, None, 1e-12]})
CSV = TABLE.write_csv().encode()


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def written(method):
    stream = io.BytesIO()
    getattr(TABLE, method)(stream)
    return stream.getvalue()


METHODS = ["write_parquet", "write_ipc", "write_ipc_stream", "write_ndjson", "write_json"]
FORMS = {
    **{method: written(method) for method in METHODS},
    **{name: CSV.decode().encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped(**{"README": "hello", "__MACOSX/._a": "", "data/a.csv": CSV}),
    "zipped parquet": zipped(a=written("write_parquet")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_format_is_known_by_its_content(save, noted, form):
    assert_frame_equal(noted(save(FORMS[form], "table.dat"))[0], TABLE)


@pytest.mark.parametrize("form", ["write_parquet", "utf-8"])
def test_odd_paths(save, tmp_path, monkeypatch, form):
    save(FORMS[form], "a[1]*?.dat")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_frame_equal(nw.read("~/a[1]*?.dat"), TABLE)


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    for source in ("-", io.BytesIO(CSV), io.StringIO(CSV.decode())):
        assert_frame_equal(nw.read(source), TABLE)


def test_a_url(save, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    save(CSV)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            assert_frame_equal(nw.read(f"{address}/table.csv?download=1"), TABLE)
            with pytest.raises(nw.NearwiseError, match=r"csv\?\.{3}'. The download failed.*404"):
                nw.read(f"{address}/absent.csv?token=secret")
            with pytest.raises(nw.NearwiseError, match="web page"):
                nw.read(address)
        finally:
            server.shutdown()


def test_the_first_accent_may_come_late(save, noted):
    for encoding in ("utf-8", "cp1252", "utf-16"):
        text = "a,b\n" + ("x" * 100 + ",1\n") * 12_000 + "é€" * 100 + ",2\n"
        assert noted(save(text.encode(encoding)))[0]["a"][-1] == "é€" * 100


def test_another_encoding_is_named(save):
    path = save("名前,x\n東京,1\n".encode("shift_jis"))
    assert nw.read(path, encoding="shift_jis").rows() == [("東京", 1)]
    with pytest.raises(nw.NearwiseError, match=r"not utf-8 text.*--encoding"):
        nw.read(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "'table.csv'. The file is empty"),
        (b" \n\n", "holds no table"),
        (b"a,b\n", "no rows of data"),
        (b"a,b\n,\n", "no rows of data"),
        (bytes(range(256)) * 4, "not text"),
        (bytes(100), "not text"),
        (FORMS["gzip"][:-12], "cut short"),
        (FORMS["zip"][:-30], "cut short"),
        (FORMS["write_parquet"][:-30], "cut short"),
        (FORMS["write_ipc"][:-30], "cut short"),
        (b"X\n\0\0\0\3", "cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook is damaged"),
        (b'{"a": 1}\n{"a": }\n', "Line 2 is not valid JSON"),
        (b'{"a": 1}\n5\n', "Line 2 is not a JSON object"),
        (zipped(a=CSV, b=CSV), "holds 'a' and 'b'. Choose one with member"),
        (b"@relation r\n@attribute a real\n@data\n1,2\n", "Line 4 has 2 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(save, content, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.read(save(content))


def test_a_mistyped_path_and_a_folder(save, tmp_path):
    save(CSV)
    with pytest.raises(nw.NearwiseError, match=r"no file.*Did you mean 'table.csv'"):
        nw.read(tmp_path / "tabel.csv")
    with pytest.raises(nw.NearwiseError, match="is a folder"):
        nw.read(tmp_path)


def test_a_member_is_chosen(save):
    assert_frame_equal(nw.read(save(zipped(a="x\n1\n", b=CSV)), member="b"), TABLE)


def test_limits(save, monkeypatch):
    with pytest.raises(nw.NearwiseError, match="100,001 columns, and the limit is 100,000"):
        nw.read(save("1," * 100_000 + "1\n"))
    monkeypatch.setattr("nearwise.tables.limits.ALWAYS_UNPACKED", 2**20)
    with pytest.raises(nw.NearwiseError, match="200 times its size"):
        nw.read(save(gzip.compress(b"0\n" * 2**21)))


def test_a_workbook(tmp_path, noted):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    day = datetime.date(2024, 1, 2)
    rows = [
        ("007", 1.234, day, True),
        ("=1", 1.23456789012e-9, day, False),
        ("x", 1 / 3, day, True),
    ]
    for row in [["A title"], [], ["code", "x", "day", "ok"], *rows, ["Total", 1.567]]:
        sheet.append([None, *row])
    sheet["B5"].data_type = "s"
    book.save(tmp_path / "book.xlsx")
    table, note = noted(tmp_path / "book.xlsx")
    assert table.rows() == rows
    assert "took sheet 'Data' of 2" in note
    assert noted(tmp_path / "book.xlsx", sheet=2)[0].equals(table)
    with pytest.raises(nw.NearwiseError, match=r"no sheet 'Dta'. Did you mean 'Data'"):
        nw.read(tmp_path / "book.xlsx", sheet="Dta")


def test_arff(save):
    text = """% a comment
@RELATION r
@attribute 'the size' NUMERIC
@attribute kind {1, 'b, c', NA}
@attribute day date "yyyy-MM-dd"
@data
1.5, 'b, c', 2024-01-31
?,NA,?
{1 "it\\'s"}
{0 2}
"""
    table = nw.read(save(text))
    assert table.columns == ["the size", "kind", "day"]
    assert table.rows() == [
        (1.5, "b, c", datetime.date(2024, 1, 31)),
        (None, "NA", None),
        (0.0, "it's", None),
        (2.0, "1", None),
    ]


def test_json_lines_with_gaps_nesting_and_dates(save):
    table = nw.read(save('{"a": 1, "d": "2024-01-31"}\n\n{"a": NaN, "b": [1, {"c": 2}]}\n'))
    assert table.rows() == [(1, datetime.date(2024, 1, 31), None), (None, None, '[1, {"c": 2}]')]


def test_rds(tmp_path):
    rdata.write_rds(
        tmp_path / "a.rds", pd.DataFrame({"x": [1.5, None], "k": pd.Categorical([*"ab"])})
    )
    assert nw.read(tmp_path / "a.rds").rows() == [(1.5, "a"), (None, "b")]
    rdata.write_rds(tmp_path / "b.rds", [1, 2])
    with pytest.raises(nw.NearwiseError, match="holds no data frame"):
        nw.read(tmp_path / "b.rds")
