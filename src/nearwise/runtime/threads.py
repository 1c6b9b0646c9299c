"""One pool of threads for kernels that release the GIL.

numba's own `parallel=True` can abort under concurrent callers or after a fork; this cannot.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nearwise.errors import check_count

Item = TypeVar("Item")
Output = TypeVar("Output")

_chosen_count: int | None = None
# Set while a thread works on an item: the flag that abandons its job.
_job_stopped: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "job_stopped", default=None
)


class _AbandonedError(Exception):
    """Another thread of the same job failed or was interrupted."""


def set_threads(n: int | None) -> None:
    """Use at most `n` threads. None restores the default: the cores this process may run on."""
    global _chosen_count
    _chosen_count = None if n is None else check_count("The thread count", n)


def thread_count() -> int:
    """The threads that work started here may use: one, inside work that is already spread."""
    if _job_stopped.get() is not None:
        return 1
    if _chosen_count is not None:
        return _chosen_count
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For a share of work that something else has spread: what it starts stays on its thread."""
    token = _job_stopped.set(_job_stopped.get() or threading.Event())
    try:
        yield
    finally:
        _job_stopped.reset(token)


def parallel_map(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """`work` on every item, over the threads, with the results in order.

    The caller takes items too, so Ctrl-C is seen as soon as one item ends: keep each short, or
    have it call `spread` in turn.
    """
    helpers = len(items) > 1 and min(thread_count(), len(items)) - 1
    if helpers < 1:
        return [_unless_stopped(work, item) for item in items]
    results: dict[int, Output] = {}
    tickets, stopped = itertools.count(), threading.Event()

    def take_items() -> None:
        _job_stopped.set(stopped)
        try:
            while (ticket := next(tickets)) < len(items):
                results[ticket] = _unless_stopped(work, items[ticket])
        except _AbandonedError:
            pass
        except BaseException:
            stopped.set()
            raise

    _run_with_helpers(take_items, helpers, stopped)
    return [results[ticket] for ticket in range(len(items))]


def _run_with_helpers(job: Callable[[], None], helpers: int, stopped: threading.Event) -> None:
    pool = _pool(thread_count() - 1)
    futures = [pool.submit(contextvars.copy_context().run, job) for _ in range(helpers)]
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


@functools.lru_cache(maxsize=1)
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="nearwise")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
