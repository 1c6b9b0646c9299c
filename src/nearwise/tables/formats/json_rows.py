"""JSON Lines, and a JSON array of rows."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.cells import Cells
from nearwise.tables.formats.in_memory import row_cells
from nearwise.tables.values.dtypes import nested_as_text

_BATCH_LINES = 20_000


def json_cells(text: TextIO) -> Cells:
    """JSON has no dates, so its strings are read anew."""
    rows = _json_rows(text)
    batches = iter(lambda: list(itertools.islice(rows, _BATCH_LINES)), [])
    frames = [_without_blank_types(row_cells(batch).frame) for batch in batches]
    frame = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    return Cells(frame, untyped=frozenset(frame.select(pl.col(pl.String)).columns))


def _without_blank_types(frame: pl.DataFrame) -> pl.DataFrame:
    """A column with no value in this batch, or with lists, must not decide the type of others."""
    columns = map(nested_as_text, frame)
    return pl.DataFrame([c if c.count() else pl.Series(c.name, [None] * len(c)) for c in columns])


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
