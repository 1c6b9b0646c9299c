"""Tables to files."""

import sys
from collections.abc import Iterable

import polars as pl

from nearwise.runtime.files import PathLike, replacing


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write Parquet or CSV, by suffix. Without a path, CSV goes to standard output."""
    frame = table if isinstance(table, pl.DataFrame) else pl.concat(table)
    if path is None:
        sys.stdout.write(frame.write_csv())
        return
    with replacing(path) as stream:
        (frame.write_parquet if str(path).endswith(".parquet") else frame.write_csv)(stream)
