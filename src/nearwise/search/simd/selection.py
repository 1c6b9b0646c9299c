"""Select and filter by counting passes, which are vector code with hardly a branch.

Keys and outputs need room for a whole vector after their last entry.
"""

import functools

import numpy as np

from nearwise.search.simd.control_flow import Var, if_else, loop, vector_loop, when, while_loop
from nearwise.search.simd.values import DOUBLE, Operand, Pointer, Value, constant

MINIMA = 32  # see `_select_roughly`
_UNROLLED = 4
_SHORT_LIST = 512


def count_up_to(keys: Pointer, n: Value, pivot: Value) -> tuple[Value, Value, Value]:
    """How many keys are at most the pivot, the largest of those, and the smallest of the rest."""
    count, below, above = Var(0), Var(keys.full(-np.inf)), Var(keys.full(np.inf))
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        low = values <= pivot
        count.add((low & inside).count())
        below.set(values.max(below).where(low & inside, below))
        above.set(values.min(above).where(~low & inside, above))
    return count.now(), below.reduce(Value.max), above.reduce(Value.min)


def _extremes(keys: Pointer, n: Value) -> tuple[Value, Value]:
    least, most = Var(keys.full(np.inf)), Var(keys.full(-np.inf))
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        least.set(values.min(least).where(inside, least))
        most.set(values.max(most).where(inside, most))
    return least.reduce(Value.min), most.reduce(Value.max)


def select(keys: Pointer, n: Value, fewest: Value, most: Value) -> tuple[Value, Value]:
    """A key that `fewest` to `most` keys do not exceed; failing that, the `fewest`-th smallest.

    Also gives the largest key that at most `most` keys do not exceed, as far as that is known.
    """
    low, high = map(Var, _extremes(keys, n))
    before, under, through = Var(low.like(-np.inf)), Var(0), Var(n)
    with while_loop(lambda: (low < high) & (through > most)):
        fraction = (fewest + most - under * 2).to(DOUBLE) / ((through - under) * 2)
        pivot = low + (high.min(1e308) - low) * fraction.max(0.1).min(0.9)
        count, below, above = count_up_to(keys, n, pivot.where(pivot < high, low).max(low))
        enough = count >= fewest
        for bound, new in (high, below), (through, count):
            bound.set(new.where(enough, bound))
        for bound, new in (low, above), (under, count), (before, below):
            bound.set(new.where(~enough, bound))
    return high.now(), before.where(through > most, high)


def count_below(keys: Pointer, n: Value, pivots: Value, inclusive: bool = False) -> Value:
    """For each lane's pivot, how many keys are below it, as a float."""
    counts = [Var(pivots.like(0)) for _ in range(_UNROLLED)]  # so that no sum waits for another

    def count(place: Value, total: Var) -> None:
        is_below = pivots >= keys[place] if inclusive else pivots > keys[place]
        total.set((total + 1).where(is_below, total))

    with loop(0, whole := n & -_UNROLLED, _UNROLLED) as first:
        for step, total in enumerate(counts):
            count(first + step, total)
    with loop(whole, n) as place:
        count(place, counts[0])
    return functools.reduce(Value.__add__, [total.now() for total in counts])


def select_near(keys: Pointer, n: Value, fewest: Value, most: Value) -> Value:
    """A key as from `select`. In a short list, one of a few of its keys often serves."""
    bound, lanes = Var(keys.full(np.inf).reduce(Value.min)), keys.lanes
    with when((n >= lanes) & (n <= _SHORT_LIST)):
        # A list is often nearly in order, and its last keys are its newest.
        near, last = ((keys + start.min(n - lanes)).load() for start in (fewest - 1, n))
        pivots = near.shuffle(range(2 * lanes), last)
        ranks = count_below(keys, n, pivots, inclusive=True)
        suitable = (ranks >= fewest.to(keys.element)) & (ranks <= most.to(keys.element))
        bound.set(pivots.where(suitable, np.inf).reduce(Value.min))
    with when(bound.equals(np.inf)):
        bound.set(select(keys, n, fewest, most)[0])
    return bound.now()


def select_quickly(keys: Pointer, n: Value, fewest: Value, most: Value, spare: Pointer) -> Value:
    """A key that at least `fewest` keys do not exceed, and usually not many more than `most`."""
    bound = Var(0.0)
    with if_else(fewest <= MINIMA // 2) as (few, many):
        with few:
            bound.set(_select_roughly(keys, n, fewest, spare))
        with many:
            bound.set(select_near(keys, n, fewest, most))
    return bound


def _select_roughly(keys: Pointer, n: Value, fewest: Value, spare: Pointer) -> Value:
    """A key that at least `fewest` keys do not exceed, and few more. `fewest` is under MINIMA.

    The keys are reduced to MINIMA minima, and each of those is ranked by counting.
    """
    minima = Var(keys.full(np.inf, MINIMA))
    with vector_loop(n, MINIMA) as (first, inside):
        minima.set((keys + first).load(MINIMA).min(minima).where(inside, minima))
    spare[0] = minima
    ranks = count_below(spare, constant(MINIMA), minima.now(), inclusive=True)
    return minima.where(ranks >= fewest.to(keys.element), np.inf).reduce(Value.min)


def take_between(
    keys: Pointer, items: Pointer, n: Value, low: Operand, high: Operand, out: Pointer
) -> Value:
    """Copy, in order, the items whose keys are above `low` and at most `high`. Say how many."""
    taken = Var(0)
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        mask = inside & (values > low) & (values <= high)
        (out + taken).compress_store(mask, items[first, inside])
        taken.add(mask.count())
    return taken.now()


def keep_up_to(keys: Pointer, items: Pointer, n: Value, limit: Value) -> Value:
    """Drop, in place, the keys above the limit and their items. Say how many are left."""
    kept = Var(0)
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        mask = inside & (values <= limit)
        (items + kept).compress_store(mask, (items + first).load(keys.lanes))
        (keys + kept).compress_store(mask, values)
        kept.add(mask.count())
    return kept.now()
