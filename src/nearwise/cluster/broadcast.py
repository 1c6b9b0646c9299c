"""A large object that every task needs, such as the model."""

import pickle
import secrets
import threading
from typing import Any, Generic, TypeVar

Contents = TypeVar("Contents")


class Broadcast(Generic[Contents]):
    """An object that is sent as bytes, and unpickled once in each process that opens it.

    It is one key of the task graph, on which the tasks depend. So Dask gives each worker one copy,
    frees it when the job ends, and sends it again to a worker that joins or restarts. Dask takes it
    for a small object, so it neither spills it to disk nor crowds the tasks on the first worker
    that has it.
    """

    def __init__(self, key: str, pickled: bytes) -> None:
        self.key, self._pickled = key, pickled
        self._contents: Contents | None = None
        self._lock = threading.Lock()

    @classmethod
    def of(cls, contents: Contents) -> "Broadcast[Contents]":
        import cloudpickle  # as Dask does, so that a notebook's own functions can be sent

        return cls(f"nearwise-broadcast-{secrets.token_hex(16)}", cloudpickle.dumps(contents))

    def open(self) -> Contents:
        with self._lock:
            if self._contents is None:
                self._contents = pickle.loads(self._pickled)
            return self._contents

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self.key, self._pickled)

    def __dask_tokenize__(self) -> str:
        return self.key
