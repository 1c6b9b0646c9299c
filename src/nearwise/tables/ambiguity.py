"""Settle what 1,234 and 01/02/2024 mean, or refuse.

A cell that reads only one way is a vote. A column's own votes decide its ambiguous cells, then
those of the whole table, then the habit of a model's training table, then the custom of the format.
What is left is the user's to say.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.dates import dates_in, looks_like_date
from nearwise.tables.habits import NO_RULES, ReadingRules
from nearwise.tables.levels import tidy
from nearwise.tables.numbers import bare, looks_like_number, values_of, without_unit
from nearwise.tables.options import ReadOptions, flag

_SAMPLE_ROWS = 2000
_CLEAR_MAJORITY = 0.9


@dataclass(frozen=True, eq=False)
class Readings:
    """The values of some cells under each of two conventions; null where one does not fit."""

    first: pl.Series
    second: pl.Series

    @property
    def ambiguous(self) -> pl.Series:
        return (self.first != self.second).fill_null(False)

    @property
    def votes(self) -> tuple[int, int]:
        readable = self.first.fill_null(self.second).count()
        return readable - self.second.count(), readable - self.first.count()

    def under(self, first: bool, strictly: bool) -> pl.Series:
        """The values under one convention and, unless `strictly`, where only the other fits."""
        chosen, other = (self.first, self.second) if first else (self.second, self.first)
        return chosen if strictly else chosen.fill_null(other)


def number_readings(cells: pl.Series) -> Readings:
    """With a decimal point, and with a decimal comma."""
    digits = bare(without_unit(cells))
    return Readings(values_of(digits, "point"), values_of(digits, "comma"))


def winner(votes: tuple[int, int], least: int = 1) -> bool | None:
    """True for the first convention, False for the second, and None for no clear answer."""
    if max(votes) < max(least, _CLEAR_MAJORITY * sum(votes)):
        return None
    return votes[0] > votes[1]


class Conventions:
    """What has been settled for one source. It lasts across blocks, so that they all agree."""

    def __init__(self, options: ReadOptions, habits: ReadingRules = NO_RULES) -> None:
        self.options, self._habits = options, habits
        self.settled: dict[str, bool] = {}
        self._table_votes: dict[object, tuple[int, int]] = {}

    def uses_point(self, text: pl.Series, readings: Readings, cells: Cells, whole: bool) -> bool:
        """Whether the decimal mark is a point. `whole` says that a model expects integers."""
        if self.options.decimal is not None:
            return self.settled.setdefault(text.name, self.options.decimal == "point")
        if self._is_settled(text.name, readings):
            return self.settled.get(text.name, True)
        dotted = text.filter(readings.ambiguous).str.contains(".", literal=True).any()
        votes = self._votes_of_table(cells, looks_like_number, number_readings)
        if dotted and cells.origin != "text" and winner(votes, least=3) is not False:
            return True  # a sheet's own numbers have points, unless all were typed in as text
        choice = None if any(readings.votes) else winner(votes, least=1 if votes[0] else 3)
        if choice is None and not any(readings.votes):
            choice = self._habits.choice_for(text.name, cells.form)
            if choice is None:
                choice = _customary_point(cells.separator, dotted, whole, contested=votes[1] > 0)
        if choice is None:
            remedy = f"Set {flag('decimal')} to point or comma."
            raise _unclear(text, readings, cells, "{:.15g}", remedy)
        return self.settled.setdefault(text.name, choice)

    def has_day_first(self, text: pl.Series, readings: Readings, cells: Cells) -> bool:
        """Whether the day comes before the month."""
        if self.options.day_first is not None:
            return self.settled.setdefault(text.name, self.options.day_first)
        if self._is_settled(text.name, readings):
            return self.settled.get(text.name, True)
        votes = self._votes_of_table(cells, looks_like_date, _date_readings)
        choice = None if any(readings.votes) else winner(votes)
        if not any(readings.votes) and not any(votes):
            choice = self._habits.choice_for(text.name, cells.form)
        if choice is None:
            remedy = "Set day_first to True (--day-first) or to False (--no-day-first)."
            raise _unclear(text, readings, cells, "{0.day} {0:%B %Y}", remedy)
        return self.settled.setdefault(text.name, choice)

    def _is_settled(self, name: str, readings: Readings) -> bool:
        if (choice := winner(readings.votes)) is not None:
            self.settled.setdefault(name, choice)
        return name in self.settled or not readings.ambiguous.any()

    def _votes_of_table(
        self, cells: Cells, suits: Callable[[str], bool], read: Callable[[pl.Series], Readings]
    ) -> tuple[int, int]:
        if not any(self._table_votes.get(read, ())):
            sample = cells.frame.head(_SAMPLE_ROWS).select(pl.col(pl.String, pl.Float64))
            sample = sample.cast(pl.String)
            voters = [text for text in map(tidy, sample[:, :200]) if mostly(text, suits)]
            self._table_votes[read] = read(pl.concat(voters)).votes if voters else (0, 0)
        return self._table_votes[read]


def mostly(text: pl.Series, suits: Callable[[str], bool]) -> bool:
    """Whether at least half of a column's first cells pass a test."""
    sample = text.drop_nulls().head(20).to_list()
    return 2 * sum(map(suits, sample)) >= len(sample) > 0


def _date_readings(cells: pl.Series) -> Readings:
    return Readings(*dates_in(cells))


def _customary_point(separator: str, dotted: bool, whole: bool, contested: bool) -> bool | None:
    """Semicolons go with decimal commas, though not always; commas go with decimal points."""
    if whole and not dotted:
        return True
    if contested or separator == ";":
        return None
    return True if dotted or separator in (",", "") else None


def _unclear(
    text: pl.Series, readings: Readings, cells: Cells, layout: str, remedy: str
) -> NearwiseError:
    index = readings.ambiguous.arg_true()[0]
    row = (tidy(cells.frame[text.name].cast(pl.String)) == text[index]).arg_true()[0]
    one, other = (layout.format(values[index]) for values in (readings.first, readings.second))
    return NearwiseError(
        f"In column {quoted(text.name)}, {quoted(text[index])} on {cells.place(row)} could be "
        f"{one} or {other}, and the other cells do not settle it. {remedy}"
    )
