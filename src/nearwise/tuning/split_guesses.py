"""A partition that resembles use, and a record of what was guessed to make it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.tuning.anova import periods, ranks_of
from nearwise.tuning.copies import Copies, first_seen_codes
from nearwise.tuning.dependence import (
    Dependence,
    Observations,
    clustering_date,
    date_candidates,
    identifier_candidates,
    repeated_identifier,
)
from nearwise.tuning.partition import Partition

COPIED_ROWS, REPEATED_GROUPS, TIME_ORDER = "copied_rows", "repeated_groups", "time_order"

_ALWAYS_SCORED = 2 / 3  # of the training rows, by the fewest folds forward in time, which is 2
_PERIODS = 20  # long enough to see slow drift, and enough of them to measure it


@dataclass(frozen=True)
class SplitGuess:
    """Something that the splits respect without having been told to.

    `code` is that of its finding, and `column` is None for copies. `count` is the number of copies,
    groups or distinct times among `rows` rows. `strength` is the share of the rows that are copies,
    or of the outcome's variation that goes with the column. `followed` is False for a date that
    the splits cannot follow.
    """

    code: str
    column: str | None
    count: int
    rows: int
    strength: float
    followed: bool = True

    @property
    def message(self) -> str:
        name = quoted(self.column)
        if self.code == COPIED_ROWS:
            return (
                f"{self.count:,} of the {self.rows:,} rows are copies of other rows. Copies stay "
                "on one side of every built-in split, so they do not flatter the scores, but each "
                "one votes. Remove them if they are there by mistake."
            )
        if self.code == REPEATED_GROUPS:
            return (
                f"The {self.rows:,} rows belong to {self.count:,} values of {name}, and rows with "
                "the same value have similar outcomes. So each value stays on one side of the "
                f"split, and {name} is not used to predict. If new rows will have the same values, "
                "give group=False (--no-group)."
            )
        if not self.followed:
            return (
                f"Rows that are close in {name} have similar outcomes, but the earlier rows vary "
                "too little to learn from, so the split is random. The scores may be too good for "
                "rows that come later. Test the model on some when you have them."
            )
        return (
            f"Rows that are close in {name} have similar outcomes, so the split runs forward in "
            "time: later rows are predicted from earlier ones. If new rows will not come after "
            "these, give time=False (--no-time)."
        )

    def finding(self, more: str = "") -> Finding:
        """`more` is a sentence to add, such as the score of a random split."""
        columns = () if self.column is None else (self.column,)
        return Finding(self.code, columns, f"{self.message} {more}".strip())


def guess_of_copies(copies: Copies | None) -> list[SplitGuess]:
    if copies is None or not copies.are_notable:
        return []
    rows = len(copies.blocks)
    return [SplitGuess(COPIED_ROWS, None, copies.count, rows, copies.count / rows)]


def guess_group(
    seen: Observations, partition: Partition, free: list[str], used: Collection[str]
) -> tuple[Partition, SplitGuess] | None:
    """The partition by a repeated identifier among the `free` columns, if there is one."""
    if not (candidates := identifier_candidates(seen.frame, free)):
        return None
    found = repeated_identifier(seen.one_of_each(partition.blocks), candidates, list(used))
    if found is None:
        return None
    column = seen.column(found.column)
    groups = first_seen_codes(column)
    # A row with no identifier is a group of its own, with its copies.
    blocks = np.where(column.is_null(), groups.max() + 1 + partition.unit_of_row, groups)
    grouped = replace(partition, blocks=blocks, grouped=True, fallback=partition)
    return grouped, _guess(REPEATED_GROUPS, found, column)


def guess_time(
    seen: Observations, partition: Partition, free: list[str], test: float
) -> tuple[Partition, SplitGuess] | None:
    """The partition along a date among the `free` columns, if there is one."""
    if not (candidates := date_candidates(seen.frame, free)):
        return None
    found = clustering_date(seen.one_of_each(partition.blocks), candidates)
    if found is None and partition.grouped:
        found = clustering_date(_within_groups(seen, partition), candidates)
    if found is None:
        return None
    column = seen.column(found.column)
    # A row with no date counts as the earliest, so it is never tested on.
    timed = with_drift(replace(partition, times=ranks_of(column), fallback=partition), seen)
    guess = replace(_guess(TIME_ORDER, found, column), followed=_can_learn(timed, seen, test))
    return timed if guess.followed else partition, guess


def with_drift(partition: Partition, seen: Observations) -> Partition:
    """Measure how the outcome differs between periods, which decides the units of the test."""
    if partition.times is None:
        return partition
    return replace(partition, drift=seen.by(periods(partition.times, _PERIODS)))


def _within_groups(seen: Observations, partition: Partition) -> Observations:
    """Outcomes less their group's mean, so that a difference between groups is no trend."""
    units = partition.unit_of_row
    values = seen.outcomes if seen.ordered else seen.outcomes == np.bincount(seen.outcomes).argmax()
    centred = values - (np.bincount(units, values) / partition.unit_sizes)[units]
    return replace(seen, outcomes=centred, ordered=True)


def _can_learn(partition: Partition, seen: Observations, test: float) -> bool:
    """Whether the outcome varies among the training rows that any number of folds would score."""
    rng = np.random.default_rng(0)
    try:
        training = partition.latest(test, rng)[0]
        scored = training[partition.take(training).latest(_ALWAYS_SCORED, rng)[1]]
    except NearwiseError:
        return False
    return bool(np.ptp(seen.outcomes[scored]) > 0)


def _guess(code: str, found: Dependence, column: pl.Series) -> SplitGuess:
    count = column.drop_nulls().n_unique()
    return SplitGuess(code, found.column, count, len(column), found.strength)
