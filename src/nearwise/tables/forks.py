"""Refuse to use polars in a forked process where it would wait forever.

polars starts its threads on first use, and a fork copies its record of them but not the threads.
Whether that happened can only be seen in the child: the parent may have used polars by itself, and
may not even have imported nearwise.
"""

import functools
import os
import sys
import threading
from pathlib import Path

import polars as pl

from nearwise.errors import NearwiseError

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in Linux's /proc/self/stat
_TRIAL_SECONDS = 3.0  # the trial takes milliseconds, so this allows for a very busy machine


def check_fork_safe() -> None:
    """Raise if this process was forked from one that had used polars. Call it before polars."""
    if not _polars_works(os.getpid()).is_set():
        raise NearwiseError(
            "This process was forked from one that had already used polars, whose threads do not "
            "survive a fork, so nearwise cannot work on tables here. Start the workers with "
            'multiprocessing.get_context("spawn") or "forkserver", or read tables and load the '
            "model only after the fork (in gunicorn, leave out --preload)."
        )


@functools.cache
def _polars_works(pid: int) -> threading.Event:
    """Found out once in each process. A trial that is merely late still sets the event."""
    works = threading.Event()
    if pid == _IMPORTED_BY and not _forked_before_import():
        works.set()
    elif _may_have_polars_threads():
        threading.Thread(target=_trial_query, args=(works,), daemon=True).start()
        works.wait(_TRIAL_SECONDS)
    return works


def _forked_before_import() -> bool:
    """Only Linux can tell. Elsewhere multiprocessing does not fork by default."""
    status = Path("/proc/self/stat")
    if sys.platform != "linux" or not status.exists():
        return False
    flags = status.read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


def _may_have_polars_threads() -> bool:
    """Too few threads settle the matter at once. Enough of them may be another library's."""
    import psutil

    needed = pl.thread_pool_size()  # this starts the threads, unless the parent had done so
    return bool(psutil.Process().num_threads() > needed)


def _trial_query(works: threading.Event) -> None:
    pl.LazyFrame({"a": [1, 2]}).group_by("a").len().collect()
    works.set()
