"""Predictions for a Dask DataFrame, partition by partition."""

from typing import Any

import polars as pl

from nearwise.cluster.broadcast import Broadcast
from nearwise.cluster.connection import dask_module
from nearwise.cluster.tasks import as_task, placed
from nearwise.errors import NearwiseError, NearwiseWarning
from nearwise.model import Model
from nearwise.model.predicting import predict_rows
from nearwise.model.predictor import Predictor
from nearwise.tables import ReadOptions
from nearwise.tables.names import locate


def predict(
    model: Model, frame: Any, level: float | None = None, *, reading: ReadOptions | None = None
) -> Any:
    """`model.predict` as a lazy Dask DataFrame, with the index and partitions of `frame`.

    A missing column or an impossible level is refused now. The rest waits for `compute`.
    """
    dask, dataframe = dask_module("dask"), dask_module("dask.dataframe")
    predictor = predictor_of(model)
    if not isinstance(frame, dataframe.DataFrame):
        raise NearwiseError(
            f"nw.cluster.predict takes a Dask DataFrame, and this {type(frame).__name__} is not "
            "one. Make one with dask.dataframe.read_parquet or from_pandas, or use model.predict."
        )
    frame = _used_columns(frame, predictor)
    empty = _predicted(predictor, frame._meta, level, reading)
    broadcast = Broadcast.of(predictor)
    return frame.map_partitions(
        _partition,
        dask.delayed(broadcast, name=broadcast.key, traverse=False),
        _Request(level, reading),
        meta=empty,
        enforce_metadata=False,
        token="nearwise-predict",
    )


def predictor_of(model: Model) -> Predictor:
    if not isinstance(model, Model):
        raise NearwiseError(
            f"This {type(model).__name__} is not a model. Give what nw.train or nw.load returns."
        )
    return model.predictor


class _Request:
    """Keeps Dask from looking inside the options."""

    def __init__(self, level: float | None, reading: ReadOptions | None) -> None:
        self.level, self.reading = level, reading


def _used_columns(frame: Any, predictor: Predictor) -> Any:
    """So that Dask need not read the others."""
    names = [*frame.columns, *(name for name in frame._meta.index.names if name is not None)]
    if not all(isinstance(name, str) for name in names):
        return frame
    used = locate(list(dict.fromkeys(names)), predictor.schema, predictor.optional_columns)
    return frame[[name for name in frame.columns if name in used.values()]]


def _partition(
    rows: Any, broadcast: Broadcast[Predictor], request: _Request, partition_info: dict[str, Any]
) -> Any:
    # A row's number in the whole frame would need the length of every earlier partition.
    place = f"partition {partition_info['number']:,}, whose rows are counted from 0"
    with as_task(place) as messages:
        predictions = _predicted(broadcast.open(), rows, request.level, request.reading)
    for message in messages:  # on a worker, this warns the clients too
        dask_module("distributed").warn(placed(message, place), NearwiseWarning)
    return predictions


def _predicted(
    predictor: Predictor, rows: Any, level: float | None, reading: ReadOptions | None
) -> Any:
    predictions = predict_rows(predictor, predictor.read(rows, reading), level)
    return _as_pandas(predictions).set_axis(rows.index)


def _as_pandas(predictions: pl.DataFrame) -> Any:
    """In types that can be missing, so that a partition with a gap has the types of the rest."""
    import pandas as pd
    import pyarrow as pa

    usual = {
        pa.float64(): None,
        pa.int64(): pd.Int64Dtype(),
        pa.bool_(): pd.BooleanDtype(),
        pa.large_string(): pd.StringDtype("pyarrow"),
    }
    table = predictions.to_arrow(compat_level=pl.CompatLevel.oldest())
    return table.to_pandas(types_mapper=lambda kind: usual.get(kind, pd.ArrowDtype(kind)))
