"""Columns that give the target away by being blank, or by being filled in.

Such a column may settle only a few rows, too few to move any score, so it has a test of its own:
the rows on one side are all but unanimous, far beyond luck.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Flags
from nearwise.checks.screening import Screen
from nearwise.formatting import quoted
from nearwise.tuning import Dataset

_MOST_DISSENT = 0.05  # of what unrelated rows would show
_LEAST_REACH = 0.05  # the share of the outcome's rows that the side must settle
_LUCK = 1e-6


@dataclass(frozen=True)
class Gap:
    """Of the `rows` in which the column is `blank` (or not), `agreeing` have this `outcome`."""

    column: str
    blank: bool
    rows: int
    agreeing: int
    outcome: str  # in words
    surprise: float  # minus the log of a bound on the chance of that


def telling_gaps(screen: Screen) -> list[Gap]:
    """At most one for each used column, the most telling first."""
    data = screen.data
    gappy = [name for name in data.prepared.columns if screen.values[name].has_nulls()]
    gaps = []
    for column in gappy:
        blank = screen.values[column].is_null().to_numpy()
        sides = [
            *_unanimous(data, column, blank, True),
            *_unanimous(data, column, ~blank, False),
        ]
        best = max(sides, key=lambda gap: gap.surprise, default=None)
        if best is not None and best.surprise > math.log(len(gappy) / _LUCK):
            gaps.append(best)
    return sorted(gaps, key=lambda gap: -gap.surprise)


def _unanimous(data: Dataset, column: str, side: Flags, blank: bool) -> Iterator[Gap]:
    rows = int(side.sum())
    for outcome, has_it in _likely_outcomes(data, side) if rows else ():
        agreeing, usual = int(has_it[side].sum()), float(has_it.mean())
        few_dissent = rows - agreeing <= _MOST_DISSENT * rows * (1 - usual)
        if usual < 1 and few_dissent and agreeing >= _LEAST_REACH * has_it.sum():
            yield Gap(column, blank, rows, agreeing, outcome, _surprise(agreeing, rows, usual))


def _likely_outcomes(data: Dataset, side: Flags) -> Iterator[tuple[str, Flags]]:
    """The side's commonest value; and for a number, being at either end of its range."""
    actual, labels = data.actual, data.outcome.labels
    values, counts = np.unique(actual[side], return_counts=True)
    commonest = values[counts.argmax()]
    yield quoted(labels[commonest]) if labels else f"{commonest:g}", actual == commonest
    if not labels:
        low, high = np.sort(actual)[[counts.sum() - 1, -counts.sum()]]
        yield f"at most {low:g}", actual <= low
        yield f"at least {high:g}", actual >= high


def _surprise(agreeing: int, rows: int, usual: float) -> float:
    """Chernoff's bound on so many agreeing, where each does at the usual rate."""
    cells = (agreeing, usual), (rows - agreeing, 1 - usual)
    return sum(count * math.log(count / (rows * rate)) for count, rate in cells if count)
