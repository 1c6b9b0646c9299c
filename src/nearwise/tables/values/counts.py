"""The distinct spellings of a text column, so that each is looked at only once."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

_SAMPLE = 5000  # rows
_FEW_SPELLINGS = 8  # comparing a column with each of these costs less than hashing it once


class ValueCounts(NamedTuple):
    """A text column's distinct spellings, and how many rows hold each."""

    spellings: pl.Series
    counts: pl.Series
    merged: bool  # False where most cells differ, so that each stays a spelling of its own


def value_counts(columns: Sequence[pl.Series]) -> list[ValueCounts]:
    """The columns are counted side by side."""
    merged = {given.name: found for given in columns if (found := _count_few(given))}
    repeating = [c for c in columns if c.name not in merged and not _mostly_distinct(c)]
    counting = [pl.LazyFrame({"cell": given}).group_by("cell").len() for given in repeating]
    for given, counted_cells in zip(repeating, pl.collect_all(counting), strict=True):
        cells, counts = counted_cells.drop_nulls().sort("cell")
        merged[given.name] = ValueCounts(cells.alias(given.name), counts.cast(pl.Int64), True)
    return [
        merged.get(given.name) or ValueCounts(given, given.is_not_null().cast(pl.Int64), False)
        for given in columns
    ]


def _count_few(given: pl.Series) -> ValueCounts | None:
    """The counts of a long column, if the few spellings at its top are all that it has."""
    if len(given) <= _SAMPLE:
        return None
    spellings = given.head(_SAMPLE).unique().drop_nulls().sort()
    if len(spellings) > _FEW_SPELLINGS:
        return None
    counts = pl.Series([(given == spelling).sum() for spelling in spellings], dtype=pl.Int64)
    return ValueCounts(spellings, counts, True) if counts.sum() == given.count() else None


def _mostly_distinct(given: pl.Series) -> bool:
    sample = given.head(_SAMPLE)
    return len(sample) == _SAMPLE and 2 * sample.n_unique() > _SAMPLE
