"""Large arrays: memory that is quick to fill, and work on it in chunks over the threads."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearwise.runtime.threads import chunks, parallel_map

Output = TypeVar("Output")

_CELLS = 2**19
_LINE, _HUGE_PAGE = 64, 2**21


def aligned(shape: tuple[int, ...], real: type) -> NDArray[Any]:
    """An empty array that starts on a cache line, since a load across two takes twice as long.

    A large one has whole huge pages: small ones at its ends would take a millisecond to fault in.
    """
    size = math.prod(shape) * np.dtype(real).itemsize
    unit = _HUGE_PAGE if size >= 4 * _HUGE_PAGE else _LINE
    memory = np.empty(size + 2 * unit, np.uint8)
    start = -memory.__array_interface__["data"][0] % unit
    return memory[start : start + size].view(real).reshape(shape)


def map_chunks(work: Callable[[slice], Output], length: int, size: int) -> list[Output]:
    """A single chunk is done at once, which matters where it takes only microseconds."""
    if 0 < length <= size:
        return [work(slice(0, length))]
    return parallel_map(work, chunks(length, size))


def map_row_chunks(work: Callable[[slice], Output], rows: int, width: int) -> list[Output]:
    """For work that takes a few steps for each cell of a table."""
    return map_chunks(work, rows, _CELLS // (width + 8) + 1)
