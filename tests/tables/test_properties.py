"""Seeded: a table written in many dialects reads back, and no input ends in a crash."""

import contextlib
import csv
import datetime
import gzip
import io
import os
import random

import pytest

import nearwise as nw
from nearwise.tables import read_batches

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


SAMPLES = [
    b'title\na,b,c\n1,"x, y",2024-01-31\n2.5,z,31/01/2024\n3,,\nTotal,6,\n',
    b"a;b\n1,5;$2\n1.234;5%\n(3);true\n",
    b"1 2 a\n3 ? b\n4 5 c\n",
    b"@relation r\n@attribute a real\n@attribute b {x,'y z'}\n@data\n1,x\n?,'y z'\n{0 2}\n",
    b'{"a": 1, "b": "x"}\n{"a": [2], "b": null}\n',
]
PIECES = [*(bytes([byte]) for byte in b",;\t \n\r\"'\\{}[]#%-.01ax\0\xe9"), b"", b"\n\n", b"9" * 25]


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_damaged_input_ends_in_a_table_or_a_refusal(save, seed):
    chance = random.Random(seed)
    for sample in SAMPLES * 4:
        data = bytearray(sample[: chance.choice([None, None, chance.randrange(len(sample))])])
        for _ in range(chance.randrange(1, 8)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1, 6])] = chance.choice(PIECES)
        path = save(bytes(data))
        with contextlib.suppress(nw.NearwiseError):
            assert nw.read(path).height > 0
        schema = {chance.choice(["a", "column_1"]): chance.choice(["number", "text", "date"])}
        with contextlib.suppress(nw.NearwiseError):
            for batch in read_batches(path, schema, typed_input=True):
                assert batch.given.height == batch.typed.height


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
