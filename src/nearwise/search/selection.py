"""Select and filter by counting passes, which are vector code with hardly a branch."""

from collections.abc import Callable

import numpy as np
from numba import types

from nearwise.runtime.compiling import helper
from nearwise.search.vectors import INT32, Pointer, Value, Variable, emitted, loop


def _each_vector(keys: Value, n: Value, visit: Callable[[Value, Value, Value], None]) -> None:
    """The keys must have room for a whole vector after the last."""
    lanes = keys.register_lanes
    with loop(0, n, lanes) as first:
        inside = first.like(0).to(INT32).lane_numbers(lanes) < (n - first)
        visit(first, (keys + first).load(lanes), inside)


@emitted(types.Tuple([types.int64, types.float64, types.float64]))
def tally(keys: Value, n: Value, pivot: Value) -> tuple[Value, Value, Value]:
    """How many keys are at most the pivot, the largest of those, and the smallest of the rest."""
    pivots = keys.filled(pivot)
    count = Variable(n.like(0))
    below, above = Variable(keys.filled(-np.inf)), Variable(keys.filled(np.inf))

    def visit(_: Value, values: Value, inside: Value) -> None:
        low = values <= pivots
        count.value += (low & inside).count()
        below.value = values.max(below.value).where(low & inside, below.value)
        above.value = values.min(above.value).where(~low & inside, above.value)

    _each_vector(keys, n, visit)
    return count.value, below.value.reduce(Value.max), above.value.reduce(Value.min)


@emitted(types.UniTuple(types.float64, 2))
def extremes(keys: Value, n: Value) -> tuple[Value, Value]:
    least, most = Variable(keys.filled(np.inf)), Variable(keys.filled(-np.inf))

    def visit(_: Value, values: Value, inside: Value) -> None:
        least.value = values.min(least.value).where(inside, least.value)
        most.value = values.max(most.value).where(inside, most.value)

    _each_vector(keys, n, visit)
    return least.value.reduce(Value.min), most.value.reduce(Value.max)


@helper
def select(keys: Pointer, n: int, fewest: int, most: int) -> tuple[float, float]:
    """A key that `fewest` to `most` keys do not exceed; failing that, the `fewest`-th smallest.

    Also gives the largest key known to lie below that rank, or minus infinity.
    """
    low, high = extremes(keys, n)
    before, under, through, aim = -np.inf, 0, n, (fewest + most) / 2
    while low < high and through > most:
        share = (aim - under) / (through - under)
        share = 0.1 if share < 0.1 else 0.9 if share > 0.9 else share
        count, below, above = tally(keys, n, low + (high - low) * share)
        if count == through:  # the pivot was rounded up to the highest key
            count, below, above = tally(keys, n, low)
        if count >= fewest:
            high, through = below, count
        else:
            low, under, before = above, count, below
    return high, before


@emitted(types.int64)
def take_between(keys: Value, items: Value, n: Value, low: Value, high: Value, out: Value) -> Value:
    """Copy, in order, the items whose keys are above `low` and at most `high`. Say how many."""
    taken = Variable(n.like(0))

    def visit(first: Value, values: Value, inside: Value) -> None:
        wanted = inside & (values > low) & (values <= high)
        (out + taken.value).store_packed(wanted, (items + first).load_where(inside, 0))
        taken.value += wanted.count()

    _each_vector(keys, n, visit)
    return taken.value


@emitted(types.int64)
def keep_up_to(keys: Value, items: Value, n: Value, limit: Value) -> Value:
    """Drop, in place, the keys above the limit and their items. Say how many are left."""
    kept = Variable(n.like(0))

    def visit(first: Value, values: Value, inside: Value) -> None:
        wanted = inside & (values <= limit)
        (items + kept.value).store_packed(wanted, (items + first).load(values.lanes))
        (keys + kept.value).store_packed(wanted, values)
        kept.value += wanted.count()

    _each_vector(keys, n, visit)
    return kept.value
