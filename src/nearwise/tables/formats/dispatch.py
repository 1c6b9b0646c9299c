"""Hand a source to the code for its format."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.cells import Cells
from nearwise.tables.formats.arff import arff_cells
from nearwise.tables.formats.delimited.reader import delimited_blocks
from nearwise.tables.formats.excel import workbook_cells
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.formats.json_rows import json_cells
from nearwise.tables.formats.parquet import arrow_cells, parquet_blocks
from nearwise.tables.formats.rds import rds_cells
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions
from nearwise.tables.sources.encoding import open_text
from nearwise.tables.sources.files import is_file, local_file, title_of

_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x15\x19]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "rds": rb"[XB]\n\0",
    "arff": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s",
    "json": rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*(\"[^\n]*?\"\s*:|\})",
}
_SUFFIXES = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".arff": "arff"}

# A call starts a pass over the source: it takes the notes to add to, and whether to stream.
BlockReader = Callable[[Notes, bool], Iterator[Cells]]


@contextlib.contextmanager
def open_source(
    source: Any, options: ReadOptions, expected: Collection[str] = (), target: str | None = None
) -> Iterator[BlockReader]:
    """The source's blocks, at least one. Any refusal in the `with` block gets the file's name."""
    if not is_file(source):
        cells = memory_cells(source, target)
        yield lambda notes, streamed: iter([cells])
        return
    try:
        with local_file(source, options) as path:
            yield lambda notes, streamed: _blocks(path, options, notes, expected, streamed)
    except NearwiseError as error:
        raise NearwiseError(f"Cannot read {title_of(source)}. {error}") from error.__cause__
    except OSError as error:
        raise NearwiseError(
            f"Cannot read {title_of(source)}: {error.strerror or error}. Check the path."
        ) from error


def concatenate(blocks: Iterator[Cells]) -> Cells:
    """All the blocks as one."""
    first, *rest = blocks
    if not rest:
        return first
    lines = pl.concat(block.lines for block in (first, *rest) if block.lines is not None)
    return replace(first, frame=pl.concat(block.frame for block in (first, *rest)), lines=lines)


def _blocks(
    path: Path, options: ReadOptions, notes: Notes, expected: Collection[str], streamed: bool
) -> Iterator[Cells]:
    match options.format or _format_of(path):
        case "csv":
            yield from delimited_blocks(path, options, notes, expected, streamed)
        case "parquet":
            yield from parquet_blocks(path, streamed)
        case "arrow":
            yield arrow_cells(path)
        case "excel":
            yield workbook_cells(path, options, notes, expected)
        case "rds":
            yield rds_cells(path)
        case name:
            check_loadable(6 * path.stat().st_size)
            with open_text(path, options, notes) as text:
                cells = arff_cells(text) if name == "arff" else json_cells(text)
            yield cells


def _format_of(path: Path) -> str:
    """A file's format by its first bytes, since names often lie, and then by its name."""
    with path.open("rb") as stream:
        start = stream.read(2**16)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return name
    return _SUFFIXES.get(path.suffix.lower(), "csv")
