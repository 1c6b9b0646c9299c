"""Find the names among the first rows of a text file or a sheet.

The rows further down show which columns hold numbers, dates or booleans. A header has words in
those columns, and a title or a note leaves most of its row empty.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted, listing, quoted
from nearwise.tables.layout.row_names import has_row_names
from nearwise.tables.limits import check_width
from nearwise.tables.names import name_key, unique_names
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag
from nearwise.tables.values.clock import looks_like_clock
from nearwise.tables.values.dates import looks_like_date
from nearwise.tables.values.missing import NUMBER_MARKERS
from nearwise.tables.values.numbers import looks_like_bound, looks_like_number
from nearwise.tables.values.text import normalize_text

Row = list[str]
COMMENT = re.compile("#[# ]")
HEAD_ROWS = 300  # how many rows `find_header` is shown
_DEEPEST_HEADER = 100  # rows
_PROFILED_ROWS = 20
_MOST_HEADER_ROWS = 4
# Q1 is no placeholder: it is how a survey's questions are known.
_PLACEHOLDER = re.compile(r"([a-pr-z]|var|col|column|field|unnamed:)[ _]?\d+", re.IGNORECASE)
# What Qualtrics and SurveyMonkey write in the last row of their headers. It names nothing.
_SURVEY_FILLER = re.compile(r'\{"ImportId":.*|(Open-Ended )?Response')


@dataclass(frozen=True)
class Header:
    """Where a table's data begins, and what its columns are called."""

    names: list[str]
    rows: list[Row]  # as they stand in the file, to know them where they repeat
    data_start: int
    least_width: int  # a row may end before columns that have no name


def find_header(
    head: list[Row], options: ReadOptions, expected: Collection[str], notes: Notes, text: str = ""
) -> Header:
    """`head` starts below any lines skipped by option; `expected` holds a model's columns.

    `text` is the head as it stands in a text file, with its quotes.
    """
    rows = [[cell.strip() for cell in row] for row in head]
    if not any(map(any, rows)):
        raise NearwiseError("The file holds no table. Check that it was saved in full.")
    body = _DataProfile(rows, text, options.row_names)
    start, count = _locate(rows, body, options, expected)
    if count:
        _check_short_header(rows[start], body, notes)
    if above := sum(map(any, rows[:start])):
        notes.add(f"skipped {counted(above, 'line')} above the table", "skip")
    labels = [body.aligned(row) for row in rows[start : start + count]]
    if options.header_rows is None and count == 0:
        notes.add("found no header, so named the columns column_1 and on", "header_rows")
    elif options.header_rows is None and count > 1:
        notes.add(f"took {count} rows as the header", "header_rows")
    given = (
        normalize_text(pl.Series(_merged(labels), dtype=pl.String)).fill_null("").to_list()
        if labels
        else []
    )
    least = max((place for place, name in enumerate(given, 1) if name), default=body.least_width)
    given += [""] * (body.width - len(given))
    check_width(len(given))
    if twice := [name for name, times in Counter(given).items() if name and times > 1]:
        notes.add(f"numbered the columns that share the name {listing(twice, 2)}")
    return Header(unique_names(given), labels, start + count, least)


def _check_short_header(names: Row, body: "_DataProfile", notes: Notes) -> None:
    if len(names) != body.width - 1:
        return
    in_front = body.has_row_names(names)
    if in_front is None:
        raise NearwiseError(
            f"The header has {counted(len(names), 'name')}, and the rows have {body.width:,} "
            f"cells, so {quoted(names[0])} could name the first cell or the second. Add the "
            f"missing name, or set {flag('row_names')} to True if the rows start with row names, "
            "as R writes them, and to False (--no-row-names) if the last cell has no name."
        )
    if body.row_names is None and any(row[-1] for row in body.rows):
        place = "first" if in_front else "last"
        notes.add(f"took the {place} column as the one that the header does not name", "row_names")


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _type_of(cell: str) -> str:
    if cell.lower() in NUMBER_MARKERS or looks_like_bound(cell):  # <5 is a value or a name
        return "missing"
    if looks_like_clock(cell):
        return "time"
    if looks_like_number(cell):
        return "number"
    if looks_like_date(cell):
        return "date"
    return "boolean" if cell.lower() in ("true", "false") else "word"


