"""Predictions for a folder of Parquet files, as a new folder that appears whole or not at all."""

import contextlib
import math
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nearwise.cluster.connection import connected, dask_module
from nearwise.cluster.file_slices import FileSlice, list_files
from nearwise.cluster.frames import predictor_of
from nearwise.cluster.jobs import job_on
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.model import Model
from nearwise.model.predicting import PredictOptions, predict_beside, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.runtime import progress
from nearwise.runtime.files import PathLike
from nearwise.tables import ReadOptions, write_table

_TASKS_PER_THREAD = 4
_FEWEST_ROWS_IN_A_SLICE = 10_000
_MOST_CELLS_IN_A_SLICE = 8_000_000


@dataclass(frozen=True, eq=False)
class _FolderRequest:
    """What every task needs. `added` are the predictions' names, clear of the input's own."""

    predictor: Predictor
    asked: PredictOptions
    reading: ReadOptions | None
    schema: pl.Schema
    added: list[str]


def predict_folder(
    client: Any,
    model: Model,
    folder: PathLike,
    out: PathLike,
    level: float | None = None,
    threshold: float | None = None,
    top: int | None = None,
    *,
    reading: ReadOptions | None = None,
) -> int:
    """Predict every row of a folder of Parquet files on a cluster, and write a new folder.

    The workers read and write the files themselves, so they must see both folders at the same
    paths as this machine. The new folder appears whole or not at all.

    Parameters
    ----------
    client : dask.distributed.Client or str
        The cluster, or its scheduler's address, such as "tcp://127.0.0.1:8786".
    model : Model
        What `nw.train` or `nw.load` returns.
    folder : path
        A Parquet file, or a folder of them. Subfolders such as year=2024 become columns.
    out : path
        A new or empty folder. Its files get the input's columns, and then the predictions.
    level : float, optional
        As in `Model.predict`: add an interval, or a set of labels, with this coverage.
    threshold : float, optional
        As in `Model.predict`: the probability from which the positive class is predicted.
    top : int, optional
        As in `Model.predict`: give only this many of the likeliest classes.
    reading : ReadOptions, optional
        Overrides for how the columns are read.

    Returns
    -------
    int
        The number of rows written.

    Examples
    --------
    >>> import polars as pl
    >>> from dask.distributed import Client
    >>> import nearwise as nw
    >>> table = {"height": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> pl.DataFrame({"height": [2.0, 50.0]}).write_parquet("new.parquet")
    >>> local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    >>> with Client(processes=False, **local) as client:
    ...     nw.cluster.predict_folder(client, model, "new.parquet", "scored")
    2
    >>> pl.read_parquet("scored")["prediction"].to_list()
    ['small', 'large']
    """
    dask_module("distributed")
    predictor, source = predictor_of(model), Path(folder).expanduser()
    destination = _checked_destination(out, source)
    files, schema = list_files(source)
    asked = PredictOptions(level, threshold, top)
    (empty,) = predict_beside(predictor, schema.to_frame(), asked, reading, False)
    request = _FolderRequest(predictor, asked, reading, schema, empty.columns[len(schema) :])
    rows = sum(file.length for file in files)
    with connected(client) as cluster, _atomic_folder(destination) as staging:
        if rows:
            _write_slices(cluster, request, files, rows, staging)
        else:
            write_table(empty, staging / "part-00000.parquet")
    return rows


def _write_slices(
    client: Any, request: _FolderRequest, files: list[FileSlice], rows: int, staging: Path
) -> None:
    with job_on(client, request) as job, progress.task("Predicting", rows) as advance:
        size = max(_FEWEST_ROWS_IN_A_SLICE, math.ceil(rows / (_TASKS_PER_THREAD * job.threads)))
        width = len(request.schema) + request.predictor.recipe.width + len(request.added)
        size = min(size, math.ceil(_MOST_CELLS_IN_A_SLICE / width))
        slices = [part for file in files for part in file.split(size)]
        digits = max(5, len(str(len(slices))))
        futures = [
            job.submit(
                _predict_slice,
                part,
                staging / f"part-{n:0{digits}}.parquet",
                location=quoted(part.name),
            )
            for n, part in enumerate(slices)
        ]
        for future in futures:
            advance(job.result(future))


def _predict_slice(request: _FolderRequest, part: FileSlice, path: Path) -> int:
    """A slice has one name and replaces its file whole, so doing it twice does no harm."""
    given = part.read(request.schema)
    if not path.parent.is_dir():
        raise NearwiseError(
            f"A worker cannot see the output in {quoted(str(path.parents[1]))}. Put it on a "
            "file system that every worker shares with this machine."
        )
    predictions = predict_rows(
        request.predictor, _read_columns(request, part, given), request.asked, part.start
    )
    predictions.columns = request.added
    aligned = pl.concat([request.schema.to_frame(), given], how="diagonal_relaxed")
    write_table(aligned.hstack(predictions), path)
    return len(given)


def _read_columns(request: _FolderRequest, part: FileSlice, given: pl.DataFrame) -> pl.DataFrame:
    try:
        return request.predictor.read(given, request.reading)
    except NearwiseError as error:
        offset = f" Row 0 here is row {part.start:,} of the file." if part.start else ""
        raise NearwiseError(f"{error}{offset}") from None


def _checked_destination(out: PathLike, source: Path) -> Path:
    destination, name = Path(out).expanduser().resolve(), quoted(str(out))
    if destination.is_relative_to(source.resolve()):
        raise NearwiseError(f"Writing {name} would change the input. Name a folder outside it.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise NearwiseError(
            f"{name} already exists, and is never overwritten. Name a new folder, or remove it."
        )
    if not destination.parent.is_dir():
        raise NearwiseError(f"Cannot write {name}: the folder above it does not exist. Create it.")
    return destination


@contextlib.contextmanager
def _atomic_folder(destination: Path) -> Iterator[Path]:
    """A hidden folder that gets the name `destination` once the block ends without an error."""
    staging = destination.with_name(f".nearwise-{secrets.token_hex(6)}.part")
    with _handling_write_errors(destination):
        staging.mkdir()
        if destination.exists():
            shutil.copymode(destination, staging)
    try:
        yield staging
        with _handling_write_errors(destination):
            for unfinished in staging.glob(".*"):  # left by a worker that was killed
                unfinished.unlink(missing_ok=True)
            staging.rename(destination)  # which fails, rather than replace a folder that has files
    finally:
        with contextlib.suppress(OSError):  # moved first, so that a running task cannot add to it
            shutil.rmtree(staging.rename(staging.with_suffix(".failed")))


@contextlib.contextmanager
def _handling_write_errors(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NearwiseError(
            f"Cannot write {quoted(str(destination))}: {error.strerror}."
        ) from error
