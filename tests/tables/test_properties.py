"""Seeded: a table written in many dialects reads back, and no input ends in a crash."""

import csv
import datetime
import gzip
import io
import os
import random
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import nearwise as nw
from nearwise.tables import read_as, schema_of, table_and_rules

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.ReadingNote")
SEEDS = int(os.environ.get("NEARWISE_SEEDS", "40"))
LEVELS = ["red", "dark blue", "Köln", "a, b", 'say "hi"', "x;y", "two\nlines", "None", "it's"]
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]


def random_table(chance):
    """Names and rows. The first row is complete, and settles the decimal mark and the day."""
    levels = chance.sample(LEVELS, 3)
    makers = {
        "level": lambda: chance.choice(levels),
        "count": lambda: chance.randrange(-50, 20_000),
        "unit price": lambda: round(chance.uniform(-10, 5000), chance.choice([1, 2, 3])),
        "day": lambda: datetime.date(2020, 1, 1) + datetime.timedelta(chance.randrange(999)),
        "zip": lambda: f"0{chance.randrange(10_000):04d}",
    }
    first = [levels[0], 7, 1234.5, datetime.date(2021, 3, 25), "00501"]
    rows = [dict(zip(makers, first, strict=True))] * 3
    for _ in range(chance.choice([3, 20, 150])):
        gap = chance.choice([*makers, *[None] * 10])
        rows.append({name: None if name == gap else make() for name, make in makers.items()})
    names = chance.sample(list(makers), len(makers))
    return names, [tuple(row[name] for name in names) for row in rows]


def speller(chance, separator):
    marks = str.maketrans(",.", ".,") if chance.random() < 0.4 else {}
    grouping, currency = chance.choice(["", ","]), chance.choice(["", "", "$", "€"])
    date_form = chance.choice(DATE_FORMS)
    missing = chance.choice(["?", "NULL", "#N/A"] + [""] * 3 * (separator != " "))

    def spell(value):
        if isinstance(value, datetime.date):
            return value.strftime(date_form)
        if isinstance(value, int | float):
            return currency + format(value, grouping).translate(marks)
        return missing if value is None else value

    return spell


def in_a_dialect(names, rows, chance):
    separator = chance.choice(",;\t| ")
    spell, padding = speller(chance, separator), chance.choice(["", "", " "]) * (separator != " ")
    lines = [names] + [[padding + spell(value) + padding for value in row] for row in rows]
    if chance.random() < 0.3:
        lines.insert(chance.randrange(2, len(lines)), chance.choice([names, [], [""] * 5]))
    if chance.random() < 0.3:
        lines = [["Quarterly figures"], [], *lines]
    if chance.random() < 0.3:
        lines += [[], ["Source: our own survey"]]
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end, text = chance.choice(["\n", "\r\n", "\r"]), ""
    for line in lines:
        csv.writer(row := io.StringIO(), delimiter=separator, quoting=quoting).writerow(line)
        text += row.getvalue().removesuffix("\r\n") + end
    data = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if chance.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_table_reads_back_from_any_dialect(save, request, seed):
    if seed % 2:
        request.getfixturevalue("small_blocks")
    chance = random.Random(seed)
    names, rows = random_table(chance)
    table = nw.read(save(in_a_dialect(names, rows, chance)))
    assert (table.columns, table.rows()) == (names, rows)


def notated_table(chance):
    """Rows of values, and the same rows as somebody might have written them down."""
    unit, currency = chance.choice([" kg", "cm", " °C"]), chance.choice(["$", "€ ", "£"])
    first_year, width = chance.randrange(1925, 1985), chance.choice([4, 5, 8])
    clock = chance.choice(["%H:%M", "%H:%M:%S", "%I:%M %p"])
    rows = []
    for row in range(chance.choice([40, 120])):
        size, share, cents = (chance.randrange(1, 99) for _ in range(3))
        born = datetime.date(first_year + row % 40, chance.randrange(1, 13), 25)
        moment = datetime.time(chance.randrange(24), chance.randrange(60))
        code, level, cents = f"{7 * row:0{width}}", max(1, size / 4), cents * (row % 5)
        rows.append(
            {
                "size": (size, f"{size}{unit}"),
                "share": (share / 100, f"{share}%"),
                "price": (cents / 100, currency + (f"{cents / 100:.2f}" if cents else "-")),
                "born": (born, born.strftime("%d/%m/%y")),
                "starts": (3600 * moment.hour + 60 * moment.minute, moment.strftime(clock)),
                "took": (60 * 47 * row, f"{47 * row // 60}:{47 * row % 60:02}:00"),
                "code": (code, code),
                "level": (level, "<1" if level == 1 else str(level)),
            }
        )
    return ([{name: pair[at] for name, pair in row.items()} for row in rows] for at in (0, 1))


