"""Copies of a row. One on each side of a split would let kNN look the answer up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints

# Copies are put down to chance once a row can expect this many of them.
CROWDED = 0.1
_MANY_COPIES = 5
_FEW_ROWS = 30
_MOST_PASTES = 10  # equal rows that all come more often than this are a designed experiment
_STANDARD_ERRORS = 5
_LEAST_EXCESS = 1.5  # times the most that chance allows
# Fewer copies than these are kept together without a word.
_FEWEST_NOTABLE, _LEAST_NOTABLE_SHARE, _BEYOND_CHANCE = 5, 0.02, 3


@dataclass(frozen=True, eq=False)
class Copies:
    """A code for each row that its copies share, their number, and how many chance would give."""

    blocks: Ints
    count: int
    by_chance: float = 0.0

    @property
    def are_notable(self) -> bool:
        fewest = max(_FEWEST_NOTABLE, _LEAST_NOTABLE_SHARE * len(self.blocks))
        return self.count >= fewest and self.count > _BEYOND_CHANCE * self.by_chance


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


def find_copies(views: Iterable[pl.DataFrame], target: str | None = None) -> Copies | None:
    """The copies in the first of these views of a table in which they are not down to chance.

    Each view has the columns of the one before, and more. Rows that are equal in a few columns by
    chance may be shown to be copies by the others.
    """
    for frame in views:
        fingerprints = frame.hash_rows()
        if not (count := len(frame) - fingerprints.n_unique()):
            return None
        if (chance := chance_copies(frame, fingerprints)) < CROWDED:
            return Copies(first_seen_codes(fingerprints), count, chance * len(frame) / 2)
        if pasted := _pasted(frame, fingerprints, target):
            return pasted
    return None


def _pasted(frame: pl.DataFrame, fingerprints: pl.Series, target: str | None) -> Copies | None:
    """Copies among rows that are also equal by chance, which show in how often each row comes."""
    counts = _counts(fingerprints).astype(np.int64)
    if len(counts) < _FEW_ROWS:
        return None
    if 1 < (pastes := int(np.gcd.reduce(counts))) <= _MOST_PASTES:
        # Equal rows are interchangeable, so any `pastes` of them make up one original.
        blocks = np.empty(len(frame), np.int64)
        order = np.argsort(first_seen_codes(fingerprints), kind="stable")
        blocks[order] = np.arange(len(frame)) // pastes
        return Copies(blocks, len(frame) - len(frame) // pastes)
    if not (excess := _excess_copies(counts)):
        return None
    # Which are the copies is unknown. To keep only those of one outcome together would leave a test
    # row with just the equal rows that contradict it, so the target is not compared.
    predictors = frame.drop(target or []).hash_rows()
    if 2 * predictors.n_unique() < len(counts):
        predictors = fingerprints  # so few would leave the test no row like its own
    return Copies(first_seen_codes(predictors), excess)


def _excess_copies(counts: Ints) -> int:
    """At least how many copies there are beyond what independent rows could give.

    Let n[r] be the number of distinct rows that come r times. Whatever distribution the rows are
    drawn from, r! n[r] is log-convex, so n[r - 1] and n[r + 1] put a ceiling on n[r].
    """
    n, r = np.bincount(counts, minlength=_MOST_PASTES + 2), np.arange(2, _MOST_PASTES + 1)
    ceiling = np.sqrt((r + 1) / r * (n[r - 1] + 1) * (n[r + 1] + 1))
    error = np.sqrt(n[r] + ceiling**2 / 4 * (1 / (n[r - 1] + 1) + 1 / (n[r + 1] + 1)))
    is_clear = (n[r] > _LEAST_EXCESS * ceiling) & (n[r] - ceiling > _STANDARD_ERRORS * error)
    return int(((n[r] - ceiling) * (r - 1))[is_clear].sum())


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
