"""Work out the type of each column, for a table that no model has described."""

from dataclasses import replace

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import listing, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.columns.ambiguity import Conventions
from nearwise.tables.columns.parsing import (
    ColumnParser,
    ParsingContext,
    ValueCounts,
    plain_numbers,
    value_counts,
)
from nearwise.tables.names import match_columns
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.rules import ReadingRules
from nearwise.tables.values.dates import dates_in, looks_like_date
from nearwise.tables.values.dtypes import as_text, to_standard_dtype
from nearwise.tables.values.missing import set_null, without_markers
from nearwise.tables.values.numbers import are_codes, looks_like_number
from nearwise.tables.values.text import PADDING, na_is_a_level, rare_variants

# With so few distinct numbers a column may be a category: 1, 2, 3+ has a word as its third level,
# and digits that a typed table stores as text are labels.
_FEW_LEVELS = 10
_RARE_NA = 0.05  # below this share of the rows, "NA" in text is a gap and not a level
_FORCING = ("text_columns", "number_columns", "date_columns")


def infer_types(
    cells: Cells, options: ReadOptions, notes: Notes
) -> tuple[pl.DataFrame, ReadingRules]:
    """The typed table, and how it was read."""
    forced = _forced(cells.frame.columns, options)
    if cells.origin != "typed":
        cells = _without_empty(cells, notes)
    context = ParsingContext(cells, Conventions(options), notes)
    free = [name for name in cells.frame.columns if cells.is_untyped(name) and name not in forced]
    plain = _without_codes(plain_numbers(context, free), cells.frame)
    texts = [given for given in cells.frame if given.dtype == pl.String and given.name not in plain]
    counts = {found.spellings.name: found for found in value_counts(texts)}
    columns = [
        plain[name] if name in plain else _typed(given, forced.get(name), context, counts.get(name))
        for name, given in cells.frame.to_dict().items()
    ]
    lenient = tuple(name for name, option in forced.items() if option != "text_columns")
    choices = context.conventions.settled
    rules = ReadingRules(options.missing, options.not_missing, lenient, cells.form, choices)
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


def _without_empty(cells: Cells, notes: Notes) -> Cells:
    frame = cells.frame
    empty = [
        given.name for given in frame if _blanks(given.head(20)).all() and _blanks(given).all()
    ]
    rows = _empty_rows(frame)
    if len(rows) == frame.height:
        return replace(cells, frame=frame.clear())
    notes.skipped(len(rows), "empty row")
    if empty:
        notes.add(f"left out the empty column{'s' * (len(empty) > 1)} {listing(empty, 2)}")
        gone = set(empty)
        frame = pl.DataFrame([given for given in frame if given.name not in gone])
    if rows.is_empty() or cells.lines is None:
        return replace(cells, frame=frame)
    kept = ~pl.int_range(frame.height, eager=True).is_in(rows.implode())
    return replace(cells, frame=frame.filter(kept), lines=cells.lines.filter(kept))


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
    zero_led = frame.select(
        (pl.col(name).str.starts_with("0") & (pl.col(name) != "0")).any()
        for name, values in plain.items()
        if values.dtype.is_integer()
    )
    suspects = {found.name for found in zero_led if found.item()}
    return {name: values for name, values in plain.items() if name not in suspects}


def _typed(
    given: pl.Series, forced: str | None, context: ParsingContext, counts: ValueCounts | None
) -> pl.Series:
    given = without_markers(to_standard_dtype(given), context.options)
    settled = {
        "number_columns": given.dtype.is_numeric(),
        "date_columns": given.dtype.is_temporal(),
    }
    if settled.get(forced or "", forced is None and given.dtype != pl.String):
        return given
    text = ColumnParser(as_text(given), context, counts)
    if forced == "number_columns":
        return text.accept(text.numbers(), forced)
    if forced == "date_columns":
        return text.accept(text.dates(expected=True), forced)
    values = None if forced else _values(text)
    return _levels(text) if values is None else text.accept(values)


def _values(text: ColumnParser) -> pl.Series | None:
    """The spellings as numbers, dates or booleans, if that is what they are."""
    present = text.candidates.drop_nulls()
    sample = present.gather_every(len(present) // 40 + 1).to_list()
    if not sample:
        return None
    if 4 * sum(map(looks_like_number, sample)) >= len(sample):
        return text.numbers() if _holds_numbers(text) else None
    if not text.context.cells.is_untyped(text.name):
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
    if values.count() == 0 or are_codes(text.per_row(text.candidates)):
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


def _are_labels(text: ColumnParser) -> bool:
    """Digits that somebody chose to store as text, in a table that has other types."""
    all_text = all(dtype == pl.String for dtype in text.context.cells.frame.dtypes)
    return not all_text and bool(text.given.str.contains(r"^[0-9]+$").all())


def _are_levels(text: ColumnParser, unparsed: pl.Series) -> bool:
    """Whether a word among few numbers is a level of its own, as in 1, 2, 3+ or None, 1, 2."""
    nones = text.rows_with(text.text.is_in(["None", "none"]))
    counting = not text.text.str.contains(r"[.,]").any()
    return text.rows_with(unparsed) > 2 or (nones > 2 and counting)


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
