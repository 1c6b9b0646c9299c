"""Copies of a row. One on each side of a split would let kNN look the answer up."""

import math

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints

# Copies are put down to chance once a row can expect this many of them.
CROWDED = 0.1
_MANY_COPIES = 5
_FEW_ROWS = 30


def first_seen_codes(values: pl.Series) -> Ints:
    """Number the distinct values in order of first appearance, a missing value among them."""
    firsts = (
        values.to_frame("value")
        .with_row_index("row")
        .select(pl.col("row").min().over("value").rank("dense"))
    )
    return firsts.to_series().to_numpy().astype(np.int64) - 1


def row_fingerprints(frame: pl.DataFrame) -> pl.Series:
    """Equal for rows with equal values, whether a number is stored as 1 or as 1.0."""
    as_numbers = pl.col(pl.Int64).cast(pl.Float64)
    return frame.with_columns(as_numbers, pl.col(pl.Enum).cast(pl.String)).hash_rows()


def copy_blocks(frame: pl.DataFrame) -> Ints | None:
    """A number for each row that its copies share; None if there are none, but for chance."""
    fingerprints = frame.hash_rows()
    if fingerprints.n_unique() == len(frame) or copies_arise_by_chance(frame, fingerprints):
        return None
    return first_seen_codes(fingerprints)


def copies_arise_by_chance(frame: pl.DataFrame, fingerprints: pl.Series) -> bool:
    """Whether the columns have so few values that unrelated rows are bound to be equal."""
    return chance_copies(frame, fingerprints) >= CROWDED


def chance_copies(frame: pl.DataFrame, fingerprints: pl.Series) -> float:
    """How many of the other rows a row can expect to equal by chance.

    It is judged on the distinct rows, so that pasting a table twice does not change the answer.
    """
    distinct = frame.filter(fingerprints.is_first_distinct())
    n = len(distinct)
    recurring = len(frame) >= _MANY_COPIES * n
    if n < 2 or (recurring and n < _FEW_ROWS):
        return math.inf
    # A value that only one distinct row has is taken for a measurement, which never recurs by
    # chance, unless rows recur so often that it is plainly one of a few.
    itself, agreements = 0 if recurring else 1, {}
    for column in distinct:
        counts = _counts(column)
        agreements[column.name] = float(counts @ (counts - itself)) / (n * (n - itself))
        if not agreements[column.name]:
            return 0.0
    return max(n * math.prod(agreements.values()), _from_near_copies(distinct, agreements))


def _from_near_copies(distinct: pl.DataFrame, agreements: dict[str, float]) -> float:
    """Columns that go together make rows meet more often than independent ones would.

    It shows in the rows that differ in the most varied column alone.
    """
    varied = min(agreements, key=agreements.__getitem__)
    others = pl.DataFrame([column for column in distinct if column.name != varied])
    if not others.width:
        return 0.0
    alike, odds = _counts(others.hash_rows()), agreements[varied] / (1 - agreements[varied])
    return float(alike @ (alike - 1)) / len(distinct) * odds


def _counts(values: pl.Series) -> Floats:
    """How often each value comes. On a short column, numpy starts much faster than polars."""
    if values.dtype.is_numeric():
        return np.unique(values.to_numpy(), return_counts=True)[1].astype(np.float64)
    return values.unique_counts().to_numpy().astype(np.float64)
