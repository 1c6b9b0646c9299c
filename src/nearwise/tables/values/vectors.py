"""Columns whose every cell is a list of numbers, such as an embedding."""

from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nearwise.tables.schema import DTYPES, kind_of

_ELEMENT = r"([-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|null|NaN|-?Infinity)"
_SPELLED = rf"^\s*\[\s*({_ELEMENT}(\s*,\s*{_ELEMENT})*)?\s*\]\s*$"
# With this share of one length, the other lengths are mistakes. With less, the lists are not
# vectors but collections, such as each customer's past orders.
_ONE_LENGTH = 0.9
_SAMPLE = 20


def inferred_vectors(given: pl.Series) -> pl.Series | None:
    """The column as vectors, if that is what it holds."""
    if given.dtype == pl.String:
        if not given.head(_SAMPLE).str.contains(r"^\s*(\[|$)").all():
            return None
        cells = given.filter(given.str.strip_chars() != "")
        # Text that often repeats names levels, such as the age band [20, 30].
        if not are_spelled_vectors(cells).all() or 2 * cells.n_unique() <= len(cells):
            return None
    elif kind_of(given.dtype) != "vector":
        return None
    vectors = as_vectors(given)
    lengths = vectors.list.len().drop_nulls()
    usual = (lengths == usual_length(vectors)).sum()
    return vectors if usual and usual >= _ONE_LENGTH * len(lengths) else None


def usual_length(vectors: pl.Series) -> int:
    """The commonest length, or 0 if all are blank."""
    return int(np.bincount(vectors.list.len().drop_nulls().to_numpy(), minlength=1).argmax())


def are_spelled_vectors(text: pl.Series) -> pl.Series:
    """Which cells are written as in JSON: [0.5, -1]."""
    return text.str.contains(_SPELLED)


def as_vectors(given: pl.Series) -> pl.Series:
    """Lists or their text as lists of floats. One with no number, or other text, is missing."""
    if given.dtype == pl.String:
        elements = given.set(~are_spelled_vectors(given).fill_null(False), None)
        given = elements.str.extract_all(_ELEMENT)
    vectors = given.cast(DTYPES["vector"], strict=False).list.eval(pl.element().fill_nan(None))
    has_number = vectors.list.max().is_not_null()
    return pl.select(pl.when(has_number).then(vectors).alias(given.name)).to_series()


def number_lists(cells: list[Any]) -> pl.Series | None:
    """Python lists that all hold floats, or all integers, without the cost of spelling them."""
    types = {type(element) for cell in cells if cell is not None for element in cell}
    types.discard(type(None))
    if types not in ({float}, {int}):
        return None
    try:
        return pl.Series(cells, dtype=pl.List(pl.Float64 if float in types else pl.Int64))
    except (OverflowError, TypeError):  # integers too long for any type
        return None


def is_one_vector(value: Any) -> bool:
    """Whether this is a single row's vector, and not a column of them."""
    is_listed = isinstance(value, list | tuple | pl.Series) or getattr(value, "ndim", 0) == 1
    return is_listed and any(isinstance(each, Real) and each == each for each in value)


def shown_as_text(values: pl.Series) -> pl.Series:
    """Any typed column as text to read. A long vector shows only how it starts."""
    if kind_of(values.dtype) != "vector":
        return values.cast(pl.String)
    return pl.Series(values.name, map(abridged, values.to_list()), pl.String)


def abridged(vector: list[float | None] | None) -> str | None:
    if vector is None:
        return None
    shown = ["null" if each is None else f"{each:.3g}" for each in vector[:3]]
    return f"[{', '.join(shown + ['...'] * (len(vector) > 3))}]"
