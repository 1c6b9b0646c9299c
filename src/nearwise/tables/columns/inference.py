"""Work out the type of each column, for a table that no model has described."""

from dataclasses import replace

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import listing, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.columns.ambiguity import Conventions, mostly
from nearwise.tables.columns.parsing import ColumnParser, ParsingContext, plain_numbers
from nearwise.tables.names import match_columns, name_key
from nearwise.tables.notation import Notation
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.rules import ReadingRules
from nearwise.tables.values.clock import looks_like_clock
from nearwise.tables.values.codes import ZERO_LED, are_codes, may_be_amounts, may_be_choices
from nearwise.tables.values.counts import ValueCounts, value_counts
from nearwise.tables.values.dates import dates_in, looks_like_date
from nearwise.tables.values.dtypes import as_text, to_standard_dtype
from nearwise.tables.values.missing import holds_any, set_null, without_markers
from nearwise.tables.values.numbers import are_bounds, looks_like_bound, looks_like_number
from nearwise.tables.values.text import PADDING, na_is_a_level, normalize_text, rare_variants
from nearwise.tables.values.vectors import inferred_vectors

# With so few distinct numbers a column may be a category: 1, 2, 3+ has a word as its third level,
# and digits that a typed table stores as text are labels.
_FEW_LEVELS = 10
_RARE_NA = 0.05  # below this share of the rows, "NA" in text is a gap and not a level
_MOST_WORDS = 20  # for missing, that a model keeps of a column
_FORCING = ("text_columns", "number_columns", "date_columns")


def infer_types(
    cells: Cells, options: ReadOptions, notes: Notes, target: str | None = None
) -> tuple[pl.DataFrame, ReadingRules]:
    """The typed table, and how it was read."""
    forced = _forced(cells.frame.columns, options)
    if cells.origin != "typed":
        cells = _without_empty(cells, notes)
    context = ParsingContext(cells, Conventions(options), notes)
    _note_unmatched(cells, options, notes)
    forced = _slots_as_classes(cells.frame, target) | forced
    free = [name for name in cells.frame.columns if cells.is_untyped(name) and name not in forced]
    plain = _without_codes(plain_numbers(context, free), cells.frame)
    plain |= _vectors(cells.frame, {*plain, *forced}, target)
    texts = [given for given in cells.frame if given.dtype == pl.String and given.name not in plain]
    uncounted = value_counts([given for given in texts if given.name not in cells.counts])
    counts = {found.spellings.name: found for found in uncounted} | cells.counts
    columns = [
        plain[name] if name in plain else _typed(given, forced.get(name), context, counts.get(name))
        for name, given in cells.frame.to_dict().items()
    ]
    lenient = tuple(name for name, option in forced.items() if option != "text_columns")
    found = context.conventions.settled, context.conventions.notations
    rules = ReadingRules(options.missing, options.not_missing, lenient, cells.form, *found)
    return pl.DataFrame(_with_na_missing(columns, context)), rules


def _forced(names: list[str], options: ReadOptions) -> dict[str, str]:
    forced: dict[str, str] = {}
    for option in _FORCING:
        for name in match_columns(names, getattr(options, option), flag(option)):
            if forced.setdefault(name, option) != option:
                raise NearwiseError(
                    f"Column {quoted(name)} is in both {flag(forced[name])} and {flag(option)}. "
                    "Take it out of one."
                )
    return forced


def _slots_as_classes(frame: pl.DataFrame, target: str | None) -> dict[str, str]:
    """A target of a few times of day, such as delivery slots, keeps them as its labels."""
    named = (c for c in frame if target is not None and name_key(c.name) == name_key(target))
    return {
        given.name: "text_columns"
        for given in named
        if given.dtype == pl.String
        and mostly(given, looks_like_clock)
        and given.n_unique() <= _FEW_LEVELS
    }


def _vectors(frame: pl.DataFrame, settled: set[str], target: str | None) -> dict[str, pl.Series]:
    """A target of lists keeps them as its labels."""
    found = {c.name: inferred_vectors(c) for c in frame if c.name not in settled}
    return {
        name: vectors
        for name, vectors in found.items()
        if vectors is not None and (target is None or name_key(name) != name_key(target))
    }


def _note_unmatched(cells: Cells, options: ReadOptions, notes: Notes) -> None:
    """A marker that no cell holds is probably misspelled, and the real one has become a value."""
    unmatched = [(o, marker) for o in ("missing", "not_missing") for marker in getattr(options, o)]
    labels = (pl.Series(one.labels.values(), dtype=pl.String) for one in cells.declared.values())
    for given in (*cells.frame, *labels):
        if unmatched:
            values = to_standard_dtype(given).unique()
            values = normalize_text(values) if values.dtype == pl.String else values
            unmatched = [
                (option, marker)
                for option, marker in unmatched
                if marker and not holds_any(values, (marker,), options.decimal).any()
            ]
    for option, marker in unmatched:
        notes.add("found no cell that holds {}", option, quoted(marker))


