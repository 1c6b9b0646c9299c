"""Predictions added to the caller's own table, in its own type."""

import sys
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from nearwise.model.predicting import PredictOptions, free_names, predict_beside, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.tables import ReadOptions, TableLike
from nearwise.tables.reading import with_row_listed


def augmented(
    predictor: Predictor, table: TableLike, asked: PredictOptions, options: ReadOptions | None
) -> Any:
    """The table itself is left as it is."""
    if isinstance(table, pl.LazyFrame):
        return augmented(predictor, table.collect(), asked, options).lazy()

    def predictions(taken: Any) -> pl.DataFrame:
        new = predict_rows(predictor, predictor.read(table, options), asked)
        return new.rename(free_names(new.columns, list(taken)))

    # Whoever has a table of theirs has imported them.
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if isinstance(table, pl.DataFrame):
        return table.hstack(predictions(table.columns))
    if pandas and isinstance(table, pandas.DataFrame):
        new = predictions([*table.columns, *table.index.names])
        return table.assign(**{column.name: _for_pandas(pandas, column) for column in new})
    if pandas and isinstance(table, pandas.Series):
        return pandas.Series(augmented(predictor, dict(table), asked, options), name=table.name)
    if arrow and isinstance(table, arrow.Table | arrow.RecordBatch):
        for column in predictions(table.column_names):
            values = column.to_arrow(compat_level=pl.CompatLevel.oldest())
            table = table.append_column(column.name, values)
        return table
    if isinstance(table, Mapping):
        new, is_listed = predictions(table), with_row_listed(table, predictor.schema) is not table
        is_row = is_listed or not all(map(_is_sequence, table.values()))
        return {**table, **(new.row(0, named=True) if is_row else new.to_dict(as_series=False))}
    if isinstance(table, list | tuple | Iterator) and not hasattr(table, "read"):
        table = list(table)
        rows = predictions(set().union(*(row for row in table if isinstance(row, Mapping))))
        return [{**row, **own} for row, own in zip(table, rows.to_dicts(), strict=True)]
    return pl.concat(predict_beside(predictor, table, asked, options, True), how="vertical_relaxed")


def _for_pandas(pandas: Any, column: pl.Series) -> Any:
    """An array, which pandas assigns by position. It would align a Series by its index."""
    if column.dtype == pl.List:
        return np.fromiter(column.to_list(), object, len(column))
    if column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
        return pandas.array(column.to_list())  # numpy would turn the labels into floats or objects
    return column.to_numpy(writable=True)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)
