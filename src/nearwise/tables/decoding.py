"""Bytes to text."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from nearwise.errors import NearwiseError
from nearwise.tables.notes import Notes
from nearwise.tables.options import ReadOptions, flag

_SAMPLE = 2**20  # bytes
_REMEDY = f"If it is a table saved as text, name its encoding with {flag('encoding')}."


@contextlib.contextmanager
def opened_text(path: Path, options: ReadOptions, notes: Notes) -> Iterator[io.TextIOWrapper]:
    """The file as text, with its line ends as they are."""
    encoding = options.encoding or _encoding_of(_sample(path), notes)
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


def _sample(path: Path) -> bytes:
    """A part of the file that can tell encodings apart, since all of them agree on ASCII."""
    with path.open("rb") as stream:
        parts = iter(lambda: stream.read(_SAMPLE), b"")
        pieces = [next((part for part in parts if not part.isascii()), b"")]
        while not pieces[-1][-2:].isascii():  # end between two characters
            pieces.append(stream.read(2))
    return b"".join(pieces)


def _encoding_of(data: bytes, notes: Notes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so scoring how much they look like it only misleads. With the score
    # turned off, the first of these encodings that fits every byte is taken.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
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
