"""From a path, a URL, standard input or an open file to a plain local file of a known format."""

import bz2
import contextlib
import gzip
import lzma
import os
import re
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import listing, quoted
from nearwise.tables.limits import check_expansion
from nearwise.tables.options import ReadOptions, flag

_URL = re.compile(r"https?://", re.IGNORECASE)
_URL_TIMEOUT = 60  # seconds of silence
_PIECE = 2**20
_DEEPEST_NESTING = 3
_PACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x15\x19]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "rds": rb"[XB]\n\0",
    "arff": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s",
    "json": rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*(\"[^\n]*?\"\s*:|\})",
}
_SUFFIXES = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".arff": "arff"}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


def is_file(source: object) -> bool:
    """Whether `source` has to be opened, as against a table in memory."""
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "read")


def title_of(source: object) -> str:
    """The source as messages name it."""
    if not isinstance(source, str | os.PathLike):
        return "the table"
    address = os.fsdecode(source)
    if _URL.match(address):  # the query and the user part may hold a secret
        return quoted(re.sub(r"(?<=//)[^/]*@|[?#].*", "", address))
    return "standard input" if address == "-" else quoted(Path(address).name or address)


@contextlib.contextmanager
def local_file(source: Any, options: ReadOptions) -> Iterator[Path]:
    """The source, unpacked. What is not a plain file already is copied to a temporary one."""
    with contextlib.ExitStack() as cleanup:
        path = _fetched(source, cleanup)
        packed = path.stat().st_size
        for _ in range(_DEEPEST_NESTING):
            path = _unpacked(path, packed, options.member, cleanup)
        if path.stat().st_size == 0:
            raise NearwiseError("The file is empty. Save or export the table again.")
        yield path


def format_of(path: Path) -> str:
    """A file's format by its first bytes, since names often lie, and then by its name."""
    start = _first_bytes(path, 2**16)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return name
    return _SUFFIXES.get(path.suffix.lower(), "csv")


def _first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


def _fetched(source: Any, cleanup: contextlib.ExitStack) -> Path:
    if not isinstance(source, str | os.PathLike):
        return _spooled(source, cleanup)
    address = os.fsdecode(source)
    if address == "-":
        return _spooled(getattr(sys.stdin, "buffer", sys.stdin), cleanup)
    if _URL.match(address):
        return _downloaded(address, cleanup)
    path = Path(os.path.expanduser(address))  # noqa: PTH111 (Path's raises on "~$book.xlsx")
    if not address or not path.exists():
        raise NearwiseError(f"There is no file {quoted(address)}. {_nearest_file(path)}")
    if path.is_dir():
        raise NearwiseError("It is a folder. Name a file in it.")
    if stat.S_ISREG(path.stat().st_mode):
        return path
    return _spooled(cleanup.enter_context(path.open("rb")), cleanup)  # a pipe


def _nearest_file(path: Path) -> str:
    hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    return hint if hint.startswith("Did you mean") else "Check its name and its folder."


def _downloaded(url: str, cleanup: contextlib.ExitStack) -> Path:
    import http.client
    import urllib.request

    try:
        with urllib.request.urlopen(url, timeout=_URL_TIMEOUT) as response:
            path = _spooled(response, cleanup)
            if getattr(response, "length", None):  # bytes that were promised and never came
                raise OSError("the connection closed early")
            return path
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NearwiseError(
            f"The download failed ({error}). Check the address, or download the file first."
        ) from error


def _spooled(stream: IO[Any], cleanup: contextlib.ExitStack, packed: int | None = None) -> Path:
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nearwise-"))
    path = Path(folder, "table")
    with path.open("wb") as copy:
        while piece := stream.read(_PIECE):
            copy.write(piece.encode() if isinstance(piece, str) else piece)
            if packed is not None:
                check_expansion(copy.tell(), packed)
    return path


def _unpacked(path: Path, packed: int, member: str | None, cleanup: contextlib.ExitStack) -> Path:
    start = _first_bytes(path, 16)
    try:
        for signature, opener in _PACKERS.items():
            if re.match(signature, start):
                with opener(path) as stream:
                    return _spooled(stream, cleanup, packed)
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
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
            return _spooled(stream, cleanup, packed)


def _chosen_member(names: list[str], member: str | None) -> str:
    files = [name for name in names if not re.search(r"/$|(^|/)(\.[^/]|__MACOSX)", name)]
    if member is not None:
        chosen = [name for name in files if member in (name, Path(name).name)]
        if not chosen:
            raise NearwiseError(f"The archive has no {quoted(member)}. {suggestion(member, files)}")
        return member if member in chosen else chosen[0]
    papers = r"(?i)readme|licen[cs]e|\.(md|pdf|docx?|names)$"
    tables = [name for name in files if not re.search(papers, name)] or files
    if len(tables) != 1:
        raise NearwiseError(
            f"The archive holds {listing(tables) or 'no file'}. Choose one with {flag('member')}."
        )
    return tables[0]
