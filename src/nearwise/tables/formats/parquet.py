"""Parquet and Arrow files, which polars reads with their own types."""

import base64
import contextlib
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.arrow_types import (
    as_ordered,
    ordered_by_pandas,
    ordered_levels,
    with_utc_zones,
)
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.limits import check_loadable, check_width
from nearwise.tables.notes import Notes
from nearwise.tables.sources.archives import spool

BATCH_CELLS = 2**20
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def parquet_blocks(path: Path, streamed: bool, ordered: bool, notes: Notes) -> Iterator[Cells]:
    """The whole file or, if `streamed`, about a million cells at a time.

    `ordered` asks for the order of ordered categories, which a model already has.
    """
    with _refusing("Parquet", path, b"PAR1"), contextlib.ExitStack() as cleanup:
        metadata = pl.read_parquet_metadata(cleanup.enter_context(path.open("rb")))
        readable = _without_offsets(path, metadata.get("ARROW:schema", ""), cleanup)
        table = pl.scan_parquet(readable.absolute(), glob=False, hive_partitioning=False)
        width, height = len(table.collect_schema()), table.select(pl.len()).collect().item()
        check_width(width)
        if not streamed or height == 0:
            check_loadable(8 * width * height)
            frame = table.collect()
            yield memory_cells(_with_order(frame, path, metadata, notes) if ordered else frame)
            return
        done = 0
        for batch in table.collect_batches(chunk_size=max(1000, BATCH_CELLS // width)):
            done += batch.height
            yield Cells(memory_cells(batch).frame, share_done=done / height)


def arrow_cells(path: Path, ordered: bool, notes: Notes) -> Cells:
    """An Arrow file (Feather) or stream."""
    check_loadable(3 * path.stat().st_size)
    data = path.read_bytes()
    # A file has its schema in a footer, and a stream in its first message. Each has its length.
    is_file = data.startswith(b"ARROW1")
    length = int.from_bytes(data[-10:-6] if is_file else data[4:8], "little")
    start, end = (max(0, len(data) - 10 - length), len(data)) if is_file else (0, 8 + length)
    data = data[:start] + with_utc_zones(data[start:end]) + data[end:]
    with _refusing("Arrow", path, b"ARROW1" if is_file else _END_OF_STREAM):
        frame = (pl.read_ipc if is_file else pl.read_ipc_stream)(data)
        return memory_cells(_with_order(frame, path, None, notes) if ordered else frame)


def _without_offsets(path: Path, schema: str, cleanup: contextlib.ExitStack) -> Path:
    """The file, or a copy whose Arrow schema has UTC in place of zones such as +05:30."""
    stored = base64.b64decode(schema)
    if (changed := with_utc_zones(stored)) == stored:
        return path
    copy = spool(cleanup.enter_context(path.open("rb")), cleanup)
    with copy.open("r+b") as file:
        file.seek(-8, os.SEEK_END)  # the footer is followed by its length and by PAR1
        start = file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
        footer = file.read().replace(schema.encode(), base64.b64encode(changed))
        file.seek(start)
        file.write(footer)
    return copy


def _with_order(
    frame: pl.DataFrame, path: Path, metadata: dict[str, str] | None, notes: Notes
) -> pl.DataFrame:
    """polars forgets that a dictionary is ordered, and only pyarrow can tell.

    `metadata` is that of a Parquet file, and None for an Arrow file.
    """
    names = frame.select(pl.col(pl.Categorical)).columns
    if not names:
        return frame
    if importlib.util.find_spec("pyarrow") is None:
        for name in ordered_by_pandas(metadata or {}):
            notes.add("needs pyarrow to read the order of the levels in {}", item=quoted(name))
        return frame
    from pyarrow import ipc, parquet

    with path.open("rb") as file:
        if metadata is not None:
            table = parquet.ParquetFile(file).read(columns=names)
        else:
            is_file = file.peek(6).startswith(b"ARROW1")
            table = (ipc.open_file if is_file else ipc.open_stream)(file).read_all()
    orders = {name: ordered_levels(table.column(name)) for name in names}
    return pl.DataFrame(
        [as_ordered(c, levels) if (levels := orders.get(c.name)) else c for c in frame]
    )


@contextlib.contextmanager
def _refusing(name: str, path: Path, ending: bytes) -> Iterator[None]:
    """A file with its format's `ending` is whole, and more likely beyond polars than damaged."""
    try:
        yield
    except NearwiseError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - len(ending)))
            is_whole = file.read() == ending
        if is_whole:
            raise NearwiseError(
                f"The file holds something that nearwise cannot read ({reason}). Save it again "
                "with columns of plain numbers, text and dates, or as CSV."
            ) from error
        raise NearwiseError(
            f"The file is not {name}, or is cut short or damaged ({reason}). Save it again."
        ) from error
