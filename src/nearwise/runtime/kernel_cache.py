"""Machine code on disk, in one self-checking file for each kernel and signature.

numba's own cache is not safe enough. It writes an index and then the code, so a failed write can
leave the index pointing at another kernel. It also trusts damaged files, and misses edits to
callees in other modules. Here a file starts with a checksum of its code and of all that the code
was compiled from. A file that fails the check, for whatever reason, is compiled afresh.

This stands in for a private class of numba's, so pyproject.toml bounds numba's version. Run
tests/runtime/test_kernel_cache.py and tests/search before raising the bound.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.runtime import nrt

from nearwise.errors import NearwiseError
from nearwise.runtime import progress
from nearwise.runtime.files import replacing

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"\n *(?:from ([\w.]+) )?import (\([^)]*\)|.*)")


class KernelCache:
    """What a numba dispatcher asks for compiled code, and gives newly compiled code to."""

    _announced = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._name = function, f"{function.__module__}.{function.__qualname__}"
        # Read at import: by the time of the first call, an upgrade may have replaced the files.
        self._sources = _source_digest(function)

    @functools.cached_property
    def _serializer(self) -> Any:
        """numba's, which also chooses the folder. None where no folder can be written."""
        with contextlib.suppress(RuntimeError):
            return caching.CompileResultCacheImpl(self._function)

    @property
    def cache_path(self) -> str | None:
        return self._serializer and self._serializer.locator.get_cache_path()  # type: ignore[no-any-return]

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._serializer and (code := self._read(signature, context.codegen())):
            saved_signature, compiled = pickle.loads(code)
            if saved_signature == signature:  # two types can have one name
                # Machine code needs only the allocator. numba's loader would ready the whole
                # compiler, which takes a third of a short command's time.
                nrt.rtsys.initialize(context)
                return self._serializer.rebuild(context, compiled)
        self._announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._serializer and self._serializer.check_cachable(compiled):
            code = serialize.dumps((signature, self._serializer.reduce(compiled)))
            path = self._path(signature, compiled.codegen)
            # A full disk costs the next run time, and no more.
            with contextlib.suppress(NearwiseError, OSError), replacing(path) as file:
                file.write(self._checksum(path, code) + code)
        progress.note_pause()

    def _read(self, signature: Any, codegen: Any) -> bytes | None:
        path = self._path(signature, codegen)
        with contextlib.suppress(OSError):
            content = path.read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == self._checksum(path, code):
                return code
        return None

    def _path(self, signature: Any, codegen: Any) -> Path:
        """The sources are not in the name, so that an edit replaces a file and adds none."""
        variant = repr((self._name, signature, codegen.magic_tuple(), _VERSIONS))
        digest = hashlib.sha256(variant.encode()).hexdigest()[:24]
        return Path(f"{self.cache_path}/{self._function.__name__}-{digest}.kernel")

    def _checksum(self, path: Path, code: bytes) -> bytes:
        return hashlib.sha256(path.name.encode() + self._sources + code).digest()

    def _announce_compiling(self) -> None:
        if not KernelCache._announced:
            KernelCache._announced = True
            outlook = (
                "It is done once; later runs start fast."
                if self._serializer
                else "To do it only once, set NUMBA_CACHE_DIR to a folder that can be written."
            )
            progress.notice(f"Compiling for this processor. {outlook}")


def _source_digest(function: Callable[..., Any]) -> bytes:
    """Of the function's module, and all of its package that this imports, directly or not.

    Callees and constants from any of those may be compiled in. Imports must be absolute.
    """
    package = sys.modules[function.__module__.partition(".")[0]]
    digests: dict[str, bytes] = {}
    pending = [function.__code__.co_filename]
    while pending:
        if (path := pending.pop()) not in digests:
            with contextlib.suppress(OSError):  # without its source, numba offers it no folder
                modified = os.stat(path).st_mtime_ns  # noqa: PTH116  (pathlib would slow start-up)
                digests[path], imported = _read_module(path, modified, package)
                pending += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).digest()


@functools.cache
def _read_module(path: str, modified: int, package: Any) -> tuple[bytes, list[str]]:
    """A file's digest, and the files of the package that it imports."""
    source, modules = Path(path).read_bytes(), []
    for origin, listed in _IMPORT.findall("\n" + source.decode()):
        names = re.findall(r"[\w.]+", listed)
        if _file_of(origin, package).endswith("__init__.py"):  # the names may be submodules
            modules += [f"{origin}.{name}" for name in names]
        modules += [origin] if origin else names
    files = {_file_of(module, package) for module in modules}
    return hashlib.sha256(source).digest(), list(files - {""})


@functools.cache
def _file_of(module: str, package: Any) -> str:
    """Empty unless the module is part of the package."""
    top, *parts = module.split(".")
    if top != package.__name__ or not hasattr(package, "__path__"):
        return ""
    stem = os.sep.join([package.__path__[0], *parts])  # noqa: PTH118
    return next(filter(os.path.isfile, [f"{stem}.py", f"{stem}{os.sep}__init__.py"]), "")
