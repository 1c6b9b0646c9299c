"""Output that appears whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted

PathLike = str | os.PathLike[str]

_DESCRIPTORS = "/proc/self/fd"


def check_writable(path: PathLike) -> Path:
    """Refuse a destination that cannot work, so that callers can ask before a long job."""
    destination = Path(path).expanduser()
    if destination.is_dir():
        raise NearwiseError(f"{quoted(str(path))} is a folder. Name a file to write.")
    if not destination.parent.is_dir():
        raise NearwiseError(
            f"Cannot write {quoted(str(path))}: its folder does not exist. Create it first."
        )
    return destination


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write that takes the place of `path` only once the block ends without an error."""
    destination = check_writable(path)
    try:
        if destination.exists() and not destination.is_file():  # a pipe or device is not replaced
            with destination.open("wb") as stream:
                yield stream
        else:
            yield from _swapped_in(destination.resolve())
    except OSError as error:
        reason = error.strerror or error
        raise NearwiseError(f"Cannot write {quoted(str(path))}: {reason}.") from error


def _swapped_in(destination: Path) -> Iterator[BinaryIO]:
    draft = destination.with_name(f".nearwise-{secrets.token_hex(6)}.part")
    try:
        nameless = _nameless_file(destination.parent)
        with nameless or draft.open("xb") as stream:
            if destination.exists():
                shutil.copymode(destination, _own_path(stream) if nameless else draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if nameless:  # given a descriptor, `link` follows the link in /proc
                os.link(_own_path(stream), draft, src_dir_fd=stream.fileno())
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """One that vanishes if the process is killed. Only Linux has them, and not on every disk."""
    if hasattr(os, "O_TMPFILE") and Path(_DESCRIPTORS).is_dir():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _own_path(stream: BinaryIO) -> str:
    return f"{_DESCRIPTORS}/{stream.fileno()}"
