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
from nearwise.cluster.frames import predictor_of
from nearwise.cluster.jobs import job_on
from nearwise.cluster.pieces import Piece, survey
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.model import Model
from nearwise.model.predicting import predict_beside, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.runtime import progress
from nearwise.runtime.files import PathLike
from nearwise.tables import ReadOptions, write_table

_TASKS_PER_THREAD = 4
_FEWEST_ROWS_IN_A_PIECE = 10_000
_MOST_CELLS_IN_A_PIECE = 8_000_000


@dataclass(frozen=True, eq=False)
class _Order:
    """What every piece needs. `added` are the predictions' names, clear of the input's own."""

    predictor: Predictor
    level: float | None
    reading: ReadOptions | None
    schema: pl.Schema
    added: list[str]


def predict_folder(
    client: Any,
    model: Model,
    folder: PathLike,
    out: PathLike,
    level: float | None = None,
    *,
    reading: ReadOptions | None = None,
) -> int:
    """Write the input's columns, then the predictions, as Parquet files in the new folder `out`.

    `client` is a dask.distributed.Client, or a scheduler's address. The workers read and write the
    files themselves, so they must see both folders at the same paths. Returns the count of rows.
    """
    dask_module("distributed")
    predictor, source = predictor_of(model), Path(folder).expanduser()
    destination = _checked_destination(out, source)
    files, schema = survey(source)
    (empty,) = predict_beside(predictor, schema.to_frame(), level, reading, False)
    order = _Order(predictor, level, reading, schema, empty.columns[len(schema) :])
    rows = sum(file.length for file in files)
    with connected(client) as reached, _appearing(destination) as draft:
        if rows:
            _write_pieces(reached, order, files, rows, draft)
        else:
            write_table(empty, draft / "part-00000.parquet")
    return rows


def _write_pieces(client: Any, order: _Order, files: list[Piece], rows: int, draft: Path) -> None:
    with job_on(client, order) as job, progress.task("Predicting", rows) as advance:
        size = max(_FEWEST_ROWS_IN_A_PIECE, math.ceil(rows / (_TASKS_PER_THREAD * job.threads)))
        width = len(order.schema) + order.predictor.recipe.width + len(order.added)
        size = min(size, math.ceil(_MOST_CELLS_IN_A_PIECE / width))
        pieces = [piece for file in files for piece in file.cut(size)]
        digits = max(5, len(str(len(pieces))))
        futures = [
            job.submit(
                _piece, piece, draft / f"part-{n:0{digits}}.parquet", place=quoted(piece.name)
            )
            for n, piece in enumerate(pieces)
        ]
        for future in futures:
            advance(job.result(future))


def _piece(order: _Order, piece: Piece, path: Path) -> int:
    """A piece has one name and replaces its file whole, so doing it twice does no harm."""
    given = piece.read(order.schema)
    if not path.parent.is_dir():
        raise NearwiseError(
            f"A worker cannot see the output in {quoted(str(path.parents[1]))}. Put it on a "
            "file system that every worker shares with this machine."
        )
    predictions = predict_rows(
        order.predictor, _typed(order, piece, given), order.level, piece.start
    )
    predictions.columns = order.added
    alike = pl.concat([order.schema.to_frame(), given], how="diagonal_relaxed")
    write_table(alike.hstack(predictions), path)
    return len(given)


def _typed(order: _Order, piece: Piece, given: pl.DataFrame) -> pl.DataFrame:
    try:
        return order.predictor.read(given, order.reading)
    except NearwiseError as error:
        offset = f" Row 0 here is row {piece.start:,} of the file." if piece.start else ""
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
def _appearing(destination: Path) -> Iterator[Path]:
    """A hidden folder that gets the name `destination` once the block ends without an error."""
    draft = destination.with_name(f".nearwise-{secrets.token_hex(6)}.part")
    with _writing(destination):
        draft.mkdir()
        if destination.exists():
            shutil.copymode(destination, draft)
    try:
        yield draft
        with _writing(destination):
            for unfinished in draft.glob(".*"):  # left by a worker that was killed
                unfinished.unlink(missing_ok=True)
            draft.rename(destination)  # which fails, rather than replace a folder that has files
    finally:
        with contextlib.suppress(OSError):  # moved first, so that a running task cannot add to it
            shutil.rmtree(draft.rename(draft.with_suffix(".failed")))


@contextlib.contextmanager
def _writing(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NearwiseError(
            f"Cannot write {quoted(str(destination))}: {error.strerror}."
        ) from error
