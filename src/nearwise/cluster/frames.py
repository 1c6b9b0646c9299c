"""Predictions for a Dask DataFrame, partition by partition."""

from typing import Any

import polars as pl

from nearwise.cluster.broadcast import Broadcast
from nearwise.cluster.connection import dask_module
from nearwise.cluster.tasks import task_context, with_location
from nearwise.errors import NearwiseError, NearwiseWarning
from nearwise.model import Model
from nearwise.model.predicting import PredictOptions, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.tables import ReadOptions
from nearwise.tables.names import locate


def predict(
    model: Model,
    frame: Any,
    level: float | None = None,
    threshold: float | None = None,
    top: int | None = None,
    *,
    reading: ReadOptions | None = None,
) -> Any:
    """Predict the rows of a Dask DataFrame, lazily.

    A missing column or an impossible level is refused at once. The rest waits for `compute`.

    Parameters
    ----------
    model : Model
        What `nw.train` or `nw.load` returns.
    frame : dask.dataframe.DataFrame
        The rows to predict.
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
    dask.dataframe.DataFrame
        The columns of `Model.predict`, with the index and partitions of `frame`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import nearwise as nw
    >>> table = {"height": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> frame = dd.from_dict({"height": [2.0, 50.0]}, npartitions=2)
    >>> nw.cluster.predict(model, frame).compute()["prediction"].tolist()
    ['small', 'large']
    """
    dask, dataframe = dask_module("dask"), dask_module("dask.dataframe")
    predictor = predictor_of(model)
    if not isinstance(frame, dataframe.DataFrame):
        raise NearwiseError(
            f"nw.cluster.predict takes a Dask DataFrame, and this {type(frame).__name__} is not "
            "one. Make one with dask.dataframe.read_parquet or from_pandas, or use model.predict."
        )
    frame, asked = _used_columns(frame, predictor), PredictOptions(level, threshold, top)
    empty = _predict_pandas(predictor, frame._meta, asked, reading)
    broadcast = Broadcast.of(predictor)
    return frame.map_partitions(
        _predict_partition,
        dask.delayed(broadcast, name=broadcast.key, traverse=False),
        _FrameRequest(asked, reading),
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


class _FrameRequest:
    """Keeps Dask from looking inside the options."""

    def __init__(self, asked: PredictOptions, reading: ReadOptions | None) -> None:
        self.asked, self.reading = asked, reading


def _used_columns(frame: Any, predictor: Predictor) -> Any:
    """Select the columns that the model uses, so that Dask need not read the others."""
    names = [*frame.columns, *(name for name in frame._meta.index.names if name is not None)]
    if not all(isinstance(name, str) for name in names):
        return frame
    wanted = predictor.derivation.to_read(predictor.schema, predictor.optional_columns)
    used = locate(list(dict.fromkeys(names)), *wanted)
    return frame[[name for name in frame.columns if name in used.values()]]


def _predict_partition(
    rows: Any,
    broadcast: Broadcast[Predictor],
    request: _FrameRequest,
    partition_info: dict[str, Any],
) -> Any:
    # A row's number in the whole frame would need the length of every earlier partition.
    location = f"partition {partition_info['number']:,}, whose rows are counted from 0"
    with task_context(location) as messages:
        predictions = _predict_pandas(broadcast.open(), rows, request.asked, request.reading)
    for message in messages:  # on a worker, this warns the clients too
        dask_module("distributed").warn(with_location(message, location), NearwiseWarning)
    return predictions


def _predict_pandas(
    predictor: Predictor, rows: Any, asked: PredictOptions, reading: ReadOptions | None
) -> Any:
    predictions = predict_rows(predictor, predictor.read(rows, reading), asked)
    return _as_pandas(predictions).set_axis(rows.index)


def _as_pandas(predictions: pl.DataFrame) -> Any:
    """Use nullable types, so that a partition with a gap has the types of the rest."""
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
