"""A folder of Parquet files as slices of rows, with the columns that its subfolders name."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.runtime.threads import chunks, parallel_map

_HIVE_MISSING = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class FileSlice:
    """`length` rows of a file from row `start`. `name` is the file as the user knows it."""

    path: Path
    name: str
    partitions: dict[str, str | None]  # from folders such as year=2024
    schema: pl.Schema
    start: int
    length: int

    def split(self, size: int) -> list["FileSlice"]:
        parts = chunks(self.length, size)
        return [replace(self, start=self.start + s.start, length=s.stop - s.start) for s in parts]

    def read(self, schema: pl.Schema) -> pl.DataFrame:
        """The rows, with the partition values as columns in the types of `schema`."""
        if not self.path.exists():
            raise NearwiseError(
                f"A worker cannot see {quoted(str(self.path))}. Every worker needs the folders "
                "at the same paths as this machine, on a shared file system."
            )
        with _handling_read_errors("It"):
            rows = _scan(self.path).slice(self.start, self.length).collect()
        if len(rows) != self.length:
            raise NearwiseError("The file changed while it was being read. Run again.")
        return rows.with_columns(
            _cast(pl.Series(name, [value], pl.String), schema[name]).new_from_index(0, len(rows))
            for name, value in self.partitions.items()
        )


def list_files(folder: Path) -> tuple[list[FileSlice], pl.Schema]:
    """A slice for each whole file, in order of name, and the columns of them all."""
    paths = [folder] if folder.is_file() else list(_data_files(folder))
    if not paths:
        raise NearwiseError(f"There are no Parquet files in {quoted(str(folder))}. Check the path.")
    files = parallel_map(lambda path: _whole_file(path, folder), paths)
    schema = _common_schema(files, folder)
    for name in dict.fromkeys(name for file in files for name in file.partitions):
        schema.setdefault(name, _partition_type([file.partitions.get(name) for file in files]))
    return files, schema


def _common_schema(files: list[FileSlice], folder: Path) -> pl.Schema:
    distinct = {tuple(file.schema.items()): file.schema.to_frame() for file in files}
    try:
        return pl.concat(distinct.values(), how="diagonal_relaxed").schema
    except pl.exceptions.PolarsError as error:
        raise NearwiseError(
            f"The files in {quoted(str(folder))} disagree about a column's type "
            f"({printable(error, 160)}). Give each kind of file a folder of its own."
        ) from error


def _data_files(folder: Path) -> Iterator[Path]:
    """Files of any suffix, as Hive gives none. _SUCCESS, .crc and the like hold no rows."""
    try:
        names = sorted(os.listdir(folder), key=_natural_order)  # noqa: PTH208
    except OSError as error:
        raise NearwiseError(
            f"Cannot read {quoted(str(folder))}: {error.strerror}. Name a folder of Parquet files."
        ) from error
    for name in names:
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            continue
        yield from _data_files(folder / name) if (folder / name).is_dir() else [folder / name]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts part.2 before part.10."""
    runs = re.split("([0-9]+)", name)
    return [int(run) if place % 2 else run for place, run in enumerate(runs)], name


def _whole_file(path: Path, folder: Path) -> FileSlice:
    with _handling_read_errors(quoted(str(path))):
        table = _scan(path)
        schema, length = table.collect_schema(), table.select(pl.len()).collect().item()
    inside = path.relative_to(folder.parent if path == folder else folder)
    pairs = (map(unquote, part.split("=", 1)) for part in inside.parts[:-1] if "=" in part)
    values = {k: None if value == _HIVE_MISSING else value for k, value in pairs if k not in schema}
    return FileSlice(path.absolute(), str(inside), values, schema, 0, length)


def _partition_type(spellings: list[str | None]) -> pl.DataType:
    """The first type that keeps every spelling, so that a code such as 007 stays text."""
    given = pl.Series(spellings, dtype=pl.String)
    dtypes = (pl.Int64(), pl.Float64(), pl.Boolean(), pl.Date())
    fitting = (dtype for dtype in dtypes if _cast(given, dtype).cast(pl.String).equals(given))
    return next(fitting, pl.String())


def _cast(spellings: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        return spellings == "true"
    if dtype == pl.Date:
        return spellings.str.to_date("%Y-%m-%d", strict=False)
    return spellings.cast(dtype, strict=False)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


@contextlib.contextmanager
def _handling_read_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = printable(str(error).partition("\n")[0], 160)
        raise NearwiseError(
            f"{subject} cannot be read as Parquet ({reason}). A cluster reads only Parquet: "
            "save the file again, or move it out of the folder."
        ) from error
