"""One pool of threads for kernels that release the GIL.

numba's own `parallel=True` can abort under concurrent callers or after a fork; this cannot.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import quoted
from nearwise.runtime import blas, cgroups

Item = TypeVar("Item")
Output = TypeVar("Output")

_chosen_count: int | None = None
_local_limit = contextvars.ContextVar("local_limit", default=sys.maxsize)
# Set while a thread works on an item: the flag that abandons its job.
_job_stopped: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "job_stopped", default=None
)


class _AbandonedError(Exception):
    """Another thread of the same job failed or was interrupted."""


def set_threads(n: int | None) -> None:
    """Set how many threads nearwise uses in this process. Results do not depend on it.

    By default nearwise uses every core that the process may run on. It keeps within a
    container's CPU quota, `OMP_NUM_THREADS`, `threadpoolctl.threadpool_limits` and the limit that
    joblib gives its worker processes. A number set here takes the place of all of those.

    Parameters
    ----------
    n : int or None
        The most threads to use, at least 1. None restores the default.

    Returns
    -------
    None

    Examples
    --------
    >>> import nearwise as nw
    >>> nw.set_threads(1)
    >>> nw.set_threads(None)
    """
    global _chosen_count
    _chosen_count = None if n is None else check_count("The thread count", n)


def thread_count() -> int:
    """The threads that work started here may use: one, inside work that is already parallel."""
    if _job_stopped.get() is not None:
        return 1
    return min(_chosen_count or _default_count(), _local_limit.get())


def _default_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *cgroups.cpu_quotas(), *blas.thread_limits()]
    # joblib limits its workers by this too. It may list a count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal():
        limits.append(int(outermost))
    return min(limit for limit in limits if limit > 0)


@contextlib.contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use at most `n_jobs` threads for the work that this block starts. Other threads keep theirs.

    As in scikit-learn, -1 means all that are available, -2 all but one, and so on. None sets no
    limit. A limit never raises the count.
    """
    if n_jobs is None:
        yield
        return
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise NearwiseError(
            f"n_jobs must be a whole number other than 0, not {quoted(n_jobs)}. "
            "Use -1 or None for all the cores."
        )
    limit = int(n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs))
    token = _local_limit.set(min(limit, _local_limit.get()))
    try:
        yield
    finally:
        _local_limit.reset(token)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For a task that something else runs in parallel: what it starts stays on its thread."""
    token = _job_stopped.set(_job_stopped.get() or threading.Event())
    try:
        yield
    finally:
        _job_stopped.reset(token)


def parallel_map(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """`work` on every item, over the threads, with the results in order.

    The caller takes items too, so Ctrl-C is seen as soon as one item ends: keep each short, or
    have it call `parallel_map` in turn.
    """
    if len(items) < 2 or (threads := thread_count()) == 1:
        return [_unless_stopped(work, item) for item in items]
    results: dict[int, Output] = {}
    positions, stopped = itertools.count(), threading.Event()

    def take_items() -> None:
        _job_stopped.set(stopped)
        try:
            while (position := next(positions)) < len(items):
                results[position] = _unless_stopped(work, items[position])
        except _AbandonedError:
            pass
        except BaseException:
            stopped.set()
            raise

    _run_copies(take_items, min(threads, len(items)), _pool(threads - 1), stopped)
    return [results[position] for position in range(len(items))]


def _run_copies(
    job: Callable[[], None], copies: int, pool: ThreadPoolExecutor, stopped: threading.Event
) -> None:
    """One copy runs on the calling thread, and the rest in the pool."""
    futures = [pool.submit(contextvars.copy_context().run, job) for _ in range(copies - 1)]
    try:
        contextvars.copy_context().run(job)
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        stopped.set()


def _unless_stopped(work: Callable[[Item], Output], item: Item) -> Output:
    stopped = _job_stopped.get()
    if stopped is not None and stopped.is_set():
        raise _AbandonedError
    return work(item)


def chunks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@functools.lru_cache(maxsize=4)  # callers may have different limits
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="nearwise")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
