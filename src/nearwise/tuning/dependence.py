"""Columns that tie rows together: a repeated identifier, or a date along which outcomes cluster.

A random split of such rows tests the model on patients that it has met, or on days between days
that it knows. Each guess needs evidence in the outcomes. Names help to tell an identifier from a
category and the date of an event from a birth date, which the values alone often cannot.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Ints
from nearwise.features.names import words_of
from nearwise.tuning.anova import Anova, anova, periods, ranks_of
from nearwise.tuning.copies import first_seen_codes

_FEWEST_ROWS = 30
_SAMPLE = 20_000  # rows are plenty to see any dependence that would move a score
_MOST_COLUMNS = 30  # on which the rows of a group are compared
# Several columns and scales are tried, and a wrong guess is to be far rarer than one in a hundred.
_P_VALUE = 1e-4
_LEAST_CORRELATION = 0.05  # less than this share of the outcome flatters a score by little
_MOST_BLANK = 0.5

_FEWEST_TIMES = 10
_PERIODS = (5, 20)  # for a trend and for seasons
_SHORT_PERIOD = 5  # rows, for outcomes that only resemble the last few

_ID = "id|uid|uuid|guid|no|nr|num|number|code|key|identifier"
_INDIVIDUALS = (
    "patient|subject|participant|respondent|person|individual|customer|cust|client|user|member|"
    "employee|student|pupil|player|speaker|writer|author|household|family|account|animal|device|"
    "session|specimen"
)
_CATEGORIES = (
    "store|shop|branch|site|state|country|county|city|town|region|district|province|area|zone|"
    "neighbou?rhood|zip|zipcode|postcode|postal|fips|location|station|department|dept|category|"
    "type|class|group|status|brand|product|item|sku|channel|agent|company|industry|occupation|job|"
    "language|currency|airport|carrier|route|model|variety|year|month|week|day|hour|time|date"
)
_INDIVIDUAL_NAME = re.compile(rf"(.* )?({_INDIVIDUALS}) ?({_ID}|name)?|(id|uid) ({_INDIVIDUALS})")
_ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid|identifier|pid|mrn|subjid|usubjid)|id .*")
_CATEGORY_NAME = re.compile(rf"(.* )?({_CATEGORIES}) ?({_ID}|name)?( .*)?")
# Such a date describes the row's subject, as an age does. New rows will not all come after it.
_ATTRIBUTE_DATE = re.compile(
    r".*(birth|geburt|naissance|nacimiento|nascita|nascimento|expir).*"
    r"|(.* )?(dob|born|bday|bdate|built|founded|hire|hired|since|last|first)( .*)?"
)


class _Evidence(NamedTuple):
    """What a column must show to be taken for an identifier. A telling name needs less."""

    levels: int
    largest_share: float  # of the rows, in one level
    rows_per_level: float
    resemblance: float  # the share of the other columns' variation that lies between levels


_OF_AN_INDIVIDUAL = _Evidence(10, 0.25, 1.1, -1)
_OF_AN_ID = _Evidence(10, 0.25, 1.1, 0.25)
# A category has a few common levels, and says little about most other columns.
_OF_OTHER_TEXT = _Evidence(30, 0.05, 2, 0.6)


@dataclass(frozen=True, eq=False)
class Observations:
    """Labelled `rows` of a table, with their outcomes: numbers if `ordered`, or class codes."""

    frame: pl.DataFrame
    rows: Ints
    outcomes: NDArray[Any]
    ordered: bool

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> "Observations":
        return Observations(
            self.frame, self.rows[positions], self.outcomes[positions], self.ordered
        )

    def column(self, name: str) -> pl.Series:
        return self.frame.get_column(name).gather(self.rows)

    def sampled(self) -> "Observations":
        if len(self) <= _SAMPLE:
            return self
        return self.take(np.random.default_rng(0).choice(len(self), _SAMPLE, replace=False))

    def one_of_each(self, blocks: Ints | None) -> "Observations":
        """Rows that are already known to go together would pass for evidence of anything."""
        return self if blocks is None else self.take(np.unique(blocks, return_index=True)[1])

    def by(self, groups: Ints) -> Anova:
        values = ranks_of(pl.Series(self.outcomes)) if self.ordered else self.outcomes
        return anova(values, groups, self.ordered)


class Dependence(NamedTuple):
    """A column, and the share of the outcome's variation that goes with it."""

    column: str
    strength: float


