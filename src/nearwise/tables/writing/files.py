"""Tables to CSV, TSV, Parquet or xlsx, a batch at a time. A file appears whole or not at all."""

import gzip
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.runtime.files import PathLike, check_writable, replacing
from nearwise.tables.forks import check_fork_safe
from nearwise.tables.sources.files import title_of
from nearwise.tables.sources.urls import is_url
from nearwise.tables.values.dtypes import nested_as_text, to_standard_dtype
from nearwise.tables.values.escaping import escape_formulas
from nearwise.tables.writing.xlsx import write_workbook

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
_TYPED = (".parquet", ".xlsx")
# A quoted field, line breaks and all, or else text up to the next quote or the end of the row.
_CSV_TEXT = re.compile(r'"[^"]*"|[^"\n]+')
_CSV_ROWS = 50_000  # turned into text at once


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write in the format that the suffix names. None or "-" is CSV on standard output."""
    check_fork_safe()
    suffix = _suffix(path)
    frames = _at_least_one([table] if isinstance(table, pl.DataFrame) else table)
    if path is None or path == "-":
        _print(_csv_pieces(frames, ","))
        return
    with replacing(path) as stream:
        if suffix == ".parquet":
            _write_parquet(frames, stream)
        elif suffix == ".xlsx":
            write_workbook(frames, stream)
        else:
            for piece in _csv_pieces(frames, _SEPARATORS[suffix]):
                stream.write(gzip.compress(piece, 6, mtime=0) if ".gz" in suffix else piece)


def keeps_types(path: PathLike | None) -> bool:
    """Whether the destination's format has types. One that cannot be written is refused."""
    return _suffix(path) in _TYPED


def _suffix(path: PathLike | None) -> str:
    if path is None or path == "-":
        return ""
    if is_url(os.fsdecode(path)):
        raise NearwiseError(f"Cannot write {title_of(path)}: it is a URL. Name a local file.")
    suffixes = [suffix.lower() for suffix in check_writable(path).suffixes]
    suffix = "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])
    if suffix not in (*_SEPARATORS, *_TYPED):
        raise NearwiseError(
            f"Cannot write {quoted(str(path))}: end its name in .csv, .tsv, .parquet or .xlsx."
        )
    return suffix


def _at_least_one(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    rest = iter(frames)
    yield from itertools.chain([next(rest, pl.DataFrame())], rest)


def _csv_pieces(frames: Iterator[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        if frame.width == 0:
            continue
        if number == 0:
            names = escape_formulas(pl.Series(frame.columns))
            yield _csv(names.to_frame().transpose(), separator)
        for rows in frame.iter_slices(_CSV_ROWS):
            yield _csv(pl.DataFrame([_csv_column(values) for values in rows]), separator)


def _csv(frame: pl.DataFrame, separator: str) -> bytes:
    return frame.write_csv(include_header=False, separator=separator).encode()


def _csv_column(values: pl.Series) -> pl.Series:
    values = to_standard_dtype(values) if values.dtype == pl.Duration else nested_as_text(values)
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        return escape_formulas(values.cast(pl.String))
    return values


def _print(pieces: Iterator[bytes]) -> None:
    """A pipe gets the cells as they are. A terminal gets them escaped, lest they control it."""
    sys.stdout.flush()
    for piece in map(_escaped, pieces) if sys.stdout.isatty() else pieces:
        if hasattr(sys.stdout, "buffer"):  # UTF-8, whatever the locale
            sys.stdout.buffer.write(piece)
        else:
            sys.stdout.write(piece.decode())
    sys.stdout.flush()


def _escaped(rows: bytes) -> bytes:
    return _CSV_TEXT.sub(lambda match: printable(match[0]), rows.decode()).encode()


def _write_parquet(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    """polars cannot append, and would pull batches on a thread of its own, so they wait on disk."""
    first, second = next(frames), next(frames, None)
    try:
        if second is None:
            first.write_parquet(stream)
            return
        with tempfile.TemporaryDirectory(prefix="nearwise-") as folder:
            parts = []
            for number, frame in enumerate(itertools.chain([first, second], frames)):
                parts.append(Path(folder, f"{number}.arrow"))
                frame.write_ipc(parts[-1], compression="lz4")
            scans = [pl.scan_ipc(part, glob=False) for part in parts]
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(stream)
    except pl.exceptions.ComputeError as error:  # how polars reports a full disk
        raise OSError(str(error).partition("\n")[0]) from error