def _without_empty(cells: Cells, notes: Notes) -> Cells:
    frame = cells.frame
    empty = [
        given.name for given in frame if _blanks(given.head(20)).all() and _blanks(given).all()
    ]
    rows = _empty_rows(frame)
    if len(rows) == frame.height:
        return replace(cells, frame=frame.clear(), counts={})
    notes.skipped(len(rows), "empty row")
    if empty:
        notes.add(f"left out the empty column{'s' * (len(empty) > 1)} {listing(empty, 2)}")
        gone = set(empty)
        frame = pl.DataFrame([given for given in frame if given.name not in gone])
    if rows.is_empty() or cells.lines is None:
        return replace(cells, frame=frame)
    kept = ~pl.int_range(frame.height, eager=True).is_in(rows.implode())
    return replace(cells, frame=frame.filter(kept), lines=cells.lines.filter(kept), counts={})


def _empty_rows(frame: pl.DataFrame) -> pl.Series:
    """Each column clears the rows that it fills, so few cells are looked at past the first."""
    rows = pl.int_range(frame.height, eager=True)
    for given in sorted(frame, key=lambda given: given.dtype == pl.String):
        if not rows.is_empty():
            rows = rows.filter(_blanks(given if len(rows) == len(given) else given.gather(rows)))
    return rows


def _blanks(given: pl.Series) -> pl.Series:
    if given.dtype != pl.String:
        return given.is_null()
    return (given.str.strip_chars(PADDING) == "").fill_null(True)


def _without_codes(plain: dict[str, pl.Series], frame: pl.DataFrame) -> dict[str, pl.Series]:
    zero_led = frame.select(pl.col(name).str.contains(ZERO_LED).any() for name in plain)
    suspects = {found.name for found in zero_led if found.item()}
    return {name: values for name, values in plain.items() if name not in suspects}


def _typed(
    given: pl.Series, forced: str | None, context: ParsingContext, counts: ValueCounts | None
) -> pl.Series:
    given = without_markers(to_standard_dtype(given), context.options)
    if declared := context.cells.declared.get(given.name):
        context.remember(given.name, missing=declared.missing)
        if (levels := _labelled(given, declared, forced, context)) is not None:
            return levels
    settled = {
        "number_columns": given.dtype.is_numeric(),
        "date_columns": given.dtype.is_temporal(),
    }
    if settled.get(forced or "", forced is None and given.dtype != pl.String):
        return given
    text = ColumnParser(as_text(given), context, counts)
    if forced == "number_columns":
        return text.accept(text.numbers(lenient=True), forced)
    if forced == "date_columns":
        return text.accept(text.dates(expected=True), forced)
    values = None if forced else _values(text)
    if values is None:
        return _levels(text)
    words = text.text.filter(text.unparsed(values) & ~text.text.str.contains(r"\d")).unique().sort()
    if not words.is_empty():  # so that a new row with such a word reads the same on its own
        context.remember(given.name, missing=tuple(words.head(_MOST_WORDS)))
    return text.accept(values)


def _labelled(
    codes: pl.Series, declared: Notation, forced: str | None, context: ParsingContext
) -> pl.Series | None:
    """The value labels, if every code has one. A scale that names only its ends stays numbers."""
    if not declared.labels or forced not in (None, "text_columns"):
        return None
    text, name = normalize_text(as_text(codes)), quoted(codes.name)
    complete = text.drop_nulls().is_in(list(declared.labels)).all()
    if not (complete or forced or codes.dtype == pl.String):
        context.notes.add("kept the numbers, as only some have labels, in {}", "text_columns", name)
        return None
    # Where code 1 is labelled "0" and code 2 is labelled "1", a new 1 can only be taken as a label.
    if all(declared.labels.get(label, label) == label for label in declared.labels.values()):
        context.remember(codes.name, labels=declared.labels)
    levels = declared.as_levels(text)
    order = pl.Series(declared.labels.values())
    levels, order = (set_null(s, holds_any(s, context.options.missing)) for s in (levels, order))
    scale = pl.Enum(order.drop_nulls().unique(maintain_order=True))
    return levels.cast(scale) if declared.ordered and complete else levels


