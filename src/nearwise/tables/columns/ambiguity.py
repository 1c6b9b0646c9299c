"""Settle what 1,234 and 01/02/2024 mean, or refuse.

A cell that reads only one way is evidence. A column's own evidence decides its ambiguous cells.
Failing that, the whole table's does, then what a model's training table did, and then the custom
of the format. What is left is the user's to say.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.notation import Notation
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.rules import NO_RULES, ReadingRules
from nearwise.tables.values.codes import may_be_choices
from nearwise.tables.values.dates import dates_in, looks_like_date
from nearwise.tables.values.numbers import (
    looks_like_number,
    values_of,
    without_symbols,
    without_unit,
)
from nearwise.tables.values.text import normalize_text

_SAMPLE_ROWS = 2000
_CLEAR_MAJORITY = 0.9  # of the evidence, so that a few typing slips do not block a decision


@dataclass(frozen=True, eq=False)
class Interpretations:
    """The values of some cells under each of two conventions; null where one does not fit."""

    first: pl.Series
    second: pl.Series

    @property
    def ambiguous(self) -> pl.Series:
        return (self.first != self.second).fill_null(False)

    @property
    def evidence(self) -> tuple[int, int]:
        readable = self.first.fill_null(self.second).count()
        return readable - self.second.count(), readable - self.first.count()

    def under(self, first: bool, strictly: bool) -> pl.Series:
        """The values under one convention and, unless `strictly`, where only the other fits."""
        chosen, other = (self.first, self.second) if first else (self.second, self.first)
        return chosen if strictly else chosen.fill_null(other)


def parse_numbers(cells: pl.Series, with_units: bool = True) -> Interpretations:
    """With a decimal point, and with a decimal comma. Only `with_units` is 12 kg a number."""
    digits = without_symbols(without_unit(cells) if with_units else cells)
    return Interpretations(values_of(digits, "point"), values_of(digits, "comma"))


def majority(evidence: tuple[int, int], least: int = 1) -> bool | None:
    """True for the first convention, False for the second, and None for no clear answer."""
    if max(evidence) < max(least, _CLEAR_MAJORITY * sum(evidence)):
        return None
    return evidence[0] > evidence[1]


class Conventions:
    """What has been settled for one source. It lasts across blocks, so that they all agree."""

    def __init__(self, options: ReadOptions, rules: ReadingRules = NO_RULES) -> None:
        self.options, self.rules = options, rules
        self.settled: dict[str, bool] = {}
        self.notations: dict[str, Notation] = {}
        self._table_evidence: dict[object, tuple[int, int]] = {}

    def uses_point(
        self, text: pl.Series, parsed: Interpretations, cells: Cells, whole: bool
    ) -> bool:
        """Whether the decimal mark is a point. `whole` says that a model expects integers."""
        if self.options.decimal is not None:
            return self.settled.setdefault(text.name, self.options.decimal == "point")
        if self._is_settled(text.name, parsed):
            return self.settled.get(text.name, True)
        dotted = text.filter(parsed.ambiguous).str.contains(".", literal=True).any()
        trained = None if any(parsed.evidence) else self.rules.choice_for(text.name, cells.form)
        if trained is not None and cells.origin == "typed" and not cells.is_untyped(text.name):
            return self.settled.setdefault(text.name, trained)  # text in memory has no custom
        evidence = self._evidence_of_table(cells, looks_like_number, parse_numbers)
        if dotted and cells.origin != "text" and majority(evidence, least=3) is not False:
            return True  # a sheet's own numbers have points, unless all were typed in as text
        choice = None if any(parsed.evidence) else majority(evidence, least=1 if evidence[0] else 3)
        if choice is None and not any(parsed.evidence):
            choice = trained
            if choice is None:
                choice = _customary_point(cells.separator, dotted, whole, contested=evidence[1] > 0)
        if choice is None:
            remedy = f"Set {flag('decimal')} to point or comma."
            raise _unclear(text, parsed, cells, "{:.15g}", remedy)
        return self.settled.setdefault(text.name, choice)

    def has_day_first(self, text: pl.Series, parsed: Interpretations, cells: Cells) -> bool:
        """Whether the day comes before the month."""
        if self.options.day_first is not None:
            return self.settled.setdefault(text.name, self.options.day_first)
        if self._is_settled(text.name, parsed):
            return self.settled.get(text.name, True)
        evidence = self._evidence_of_table(cells, looks_like_date, _parse_dates)
        choice = None if any(parsed.evidence) else majority(evidence)
        if not any(parsed.evidence) and not any(evidence):
            choice = self.rules.choice_for(text.name, cells.form)
        if choice is None:
            remedy = "Set day_first to True (--day-first) or to False (--no-day-first)."
            raise _unclear(text, parsed, cells, "{0.day} {0:%B %Y}", remedy)
        return self.settled.setdefault(text.name, choice)

    def has_points_elsewhere(self, cells: Cells) -> bool:
        """Whether the columns that are surely numbers have decimal points."""
        evidence = self._evidence_of_table(cells, looks_like_number, parse_numbers, may_be_choices)
        return majority(evidence) is True

    def _is_settled(self, name: str, parsed: Interpretations) -> bool:
        if (choice := majority(parsed.evidence)) is not None:
            self.settled.setdefault(name, choice)
        return name in self.settled or not parsed.ambiguous.any()

    def _evidence_of_table(
        self,
        cells: Cells,
        suits: Callable[[str], bool],
        read: Callable[[pl.Series], Interpretations],
        excluded: Callable[[pl.Series], bool] | None = None,
    ) -> tuple[int, int]:
        if not any(self._table_evidence.get(key := (read, excluded), ())):
            sample = cells.frame.head(_SAMPLE_ROWS).select(pl.col(pl.String, pl.Float64))
            sample = sample.cast(pl.String)
            similar = [text for text in map(normalize_text, sample[:, :200]) if mostly(text, suits)]
            similar = [text for text in similar if not (excluded and excluded(text))]
            self._table_evidence[key] = read(pl.concat(similar)).evidence if similar else (0, 0)
        return self._table_evidence[key]


def mostly(text: pl.Series, suits: Callable[[str], bool]) -> bool:
    """Whether at least half of a column's first cells pass a test."""
    sample = text.drop_nulls().head(20).to_list()
    return 2 * sum(map(suits, sample)) >= len(sample) > 0


def _parse_dates(cells: pl.Series) -> Interpretations:
    return Interpretations(*dates_in(cells))


def _customary_point(separator: str, dotted: bool, whole: bool, contested: bool) -> bool | None:
    """Semicolons go with decimal commas, though not always; commas go with decimal points."""
    if whole and not dotted:
        return True
    if contested or separator == ";":
        return None
    return True if dotted or separator in (",", "") else None


def _unclear(
    text: pl.Series, parsed: Interpretations, cells: Cells, layout: str, remedy: str
) -> NearwiseError:
    index = parsed.ambiguous.arg_true()[0]
    row = (normalize_text(cells.frame[text.name].cast(pl.String)) == text[index]).arg_true()[0]
    one, other = (layout.format(values[index]) for values in (parsed.first, parsed.second))
    return NearwiseError(
        f"In column {quoted(text.name)}, {quoted(text[index])} on {cells.place(row)} could be "
        f"{one} or {other}, and the other cells do not settle it. {remedy}"
    )
