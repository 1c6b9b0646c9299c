"""What every built-in split respects: balanced strata, blocks that stay together, and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.scoring.jackknife import BUCKETS
from nearwise.scoring.significance import FEWEST_UNITS
from nearwise.tuning.anova import NO_EVIDENCE, Anova, periods
from nearwise.tuning.copies import find_copies, first_seen_codes

Resample = tuple[Ints, Ints]  # the fitted rows, which may repeat, and the held-out rows

_MOST_QUANTILES = 10
_ROWS_PER_QUANTILE = 10
# A period of the test holds the worth of this many independent rows, so that little of it depends
# on the period before.
_ROWS_PER_PERIOD = 8
_MILD_DRIFT = 0.25  # of the outcome's variation

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Partition:
    """Codes for each row. `blocks` are groups if `grouped`, and otherwise copies.

    Under `times`, `drift` measures how the outcome differs between periods. Where the groups or the
    times are a guess, `fallback` is the same partition without the last guess.
    """

    strata: Ints
    blocks: Ints | None = None
    times: Ints | None = None
    grouped: bool = False
    drift: Anova = NO_EVIDENCE
    fallback: "Partition | None" = None

    @classmethod
    def of(
        cls, compared: pl.DataFrame, strata: Ints, group: str | None, time: str | None
    ) -> "Partition":
        """`compared` has the columns in which copies are equal, `group` and `time` among them."""
        named = cls.by_columns(compared, strata, group, time)
        copies = None if named.grouped else find_copies([compared])
        return named if copies is None else replace(named, blocks=copies.blocks)

    @classmethod
    def by_columns(
        cls, frame: pl.DataFrame, strata: Ints, group: str | None, time: str | None
    ) -> "Partition":
        """By the columns that the user named, with no regard for copies."""
        times = None if time is None else _time_ranks(frame[time])
        blocks = None if group is None else first_seen_codes(_complete(frame[group], "group"))
        return cls(strata, blocks, times, group is not None)

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, rows: Ints) -> "Partition":
        blocks = None if self.blocks is None else self.blocks[rows]
        times = None if self.times is None else self.times[rows]
        fallback = None if self.fallback is None else self.fallback.take(rows)
        return Partition(self.strata[rows], blocks, times, self.grouped, self.drift, fallback)

    @property
    def as_named(self) -> "Partition":
        """Without any guessed group or time."""
        return self if self.fallback is None else self.fallback.as_named

    @property
    def has_guessed_time(self) -> bool:
        return self.times is not None and self.as_named.times is None

    def or_fallback(self, split: Callable[["Partition"], T]) -> T:
        """A guess is no reason to refuse a split, so one that stands in the way is given up."""
        try:
            return split(self)
        except NearwiseError:
            if self.fallback is None:
                raise
            return self.fallback.or_fallback(split)

    @cached_property
    def scoring_units(self) -> Ints | None:
        """Of test rows: a code that those which are not independent share, or None if all are.

        Under time the units are periods. Where outcomes drift slowly there are only as many as a
        test needs, all of which the model then has to win. A test of a few long periods, such as
        one year, is judged by its rows, unless the outcome depends heavily on the period.
        """
        blocks = None if self.n_units == len(self) else self.unit_of_row
        if self.times is None:
            return blocks
        independent = len(self) / max(self.drift.ratio, 1)
        count = int(np.clip(independent / _ROWS_PER_PERIOD, FEWEST_UNITS, BUCKETS))
        units = np.unique(periods(self.times, count), return_inverse=True)[1]
        if units.max() + 1 < FEWEST_UNITS:  # times of uneven size can leave a period empty
            units = np.unique(periods(self.times, BUCKETS), return_inverse=True)[1]
        if units.max() + 1 < FEWEST_UNITS and self.drift.correlation < _MILD_DRIFT:
            return self.unit_of_row
        return self.unit_of_row if self.grouped and self.n_units <= units.max() else units

    @cached_property
    def unit_of_row(self) -> Ints:
        """A unit is what a split moves as one: a block, or else a row."""
        if self.blocks is None:
            return np.arange(len(self))
        return np.unique(self.blocks, return_inverse=True)[1]

    @cached_property
    def unit_sizes(self) -> Ints:
        return np.bincount(self.unit_of_row)

    @property
    def n_units(self) -> int:
        return len(self.unit_sizes)

    @cached_property
    def unit_strata(self) -> Ints:
        """The most common stratum in each unit."""
        if self.blocks is None:
            return self.strata
        width = self.strata.max() + 1
        pairs, counts = np.unique(self.unit_of_row * width + self.strata, return_counts=True)
        strata = np.empty(self.n_units, np.int64)
        by_count = pairs[np.argsort(counts, kind="stable")]
        strata[by_count // width] = by_count % width  # the last, most common, one stays
        return strata

    def stratified_order(self, rng: np.random.Generator) -> Ints:
        """Units at random within stratum and rough size: every n-th one makes a fair sample."""
        shuffled = rng.permutation(self.n_units)
        return shuffled[np.argsort(self._kinds[shuffled], kind="stable")]

    @cached_property
    def _kinds(self) -> Ints:
        return self.unit_strata * 64 - np.log2(self.unit_sizes).astype(np.int64)

    def latest(self, share: float, rng: np.random.Generator) -> Resample:
        """Hold out the last `share` of the rows."""
        assert self.times is not None
        later = self.times >= self.time_cuts(np.array([1 - share]))[0]
        return self.forward(~later, later, rng)

    def forward(self, earlier: Flags, later: Flags, rng: np.random.Generator) -> Resample:
        """Fit on the past and hold out the future. A group in both keeps only one side."""
        if self.grouped:
            units = self.unit_of_row
            in_both = rng.permutation(np.intersect1d(units[earlier], units[later]))
            held = in_both[: max(1, len(in_both) // 3)]
            earlier = earlier & ~np.isin(units, held)
            later = later & ~np.isin(units, in_both[len(held) :])
        if not (earlier.any() and later.any()):
            raise NearwiseError(
                "No split keeps both the order in time and every group on one side. "
                "Give only one of group (--group) and time (--time)."
            )
        return np.flatnonzero(earlier), np.flatnonzero(later)

    def time_cuts(self, shares: Floats) -> Ints:
        """The distinct times before which lie, most nearly, these shares of the rows."""
        assert self.times is not None
        times, counts = np.unique(self.times, return_counts=True)
        if len(times) < 2:
            raise NearwiseError(
                "The rows to split all have the same time, so none is later than another. "
                "Give a finer column as time (--time), or hold out less."
            )
        before = np.cumsum(counts)[:-1] / len(self)
        nearest = np.rint(np.interp(shares, before, np.arange(len(before)))).astype(np.int64)
        return np.unique(times[1:][nearest])


def quantile_strata(values: Floats) -> Ints:
    bins = min(_MOST_QUANTILES, max(1, len(values) // _ROWS_PER_QUANTILE))
    return np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)


def _time_ranks(column: pl.Series) -> Ints:
    if column.dtype == pl.String:
        raise NearwiseError(
            f"The time column {quoted(column.name)} is text, whose order in time is unknown. "
            "Write it as dates such as 2024-01-31, or as numbers."
        )
    return _complete(column, "time").to_physical().rank("dense").to_numpy().astype(np.int64)


def _complete(column: pl.Series, role: str) -> pl.Series:
    if column.null_count():
        raise NearwiseError(
            f"The {role} column {quoted(column.name)} is missing in "
            f"{counted(column.null_count(), 'row')}, which no split can place. "
            "Fill in or remove those rows."
        )
    return column
