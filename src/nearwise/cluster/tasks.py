"""The context of a task on a worker.

Dask runs a task on each of a worker's threads, so a task must not start more. The limit is local to
the task. BLAS needs none here: the search does not call it, and the steps that do limit it.
"""

import contextlib
from collections.abc import Iterator

from nearwise.errors import NearwiseError, collected_warnings
from nearwise.runtime.threads import one_thread


@contextlib.contextmanager
def task_context(location: str = "") -> Iterator[list[str]]:
    """Work on one thread, collect warnings in a list, and add the `location` to any refusal."""
    try:
        with one_thread(), collected_warnings() as messages:
            yield messages
    except NearwiseError as error:
        raise NearwiseError(with_location(str(error), location)) from None


def with_location(message: str, location: str) -> str:
    return f"In {location}: {message}" if location else message
