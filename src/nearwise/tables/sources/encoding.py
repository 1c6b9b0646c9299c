"""Bytes to text."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from nearwise.errors import NearwiseError
from nearwise.runtime.memory import check_fits
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag

_REMEDY = f"If it is a table saved as text, name its encoding with {flag('encoding')}."


@contextlib.contextmanager
def open_text(path: Path, options: ReadOptions, notes: Notes) -> Iterator[io.TextIOWrapper]:
    """The file as text, with its line ends as they are."""
    encoding = options.encoding or ("utf_8" if _is_utf_8(path) else _detect(path, notes))
    try:
        with path.open(encoding=encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise NearwiseError(
            f"Part of the file is not {codecs.lookup(encoding).name} text. {_REMEDY}"
        ) from error


def not_text() -> NearwiseError:
    """The refusal of a file that is in no known format."""
    return NearwiseError(f"The file is not text, nor a table in a known format. {_REMEDY}")


def _is_utf_8(path: Path) -> bool:
    """charset-normalizer holds a whole file in memory, which would undo streaming."""
    try:
        with path.open(encoding="utf_8", newline="") as text:
            while text.read(2**18):
                pass
    except UnicodeError:
        return False
    return True


def _detect(path: Path, notes: Notes) -> str:
    from charset_normalizer import from_path

    check_fits(3 * path.stat().st_size, "Detecting the file's encoding", _REMEDY)
    # Tables are not prose, so scoring how much they look like it only misleads. With the score
    # turned off, the first of these encodings that fits every byte is taken.
    match = from_path(
        path,
        cp_isolation=["utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise not_text()
    if match.encoding == "cp1252":
        notes.add("read the text as Windows-1252", "encoding")
    return match.encoding
