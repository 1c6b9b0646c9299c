"""Blanks and values whose rows nearly all have one outcome, like a pure node of a decision tree.

Examples are a refund that is 0 unless the order was returned, and a lifeboat number that is filled
in only for survivors. Such a column settles only some rows, so its score alone may be modest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.checks.screening import FEW_VALUES, LUCK, UnivariateScreen
from nearwise.formatting import listing, quoted
from nearwise.tuning import Dataset

# The exceptions allowed in a subset, as a share of those that unrelated rows would have. Whether a
# cell is blank is seldom a cause of anything, while an honest value can be a strong one.
_MOST_EXCEPTIONS_OF_BLANKS = 0.05
_MOST_EXCEPTIONS_OF_VALUES = 0.02
_LEAST_RECALL = 0.05  # the share of the outcome's rows that a subset must hold
# Honest tables have many small pure levels. So values must add this much to the skill, which for
# two classes means holding a fifth of one class.
_LEAST_GAIN = 0.1
# An outcome this common is everyone's guess, and honest columns often make sure of it, as a reply
# is never spam. Such a subset must gain twice as much.
_COMMON_OUTCOME = 0.75
_LEAST_ASSOCIATION = 0.01  # far below what such a gain shows as, and saves trying most columns
_FEWEST_ROWS_OF_A_LEVEL = 20
_MOST_LEVELS = 200  # a level is tried if it is as common as one of so many
_SAME_ROWS = 0.9  # the Jaccard index from which two subsets count as one


@dataclass(frozen=True, eq=False)
class OutcomeRange:
    """One class, one number, or one end of a numeric target's range."""

    low: float
    high: float
    text: str

    def holds(self, data: Dataset) -> Flags:
        return (self.low <= data.actual) & (data.actual <= self.high)


@dataclass(frozen=True, eq=False)
class PureSubset:
    """The screened `rows` in which a column meets a `condition`, such as "is blank"."""

    column: str
    condition: str
    of_blanks: bool
    rows: Flags
    outcome: OutcomeRange
    matching: int  # how many of the rows have the outcome
    base_rate: float  # the outcome's share of all rows
    gain: float  # about how much skill these rows add to guessing
    log_p: float  # the log of a bound on the p-value

    @property
    def size(self) -> int:
        return int(self.rows.sum())

    @property
    def least_gain(self) -> float:
        """What a subset by values must gain to count as a leak."""
        return _LEAST_GAIN * (2 if self.base_rate > _COMMON_OUTCOME else 1)

    def overlaps(self, other: "PureSubset") -> bool:
        return bool((self.rows & other.rows).sum() >= _SAME_ROWS * (self.rows | other.rows).sum())


def find_pure_subsets(screen: UnivariateScreen) -> list[PureSubset]:
    """At most one by blanks and one by values for each column, the most significant first."""
    search = _SubsetSearch(screen)
    found = []
    for column in screen.data.prepared.columns:
        for subsets in search.by_blanks(column), search.by_values(column):
            found += sorted(subsets, key=lambda subset: subset.log_p)[:1]
    return sorted(found, key=lambda subset: subset.log_p)


