"""What surrounds work on a worker. Dask runs a task on each of its threads, so a task gets one."""

import contextlib
from collections.abc import Iterator

from nearwise.errors import NearwiseError, collected_warnings
from nearwise.runtime.threads import one_thread


@contextlib.contextmanager
def as_task(place: str = "") -> Iterator[list[str]]:
    """Work on one thread, with warnings listed instead of shown, and refusals given a `place`."""
    try:
        with one_thread(), collected_warnings() as messages:
            yield messages
    except NearwiseError as error:
        raise NearwiseError(placed(str(error), place)) from None


def placed(message: str, place: str) -> str:
    return f"In {place}: {message}" if place else message
