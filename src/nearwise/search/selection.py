"""Select and filter by counting passes, which are vector code with hardly a branch.

Keys and outputs need room for a whole vector after their last entry.
"""

import numpy as np

from nearwise.search.compiling import (
    DOUBLE,
    INT32,
    Operand,
    Pointer,
    Value,
    Variable,
    constant,
    either,
    loop,
    repeat,
    vector_loop,
)

FOLD = 32


def tally(keys: Pointer, n: Value, pivot: Value) -> tuple[Value, Value, Value]:
    """How many keys are at most the pivot, the largest of those, and the smallest of the rest."""
    count, below, above = Variable(0), Variable(keys.filled(-np.inf)), Variable(keys.filled(np.inf))
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        low = values <= pivot
        count.add((low & inside).count())
        below.set(values.max(below).where(low & inside, below))
        above.set(values.min(above).where(~low & inside, above))
    return count.now(), below.reduce(Value.max), above.reduce(Value.min)


def _extremes(keys: Pointer, n: Value) -> tuple[Value, Value]:
    least, most = Variable(keys.filled(np.inf)), Variable(keys.filled(-np.inf))
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        least.set(values.min(least).where(inside, least))
        most.set(values.max(most).where(inside, most))
    return least.reduce(Value.min), most.reduce(Value.max)


def select(keys: Pointer, n: Value, fewest: Value, most: Value) -> tuple[Value, Value]:
    """A key that `fewest` to `most` keys do not exceed; failing that, the `fewest`-th smallest.

    Also gives the largest key that at most `most` keys do not exceed, as far as that is known.
    """
    low, high = map(Variable, _extremes(keys, n))
    before, under, through = Variable(low.like(-np.inf)), Variable(0), Variable(n)
    with repeat(lambda: (low < high) & (through > most)):
        share = (fewest + most - under * 2).to(DOUBLE) / ((through - under) * 2)
        pivot = low + (high.min(1e308) - low) * share.max(0.1).min(0.9)
        count, below, above = tally(keys, n, pivot.where(pivot < high, low).max(low))
        enough = count >= fewest
        for bound, new in (high, below), (through, count):
            bound.set(new.where(enough, bound))
        for bound, new in (low, above), (under, count), (before, below):
            bound.set(new.where(~enough, bound))
    return high.now(), before.where(through > most, high)


def select_quickly(
    keys: Pointer, n: Value, fewest: Value, most: Value, scratch: Pointer, rough: Operand = True
) -> Value:
    """A key that at least `fewest` keys do not exceed, and usually not many more than `most`."""
    bound = Variable(0.0)
    with either((fewest <= FOLD // 2) & rough) as (few, many):
        with few:
            bound.set(_select_roughly(keys, n, fewest, scratch))
        with many:
            bound.set(select(keys, n, fewest, most)[0])
    return bound


def _select_roughly(keys: Pointer, n: Value, fewest: Value, scratch: Pointer) -> Value:
    """A key that at least `fewest` keys do not exceed, and few more. `fewest` is well under FOLD.

    The keys are folded into FOLD minima, and each of those is ranked by counting.
    """
    folded = Variable(keys.filled(np.inf, FOLD))
    with vector_loop(n, FOLD) as (first, inside):
        folded.set((keys + first).load(FOLD).min(folded).where(inside, folded))
    scratch[0] = folded
    ranks = Variable(constant(0).to(INT32).spread(FOLD))
    with loop(0, n.min(FOLD), 4) as first:
        for step in range(4):
            ranks.set((ranks + 1).where(folded >= scratch[first + step], ranks))
    return folded.where(ranks >= fewest, np.inf).reduce(Value.min)


def take_between(
    keys: Pointer, items: Pointer, n: Value, low: Operand, high: Operand, out: Pointer
) -> Value:
    """Copy, in order, the items whose keys are above `low` and at most `high`. Say how many."""
    taken = Variable(0)
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        wanted = inside & (values > low) & (values <= high)
        (out + taken).store_packed(wanted, (items + first).load_where(inside))
        taken.add(wanted.count())
    return taken.now()


def keep_up_to(keys: Pointer, items: Pointer, n: Value, limit: Value) -> Value:
    """Drop, in place, the keys above the limit and their items. Say how many are left."""
    kept = Variable(0)
    with vector_loop(n, keys.lanes) as (first, inside):
        values = (keys + first).load()
        wanted = inside & (values <= limit)
        (items + kept).store_packed(wanted, (items + first).load(keys.lanes))
        (keys + kept).store_packed(wanted, values)
        kept.add(wanted.count())
    return kept.now()


def copy(source: Pointer, out: Pointer, n: Value) -> None:
    with vector_loop(n, source.lanes) as (first, inside):
        (out + first).store_where(inside, (source + first).load_where(inside))
