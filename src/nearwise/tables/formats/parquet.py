"""Parquet and Arrow files, which polars reads with their own types."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.tables.cells import Cells
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.limits import check_loadable, check_width

BATCH_CELLS = 2**20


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
