"""Something large that every task needs."""

import pickle
import secrets
import threading
from typing import Any, Generic, TypeVar

Contents = TypeVar("Contents")


class Broadcast(Generic[Contents]):
    """Travels as bytes, and is rebuilt once wherever it is opened.

    It is one key of the task graph, on which the tasks depend. So Dask gives each worker one copy,
    frees it when the job ends, and sends it again to a worker that joins or restarts. Dask takes it
    for a small object, which suits: it is neither spilled to disk, nor a reason to crowd the tasks
    on the first worker that has it.
    """

    def __init__(self, key: str, packed: bytes) -> None:
        self.key, self._packed = key, packed
        self._contents: Contents | None = None
        self._opening = threading.Lock()

    @classmethod
    def of(cls, contents: Contents) -> "Broadcast[Contents]":
        import cloudpickle  # as Dask does, so that a notebook's own functions can travel

        return cls(f"nearwise-broadcast-{secrets.token_hex(16)}", cloudpickle.dumps(contents))

    def open(self) -> Contents:
        with self._opening:
            if self._contents is None:
                self._contents = pickle.loads(self._packed)
            return self._contents

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self.key, self._packed)

    def __dask_tokenize__(self) -> str:
        return self.key
