"""Work out from the first lines of a text file how its cells are parted and quoted."""

import importlib.util
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType

from nearwise.tables.layout.header import COMMENT
from nearwise.tables.limits import LONGEST_LINE
from nearwise.tables.names import name_key
from nearwise.tables.options import ReadOptions
from nearwise.tables.values.numbers import looks_like_number

_SEPARATORS = "\t;,| "  # in order of preference, where several fit equally well
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**17
_SAMPLE_CELLS = 500
_SIGNS_OF_A_WRONG_SPLIT = re.compile(r'[\t;|]|^,|,$|\S,\S|"')


def _private_csv() -> ModuleType:
    """Our own instance of Python's CSV parser, whose limit on a cell's size is otherwise global."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(LONGEST_LINE)
    return module


csv = _private_csv()


@dataclass(frozen=True)
class Dialect:
    """A space as separator stands for any run of spaces and tabs."""

    separator: str = ","
    quote: str | None = '"'
    escape: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether polars can split it."""
        return (
            self == Dialect(self.separator) and self.separator.isascii() and self.separator != " "
        )

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """The cells of each record. It takes from `lines` no more than it has returned."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        rows: Iterator[list[str]] = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        return rows


ONE_COLUMN = "\x1f"  # a separator that no table of one column holds


def guess_dialect(start: str, options: ReadOptions, expected: Collection[str]) -> Dialect:
    """`expected` holds the names that a model looks for, if there is one."""
    lines = _sample(start)
    sample = "".join(lines)
    quote = _guess_quote(lines) if options.quote is None else options.quote
    backslashed = quote == '"' and '\\"' in sample and _escapes_quotes(sample)
    quoting = (None if quote == "none" else quote, "\\" if backslashed else None)
    if options.separator is not None:
        return Dialect(options.separator, *quoting)
    if lines and name_key(lines[0]) in map(name_key, expected):
        return Dialect(ONE_COLUMN, *quoting)
    fits = {mark: _fit(lines, Dialect(mark, *quoting)) for mark in _SEPARATORS if mark in sample}
    best = max(fits, key=fits.__getitem__, default=None)
    return Dialect(best if best and fits[best] > 0 else ONE_COLUMN, *quoting)


def _sample(start: str) -> list[str]:
    text = io.StringIO(start[: 16 * _SAMPLE_CHARACTERS], newline="")
    lines = text.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]
    lines += itertools.islice(text, max(0, 5 - len(lines)))
    lines = [line for line in lines if line.strip()]
    return list(itertools.dropwhile(COMMENT.match, lines)) or lines


def _guess_quote(lines: list[str]) -> str:
    single = re.compile(r"(^|[,;\t| ])'([^'=+@-][^']*|[+-][0-9.]+)'([,;\t| ]|\s*$)")
    if any('"' in line for line in lines):
        return '"'
    return "'" if 2 * sum(bool(single.search(line)) for line in lines) > len(lines) else '"'


def _escapes_quotes(sample: str) -> bool:
    """Whether \\" stands inside a cell, as against a path that ends in a backslash."""
    return bool(re.search(r'\\"(?:[^",;\t|\r\n]|"[,;\t|\r\n])', sample)) and '\\""\\' not in sample


def _fit(lines: list[str], dialect: Dialect) -> float:
    """From 0 to 1: how many rows get the same width, times how well their cells come out."""
    rows = list(dialect.split(lines))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width, count = widths.most_common(1)[0]
    even = [row for row in rows if len(row) == width]
    if not _is_table(rows, even, dialect.separator):
        return 0.0
    cells = [cell.strip() for row in even[:50] for cell in row[:50]][:_SAMPLE_CELLS]
    wrong = sum(
        bool(_SIGNS_OF_A_WRONG_SPLIT.search(cell.replace(dialect.separator, " ")))
        and not looks_like_number(cell)
        for cell in cells
    )
    # Ragged rows count for half, so that they end in an error and not in a table of one column.
    return (count + widths.total()) / (2 * len(rows)) * (1 - 0.9 * wrong / len(cells))


def _is_table(rows: list[list[str]], even: list[list[str]], separator: str) -> bool:
    """Whether the split could be meant, as against one column that holds the character."""
    has_header = len(rows[0]) > 1
    if separator == " ":
        numbers = any(all(map(looks_like_number, cells)) for cells in zip(*even[-3:], strict=True))
        mixed = any(map(looks_like_number, even[-1])) and len(even[0]) > 2
        return (numbers and has_header) or mixed or (len(even) == len(rows) > 2 < len(even[0]))
    if has_header:
        return True
    if separator == "," and all(looks_like_number(",".join(row)) for row in even):
        return False
    below = list(itertools.dropwhile(lambda row: len(row) == 1, rows))
    return len(even) >= max(2, 0.6 * len(below))
