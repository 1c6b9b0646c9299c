"""Standard output that reports its own failure."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import IO, Any


class OutputError(Exception):
    """Standard output cannot be written. It is no OSError, so that no reader's handler takes it."""

    def __init__(self, cause: OSError) -> None:
        # Windows reports a closed pipe as an invalid argument.
        self.closed = cause.errno in (errno.EPIPE, errno.EINVAL, errno.EBADF)
        super().__init__(
            "Standard output was closed before the whole result was written."
            if self.closed
            else f"Cannot write to standard output: {cause.strerror}. Send it somewhere else."
        )


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """Within the block, and as it ends, a failure of standard output is an `OutputError`."""
    if sys.stdout is None:  # the command was started with it closed
        raise OutputError(OSError(errno.EBADF, ""))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    output: Any = _Output(sys.stdout)
    with contextlib.redirect_stdout(output):
        try:
            yield
        finally:
            output.flush()


class _Output:
    """Wraps `sys.stdout`, and its `buffer`."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Output(found) if name == "buffer" else found

    def write(self, data: str | bytes) -> int:
        with self._checked():
            self._stream.write(data)
        return len(data)

    def flush(self) -> None:
        with self._checked():
            self._stream.flush()

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            discard(self._stream)
            raise OutputError(error) from error


def discard(stream: IO[Any]) -> None:
    """Send the rest of a broken stream nowhere, or Python would fail on it again as it exits."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)
