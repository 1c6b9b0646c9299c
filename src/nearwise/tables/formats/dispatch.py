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
from nearwise.tables.formats.r_data import r_cells
from nearwise.tables.formats.statistics import PACKAGES, statistics_cells
from nearwise.tables.limits import check_loadable
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.sources.encoding import open_text
from nearwise.tables.sources.files import is_file, local_file, title_of

_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x15\x19]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "rds": rb"(RD[XAB][23]\r?\n)?([XB]\n[\x00\x02\x03]|A\r?\n[23]\r?\n[0-9]{6}\r?\n[0-9]{6}\r?\n)",
    "spss": rb"\$FL[23]@\(#\)",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",  # before release 13: release, byte order, 1
    "sas": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "arff": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s",
    "json": rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*(\"[^\n]*?\"\s*:|\})",
}
_SUFFIXES = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".arff": "arff"}
# The formats that each option is for. The options that are not listed are for all.
_APPLIES_TO = {
    **dict.fromkeys(("separator", "quote", "pad_rows", "row_names"), ("csv",)),
    **dict.fromkeys(("skip", "header_rows", "keep_rows"), ("csv", "excel")),
    "sheet": ("excel",),
    "member": ("rds",),
    "encoding": ("csv", "json", "arff", "rds", *PACKAGES),
}
_DEFAULTS = ReadOptions()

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
        with local_file(source, options) as (path, rest):
            yield lambda notes, streamed: _blocks(path, rest, notes, expected, streamed)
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
    kind = options.format or _format_of(path)
    for option, formats in _APPLIES_TO.items():
        if kind not in formats and getattr(options, option) != getattr(_DEFAULTS, option):
            notes.add("had no use, in this kind of file, for {}", item=flag(option))
    match kind:
        case "csv":
            yield from delimited_blocks(path, options, notes, expected, streamed)
        case "parquet":
            yield from parquet_blocks(path, streamed, not expected, notes)
        case "arrow":
            yield arrow_cells(path, not expected, notes)
        case "excel":
            yield workbook_cells(path, options, notes, expected)
        case "rds":
            yield r_cells(path, options.member, options.encoding)
        case "spss" | "stata" | "sas":
            yield statistics_cells(path, kind, options.encoding, notes)
        case _:
            check_loadable(6 * path.stat().st_size)
            with open_text(path, options, notes) as text:
                cells = arff_cells(text, notes) if kind == "arff" else json_cells(text)
            yield cells


def _format_of(path: Path) -> str:
    """A file's format by its first bytes, since names often lie, and then by its name."""
    with path.open("rb") as stream:
        start = stream.read(2**16)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return name
    return _SUFFIXES.get(path.suffix.lower(), "csv")
