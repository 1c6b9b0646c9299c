"""What every built-in split respects: balanced strata, blocks that stay together, and time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.tuning.copies import copy_blocks, first_seen_codes

Resample = tuple[Ints, Ints]  # the fitted rows, which may repeat, and the held-out rows

_MOST_QUANTILES = 10
_ROWS_PER_QUANTILE = 10


@dataclass(frozen=True, eq=False)
class Partition:
    """Codes for each row. `blocks` are the user's groups if `grouped`, and otherwise copies."""

    strata: Ints
    blocks: Ints | None = None
    times: Ints | None = None
    grouped: bool = False

    @classmethod
    def of(
        cls, compared: pl.DataFrame, strata: Ints, group: str | None, time: str | None
    ) -> "Partition":
        """`compared` has the columns in which copies are equal, `group` and `time` among them."""
        times = None if time is None else _time_ranks(compared[time])
        if group is None:
            return cls(strata, copy_blocks(compared), times)
        return cls(strata, first_seen_codes(_complete(compared[group], "group")), times, True)

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, rows: Ints) -> "Partition":
        blocks = None if self.blocks is None else self.blocks[rows]
        times = None if self.times is None else self.times[rows]
        return Partition(self.strata[rows], blocks, times, self.grouped)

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
