"""From a path, a URL, standard input or an open file to a plain local file."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import quoted
from nearwise.tables.options import ReadOptions
from nearwise.tables.sources.archives import is_zip, spool, unpack
from nearwise.tables.sources.urls import is_url, redact_url

_DEEPEST_NESTING = 3  # archives inside archives


def is_file(source: object) -> bool:
    """Whether `source` has to be opened, as against a table in memory."""
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "read")


def public_name(source: object) -> str | None:
    """What a message, a model file or a report may say of where a table came from.

    That is a file's name without its folders, or a URL without its user and password and with
    "?..." in place of its query. Standard input is "-". An open file or a table in memory has none.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    address = os.fsdecode(source)
    return redact_url(address) if is_url(address) else Path(address).name or address


def title_of(source: object) -> str:
    """The source as it stands in a sentence."""
    name = public_name(source)
    if name is None:
        return "the table"
    return "standard input" if name == "-" else quoted(name)


@contextlib.contextmanager
def local_file(source: Any, options: ReadOptions) -> Iterator[tuple[Path, ReadOptions]]:
    """The source, unpacked. What is not a plain file already is copied to a temporary one.

    The options come back without `member`, if that has named a file in an archive.
    """
    with contextlib.ExitStack() as cleanup:
        path = _fetch(source, cleanup)
        packed, member = path.stat().st_size, options.member
        for _ in range(_DEEPEST_NESTING):
            outer, path = path, unpack(path, packed, member, cleanup)
            if path != outer and is_zip(outer):
                options = replace(options, member=None)
        if path.stat().st_size == 0:
            raise NearwiseError("The file is empty. Save or export the table again.")
        yield path, options


def _fetch(source: Any, cleanup: contextlib.ExitStack) -> Path:
    if not isinstance(source, str | os.PathLike):
        return spool(source, cleanup)
    address = os.fsdecode(source)
    if address == "-":
        return spool(getattr(sys.stdin, "buffer", sys.stdin), cleanup)
    if is_url(address):
        from nearwise.tables.sources.downloading import download

        return download(address, cleanup)
    path = Path(os.path.expanduser(address))  # noqa: PTH111 (Path's raises on "~$book.xlsx")
    if not address or not path.exists():
        raise NearwiseError(f"There is no file {quoted(address)}. {_nearest_file(path)}")
    if path.is_dir():
        raise NearwiseError("It is a folder. Name a file in it.")
    if stat.S_ISREG(path.stat().st_mode):
        return path
    return spool(cleanup.enter_context(path.open("rb")), cleanup)  # a pipe


def _nearest_file(path: Path) -> str:
    hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    return hint if hint.startswith("Did you mean") else "Check its name and its folder."
