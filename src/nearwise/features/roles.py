"""What a column looks like: a constant, an identifier, free text, a year or a code."""

import re
from collections.abc import Collection
from typing import Literal, cast

import numpy as np
import polars as pl

from nearwise.features.names import words_of
from nearwise.features.scaling import is_constant

Unusable = Literal["constant", "identifier", "free text"]

_NEARLY_ALL = 0.9  # the share of an identifier's values that differ, allowing for a few repeats
_FEWEST_ROWS = 10  # below this, values are often all different by chance
_SMALL_TABLE = 30  # and below this, whole numbers often are
_MOST_COPIES = 4  # a value that comes more often than this is a level, whatever else repeats
_WORDS_OF_FREE_TEXT = 5  # on average; names and addresses are shorter
_SAMPLE = 1000
_COUNTER_DENSITY = 0.65  # a counter keeps at least this share of its numbers through a split

_OWNERS = "user|cust|customer|client|emp|employee|patient|order|product|item|record|row|account"
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|({_OWNERS}|member|student|subject|passenger|case)(id|no|num))( .*)?"
    r"|(.* )?(no|nr|key|identifier|code)|.* (num|number)"
    r"|(row )?(index|idx)|row|rownames?|serial|unnamed 0"
)
_YEAR_NAME = re.compile(r"(.* )?(year|yr|vintage)( .*)?")
_CODE_NAME = re.compile(
    r"(.* )?(id|code|zip|zipcode|postcode|fips|type|category|region|district|department)"
)


def unusable_columns(frame: pl.DataFrame, candidates: Collection[str]) -> dict[str, Unusable]:
    """Those of `candidates` that say nothing about which rows are alike, and why."""
    found: dict[str, Unusable] = {}
    for column in candidates:
        if is_constant_column(frame.get_column(column)):
            found[column] = "constant"
    scalars = [c for c in candidates if c not in found and frame.get_column(c).dtype != pl.List]
    varied = _without_few_values(frame, scalars)
    found |= _unique_to_rows(frame, varied)
    # Rows that were pasted in again repeat their identifiers, so look once more without them.
    repeating = [c for c in varied if c not in found and _repeats_little(frame.get_column(c))]
    if repeating:
        others = [series for series in frame if found.get(series.name) != "identifier"]
        originals = pl.DataFrame(others).hash_rows().is_first_distinct()
        if not originals.all():
            found |= _unique_to_rows(frame, repeating, originals)
    return found


def is_constant_column(series: pl.Series) -> bool:
    """Missing is a level of a category, but no value of a number, which takes the median."""
    if series.null_count() == series.len():
        return True
    if series.dtype == pl.List:
        return series.drop_nulls().n_unique() == 1
    if series.dtype.is_float():
        return bool(is_constant(cast(float, series.min()), cast(float, series.max())))
    is_number = series.dtype.is_integer() or series.dtype.is_temporal()
    return (is_number or not series.has_nulls()) and series.min() == series.max()


def _without_few_values(frame: pl.DataFrame, columns: list[str]) -> list[str]:
    """Leave out long columns that a sample shows to be far from unique, to save counting them."""
    if frame.height < 4 * _SAMPLE or not columns:
        return columns
    sample = frame[columns].sample(_SAMPLE, with_replacement=True, seed=0)
    return [
        series.name
        for series in sample
        if frame.get_column(series.name).has_nulls() or series.n_unique() >= _SAMPLE // 10
    ]


def _unique_to_rows(
    frame: pl.DataFrame, columns: list[str], rows: pl.Series | None = None
) -> dict[str, Unusable]:
    found: dict[str, Unusable] = {}
    for column in columns:
        series = frame.get_column(column)
        series = series if rows is None else series.filter(rows)
        if series.dtype == pl.String:
            if kind := _kind_of_unique_text(series):
                found[column] = kind
        elif _is_numbered_id(series, is_first=frame.get_column_index(column) == 0):
            found[column] = "identifier"
    return found


def _repeats_little(series: pl.Series) -> bool:
    fewest = max(series.count() / _MOST_COPIES, _FEWEST_ROWS)
    if series.dtype.is_integer() and cast(int, series.max()) - cast(int, series.min()) + 1 < fewest:
        return False  # which saves counting them
    could_be = series.dtype in (pl.String, pl.Int64) or _is_named(series, _ID_NAME)
    return could_be and series.n_unique() >= fewest


def _kind_of_unique_text(series: pl.Series) -> Unusable | None:
    """Free text is long and mostly distinct. An identifier fills most rows and seldom repeats."""
    values = series.drop_nulls()
    distinct = values.unique()
    share = len(distinct) / len(values)
    enough = len(distinct) >= _FEWEST_ROWS
    if enough and share > 0.5:
        words = cast(float, distinct.str.count_matches(r"\S+").mean())
        if words >= _WORDS_OF_FREE_TEXT:
            return "free text"
    in_most_rows = 2 * len(values) > series.len()
    if share >= _NEARLY_ALL and in_most_rows and (enough or _is_named_id(series)):
        return "identifier"
    return None


def _is_numbered_id(series: pl.Series, is_first: bool) -> bool:
    if _is_named_id(series) and _is_whole(series):
        return series.drop_nulls().n_unique() >= _NEARLY_ALL * series.count()
    return series.dtype.is_integer() and _is_counter(series, is_first)


def _is_named_id(series: pl.Series) -> bool:
    """In a small table, only a name that can mean nothing else is evidence enough."""
    if series.count() < _SMALL_TABLE:
        return series.count() > 2 and "id" in words_of(series.name)
    return _is_named(series, _ID_NAME)


def _is_counter(series: pl.Series, is_first: bool) -> bool:
    """Whole numbers that each come once and fill their range, as measurements do not."""
    count, low, high = series.count(), cast(int, series.min()), cast(int, series.max())
    span = high - low + 1
    if count < _FEWEST_ROWS or not _COUNTER_DENSITY * span <= count <= span:
        return False
    if series.has_nulls() or series.n_unique() < count or is_year(series):
        return False
    in_order = series.is_sorted()
    if low in (0, 1) and count == span and in_order:
        return True
    # Shuffled, or with rows taken out. One that starts high could as well be a sorted measurement.
    return (0 <= low <= 5 and count >= _SMALL_TABLE) or (is_first and in_order and count >= 200)


def is_year(series: pl.Series) -> bool:
    low, high = cast(float, series.min()), cast(float, series.max())
    earliest, latest = (1000, 2200) if _is_named(series, _YEAR_NAME) else (1900, 2050)
    return earliest <= low and high <= latest and _is_whole(series)


def is_code(series: pl.Series) -> bool:
    """Whole numbers under a name like "zip". With just two values, no order is imposed."""
    named = _is_named(series, _CODE_NAME)
    return named and _is_whole(series) and series.drop_nulls().n_unique() > 2


def _is_named(series: pl.Series, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(" ".join(words_of(series.name))) is not None


def _is_whole(series: pl.Series) -> bool:
    if not series.dtype.is_float():
        return series.dtype.is_integer()
    values = series.drop_nulls().to_numpy()
    return bool((values == np.floor(values)).all())