def _values(text: ColumnParser) -> pl.Series | None:
    """The spellings as numbers, dates or booleans, if that is what they are."""
    present = text.candidates.drop_nulls()
    sample = present.gather_every(len(present) // 40 + 1).to_list()
    if not sample:
        return None
    if 4 * sum(looks_like_number(cell) or looks_like_bound(cell) for cell in sample) >= len(sample):
        return text.numbers() if _holds_numbers(text) else None
    is_untyped = text.context.cells.is_untyped(text.name)
    if 4 * sum(map(looks_like_clock, sample)) >= len(sample):
        values = text.seconds()
        is_level = not is_untyped and values.n_unique() <= _FEW_LEVELS
        return values if text.has_few_unparsed(values) and not is_level else None
    if not is_untyped:
        return None
    if 4 * sum(map(looks_like_date, sample)) >= len(sample):
        day_first, month_first = dates_in(text.candidates)
        return text.dates() if text.has_few_unparsed(day_first.fill_null(month_first)) else None
    if any(cell.lower() in ("true", "false") for cell in sample):
        values = text.booleans()
        is_level = text.rows_with(text.unparsed(values)) > 1  # true, false and maybe
        return values if text.has_few_unparsed(values) and not is_level else None
    return None


def _holds_numbers(text: ColumnParser) -> bool:
    values = text.as_numbers.under(True, strictly=False)
    if values.filter(~are_bounds(text.text)).count() == 0 or _are_codes(text):
        return False
    unparsed = text.unparsed(values)
    few_levels = values.drop_nulls().n_unique() <= _FEW_LEVELS
    if not text.context.cells.is_untyped(text.name) and (few_levels or _are_labels(text)):
        return False
    if few_levels and _are_levels(text, unparsed):
        return False
    if text.has_few_unparsed(values):
        return True
    if not few_levels and text.rows_with(values.is_not_null()) >= 4 * text.rows_with(unparsed):
        value, row = text.first_of(unparsed)
        example = f"{quoted(text.name)} ({quoted(value)} on {text.context.cells.place(row)})"
        clause = "kept as text, for too many cells that are not numbers, {}"
        text.context.notes.add(clause, "number_columns", example)
    return False


def _are_codes(text: ColumnParser) -> bool:
    """Whether the digits are names. Where that is in doubt, a note says so."""
    context, name = text.context, quoted(text.name)
    if may_be_choices(text.candidates) and context.options.decimal != "comma":
        has_three = text.rows_with(text.text.str.count_matches(",", literal=True) > 1) > 1
        if has_three or context.conventions.has_points_elsewhere(context.cells):
            context.notes.add("kept as text the lists of numbers in {}", "number_columns", name)
            return True
    if not are_codes(cells := text.per_row(text.candidates)):
        return False
    if context.cells.is_untyped(text.name) and may_be_amounts(cells):
        context.notes.add("kept as text, for the leading zeros, {}", "number_columns", name)
    return True


def _are_labels(text: ColumnParser) -> bool:
    """Digits that somebody chose to store as text, in a table that has other types."""
    all_text = all(dtype == pl.String for dtype in text.context.cells.frame.dtypes)
    return not all_text and bool(text.given.str.contains(r"^[0-9]+$").all())


def _are_levels(text: ColumnParser, unparsed: pl.Series) -> bool:
    """Whether few numbers have a level among them: 1, 2, 3+ or 1, 2, >2 or 6 months, 1 year."""
    open_ended = text.rows_with(text.text.is_in(["None", "none"]) | are_bounds(text.text))
    counting = not text.text.str.contains(r"[.,]").any()
    repeating = text.given.count() >= 3 * text.text.n_unique()
    sizes = repeating and text.units.drop_nulls().n_unique() > 1
    return text.rows_with(unparsed) > 2 or (open_ended > 2 and counting) or sizes


def _levels(text: ColumnParser) -> pl.Series:
    levels = text.levels()
    if text.context.options.keep_case or text.mostly_distinct:
        return text.per_row(levels)
    variants = rare_variants(levels, text.counts)
    for variant, common in variants.items():
        change = f"{quoted(variant)} as {quoted(common)} in {quoted(text.name)}"
        text.context.notes.add("read {}", "keep_case", change)
    return text.per_row(levels.replace(variants) if variants else levels)


def _with_na_missing(columns: list[pl.Series], context: ParsingContext) -> list[pl.Series]:
    """In text, NA is missing where it is rare or the file's numbers use it, and else a level."""
    cells = context.cells
    if cells.origin == "typed" or "NA" in context.options.not_missing:
        return columns
    holders = [c for c in columns if c.dtype == pl.String and (c == "NA").any()]
    gaps = (cells.frame[c.name] for c in columns if c.dtype != pl.String and c.has_nulls())
    customary = bool(holders) and any(map(_has_na, gaps))
    changed = {}
    for levels in holders:
        found = levels == "NA"
        if (customary or found.sum() < _RARE_NA * len(levels)) and not na_is_a_level(levels):
            changed[levels.name] = set_null(levels, found)
            context.notes.add("took as missing {}", "not_missing", quoted("NA"))
    return [changed.get(values.name, values) for values in columns]


def _has_na(given: pl.Series) -> bool:
    return given.dtype == pl.String and (given.str.strip_chars() == "NA").any()
