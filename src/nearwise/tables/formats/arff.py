"""Weka's ARFF: attributes declared by type, then rows that are dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.limits import check_loadable, check_width
from nearwise.tables.names import unique_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_VALUE = re.compile(rf"\s*+((?:\d+\s+)?(?:{_QUOTED})|[^,]*+)\s*+(?:,|$)")
_NUMERIC = ("numeric", "real", "integer")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    nominal: bool  # or a string: text, whatever it looks like
    unstated: str | None  # the value that a sparse row leaves out


def arff_cells(text: Iterable[str]) -> Cells:
    """Nominal attributes are text. Numbers and dates are read from their spelling."""
    stripped = ((number, line.strip("\ufeff \t\r\n")) for number, line in enumerate(text, 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes = list(_attributes(lines))
    check_width(len(attributes))
    data = list(lines)
    check_loadable(24 * len(data) * len(attributes))
    names = unique_names(attribute.name for attribute in attributes)
    rows = [_row(number, line, attributes) for number, line in data]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    spelled = (name for name, one in zip(names, attributes, strict=True) if not one.nominal)
    return Cells(frame, untyped=frozenset(spelled))


def _attributes(lines: Lines) -> Iterator[_Attribute]:
    for number, line in lines:
        if line.lower().startswith("@data"):
            return
        if line.lower().startswith("@relation"):
            continue
        match = _ATTRIBUTE.fullmatch(line)
        kind = match[2].lower() if match else ""
        if not match or not kind.startswith(("{", "string", "date", *_NUMERIC)):
            raise NearwiseError(
                f"Line {number:,}, {quoted(line)}, is not a numeric, nominal, string or date "
                "attribute. Correct it, or save the table as CSV."
            )
        first = _unquoted(_values(match[2].strip("{}"))[0]) if kind.startswith("{") else None
        unstated = "0" if kind.startswith(_NUMERIC) else first
        yield _Attribute(_unquoted(match[1]) or "", kind.startswith(("{", "string")), unstated)
    raise NearwiseError("The ARFF file has no @data line. Check that it was saved in full.")


def _row(number: int, line: str, attributes: list[_Attribute]) -> list[str | None]:
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(number, line, attributes)
    values = _values(line)
    if len(values) == len(attributes) + 1 and not values[-1]:
        values.pop()
    if len(values) != len(attributes):
        raise NearwiseError(
            f"Line {number:,} has {counted(len(values), 'value')}, and the file declares "
            f"{counted(len(attributes), 'attribute')}. Correct the line."
        )
    return [_unquoted(value) for value in values]


def _sparse_row(number: int, line: str, attributes: list[_Attribute]) -> list[str | None]:
    row = [attribute.unstated for attribute in attributes]
    for entry in filter(None, _values(line[1:-1])):
        match = re.fullmatch(r"([0-9]{1,9})\s+(.*)", entry)
        if not match or int(match[1]) >= len(row):
            raise NearwiseError(
                f"On line {number:,}, {quoted(entry)} is not an attribute's number and its value. "
                "Correct the line."
            )
        row[int(match[1])] = _unquoted(match[2])
    return row


def _values(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return [value.strip() for value in line.split(",")]
    values = [value.strip() for value in _VALUE.findall(line)]
    return values if line.endswith(",") else values[:-1]  # the pattern also matches at the end


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return None if value == "?" else value
