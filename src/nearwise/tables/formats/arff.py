"""Weka's ARFF: attributes declared by type, then rows that are dense or sparse.

As in Weka's ArffLoader, commas and spaces both part values, % starts a comment anywhere outside
quotes, and a row may end in a weight such as {5}. Other programs also write unquoted values that
hold spaces, and empty ones, so a row is parted at its commas alone where that gives it its width.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.java_dates import parse_java_dates
from nearwise.tables.limits import check_loadable, check_width
from nearwise.tables.names import unique_names
from nearwise.tables.notes import Notes

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quote inside a word, as in O'Hara, opens nothing. One left open takes the rest of its line.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}},]|['"].*|[^\s{{}},%]+""")
_SPECIAL = re.compile(r"""['"%{\s]""")
_NUMERIC = ("numeric", "real", "integer")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}

Lines = Iterator[tuple[int, str]]
Row = list[str | None]


class _Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "date" or "text"
    unstated: str | None = None  # the value that a sparse row leaves out
    pattern: str | None = None  # a date's format


def arff_cells(text: Iterable[str], notes: Notes) -> Cells:
    """Nominal attributes are text. Numbers and dates are read as they are declared."""
    stripped = ((number, line.strip("\ufeff \t\r\n")) for number, line in enumerate(text, 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes = list(_attributes(lines))
    check_width(len(attributes))
    data = list(lines)
    check_loadable(24 * len(data) * len(attributes))
    names = unique_names(attribute.name for attribute in attributes)
    rows = [_row(number, line, attributes, notes) for number, line in data]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    numbers = pl.Series([number for number, _ in data], dtype=pl.Int64)
    pairs = [(_typed(c, one, numbers), one) for c, one in zip(frame, attributes, strict=True)]
    spelled = (c.name for c, one in pairs if c.dtype == pl.String and one.kind != "text")
    return Cells(pl.DataFrame([values for values, _ in pairs]), untyped=frozenset(spelled))


def _attributes(lines: Lines) -> Iterator[_Attribute]:
    for number, line in lines:
        keyword, name, kind, *rest = [*_tokens(line), "", ""]
        if keyword.lower() == "@data":
            return
        if keyword.lower() == "@relation":
            continue
        kind = kind.lower() if keyword.lower() == "@attribute" else ""
        name, detail = _unquoted(name) or "", _unquoted(rest[0]) if rest else None
        if kind.startswith(_NUMERIC):  # KEEL adds a range, as in real[0,1]
            yield _Attribute(name, "numeric", "0")
        elif kind == "date":
            yield _Attribute(name, "date", pattern=detail)
        elif kind in ("{", "string"):
            yield _Attribute(name, "text", detail if kind == "{" and rest[0] != "}" else None)
        else:
            raise NearwiseError(
                f"Line {number:,}, {quoted(line)}, is not a numeric, nominal, string or date "
                "attribute. Correct it, or save the table as CSV."
            )
    raise NearwiseError("The ARFF file has no @data line. Check that it was saved in full.")


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _row(number: int, line: str, attributes: list[_Attribute], notes: Notes) -> Row:
    if not _SPECIAL.search(line) and line.count(",") == len(attributes) - 1:
        return [None if value == "?" else value for value in line.split(",")]
    tokens = _tokens(line)
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        notes.add("left out the weights of the rows")
        tokens = tokens[: -4 if tokens[-4] == "," else -3]
    words = [token for token in tokens if token != ","]
    if words[:1] == ["{"] and words[-1] == "}":
        return _sparse_row(number, words[1:-1], attributes)
    between_commas: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            between_commas.append([])
        else:
            between_commas[-1].append(token)
    values = [" ".join(parts) for parts in between_commas]
    for found in (values, words, values if values[-1] else values[:-1]):
        if len(found) == len(attributes):
            return [_unquoted(value) for value in found]
    raise NearwiseError(
        f"Line {number:,} has {counted(len(words), 'value')}, and the file declares "
        f"{counted(len(attributes), 'attribute')}. Correct the line."
    )


def _sparse_row(number: int, words: list[str], attributes: list[_Attribute]) -> Row:
    row = [attribute.unstated for attribute in attributes]
    for at in range(0, len(words), 2):
        index, *value = words[at : at + 2]
        if not value or not re.fullmatch("[0-9]{1,9}", index) or int(index) >= len(row):
            raise NearwiseError(
                f"On line {number:,}, {quoted(' '.join([index, *value]))} is not an attribute's "
                "number and its value. Correct the line."
            )
        row[int(index)] = _unquoted(value[0])
    return row


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return None if value == "?" else value


def _typed(cells: pl.Series, attribute: _Attribute, lines: pl.Series) -> pl.Series:
    """The column as it is declared. What stays text is read from its spelling afterwards."""
    if attribute.kind == "numeric":
        parsed = (cells.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
        return next((values for values in parsed if values.count() == cells.count()), cells)
    if not attribute.pattern or (dates := parse_java_dates(cells, attribute.pattern)) is None:
        return cells
    for row in (dates.is_null() & (cells != "")).arg_true().head(1):
        raise NearwiseError(
            f"On line {lines[row]:,}, {quoted(cells[row])} is not a date in the declared format, "
            f"{quoted(attribute.pattern)}. Correct the date or the format."
        )
    return dates
