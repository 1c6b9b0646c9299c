"""Sorting networks. They sort each lane across several vectors, so many lists at once."""

from collections.abc import Iterator

from nearwise.search.simd.control_flow import Var, loop
from nearwise.search.simd.routines import transposed
from nearwise.search.simd.selection import MINIMA
from nearwise.search.simd.values import Pointer, Value

HALF = MINIMA // 2


def kth_of_each(lists: Pointer, k: Value, lanes: int, spare: Pointer) -> Value:
    """The k-th smallest in each of `lanes` consecutive lists of MINIMA keys. k is at most HALF."""
    with loop(0, MINIMA, HALF) as start:
        keys = [
            column
            for first in range(0, HALF, lanes)
            for column in transposed(
                [(lists + start + (row * MINIMA + first)).load(lanes) for row in range(lanes)]
            )
        ]
        for low, high in _comparisons(HALF):
            keys[low], keys[high] = keys[low].min(keys[high]), keys[low].max(keys[high])
        for place, key in enumerate(keys):
            spare[(start + place) * lanes] = key

    def sorted_key(place: Value) -> Value:
        return (spare + place * lanes).load(lanes)

    # The k smallest are the first few of one sorted half and the first few of the other.
    kth = Var(sorted_key(k - 1).min(sorted_key(k + (HALF - 1))))
    with loop(1, k) as few:
        kth.set(sorted_key(few - 1).max(sorted_key(k - few + (HALF - 1))).min(kth))
    return kth.now()


def _comparisons(n: int, first: int = 0) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort of n places, a power of two."""
    if n > 1:
        yield from _comparisons(n // 2, first)
        yield from _comparisons(n // 2, first + n // 2)
        yield from _merging(list(range(first, first + n)))


def _merging(places: list[int]) -> Iterator[tuple[int, int]]:
    if len(places) == 2:
        yield places[0], places[1]
    else:
        yield from _merging(places[::2])
        yield from _merging(places[1::2])
        yield from zip(places[1:-1:2], places[2::2], strict=True)
