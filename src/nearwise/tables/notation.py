"""How a column was written: the part of its type that its values no longer show."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from nearwise.arrays import State
from nearwise.tables.values.dates import century_around
from nearwise.tables.values.dtypes import cell_text
from nearwise.tables.values.missing import missing_numbers
from nearwise.tables.values.numbers import looks_like_number

_CODE = r"^([0-9]+)(?:\.0+)?$"
# A fraction may be this many times the largest seen in training. The same amount written as a
# percentage without its sign is a hundred times as large.
_FRACTION_MARGIN = 2


@dataclass(frozen=True)
class Notation:
    """What a file declares of a column, or what a model remembers of it. None is unknown."""

    unit: str | None = None  # such as "kg", "$", "%" or "h:mm"; "" for numbers written bare
    largest: float | None = None  # in absolute value, which tells fractions from percentages
    century_start: int | None = None  # two-digit years stand for the 100 years from this one
    code_width: int = 0  # digits are codes, padded with zeros to this width
    missing: tuple[str, ...] = ()  # the column's own words and codes for a missing value
    labels: dict[str, str] = field(default_factory=dict)  # the value label of each code, in order
    ordered: bool = False  # whether the labels are a scale

    def completed(self, values: pl.Series, spelled: bool) -> "Notation":
        """With what the finished training column shows. `spelled` says that it was text."""
        if not values.count():
            return self
        if values.dtype == pl.String:
            return self if self.labels else replace(self, code_width=_code_width(values))
        if values.dtype.is_temporal():
            return replace(self, century_start=century_around(values))
        if not values.dtype.is_numeric():
            return self
        ends: tuple[Any, Any] = values.min(), values.max()
        largest = float(max(map(abs, ends)))
        unit = "" if spelled and self.unit is None else self.unit
        return replace(self, unit=unit, largest=largest if math.isfinite(largest) else None)

    @property
    def largest_fraction(self) -> float:
        """In a column of percentages, a larger number without a sign may be one of either kind."""
        known = self.unit == "%" and self.largest is not None
        return _FRACTION_MARGIN * (self.largest or 0) if known else math.inf

    @property
    def admits_percentages(self) -> bool:
        """Whether 45% is 0.45 here. Among numbers that were no fractions it may as well be 45."""
        return self.unit == "%" or (self.largest or 0) <= _FRACTION_MARGIN

    def as_levels(self, text: pl.Series) -> pl.Series:
        """Codes as the column's levels are spelled: by their labels, or at their full width."""
        if not (self.labels or self.code_width):
            return text
        codes = text.str.extract(_CODE).str.zfill(self.code_width).fill_null(text)
        return codes.replace(self.labels) if self.labels else codes

    @property
    def bears_on_typed_values(self) -> bool:
        return bool(self.unit == "%" or self.code_width or self.missing or self.labels)

    def leaves_alone(self, value: object) -> bool:
        """True only if a value of the column's own type would be neither changed nor refused."""
        if isinstance(value, str):
            is_altered = re.match(_CODE, value) and ("." in value or len(value) < self.code_width)
            is_missing = value in self.missing or (self.missing and looks_like_number(value))
            return not (is_altered or is_missing or value in self.labels)
        if isinstance(value, int | float):
            is_missing = value in missing_numbers(self.missing)
            return not is_missing and abs(value) <= self.largest_fraction
        return cell_text(value) not in self.missing

    def to_state(self) -> State:
        return {name: value for name, value in vars(self).items() if value != getattr(PLAIN, name)}

    @classmethod
    def from_state(cls, state: State) -> "Notation":
        notation = cls(**{name: _STORED_TYPES[name](value) for name, value in state.items()})
        if not (0 <= notation.code_width < 2**16 and 0 < (notation.century_start or 1) < 9900):
            raise ValueError("a column's notation is out of range")
        return notation


PLAIN = Notation()
_STORED_TYPES: dict[str, Any] = {
    "unit": str,
    "largest": float,
    "century_start": int,
    "code_width": int,
    "missing": lambda words: tuple(map(str, words)),
    "labels": lambda labels: {code: str(label) for code, label in dict(labels).items()},
    "ordered": bool,
}


def _code_width(levels: pl.Series) -> int:
    """The most padding that changes none of the levels, or 0 if they are no codes."""
    codes = levels.filter(levels.str.contains(_CODE))
    if codes.is_empty() or codes.str.contains(".", literal=True).any():
        return 0
    shortest: Any = codes.str.len_bytes().min()
    return min(shortest, 100) if codes.str.starts_with("0").any() else 1
