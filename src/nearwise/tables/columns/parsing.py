"""Read a column of text as numbers, dates, booleans or levels.

Training and prediction share this file, so that a cell means the same to both. They differ in
who names the kind: `inference` works it out, and `casting` takes it from the model.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from nearwise.formatting import counted, listing, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.columns.ambiguity import Conventions, Interpretations, mostly, parse_numbers
from nearwise.tables.columns.units import commonest, mixed_units, other_unit
from nearwise.tables.names import name_key
from nearwise.tables.notation import PLAIN, Notation
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions
from nearwise.tables.schema import DTYPES
from nearwise.tables.values.clock import HOURS, MINUTES, clock_unit, looks_like_clock, seconds_in
from nearwise.tables.values.counts import ValueCounts, value_counts
from nearwise.tables.values.dates import POSIX_CENTURY, century_of, dates_in, has_times, short_years
from nearwise.tables.values.escaping import unescape_formulas, without_single_quotes
from nearwise.tables.values.missing import (
    NUMBER_MARKERS,
    TEXT_MARKERS,
    holds_any,
    is_marker,
    set_null,
    without_nan,
)
from nearwise.tables.values.numbers import are_bounds, plain_type, units_in, without_unit
from nearwise.tables.values.text import normalize_text

# Cells that cannot be parsed are typing slips if there is just one, or at most this many for each
# parsed cell. Either way three parsed cells must stand against each, or the column is too short.
_UNPARSED_SHARE = 0.05
# They are somebody's own words for "missing" if few words recur among many distinct values.
_FEW_WORDS, _MANY_VALUES = 3, 20
_USUAL_MARKERS = ("NA", "NaN", "nan")  # in a column of numbers, too plain to remark on
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


@dataclass(frozen=True, eq=False)
class ParsingContext:
    """What the reading of any one column needs to know."""

    cells: Cells
    conventions: Conventions
    notes: Notes

    @property
    def options(self) -> ReadOptions:
        return self.conventions.options

    def notation(self, name: str) -> Notation:
        """How the column is written, as far as a model or the rows so far have shown it."""
        return self.conventions.notations.get(name, PLAIN)

    def remember(self, name: str, **found: Any) -> None:
        self.conventions.notations[name] = replace(self.notation(name), **found)

    def options_for(self, name: str) -> ReadOptions:
        """The options, with the column's own markers among those that mean missing."""
        options = self.options
        own = [word for word in self.notation(name).missing if word not in options.not_missing]
        return replace(options, missing=(*options.missing, *own)) if own else options


def plain_numbers(context: ParsingContext, names: list[str]) -> dict[str, pl.Series]:
    """The quick way, all at once: those columns in which every cell is a plain number."""
    if context.options.missing or context.options.decimal == "comma":
        return {}
    frame = context.cells.frame
    names = [name for name in names if not context.notation(name).missing]
    casts = {name: dtype for name in names if (dtype := plain_type(frame[name]))}
    values = frame.select(pl.col(name).cast(dtype, strict=False) for name, dtype in casts.items())
    return {
        numbers.name: without_nan(numbers)
        for numbers in values
        if _lacks_only_missing(numbers, frame[numbers.name])
    }


def _lacks_only_missing(numbers: pl.Series, cells: pl.Series) -> bool:
    if numbers.null_count() == cells.null_count():
        return True
    return cells.filter(numbers.is_null()).is_in(["", *_USUAL_MARKERS]).all()


