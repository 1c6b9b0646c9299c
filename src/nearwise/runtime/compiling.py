"""The one way that a function becomes a compiled kernel."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import nrt

from nearwise.runtime import progress

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    return _compiled(function)


def helper(function: Function) -> Function:
    """A part of a kernel. Only kernels call it, so it needs no Python wrapper or cache file.

    It may not make arrays. In return it counts no references to those that it is given, which can
    cost more than its work.
    """
    flags = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
        "_nrt": False,
    }
    return cast(Function, numba.njit(**flags, **_OPTIONS)(function))


# fastmath is set because a callee otherwise inherits it from whichever caller compiles first.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy"}


def _compiled(function: Function) -> Function:
    # numba's cache misses edits to callees in other files. Cache files are named after the
    # function, so a digest of its package's kernels in that name retires the stale ones.
    function.__qualname__ += "_" + _kernel_digest(Path(function.__code__.co_filename).parent)
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no cache folder is writable: compile on every run
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs only numba's allocator.

        numba's own loader first readies the whole compiler, which takes a third of a short command.
        """
        nrt.rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next run time, and no more
            super().save_overload(signature, compiled)


@functools.cache
def _kernel_digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    compiled = (source for source in sources if b"numba" in source or b".compiling" in source)
    return f"{zlib.crc32(b''.join(compiled)):08x}"


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.given and (dispatcher.py_func.__module__ or "").startswith("nearwise."):
            self.given = True
            outlook = (
                "It is done once; later runs start fast."
                if isinstance(dispatcher._cache, _Cache)
                else "To do it only once, set NUMBA_CACHE_DIR to a folder that can be written."
            )
            progress.notice(f"Compiling for this processor. {outlook}")

    def on_end(self, ended: Any) -> None:
        progress.note_pause()


event.register("numba:compile", _CompileNotice())
