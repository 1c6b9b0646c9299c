"""Damage small files at random, and print each seed that gives neither a table nor a refusal.

    python tests/tables/fuzz.py FIRST_SEED COUNT

It has a process of its own, so that the system can cap its memory and each input's CPU time.
"""

import contextlib
import datetime
import io
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import rdata

import nearwise as nw
from nearwise.tables import ReadOptions, read_batches, schema_of, table_and_rules

MOST_BYTES, MOST_SECONDS = 4 * 2**30, 10
TEXTS = [
    b'title\na,b,c\n1,"x, y",2024-01-31\n2.5,z,31/01/2024\n3,,\nTotal,6,\n',
    b"a;b\n1,5;$2\n1.234;5%\n(3);true\n",
    b"1 2 a\n3 ? b\n4 5 c\n",
    b"a,b,c,d\n<1,07:45,25/02/45,$-\n2.5,32:50:00,25/02/94,$3\n>9,1:05 PM,25/02/03,$4.5\n",
    b"a,b,c,d\n5 kg,45%,02134,'-1'\n6 kg,5%,10001,'1'\n7 kg,0,007,'1'\n",
    b'"a","b"\n"1",2.5,"1,3"\n"2",3.5,2\n"3",4.5,"2,4"\n',
    b"a,b,,c\n,x,y,Response\n1,x,,f\n2,,y,m\n",
    b"@relation r\n@attribute a real\n@attribute b {x,'y z'}\n@data\n1,x\n?,'y z'\n{0 2}\n",
    b"@relation r\n@attribute a date 'dd/MM/yy HH:mm'\n@data\n'01/02/20 07:45' {2} % c\n?\n",
    b'{"a": 1, "b": "x"}\n{"a": [2], "b": null}\n',
]
PIECES = [
    *(bytes([byte]) for byte in b",;\t \n\r\"'\\{}[]#%-.01ax\0\xe9:<$/yMHZ\xff"),
    *(b"", b"\n\n", b"9" * 25, b"1e999", b"inf", b" lb", b"\\ud800", "€٣²".encode(), b"Response"),
]
OPTIONS = [{"missing": ["1", "x"]}, {"header_rows": 2}, {"row_names": True}, {"pad_rows": True}]
OPTIONS += [{f"{kind}_columns": "*"} for kind in ("number", "date", "text")] + [{}] * 10


def workbook_parts():
    book = openpyxl.Workbook()
    for row in [["a", "b", "c"], *[["x", datetime.time(7), datetime.timedelta(2)]] * 3]:
        book.active.append(row)
    book.active.merge_cells("A2:A4")
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def r_file(path):
    frame = pd.DataFrame({"a": [1.5, None], "b": pd.Categorical(["x", "y"])})
    rdata.write_rds(path, frame, compression=None)
    return path.read_bytes()


def damaged(sample, chance):
    data = bytearray(sample[: chance.choice([None, None, None, chance.randrange(len(sample))])])
    for _ in range(chance.choice([1, 1, 2, 4, 7])):
        at = chance.randrange(len(data) + 1)
        piece = chance.choice([*PIECES, data[at : at + 9]]) * chance.choice([1] * 30 + [2000])
        data[at : at + chance.choice([0, 1, 1, 6])] = piece
    return bytes(data)


def write_damaged(sample, path, chance):
    if isinstance(sample, bytes):
        path.write_bytes(damaged(sample, chance))
        return
    part = chance.choice(["xl/workbook.xml", *["xl/worksheets/sheet1.xml"] * 4])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in sample.items():
            archive.writestr(name, damaged(content, chance) if name == part else content)


def read_every_way(sample, path, chance):
    """As a training table, as new rows for any model, and as new rows for one trained alike."""
    write_damaged(sample, path, chance)
    schema = {chance.choice(["a", "column_1"]): chance.choice(["number", "text", "date"])}
    models = [(schema, {})]
    with contextlib.suppress(nw.NearwiseError):
        table, rules = table_and_rules(path, ReadOptions(**chance.choice(OPTIONS)), None)
        assert table.height > 0
        models.append((schema_of(table), {"rules": rules}))
    for schema, remembered in models:
        with contextlib.suppress(nw.NearwiseError):
            for batch in read_batches(path, schema, typed_input=True, **remembered):
                assert batch.given.height == batch.typed.height
        write_damaged(sample, path, chance)


def main(first_seed, count):
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        samples = [*TEXTS, workbook_parts(), r_file(path)]
        for seed in range(first_seed, first_seed + count):
            print(f"\rseed {seed}", end="", file=sys.stderr)  # in case a cap ends the process
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            try:
                read_every_way(samples[seed % len(samples)], path, random.Random(seed))
            except BaseException as error:  # a panic in polars is no Exception
                if isinstance(error, KeyboardInterrupt):
                    raise
                frames = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in frames if "nearwise" in frame.filename] or frames
                print(f"seed {seed}: {error!r:.150} in {ours[-1].name}", flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
