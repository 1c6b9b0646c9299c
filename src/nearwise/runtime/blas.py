"""The thread pools of BLAS and OpenMP: the limits that users put on them, and one of our own."""

import collections
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_blocks: collections.Counter[int] = collections.Counter()  # open `one_blas_thread`s, by thread
_original: dict[str, tuple[Any, int]] = {}  # by path: each library so limited, and its count before


def thread_limits() -> list[int]:
    """The thread counts that `threadpoolctl.threadpool_limits` may have lowered.

    Our own limit does not count, nor does one meant for a single library, such as
    OPENBLAS_NUM_THREADS.
    """
    if "threadpoolctl" not in sys.modules:  # then nobody has called it
        return []
    limits, libraries = [], _libraries("sklearn" in sys.modules)
    with _lock:
        for library in libraries:
            _, count = _original.get(library.filepath, (library, library.num_threads))
            if count and str(count) != os.environ.get(
                f"{library.internal_api.upper()}_NUM_THREADS"
            ):
                limits.append(count)
    return limits


@functools.cache
def _libraries(with_scikit_learn: bool) -> list[Any]:
    """Finding them takes milliseconds, so it is redone only when scikit-learn brings OpenMP."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().lib_controllers)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """A threaded BLAS rounds differently at each thread count, and iteration magnifies that.

    Some libraries keep one count for the process: the first block to open lowers it, and the last
    to close restores it. Others keep a count for each thread, which each block sets for itself.
    """
    from threadpoolctl import ThreadpoolController

    blas, thread = ThreadpoolController().select(user_api="blas"), threading.get_ident()
    try:
        with _lock:
            _blocks[thread] += 1
            new = [each for each in blas.lib_controllers if each.filepath not in _original]
            _original.update({each.filepath: (each, each.num_threads) for each in new})
            _set_for_process([(each, 1) for each in new])
        with blas.limit(limits=1):
            yield
    finally:
        with _lock:
            _blocks[thread] -= 1
            _restore_if_unused()


def _restore_if_unused() -> None:
    if not _blocks.total():
        _set_for_process(list(_original.values()))
        _original.clear()
        _blocks.clear()


def _set_for_process(counts: list[tuple[Any, int]]) -> None:
    """On a short-lived thread, so that no count that is kept per thread stays changed."""
    if counts:
        thread = threading.Thread(target=lambda: [each.set_num_threads(n) for each, n in counts])
        thread.start()
        thread.join()


def _after_fork_in_child() -> None:
    """Only the forking thread lives on, so the others' blocks will never close."""
    for thread in _blocks.keys() - {threading.get_ident()}:
        del _blocks[thread]
    _lock.release()
    _restore_if_unused()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork_in_child
    )
