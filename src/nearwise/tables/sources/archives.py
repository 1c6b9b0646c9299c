"""Unpack gzip, bzip2, xz and zip files, which are known by their first bytes."""

import bz2
import contextlib
import gzip
import lzma
import re
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import listing, quoted
from nearwise.tables.limits import check_expansion
from nearwise.tables.options import flag

_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


def spool(stream: IO[Any], cleanup: contextlib.ExitStack, packed: int | None = None) -> Path:
    """Copy a stream to a temporary file. `packed` is the size of the archive that it comes from."""
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nearwise-"))
    path = Path(folder, "table")
    with path.open("wb") as copy:
        while piece := stream.read(2**20):
            copy.write(piece.encode() if isinstance(piece, str) else piece)
            if packed is not None:
                check_expansion(copy.tell(), packed)
    return path


def is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def unpack(path: Path, packed: int, member: str | None, cleanup: contextlib.ExitStack) -> Path:
    """The file inside an archive, or `path` itself if it is no archive."""
    with path.open("rb") as stream:
        start = stream.read(16)
    try:
        for signature, opener in _OPENERS.items():
            if re.match(signature, start):
                with opener(path) as stream:
                    return spool(stream, cleanup, packed)
        if is_zip(path):
            return _unzipped(path, packed, member, cleanup)
    except NearwiseError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise NearwiseError(
            f"The archive or workbook is cut short, damaged or locked ({error}). "
            "Fetch or save it again."
        ) from error
    return path


def _unzipped(path: Path, packed: int, member: str | None, cleanup: contextlib.ExitStack) -> Path:
    with zipfile.ZipFile(path) as archive:
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            check_expansion(sum(part.file_size for part in archive.infolist()), packed)
            return path
        with archive.open(_chosen_member(archive.namelist(), member)) as stream:
            return spool(stream, cleanup, packed)


def _chosen_member(names: list[str], member: str | None) -> str:
    files = [name for name in names if not re.search(r"/$|(^|/)(\.[^/]|__MACOSX)", name)]
    if member is not None:
        chosen = [name for name in files if member in (name, Path(name).name)]
        if not chosen:
            raise NearwiseError(f"The archive has no {quoted(member)}. {suggestion(member, files)}")
        return member if member in chosen else chosen[0]
    documents = r"(?i)readme|licen[cs]e|\.(md|pdf|docx?|names)$"
    tables = [name for name in files if not re.search(documents, name)] or files
    if len(tables) != 1:
        raise NearwiseError(
            f"The archive holds {listing(tables) or 'no file'}. Choose one with {flag('member')}."
        )
    return tables[0]
