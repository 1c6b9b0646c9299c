"""Users' actual and predicted labels, checked and brought to one type."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted, joined, quoted


def paired_labels(actual: Iterable[Any], predicted: Iterable[Any]) -> pl.Series:
    """The actual labels followed by the predicted ones, of which there are as many."""
    first, second = _as_labels(actual, "actual"), _as_labels(predicted, "predicted")
    if len(first) != len(second):
        raise NearwiseError(
            f"actual has {counted(len(first), 'value')} but predicted has {len(second):,}. "
            "Give one of each for every row, in the same order."
        )
    if _kind(first) != _kind(second):
        raise NearwiseError(
            f"actual holds {_kind(first)}, such as {quoted(first[0])}, but predicted holds "
            f"{_kind(second)}, such as {quoted(second[0])}. Convert one to the other's type."
        )
    _refuse_probabilities(first, second)
    if first.dtype != second.dtype and _kind(first) == "text":
        first, second = first.cast(pl.String), second.cast(pl.String)
    return pl.concat([first.to_frame("x"), second.to_frame("x")], how="vertical_relaxed")["x"]


def _as_labels(values: Any, name: str) -> pl.Series:
    series = _as_series(values, name)
    if series.is_empty():
        raise NearwiseError(f"{name} is empty. Give the class of at least one row.")
    missing = (series.fill_nan(None) if series.dtype.is_float() else series).is_null()
    if missing.any():
        raise NearwiseError(
            f"{name} has {counted(int(missing.sum()), 'missing value')}, the first in row "
            f"{missing.arg_max()}. Leave those rows out of both actual and predicted."
        )
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise _not_a_column(name, f"a column of {type(series[0]).__name__}")
    return series.cast(pl.String) if series.dtype == pl.Categorical else series


def _as_series(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    shape = getattr(values, "shape", (0,))
    if len(shape) != 1:
        raise _not_a_column(name, f"a {type(values).__name__} of shape {shape}")
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise _not_a_column(name, f"a single {type(values).__name__}")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU":
        return pl.Series(np.asarray(values))
    if hasattr(values, "isna"):  # pandas has several ways to be missing
        values = [None if gap else x for x, gap in zip(values, values.isna(), strict=True)]
    return _from_objects(values, name)


def _from_objects(values: Iterable[Any], name: str) -> pl.Series:
    items = [value.item() if isinstance(value, np.generic) else value for value in values]
    items = [None if isinstance(item, float) and item != item else item for item in items]
    types = set(map(type, items)) - {type(None)}
    if len(types) > 1 and types != {int, float}:
        raise NearwiseError(
            f"{name} mixes values of type {joined(sorted(t.__name__ for t in types))}. "
            "Convert them all to one type."
        )
    return pl.Series(items, strict=False)


def _not_a_column(name: str, found: str) -> NearwiseError:
    return NearwiseError(
        f"{name} must be one column of labels (a list, array or series), not {found}. "
        'From a table, pick the column: table["name"].'
    )


def _kind(series: pl.Series) -> str:
    if series.dtype.is_numeric():
        return "numbers"
    if series.dtype in (pl.String, pl.Enum):
        return "text"
    return f"{series.dtype.base_type().__name__.lower()} values"


def _refuse_probabilities(actual: pl.Series, predicted: pl.Series) -> None:
    def fractions(series: pl.Series) -> pl.Series:
        return series.filter(series != series.floor()) if series.dtype.is_float() else series[:0]

    if fractions(actual).is_empty() and not (found := fractions(predicted)).is_empty():
        raise NearwiseError(
            f"predicted holds fractions, such as {found[0]}, but actual holds only whole numbers. "
            "Give predicted classes, not probabilities."
        )