def write_workbook(frame, path):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(path)


def write_arff(frame, path):
    kinds = {pl.String: "string", pl.Date: "date yyyy-MM-dd"}
    lines = [f"@attribute '{c.name}' {kinds.get(type(c.dtype), 'numeric')}" for c in frame]
    rows = (" ".join(f"'{value}'" for value in row) + " % a row" for row in frame.rows())
    path.write_text("\n".join(["@relation r", *lines, "@data", *rows]), encoding="utf-8")


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


UNTYPED = [pl.DataFrame.write_csv, write_workbook, pl.DataFrame.write_ndjson]
TYPED = [
    *(*UNTYPED, pl.DataFrame.write_parquet, pl.DataFrame.write_ipc, write_arff),
    lambda frame, path: pyreadstat.write_sav(as_pandas(frame), path),
    lambda frame, path: pyreadstat.write_dta(as_pandas(frame), path),
]


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_a_table_reads_back_from_any_notation_and_format(tmp_path, seed):
    chance = random.Random(seed)
    values, spellings = notated_table(chance)
    UNTYPED[seed % len(UNTYPED)](pl.DataFrame(spellings), tmp_path / "spelled")
    TYPED[seed % len(TYPED)](pl.DataFrame(values, strict=False), tmp_path / "typed")
    for one, other in [("spelled", "typed"), ("typed", "spelled")]:
        table, rules = table_and_rules(tmp_path / one, None, None)
        assert table.to_dicts() == values
        if rules.notations["size"].unit == "":  # where a unit in new rows is refused
            table = table.drop("size", "starts", "took")
        schema, at = schema_of(table), chance.randrange(len(values))
        assert read_as(tmp_path / other, schema, rules=rules).rows() == table.rows()
        for row in (values[at], spellings[at]):
            assert read_as(row, schema, rules=rules).rows() == [table.row(at)]


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_damaged_input_ends_in_a_table_or_a_refusal():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "0", str(10 * SEEDS)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("seed", range(SEEDS))
def test_one_pass_gives_what_blocks_give(save, noted, small_blocks, monkeypatch, seed):
    chance = random.Random(seed)
    rows = [
        [str(row), chance.choice(["red", '"a, b"', '"two\nlines"']), f"{row / 4}", f"{90000 - row}"]
        for row in range(300)
    ]
    order = chance.sample(range(4), 4)
    lines = [",".join(row[at] for at in order) for row in [["n", "level", "x", "zip"], *rows]]
    faults = ["", "1,2", "1,2,3,4,5", ",,,", "1,2,3,", "Total,,9e9,", '1,"2,3,4', '1, "2",3,4']
    faults += [lines[0], '1,5" x,3,4', "NA,NA,NA,NA", "1,2,3,4\r1,2,3,4", "oops,1,1,1", lines[1]]
    lines.insert(chance.choice([200, 301]), chance.choice(faults))
    path = save(chance.choice(["", "A title\n", "\ufeff"]) + "\n".join(lines) + "\n")

    def outcome(least_bytes):
        monkeypatch.setattr("nearwise.tables.formats.delimited.reader._ONE_PASS_BYTES", least_bytes)
        try:
            table, note = noted(path)
        except nw.NearwiseError as error:
            return str(error)
        return table.schema, table.rows(), note

    assert outcome(0) == outcome(10**9)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "row", ["x,1,y\rz", 'x,1,"y"\r,', 'x,1, "y"', 'x,1,"y" "', '"x\ny",1,\nz', '"x,y",1', "x,1,"]
)
def test_polars_splits_as_the_csv_module_does(save, noted, small_blocks, monkeypatch, row, end):
    monkeypatch.setattr("nearwise.tables.formats.delimited.reader._HEAD_LINES", 5)
    path = save(end.join(["a,b,c", *["red,15,blue"] * 100, row]))

    def outcome(least_bytes):
        monkeypatch.setattr("nearwise.tables.formats.delimited.reader._ONE_PASS_BYTES", least_bytes)
        try:
            table, note = noted(path)
        except nw.NearwiseError as error:
            return str(error)
        return table.rows(), note

    in_one_pass, in_blocks = outcome(0), outcome(10**9)
    monkeypatch.setattr("nearwise.tables.formats.delimited.dialect.Dialect.is_plain", False)
    assert in_one_pass == in_blocks == outcome(10**9)