class _SubsetSearch:
    def __init__(self, screen: UnivariateScreen) -> None:
        self.screen, self.data = screen, screen.data
        self.sorted_actual = np.sort(self.data.actual)
        shares = np.unique(self.sorted_actual, return_counts=True)[1] / len(self.data)
        self.gini = 1 - float((shares**2).sum())
        self.most_log_p = math.log(LUCK / len(self.data.prepared.columns))

    def by_blanks(self, column: str) -> Iterator[PureSubset]:
        if self.screen.values[column].has_nulls():
            blank = self.screen.values[column].is_null().to_numpy()
            yield from self._if_pure(column, "is blank", blank, of_blanks=True)
            yield from self._if_pure(column, "is filled in", ~blank, of_blanks=True)

    def by_values(self, column: str) -> Iterator[PureSubset]:
        """The rows with the commonest value, those with any other, and those with pure levels."""
        association = self.screen.associations.get(column)  # a text has none
        if association is None or (self.data.outcome.labels and association < _LEAST_ASSOCIATION):
            return
        counts = np.bincount(codes := self.screen.level_codes(column))
        if counts.max() < _FEWEST_ROWS_OF_A_LEVEL:
            return
        values = self.screen.values[column]
        if values.has_nulls():
            counts[codes[values.is_null().arg_max()]] = 0
        is_mode = codes == counts.argmax()
        mode = _value_text(values[int(is_mode.argmax())])
        subsets = [
            *self._pure_levels(column, codes, counts),
            *self._if_pure(column, f"is {mode}", is_mode),
            *self._if_pure(column, f"is not {mode}", ~is_mode & (counts[codes] > 0)),
        ]
        yield from (subset for subset in subsets if subset.gain >= subset.least_gain)

    def _pure_levels(self, column: str, codes: Ints, counts: Ints) -> Iterator[PureSubset]:
        """Levels with the same outcome are joined, as "cancelled" and "refunded" would be."""
        values = self.screen.values[column]
        if values.dtype != pl.String and np.count_nonzero(counts) > FEW_VALUES:
            return  # the far values of any strong measurement are pure
        by_outcome: dict[str, list[Flags]] = {}
        common = counts >= max(_FEWEST_ROWS_OF_A_LEVEL, len(codes) / _MOST_LEVELS)
        for level in np.flatnonzero(common):
            for subset in self._if_pure(column, "", codes == level):
                by_outcome.setdefault(subset.outcome.text, []).append(subset.rows)
        for levels in by_outcome.values():
            names = listing((values[int(rows.argmax())] for rows in levels), last="or")
            yield from self._if_pure(column, f"is {names}", np.any(levels, axis=0))

    def _if_pure(
        self, column: str, condition: str, rows: Flags, of_blanks: bool = False
    ) -> Iterator[PureSubset]:
        actual, total = self.data.actual[rows], len(self.data)
        allowed = _MOST_EXCEPTIONS_OF_BLANKS if of_blanks else _MOST_EXCEPTIONS_OF_VALUES
        for outcome in self._likely_outcomes(actual) if (size := len(actual)) else ():
            matching = np.count_nonzero((outcome.low <= actual) & (actual <= outcome.high))
            in_all = int(
                self.sorted_actual.searchsorted(outcome.high, "right")
                - self.sorted_actual.searchsorted(outcome.low)
            )
            rate = in_all / total
            is_pure = rate < 1 and size - matching <= allowed * size * (1 - rate)
            if not is_pure or matching < _LEAST_RECALL * in_all:
                continue
            # The rows of one group, or the copies of one row, count as a single piece of evidence.
            independent = len(np.unique(self.data.partition.unit_of_row[rows])) / size
            log_p = _log_p_value(int(matching), size, rate) * independent
            if log_p < self.most_log_p:
                gain = (matching - size * rate) / (total * self.gini)
                yield PureSubset(
                    column, condition, of_blanks, rows, outcome, int(matching), rate, gain, log_p
                )

    def _likely_outcomes(self, actual: Floats) -> Iterator[OutcomeRange]:
        """An outcome that nearly all rows have is their median. A number may also be at an end."""
        middle = np.partition(actual, len(actual) // 2)[len(actual) // 2]
        if labels := self.data.outcome.labels:
            yield OutcomeRange(middle, middle, quoted(labels[middle]))
            return
        low, high = self.sorted_actual[[len(actual) - 1, -len(actual)]]
        yield OutcomeRange(middle, middle, f"{middle:g}")
        yield OutcomeRange(-math.inf, low, f"at most {low:g}")
        yield OutcomeRange(high, math.inf, f"at least {high:g}")


def _value_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else quoted(value)


def _log_p_value(matching: int, rows: int, base_rate: float) -> float:
    """Chernoff's bound on so many rows matching, where each does at the base rate."""
    cells = (matching, base_rate), (rows - matching, 1 - base_rate)
    return -sum(count * math.log(count / (rows * rate)) for count, rate in cells if count)
