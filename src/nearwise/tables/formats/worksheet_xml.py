"""What fastexcel does not tell of an xlsx worksheet: how far it reaches, and its merged cells."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

from nearwise.errors import NearwiseError

# A cell with content. The sheet's <dimension> is only a hint, which also counts cells that are
# merely formatted, and which some programs leave at A1.
# The patterns admit whatever fastexcel does, such as lower case and places past Excel's last.
_PLACE = rb"""[^<>]*?\br\s*=\s*["']([A-Za-z]*+)([0-9]*+)[^<>]*+(?<!/)>"""
_FILLED = re.compile(rb"<(?:\w+:)?c\s%s(?!</(?:\w+:)?c>)" % _PLACE)
# A cell need not give its place, and is then in the row that its <row> names.
_UNPLACED = re.compile(rb"<(?:\w+:)?row\s%s\s*<(?:\w+:)?c\b(?![^<>]*\br\s*=)" % _PLACE)
_LAST_COLUMN = b"XFD"
_LONGEST_PLACE = 12  # letters or digits, which is already far more than fits in memory
_REFERENCE = rb"([A-Z]{1,3})([0-9]{1,9})"
_MERGED = re.compile(rb'mergeCell ref="%s:%s"' % (_REFERENCE, _REFERENCE))


class CellRange(NamedTuple):
    """Its rows count from 1, as a sheet shows them, and its columns from 0. Both ends are in it."""

    top: int
    left: int
    bottom: int
    right: int


class SheetOutline(NamedTuple):
    cells: int  # in the rectangle around the filled ones
    merged: list[CellRange]


def sheet_outline(path: Path, name: str) -> SheetOutline:
    """Nothing is known of a sheet in another format than xlsx."""
    letters: set[bytes] = set()
    rows, merged = 0, []
    for piece in _sheet_pieces(path, name):
        if filled := _FILLED.findall(piece) + _UNPLACED.findall(piece):
            columns, numbers = zip(*filled, strict=True)
            letters.update(each[:_LONGEST_PLACE].upper() or b"A" for each in set(columns))
            rows = max(rows, *(int(each[:_LONGEST_PLACE] or 1) for each in set(numbers)))
        merged += [
            CellRange(int(top), _column(left), int(bottom), _column(right))
            for left, top, right, bottom in _MERGED.findall(piece)
        ]
    places = list(map(_column, letters)) or [0]
    if max(places) > _column(_LAST_COLUMN):
        raise NearwiseError(
            "The workbook is damaged: a cell lies past Excel's last column. Save it again."
        )
    return SheetOutline(rows * (max(places) - min(places) + 1), merged)


def _column(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))) - 1


def _sheet_pieces(path: Path, name: str) -> Iterator[bytes]:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            with archive.open(_part_of(archive, name)) as part:
                yield from _overlapping(part)


def _part_of(archive: zipfile.ZipFile, name: str) -> str:
    """A sheet's name leads to a relationship, and that to a file in the archive."""
    book, links = (
        ElementTree.fromstring(archive.read(part))
        for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    sheets = {sheet.get("name"): sheet.attrib for sheet in book.iterfind(".//{*}sheet")}
    keys = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
    target = {link.get("Id"): link.get("Target", "") for link in links}[keys["id"]]
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")


def _overlapping(stream: IO[bytes]) -> Iterator[bytes]:
    """Each piece starts with the end of the one before, so that no tag is only seen in part."""
    piece = b""
    while more := stream.read(2**22):
        piece = piece[-200:] + more
        yield piece
