"""A threaded BLAS rounds differently at each thread count, and iteration magnifies that."""

import contextlib
import threading
from collections.abc import Iterator

_lock, _limit, _users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first to enter sets it and the last lifts it."""
    from threadpoolctl import threadpool_limits

    global _users
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