class ColumnParser:
    """A column of text. Each distinct spelling is parsed once, and `per_row` expands the result."""

    def __init__(
        self, given: pl.Series, context: ParsingContext, counts: ValueCounts | None = None
    ) -> None:
        self.given, self.context, self.name = given, context, given.name
        self._spellings, self.counts, merged = counts or value_counts([given])[0]
        self.mostly_distinct = not merged
        self.text = normalize_text(self._spellings)
        self.options, self.notation = context.options_for(self.name), context.notation(self.name)
        if context.cells.origin == "text":
            bare = self.text if self.options.quote else without_single_quotes(self.text)
            self.text = unescape_formulas(bare)

    @property
    def is_forced(self) -> bool:
        """Whether the user has said that the cells that cannot be parsed are missing."""
        forced = (*self.options.number_columns, *self.options.date_columns)
        return name_key(self.name) in map(name_key, forced)

    @cached_property
    def candidates(self) -> pl.Series:
        """The spellings that should be values, if the column is not one of text."""
        return set_null(self.text, is_marker(self.text, NUMBER_MARKERS, self.options))

    def per_row(self, values: pl.Series) -> pl.Series:
        """From a value for each spelling to a value for each row."""
        if self.mostly_distinct:
            return values.alias(self.name)
        if values.dtype == pl.String and values.equals(self._spellings):
            return self.given
        codes = self.given.cast(pl.Enum(self._spellings)).to_physical()
        return values.gather(codes).alias(self.name)

    def rows_with(self, spellings: pl.Series) -> int:
        """How many rows hold the spellings that are marked true."""
        return int(self.counts.filter(spellings).sum())

    def unparsed(self, values: pl.Series) -> pl.Series:
        """Which spellings gave no value, and do not say that they are missing."""
        return self.candidates.is_not_null() & values.is_null()

    def has_few_unparsed(self, values: pl.Series) -> bool:
        """Whether the cells that gave no value are slips, or somebody's own word for missing."""
        unparsed = self.unparsed(values)
        bad, good = self.rows_with(unparsed), self.rows_with(values.is_not_null())
        if bad <= max(1, _UNPARSED_SHARE * good) and good >= 3 * bad:
            return True
        words = self.text.filter(unparsed).n_unique()
        return words <= _FEW_WORDS and values.n_unique() > _MANY_VALUES

    @cached_property
    def as_numbers(self) -> Interpretations:
        """Each spelling's value under either decimal mark. Among bare numbers, 5m is none."""
        cells, unit = self.candidates, self.notation.unit
        if unit is None and self.units.count():
            return parse_numbers(cells, 2 * (without_unit(cells) != cells).sum() > cells.count())
        return parse_numbers(cells, with_units=bool(unit))

    @cached_property
    def units(self) -> pl.Series:
        """Each spelling's unit, currency or percent sign."""
        return units_in(self.candidates)

    def numbers(self, whole: bool = False, lenient: bool = False) -> pl.Series:
        """Each spelling as a number. `whole` says that a model expects integers.

        A cell in another unit than its column is refused or, if `lenient`, left unparsed.
        """
        unit = self.notation.unit
        if unit in (HOURS, MINUTES) or (unit is None and mostly(self.candidates, looks_like_clock)):
            return self.seconds()
        parsed, context = self.as_numbers, self.context
        point = context.conventions.uses_point(self.text, parsed, context.cells, whole)
        values = parsed.under(point, strictly=context.options.decimal is not None)
        if context.cells.origin == "workbook":  # its own numbers have points, whatever is typed
            values = values.fill_null(parsed.first)
        if self.units.count():
            values = self._in_one_unit(self._on_one_scale(values, lenient), lenient)
        written = self.text.filter(values.is_not_null())
        fractions = written.str.contains(r"[.%eEfF]" if point else "[,%eEfF]").any()
        if fractions or (values != values.floor()).any() or (values.abs() >= 2.0**63).any():
            return values
        exact = self.candidates.cast(pl.Int64, strict=False)  # past 2**53, floats skip integers
        return exact.fill_null(values.cast(pl.Int64))

    def _on_one_scale(self, values: pl.Series, lenient: bool) -> pl.Series:
        """Beside 45%, 50 might be 0.5 or 50. In training, a few of the rarer form are slips."""
        percent = self.units.eq_missing("%") & (values != 0)
        if self.notation.largest is not None:
            return values if self.notation.admits_percentages else set_null(values, percent)
        plain = self.units.ne_missing("%") & (values != 0)
        rarer = percent if self.rows_with(percent) < self.rows_with(plain) else plain
        if not lenient and self.rows_with(rarer) > max(1, _UNPARSED_SHARE * self.given.count()):
            cell, row = self.first_of(rarer)
            raise mixed_units(
                self.name, "percentages and other numbers", cell, self.context.cells.place(row)
            )
        return set_null(values, rarer)

    def _in_one_unit(self, values: pl.Series, lenient: bool) -> pl.Series:
        units = set_null(self.units, values.is_null() | (values == 0) & (self.units == "%"))
        if (unit := self.notation.unit or commonest(units, self.counts)) is None:
            return values
        others = (units != unit).fill_null(False)
        if others.any() and not lenient:
            cell, row = self.first_of(others)
            place = self.context.cells.place(row)
            if self.notation.unit:
                raise other_unit(self.name, self.per_row(units)[row], unit, cell, place)
            raise mixed_units(self.name, listing(units.drop_nulls().unique().sort()), cell, place)
        self.context.remember(self.name, unit=unit)
        return set_null(values, others)

    def seconds(self) -> pl.Series:
        """Each spelling as a time of day or a duration. To a model, a bare number is seconds."""
        unit = self.notation.unit or clock_unit(self.candidates)
        values = seconds_in(self.candidates, unit)
        return values.fill_null(self.as_numbers.first) if self.notation.unit else values

    def dates(self, expected: bool = False) -> pl.Series:
        """Each spelling as a date, or as a datetime where any has a time."""
        parsed = Interpretations(*dates_in(self.candidates, expected, self._century_start()))
        day_first = self.context.conventions.has_day_first(self.text, parsed, self.context.cells)
        values = parsed.under(day_first, strictly=parsed.ambiguous.any())
        timed = has_times(self.text.filter(values.is_not_null()))
        return values if timed else values.cast(DTYPES["date"])

    def _century_start(self) -> int:
        if start := self.options.century_start or self.notation.century_start:
            return start
        if not (years := short_years(self.candidates)):
            return POSIX_CENTURY
        start = century_of(years)
        first, *_, last = sorted(2 * [start + (year - start) % 100 for year in years])
        if first < 2000:
            span = f"{first} to {last} in {quoted(self.name)}"
            self.context.notes.add("read two-digit years as {}", "century_start", span)
        return start

    def booleans(self, expected: bool = False) -> pl.Series:
        """Each spelling as a boolean. Where one is `expected`, yes and 1 will do."""
        words = _LOOSE_BOOLEANS if expected else _BOOLEANS
        lower = self.candidates.str.to_lowercase()
        return lower.replace_strict(words, default=None, return_dtype=pl.Boolean)

    def levels(self) -> pl.Series:
        """Each spelling as text. A typed source has its own null, and needs no markers."""
        markers = frozenset() if self.context.cells.origin == "typed" else TEXT_MARKERS
        missing = is_marker(self.text, markers, self.options)
        self._note_markers(self.text.filter(missing))
        return set_null(self.text, missing)

    def accept(self, values: pl.Series, option: str = "text_columns") -> pl.Series:
        """The column as these values, with a note of what that makes of its cells."""
        notes, unparsed = self.context.notes, self.unparsed(values)
        markers = self.text.filter(self.candidates.is_null())
        self._note_markers(markers.filter(~markers.is_in(_USUAL_MARKERS)))
        if unparsed.any():
            value, row = self.first_of(unparsed)
            others = self.rows_with(unparsed) - 1
            where = f"{quoted(value)} in {quoted(self.name)} on {self.context.cells.place(row)}"
            more = f" with {counted(others, 'other cell')} there" if others else ""
            notes.add("could not read, and so left missing, {}", option, where + more)
        if values.dtype.is_numeric():
            self._note_spelling(values)
        return self.per_row(values)

    def first_of(self, spellings: pl.Series) -> tuple[str, int]:
        """The first cell that holds one of the marked spellings, and its row."""
        row = self.per_row(spellings).arg_true()[0]
        return self.given[row].strip(), row

    def _note_markers(self, markers: pl.Series) -> None:
        for marker in markers.drop_nulls().unique(maintain_order=True):
            if not holds_any(pl.Series([marker]), self.options.missing, self.options.decimal)[0]:
                self.context.notes.add("took as missing {}", "not_missing", quoted(marker))

    def _note_spelling(self, values: pl.Series) -> None:
        notes, name = self.context.notes, quoted(self.name)
        read = values.is_not_null()
        written, units = self.text.filter(read), self.units.filter(read)
        if written.str.contains(":", literal=True).any():
            self.context.remember(self.name, unit=self.notation.unit or clock_unit(written))
            notes.add("read times as seconds in {}", "text_columns", name)
            return
        if self.options.decimal is None:
            with_point = self.as_numbers.first.filter(read)
            if with_point.ne_missing(values.drop_nulls().cast(pl.Float64)).any():
                notes.add("read decimal commas in {}", "decimal", name)
            elif written.str.contains(",", literal=True).any():
                notes.add("read commas as marks of thousands in {}", "decimal", name)
        if (units == "%").any():
            notes.add("read percentages as fractions in {}", "text_columns", name)
        if (units != "%").any():
            notes.add("dropped the currency sign or unit in {}", "text_columns", name)
        for bound in written.filter(are_bounds(written)).head(1):
            example = f"{quoted(bound)} in {name}"
            notes.add("took the bound for the value in cells such as {}", "text_columns", example)