class _DataProfile:
    """What the data looks like, going by the later rows of the head."""

    def __init__(self, rows: list[Row], text: str, row_names: bool | None) -> None:
        self._text, self.row_names = text, row_names
        filled = [row for row in rows if any(row)]
        wide = [row for row in filled if _filled(row) > 1 and not COMMENT.match(row[0])]
        filled = wide if len(wide) > 1 else filled
        self.width = Counter(len(row) for row in filled).most_common(1)[0][0]
        if len(filled) == 2 and len(filled[1]) == self.width + 1:  # a single row, perhaps from R
            self.width += bool(row_names or has_row_names(filled[0], filled[1:], text))
        check_width(self.width)
        self.rows = [row for row in filled if len(row) == self.width]
        later = self.rows[len(self.rows) // 2 :][-_PROFILED_ROWS:]
        self.usual_filled = sorted(map(_filled, later))[len(later) // 2]
        self.least_width = max(place for row in later for place, cell in enumerate(row, 1) if cell)
        self.types = {}
        for place, cells in enumerate(zip(*later, strict=True)):
            types = Counter(kind for kind in map(_type_of, cells) if kind != "missing")
            for kind, count in types.most_common(1):
                if kind != "word" and 2 * count > types.total():
                    self.types[place] = kind

    def aligned(self, row: Row) -> Row:
        """A header row over its columns: numpy starts it with #, and R skips the row names."""
        if row and re.match(r"#\s", row[0]) and len(self.types) == self.width:
            return [row[0][1:].strip(), *row[1:]]
        if len(row) == self.width + 1 and row[0] == "#":
            return row[1:]
        if row and len(row) == self.width - 1 and self.has_row_names(row) is not False:
            return ["", *row]
        return row

    def has_row_names(self, names: Row) -> bool | None:
        """Whether a header that is one name short lacks the first; None if nothing shows it."""
        if self.row_names is not None:
            return self.row_names
        return has_row_names(names, self.rows, self._text)

    def words_and_values(self, row: Row) -> tuple[int, int]:
        """How many of the row's cells clash with their column's type, and how many suit it."""
        row = self.aligned(row)
        pairs = [(_type_of(row[at]), kind) for at, kind in self.types.items() if at < len(row)]
        values = sum(found == kind for found, kind in pairs)
        return sum(found != "missing" for found, _ in pairs) - values, values

    def is_labels(self, row: Row) -> bool:
        """Whether the row has words, and nothing else, where the data has values."""
        words, values = self.words_and_values(row)
        return words > 0 and values == 0

    def recurrences(self, row: Row) -> int:
        """How many of the row's words turn up again in their columns."""
        others = [other for other in self.rows if other != row]
        return sum(
            at not in self.types and bool(cell) and any(other[at] == cell for other in others)
            for at, cell in enumerate(row[: self.width])
        )

    def is_full(self, row: Row) -> bool:
        """Whether the row could be the table's first, as against a title."""
        corner = self.width == 2 and len(row) == 2 and not row[0] and bool(row[1])
        if row and row[0].startswith("#") and len(self.aligned(row)) != self.width:
            return False
        return corner or 2 * _filled(self.aligned(row)) > self.usual_filled


def _locate(
    rows: list[Row], body: _DataProfile, options: ReadOptions, expected: Collection[str]
) -> tuple[int, int]:
    """The first row of the header, and how many rows it has."""
    named = _row_naming(rows, expected)
    generated = bool(expected) and all(re.fullmatch(r"column_\d+", name) for name in expected)
    if options.skip is not None:
        start = next(index for index, row in enumerate(rows) if len(row) > 1 or any(row))
    elif named is not None:
        start = _group_row_or(named, rows, body, options)
    elif generated:  # a row of missing values must stay a row
        start = next(index for index, row in enumerate(rows) if len(row) == body.width)
    else:
        start = _group_row_or(_first_table_row(rows, body), rows, body, options)
    if options.header_rows is not None:
        return start, options.header_rows
    first = rows[start]
    if named is None and not (body.is_labels(first) if generated else _is_header(first, body)):
        return start, 0
    return start, _header_height(rows[start : start + _MOST_HEADER_ROWS + 1], body)


def _row_naming(rows: list[Row], expected: Collection[str]) -> int | None:
    wanted = set(map(name_key, expected))
    if not wanted:
        return None
    hits = [len(wanted.intersection(map(name_key, row))) for row in rows[:_DEEPEST_HEADER]]
    return hits.index(max(hits)) if 2 * max(hits) > len(wanted) else None


def _first_table_row(rows: list[Row], body: _DataProfile) -> int:
    start = next((index for index, row in enumerate(rows) if body.is_full(row)), 0)
    # Export details can pass for rows of a narrow table, until the real header turns up.
    for index in range(start + 1, min(len(rows), _DEEPEST_HEADER)):
        row, above = rows[index], [other for other in rows[start:index] if any(other)]
        if len(row) != body.width or not body.is_full(row) or row in above:
            continue
        gap = not any(rows[index - 1])
        labels = body.is_labels(row) if body.types else len(rows[start]) != body.width
        if not labels and _filled(row) <= 2:
            continue
        return (
            index if labels and all(_is_preamble(one, row, gap, body) for one in above) else start
        )
    return start


def _is_preamble(row: Row, header: Row, gap: bool, body: _DataProfile) -> bool:
    if len(row) != body.width or row[0].startswith("#") or _filled(row) <= 2 < _filled(header):
        return True
    return gap and (_filled(row) <= 2 or not body.words_and_values(row)[1])


def _group_row_or(start: int, rows: list[Row], body: _DataProfile, options: ReadOptions) -> int:
    """Take in the row above, if the names need its group names to tell them apart."""
    names = [cell for cell in rows[start] if cell]
    if start == 0 or options.header_rows in (0, 1) or len(rows[start - 1]) != body.width:
        return start
    needed = len(set(names)) < len(names) and body.is_labels(rows[start])
    return start - 1 if _filled(rows[start - 1]) > 1 and (needed or options.header_rows) else start


def _is_header(row: Row, body: _DataProfile) -> bool:
    words, values = body.words_and_values(row)
    if words:
        return words >= values or len(set(row)) >= _filled(row)
    if values:
        return _is_numeric_header(row, body)
    return 2 * body.recurrences(row) <= _filled(row)


def _is_numeric_header(row: Row, body: _DataProfile) -> bool:
    """Whether numbers serve as names: years, wavelengths, or pandas' 0, 1, 2."""
    if body.recurrences(row):
        return False
    own, below = _numbers(row), [_numbers(other) for other in body.rows if other != row][:5]
    if len(own) > 1 and own == list(range(len(own))) and len(own) >= len(row) - 1:
        return True
    if own and all(map(_is_year, own)) and _rises(own):
        return bool(below) and not any(_is_year(value) for other in below for value in other)
    return len(own) >= 8 and _rises(own) and not any(map(_rises, below))


def _numbers(row: Row) -> list[float]:
    return [float(cell) for cell in row if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell)]


def _is_year(value: float) -> bool:
    return value.is_integer() and 1800 <= value <= 2100


def _rises(values: list[float]) -> bool:
    return all(left < right for left, right in itertools.pairwise(values))


def _header_height(rows: list[Row], body: _DataProfile) -> int:
    """How many of the rows make up the header, given that the first does."""
    for height, row in enumerate(rows[1:3], 2):
        if _ends_survey_header(row, body):
            return height
    height = 1 + len(list(itertools.takewhile(body.is_labels, rows[1:])))
    if height == len(rows) or body.width == 1:
        return 1
    return height if all(_is_subheader(row, rows[0], body) for row in rows[1:height]) else 1


def _ends_survey_header(row: Row, body: _DataProfile) -> bool:
    fillers = [at for at, cell in enumerate(row[: body.width]) if _SURVEY_FILLER.fullmatch(cell)]
    if not fillers or body.words_and_values(row)[1] or row[0][:1] not in ("", "{"):
        return False
    return not any(other[at] == row[at] for other in body.rows if other != row for at in fillers)


def _is_subheader(second: Row, first: Row, body: _DataProfile) -> bool:
    """Whether a row of words holds names or units, and not data with stray cells."""
    if second == first:
        return False
    unnamed = [at for at, name in enumerate(first[: len(second)]) if at and not name]
    if len(unnamed) > 1 and all(second[at] for at in unnamed) and not second[0]:
        return True  # it completes the names, though they may be answers that recur below
    if body.recurrences(second):
        return False
    words = body.words_and_values(second)[0]
    if words == 1:  # as likely a stray, unless there is another sign
        alone = _filled(second) == 1 < body.usual_filled
        return alone or _is_placeholders(first) or _filled(first) < len(first) - 1
    return 2 * words > len(body.types) or _filled(second) < body.usual_filled


def _distinct(row: Row) -> int:
    return len(set(row) - {""})


def _is_placeholders(row: Row) -> bool:
    return 2 * sum(bool(_PLACEHOLDER.fullmatch(cell)) for cell in row) > len(row)


def _merged(labels: list[Row]) -> Row:
    """One name a column: the row that names them best, or else all rows joined."""
    best = max(labels, key=lambda row: (_distinct(row), not _is_placeholders(row)))
    is_survey = len(labels) > 1 and any(map(_SURVEY_FILLER.fullmatch, labels[-1]))
    if is_survey:
        last = ["" if _SURVEY_FILLER.fullmatch(cell) else cell for cell in labels[-1]]
        labels = [labels[0], last]
    elif len(labels) == 1 or _distinct(best) == _filled(best) >= max(map(_filled, labels)) - 1:
        return best
    columns = itertools.zip_longest(*map(_forward_filled, labels[:-1]), labels[-1], fillvalue="")
    return [" ".join(filter(None, parts)) for parts in columns]


def _forward_filled(groups: Row) -> Row:
    """A merged cell is saved as its text and then blanks."""
    filled: Row = []
    for cell in groups:
        filled.append(cell or (filled[-1] if filled else ""))
    return filled
