"""The distinct spellings of a text column, so that each is looked at only once."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl


class ValueCounts(NamedTuple):
    """A text column's distinct spellings, and how many rows hold each."""

    spellings: pl.Series
    counts: pl.Series
    merged: bool  # False where most cells differ, so that each stays a spelling of its own


def value_counts(columns: Sequence[pl.Series]) -> list[ValueCounts]:
    """The columns are counted side by side."""
    repeating = [given for given in columns if not _mostly_distinct(given)]
    counting = [pl.LazyFrame({"cell": given}).group_by("cell").len() for given in repeating]
    merged = {}
    for given, counted_cells in zip(repeating, pl.collect_all(counting), strict=True):
        cells, counts = counted_cells.drop_nulls().sort("cell")
        merged[given.name] = ValueCounts(cells.alias(given.name), counts.cast(pl.Int64), True)
    return [
        merged.get(given.name) or ValueCounts(given, given.is_not_null().cast(pl.Int64), False)
        for given in columns
    ]


def _mostly_distinct(given: pl.Series) -> bool:
    sample = given.head(5000)
    return len(sample) == 5000 and sample.n_unique() > 2500
