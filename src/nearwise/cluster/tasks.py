"""What surrounds work on a worker. Dask runs a task on each of its threads, so a task gets one."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from nearwise.errors import NearwiseError, NearwiseWarning
from nearwise.runtime.threads import one_thread


class Remark(NamedTuple):
    """A warning, on its way to the user."""

    message: str
    category: type[NearwiseWarning]


_remarks: ContextVar[list[Remark] | None] = ContextVar("remarks", default=None)


@contextlib.contextmanager
def as_task(place: str = "") -> Iterator[list[Remark]]:
    """Work on one thread, with warnings listed instead of shown, and refusals given a `place`."""
    remarks: list[Remark] = []
    token = _remarks.set(remarks)
    try:
        with _process.prepared(), one_thread():
            yield remarks
    except NearwiseError as error:
        raise NearwiseError(placed(str(error), place)) from None
    finally:
        _remarks.reset(token)


def placed(message: str, place: str) -> str:
    return f"In {place}: {message}" if place else message


class _Process:
    """Settings that belong to the whole process, held from the first task in to the last out."""

    def __init__(self) -> None:
        self._lock, self._tasks, self._settings = threading.Lock(), 0, contextlib.ExitStack()

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        with self._lock:
            if not self._tasks:
                self._apply()
            self._tasks += 1
        try:
            yield
        finally:
            with self._lock:
                self._tasks -= 1
                if not self._tasks:
                    self._settings.close()

    def _apply(self) -> None:
        self._settings.enter_context(_native_pools().limit(limits=1))
        self._settings.enter_context(
            warnings.catch_warnings(action="always", category=NearwiseWarning)
        )
        warnings.showwarning = functools.partial(_list_or_show, warnings.showwarning)


_process = _Process()


@functools.cache
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _list_or_show(
    show: Callable[..., None], message: Warning | str, category: type[Warning], *where: Any
) -> None:
    remarks = _remarks.get()
    if remarks is not None and issubclass(category, NearwiseWarning):
        remarks.append(Remark(str(message), category))
    else:
        show(message, category, *where)