def identifier_candidates(frame: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if _evidence_needed(frame.get_column(name))]


def date_candidates(frame: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    dates = [name for name in columns if frame.get_column(name).dtype in (pl.Date, pl.Datetime)]
    return [name for name in dates if not _ATTRIBUTE_DATE.fullmatch(_spelled(name))]


def repeated_identifier(
    seen: Observations, candidates: Sequence[str], used: Sequence[str]
) -> Dependence | None:
    """The candidate whose rows share the most of their outcomes, and are alike in `used`."""
    found = [each for name in candidates if (each := _as_identifier(seen, name, used))]
    return max(found, key=lambda each: each.strength, default=None)


def clustering_date(seen: Observations, candidates: Sequence[str]) -> Dependence | None:
    """The candidate along which outcomes cluster most."""
    sample = seen.sampled()
    found = [each for name in candidates if (each := _as_time(sample, name))]
    return max(found, key=lambda each: each.strength, default=None)


def _evidence_needed(column: pl.Series) -> _Evidence | None:
    is_text = column.dtype in (pl.String, pl.Enum)
    if not (is_text or column.dtype.is_numeric()):
        return None
    name = _spelled(column.name)
    if _INDIVIDUAL_NAME.fullmatch(name):
        return _OF_AN_INDIVIDUAL
    if not (is_text or _ID_NAME.fullmatch(name)) or _CATEGORY_NAME.fullmatch(name):
        return None
    needed = _OF_AN_ID if _ID_NAME.fullmatch(name) else _OF_OTHER_TEXT
    # Most categories are ruled out here, by a glance at rows from all over the table.
    glance = column.gather_every(max(len(column) // _SAMPLE, 1))
    return needed if glance.n_unique() >= needed.levels else None


def _as_identifier(seen: Observations, name: str, used: Sequence[str]) -> Dependence | None:
    needed, column = _evidence_needed(seen.frame.get_column(name)), seen.column(name)
    if needed is None or not _is_filled(column) or _has_fractions(column):
        return None
    seen, column = seen.take(np.flatnonzero(column.is_not_null())), column.drop_nulls()
    groups = first_seen_codes(column)
    sizes = np.bincount(groups)
    if not (
        needed.levels <= len(sizes) <= len(groups) / needed.rows_per_level
        and sizes.max() <= needed.largest_share * len(groups)
    ):
        return None
    if len(groups) > _SAMPLE:  # whole groups, since a sample of rows would hold few of each
        count = max(len(sizes) * _SAMPLE // len(groups), needed.levels)
        kept = np.flatnonzero(np.random.default_rng(0).permutation(len(sizes))[groups] < count)
        seen, groups = seen.take(kept), groups[kept]
    strength = _strength(seen.by(groups))
    others = [other for other in used if other != name]
    if not strength or not others or _resemblance(seen, groups, others) < needed.resemblance:
        return None
    return Dependence(name, strength)


def _resemblance(seen: Observations, groups: Ints, columns: Sequence[str]) -> float:
    some = [seen.column(name) for name in columns[:: len(columns) // _MOST_COLUMNS + 1]]
    ordered = [each.dtype.is_numeric() or each.dtype.is_temporal() for each in some]
    shares = [anova(ranks_of(c), groups, o).correlation for c, o in zip(some, ordered, strict=True)]
    return sum(shares) / len(shares)


def _as_time(seen: Observations, name: str) -> Dependence | None:
    column = seen.column(name)
    if not _is_filled(column) or column.drop_nulls().n_unique() < _FEWEST_TIMES:
        return None
    seen, times = seen.take(np.flatnonzero(column.is_not_null())), ranks_of(column.drop_nulls())
    counts = (*_PERIODS, len(times) // _SHORT_PERIOD)
    strength = max(_strength(seen.by(periods(times, count))) for count in counts)
    return Dependence(name, strength) if strength else None


def _strength(found: Anova) -> float:
    is_clear = found.correlation >= _LEAST_CORRELATION and found.p_value < _P_VALUE
    return found.correlation if is_clear else 0.0


def _is_filled(column: pl.Series) -> bool:
    return column.count() >= max(_FEWEST_ROWS, (1 - _MOST_BLANK) * len(column))


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column != column.floor()).any())


def _spelled(name: str) -> str:
    return " ".join(words_of(name))
