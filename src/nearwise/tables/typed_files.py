"""Formats that carry their own types: Parquet, Arrow, JSON and R's .rds."""

import contextlib
import datetime
import itertools
import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from nearwise.errors import NearwiseError, import_extra
from nearwise.tables.cells import Cells
from nearwise.tables.in_memory import memory_cells, row_cells
from nearwise.tables.limits import check_loadable, check_width

BATCH_CELLS = 2**20
_JSON_BATCH_LINES = 20_000


def parquet_blocks(path: Path, streamed: bool) -> Iterator[Cells]:
    """The whole file or, if `streamed`, about a million cells at a time."""
    with _refusing("Parquet"):
        table = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        width, height = len(table.collect_schema()), table.select(pl.len()).collect().item()
        check_width(width)
        if not streamed or height == 0:
            check_loadable(8 * width * height)
            yield memory_cells(table.collect())
            return
        done = 0
        for batch in table.collect_batches(chunk_size=max(1000, BATCH_CELLS // width)):
            done += batch.height
            yield Cells(memory_cells(batch).frame, share_done=done / height)


def arrow_cells(path: Path) -> Cells:
    """An Arrow file (Feather) or stream."""
    check_loadable(2 * path.stat().st_size)
    data = path.read_bytes()
    with _refusing("Arrow"):
        return memory_cells((pl.read_ipc if data[:6] == b"ARROW1" else pl.read_ipc_stream)(data))


@contextlib.contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise NearwiseError(
            f"The file is not {name}, or is cut short or damaged ({reason}). Save it again."
        ) from error


def json_cells(text: TextIO) -> Cells:
    """JSON Lines, or one JSON array of rows. JSON has no dates, so its strings are read anew."""
    rows = _json_rows(text)
    batches = iter(lambda: list(itertools.islice(rows, _JSON_BATCH_LINES)), [])
    frames = [_without_blank_types(row_cells(batch).frame) for batch in batches]
    frame = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    return Cells(frame, untyped=frozenset(frame.select(pl.col(pl.String)).columns))


def _without_blank_types(frame: pl.DataFrame) -> pl.DataFrame:
    """A column with no value in this batch must not decide the type of the others."""
    return pl.DataFrame([c if c.count() else pl.Series(c.name, [None] * len(c)) for c in frame])


def _json_rows(text: TextIO) -> Iterator[Mapping[str, Any]]:
    for number, line in enumerate(text, 1):
        line = line.strip("\ufeff \t\r\n")
        if line.startswith("[") or line == "{":  # one document over many lines
            line += "\n" + text.read()
        value = _parsed(line, number) if line else []
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise NearwiseError(
                    f'Line {number:,} is not a JSON object. Write each row as {{"name": value}}.'
                )
            yield row


def _parsed(document: str, number: int) -> Any:
    try:
        return json.loads(document)
    except (ValueError, RecursionError) as error:
        line = number + getattr(error, "lineno", 1) - 1
        raise NearwiseError(
            f"Line {line:,} is not valid JSON ({getattr(error, 'msg', error)}). Correct the line."
        ) from error


def rds_cells(path: Path) -> Cells:
    """A data frame saved by R's saveRDS."""
    rdata = import_extra("rdata", "rds", "Reading an .rds file")
    check_loadable(4 * path.stat().st_size)
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _r_dates, "POSIXct": _r_moments}
    try:
        with warnings.catch_warnings(action="ignore"):  # of R classes that have no Python twin
            parsed = rdata.parser.parse_file(path, extension=".rds")
            table = rdata.conversion.convert(parsed, classes, default_encoding="utf-8")
    except Exception as error:  # rdata has no error class, and damage raises nearly anything
        raise NearwiseError(
            f"The file is not .rds, or is cut short or damaged ({error}). Save it again."
        ) from error
    if not hasattr(table, "columns"):
        raise NearwiseError("The file holds no data frame. In R, give one to saveRDS.")
    return memory_cells(table)


def _r_dates(days: Any, _: object) -> Any:
    return _since_1970(days, datetime.timedelta(days=1)).astype("M8[D]").astype(object)


def _r_moments(seconds: Any, _: object) -> Any:
    return _since_1970(seconds, datetime.timedelta(seconds=1))


def _since_1970(counts: Any, unit: datetime.timedelta) -> Any:
    microseconds = pl.Series(counts.tolist(), dtype=pl.Float64) * unit.total_seconds() * 1e6
    return microseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us")).to_numpy()
