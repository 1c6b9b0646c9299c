"""The heart of the search: one leaf against the active queries, a tile of registers at a time.

Points lie across the lanes and each query's coordinates are broadcast. So any few queries make a
tile, and a query pays only for the leaves that it needs itself.
"""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nearwise.search.compiling import (
    REGISTERS,
    Fields,
    Pointer,
    Value,
    Variable,
    constant,
    either,
    loop,
    when,
)
from nearwise.search.estimates import estimate
from nearwise.search.groups import Group
from nearwise.search.layouts import LEAF
from nearwise.search.metrics import Gower, Minkowski
from nearwise.search.trees import leaf_block

# A tile is this many vectors of points by up to six queries: three quarters of the registers.
_VECTORS = REGISTERS // 8

# For some slots and a first point: each slot's sums over the axes, `_VECTORS` vectors apiece.
Sums: TypeAlias = Callable[[list[Value], Value], list[Value]]


class Sweep:
    """Emits one pass over a leaf, on its leading axes or on all."""

    def __init__(self, metric: Fields, group: Group, leaf: Value, leading: Value) -> None:
        tree = group.tree
        self.metric, self.group, self.leading = metric, group, leading
        self.block, self.fresh = leaf_block(tree, leaf), group.space.fresh
        self.axes = tree.whole.where(~leading, 0), tree.lead.where(leading, tree.size)
        self.lengths = self.block + (tree.size + ~leading) * LEAF
        self.passed = Variable(0)

    def thin(self, count: Value) -> Value:
        """Keep active the queries that some point may suit, with their sums in `fresh`."""
        if not self.group.squared:
            several_sums = type(self.metric) in (Minkowski, Gower)
            self._run(count, [1] if several_sums else [4, 1], self._differences, by_dot=False)
            return self.passed
        with either(self.group.by_dot) as (dots, differences):
            with differences:
                self._run(count, [4, 1], self._differences, by_dot=False)
            with dots, either(self.group.by_sparse & ~self.leading) as (sparse, dense):
                with sparse:
                    self._run(count, [2, 1], self._sparse_products, by_dot=True)
                with dense:
                    self._run(count, [6, 2, 1], self._products, by_dot=True)
        return self.passed

    def _run(self, count: Value, heights: list[int], sums: Sums, by_dot: bool) -> None:
        done = constant(0)
        for height in heights:
            stop = count - (count - done) % height
            with loop(done, stop, height) as place:
                slots = [self.group.active[place + step] for step in range(height)]
                for slot, own in zip(slots, self._whole_leaf(slots, sums), strict=True):
                    self._judge(slot, own, by_dot)
            done = stop

    def _whole_leaf(self, slots: list[Value], sums: Sums) -> list[list[Value]]:
        """Where a tile is narrower than a leaf, its sums wait in the unused part of `fresh`."""
        lanes, places = self.block.lanes, range(len(slots))
        if lanes * _VECTORS == LEAF:
            tile = sums(slots, constant(0))
            return [tile[place * _VECTORS :][:_VECTORS] for place in places]
        spare = self.fresh + self.passed * LEAF
        with loop(0, LEAF, lanes * _VECTORS) as first:
            for number, total in enumerate(sums(slots, first)):
                spare[first + (number // _VECTORS * LEAF + number % _VECTORS * lanes)] = total
        return [self._load(spare + place * LEAF, LEAF // lanes) for place in places]

    def _judge(self, slot: Value, sums: list[Value], by_dot: bool) -> None:
        """There is no branch: a query that fails is overwritten by the next."""
        group = self.group
        for number, total in enumerate(sums):
            self.fresh[self.passed * LEAF + number * total.lanes] = total
        best = functools.reduce(Value.max if by_dot else Value.min, sums)
        if by_dot:
            best = best.times_plus(-2, group.square[slot - group.stride * self.leading])
        group.active[self.passed] = slot
        self.passed.add((best <= group.point_limit[slot]).bits() > 0)

    def _load(self, start: Pointer, vectors: int = _VECTORS) -> list[Value]:
        return [(start + number * start.lanes).load() for number in range(vectors)]

    def _differences(self, slots: list[Value], first: Value) -> list[Value]:
        queries = [self.group.row(slot) for slot in slots]

        def gaps(axis: Value) -> list[Value]:
            points = self._load(self.block + axis * LEAF + first)
            if type(self.metric) is Gower:
                points = [values.where(values >= 0, np.nan) for values in points]
            return [values - query[axis] for query in queries for values in points]

        return estimate(
            self.metric, self.axes, gaps, [self.block.filled(0)] * _VECTORS * len(slots)
        )

    def _products(self, slots: list[Value], first: Value) -> list[Value]:
        """q.x - |x|^2 / 2, from which the squared distance is one step."""
        queries = [self.group.row(slot) for slot in slots]
        totals = [list(map(Variable, self._load(self.lengths + first))) for _ in slots]
        with loop(*self.axes) as axis:
            points = self._load(self.block + axis * LEAF + first)
            for query, own in zip(queries, totals, strict=True):
                _add_products(own, points, query[axis])
        return [total.now() for own in totals for total in own]

    def _sparse_products(self, slots: list[Value], first: Value) -> list[Value]:
        """The same over each query's nonzero coordinates, which are few among 0/1 columns."""
        queries = [self.group.sparse_row(slot) for slot in slots]
        totals = [list(map(Variable, self._load(self.lengths + first))) for _ in slots]
        with loop(0, self.group.most_nonzeros) as step:
            for (values, offsets), own in zip(queries, totals, strict=True):
                _add_products(own, self._load(self.block + first + offsets[step]), values[step])
        return [total.now() for own in totals for total in own]


def _add_products(totals: list[Variable], points: list[Value], factor: Value) -> None:
    for total, values in zip(totals, points, strict=True):
        total.set(values.times_plus(factor, total))


def collect(group: Group, leaf: Value, passed: Value) -> None:
    """Add to the candidates of each query that passed the points within its limit."""
    size, points = group.tree.leaf_sizes[leaf], group.tree.points + leaf * LEAF
    factor = constant(-2.0).where(group.by_dot, 1)
    with loop(0, passed) as place:
        slot, sums = group.active[place], group.space.fresh + place * LEAF
        (estimates, candidates), held = group.shortlist(slot), group.held[slot]
        limit, offset = group.point_limit[slot], group.square[slot].where(group.by_dot, 0)
        for first in range(0, LEAF, group.lanes):
            values = (sums + first).load().times_plus(factor, offset)
            near = (values <= limit) & (constant(first).counting(group.lanes) < size)
            (estimates + held).store_packed(near, values)
            (candidates + held).store_packed(near, (points + first).load(group.lanes))
            held += near.count()
        group.held[slot] = held
        with when(held >= group.due[slot]):
            group.tighten(slot)
