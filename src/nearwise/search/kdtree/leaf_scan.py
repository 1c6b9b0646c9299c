"""The innermost loop: one leaf against the active queries, a tile of registers at a time.

Points lie across the lanes and each query's coordinates are broadcast. So any few queries make a
tile, and a query pays only for the leaves that it needs itself.
"""

import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from nearwise.search.kdtree.batch import BatchState
from nearwise.search.kdtree.layout import LEAF_SIZE
from nearwise.search.kdtree.storage import leaf_block
from nearwise.search.metrics import TreeMetric
from nearwise.search.simd.control_flow import Var, if_else, loop
from nearwise.search.simd.selection import MINIMA
from nearwise.search.simd.values import TILE_VECTORS, Pointer, Value, constant

# For some slots and a first point: each slot's sums over the axes, `TILE_VECTORS` vectors apiece.
Sums: TypeAlias = Callable[[list[Value], Value], list[Value]]


class LeafScan:
    """Emits one pass over a leaf, on its leading axes or on all."""

    def __init__(self, metric: TreeMetric, batch: BatchState, leaf: Value, leading: Value) -> None:
        tree = batch.tree
        self.metric, self.batch, self.leading = metric, batch, leading
        self.block, self.leaf_sums = leaf_block(tree, leaf), batch.memory.leaf_sums
        self.axes = tree.first_full.where(~leading, 0), tree.n_leading.where(leading, tree.size)
        self.lengths = self.block + (tree.size + ~leading) * LEAF_SIZE
        self.passed = Var(0)

    def run(self, count: Value) -> Value:
        """Keep active the queries that some point may be near, with their sums in `leaf_sums`."""
        if not self.batch.squared:
            heights = [4, 1] if self.metric.accumulators == 1 else [1]
            self._run_tiles(count, heights, self._differences, by_dot=False)
            return self.passed
        with if_else(self.batch.by_dot) as (dots, differences):
            with differences:
                self._run_tiles(count, [4, 1], self._differences, by_dot=False)
            with dots, if_else(self.batch.by_sparse & ~self.leading) as (sparse, dense):
                with sparse:
                    self._run_tiles(count, [2, 1], self._sparse_products, by_dot=True)
                with dense:
                    self._run_tiles(count, [6, 2, 1], self._products, by_dot=True)
        return self.passed

    def _run_tiles(self, count: Value, heights: list[int], sums: Sums, by_dot: bool) -> None:
        done = constant(0)
        for height in heights:
            stop = count - (count - done) % height
            with loop(done, stop, height) as place:
                slots = [self.batch.active[place + step] for step in range(height)]
                for slot, own in zip(slots, self._whole_leaf(slots, sums), strict=True):
                    self._keep_if_near(slot, own, by_dot)
            done = stop

    def _whole_leaf(self, slots: list[Value], sums: Sums) -> list[list[Value]]:
        """Where a tile is narrower than a leaf, its sums wait in the unused part of `leaf_sums`."""
        lanes, places = self.block.lanes, range(len(slots))
        if lanes * TILE_VECTORS == LEAF_SIZE:
            tile = sums(slots, constant(0))
            return [tile[place * TILE_VECTORS :][:TILE_VECTORS] for place in places]
        spare = self.leaf_sums + self.passed * LEAF_SIZE
        with loop(0, LEAF_SIZE, lanes * TILE_VECTORS) as first:
            for number, total in enumerate(sums(slots, first)):
                spare[
                    first + (number // TILE_VECTORS * LEAF_SIZE + number % TILE_VECTORS * lanes)
                ] = total
        return [self._load(spare + place * LEAF_SIZE, LEAF_SIZE // lanes) for place in places]

    def _keep_if_near(self, slot: Value, sums: list[Value], by_dot: bool) -> None:
        """There is no branch: a query that fails is overwritten by the next."""
        batch = self.batch
        for number, total in enumerate(sums):
            self.leaf_sums[self.passed * LEAF_SIZE + number * total.lanes] = total
        best = functools.reduce(Value.max if by_dot else Value.min, sums)
        if by_dot:
            best = best.fma(-2, batch.square[slot - batch.stride * self.leading])
        batch.active[self.passed] = slot
        self.passed.add((best <= batch.point_limit[slot]).to_bits() > 0)

    def _load(self, start: Pointer, vectors: int = TILE_VECTORS) -> list[Value]:
        return [(start + number * start.lanes).load() for number in range(vectors)]

    def _differences(self, slots: list[Value], first: Value) -> list[Value]:
        queries = [self.batch.row(slot) for slot in slots]

        def gaps(axis: Value) -> Iterator[Value]:
            points = self._load(self.block + axis * LEAF_SIZE + first)
            if self.metric.encoding == "mixed":
                points = [values.where(values >= 0, np.nan) for values in points]
            return (values - query[axis] for query in queries for values in points)

        return self.metric.estimate(
            self.axes, gaps, [self.block.full(0)] * TILE_VECTORS * len(slots)
        )

    def _products(self, slots: list[Value], first: Value) -> list[Value]:
        """q.x - |x|^2 / 2, from which the squared distance is one step."""
        queries = [self.batch.row(slot) for slot in slots]
        totals = [list(map(Var, self._load(self.lengths + first))) for _ in slots]
        with loop(*self.axes) as axis:
            points = self._load(self.block + axis * LEAF_SIZE + first)
            for query, own in zip(queries, totals, strict=True):
                _add_products(own, points, query[axis])
        return [total.now() for own in totals for total in own]

    def _sparse_products(self, slots: list[Value], first: Value) -> list[Value]:
        """The same over each query's nonzero coordinates, which are few among 0/1 columns."""
        queries = [self.batch.sparse_row(slot) for slot in slots]
        totals = [list(map(Var, self._load(self.lengths + first))) for _ in slots]
        with loop(0, self.batch.most_nonzeros) as step:
            for (values, offsets), own in zip(queries, totals, strict=True):
                _add_products(own, self._load(self.block + first + offsets[step]), values[step])
        return [total.now() for own in totals for total in own]


def _add_products(totals: list[Var], points: list[Value], factor: Value) -> None:
    for total, values in zip(totals, points, strict=True):
        total.set(values.fma(factor, total))


def collect(batch: BatchState, leaf: Value, passed: Value) -> None:
    """Add to the candidates of each query that passed the points within its limit."""
    size, points = batch.tree.leaf_sizes[leaf], batch.tree.points + leaf * LEAF_SIZE
    factor = constant(-2.0).where(batch.by_dot, 1)
    with loop(0, passed) as place:
        slot, sums = batch.active[place], batch.memory.leaf_sums + place * LEAF_SIZE
        (estimates, candidates), held = batch.candidates_of(slot), batch.held[slot]
        limit, offset = batch.point_limit[slot], batch.square[slot].where(batch.by_dot, 0)
        # Where minima are of no use, all slots share the first, which saves a branch.
        minima = batch.minima_of(slot.where(batch.has_minima, 0))
        least = [(minima + first).load() for first in range(0, MINIMA, batch.lanes)]
        for part, first in enumerate(range(0, LEAF_SIZE, batch.lanes)):
            values = (sums + first).load().fma(factor, offset)
            near = (values <= limit) & (constant(first).arange(batch.lanes) < size)
            (estimates + held).compress_store(near, values)
            (candidates + held).compress_store(near, (points + first).load(batch.lanes))
            held += near.count()
            own = least[part % len(least)]
            least[part % len(least)] = values.min(own).where(near, own)
        for part, own in enumerate(least):
            minima[part * batch.lanes] = own
        batch.note_held(slot, held)
