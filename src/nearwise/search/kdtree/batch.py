"""Queries that go down the tree together: each has a slot, with its limits and candidates."""

from typing import NamedTuple

import numpy as np

from nearwise.search.kdtree.error_bounds import search_radius
from nearwise.search.kdtree.layout import LEAF_SIZE
from nearwise.search.kdtree.projection import SPARSE_COST
from nearwise.search.metrics import TreeMetric
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.routines import copy, dot
from nearwise.search.simd.selection import MINIMA, keep_up_to, select_quickly
from nearwise.search.simd.values import DOUBLE, INT, INT32, Pointer, Value

_VECTOR = 16  # the most lanes that a register has
# What a leaf, and vector code after it, can touch past the candidates held.
OVERRUN = LEAF_SIZE + MINIMA
_NEVER = 2**31 - 1


class BatchMemory(NamedTuple):
    """The memory of a batch. `BatchState` names the rows of the first three arrays."""

    reals: Pointer
    doubles: Pointer
    counters: Pointer
    rows: Pointer  # 2 x slots x coordinates: the queries, then their nonzero coordinates
    offsets: Pointer  # where in a leaf each nonzero coordinate's axis lies
    leaf_sums: Pointer  # a leaf's sums, for each query that may want some of it
    estimates: Pointer  # slots x capacity: the candidates so far
    candidates: Pointer
    stack: Pointer  # a row for each level of the tree: see `Traversal`


def new_memory(tree: Struct, height: Value, slots: Value, capacity: Value) -> BatchMemory:
    real, stride = tree.leaves.element, (slots + 2 * _VECTOR - 1) & -_VECTOR
    reals = scratch(real, tree.n_boxed + 4, stride)
    with loop(0, reals.shape[0] * stride, reals.lanes) as first:  # idle lanes are computed too
        reals[first] = reals.full(0)
    return BatchMemory(
        reals,
        scratch(DOUBLE, 3, stride),
        scratch(INT32, 5, stride),
        scratch(real, 2, slots, tree.size + _VECTOR),
        scratch(INT32, slots, tree.size + _VECTOR),
        scratch(real, slots + 1, LEAF_SIZE),
        scratch(real, slots, capacity),
        scratch(INT32, slots, capacity),
        scratch(INT, height + 2, stride // reals.lanes + 3),
    )


class BatchState:
    """Emits the bookkeeping of a batch, inside the traversal's kernel."""

    def __init__(
        self, metric: TreeMetric, tree: Struct, bounds: Struct, memory: Struct, nearest: Value
    ) -> None:
        self.tree, self.bounds, self.memory, self.nearest = tree, bounds, memory, nearest
        self.squared, self.lanes = metric.squared, memory.reals.lanes
        self.slots, self.capacity = memory.estimates.shape
        self.stride = stride = memory.reals.shape[1]
        reals, doubles, counters = (
            [array + stride * row for row in range(rows)]
            for array, rows in [(memory.reals, 5), (memory.doubles, 3), (memory.counters, 5)]
        )
        # A box or a point beyond its limit is not wanted. `by_axis` is axes x slots.
        self.box_limit, self.point_limit, self.leading_square, self.square, self.by_axis = reals
        # The k-th estimate so far, and what `search_radius` needs with it.
        self.kth, self.length, self.cancellation = doubles
        # Limits are tightened when `held` reaches `tighten_at`. `active` is a list of slots.
        self.start_node, self.held, self.tighten_at, self.nonzeros, self.active = counters
        self.by_dot, self.by_sparse, self.most_nonzeros = Var(False), Var(False), Var(0)

    def row(self, slot: Value) -> Pointer:
        return self.memory.rows + slot * self.memory.rows.shape[2]  # type: ignore[no-any-return]

    def sparse_row(self, slot: Value) -> tuple[Pointer, Pointer]:
        """A query's nonzero coordinates, and their axes' offsets."""
        return self.row(slot + self.slots), self.memory.offsets + slot * self.memory.rows.shape[2]

    def candidates_of(self, slot: Value) -> tuple[Pointer, Pointer]:
        start = slot * self.capacity
        return self.memory.estimates + start, self.memory.candidates + start

    def overflowed(self, slot: Value) -> Value:
        """Whether a query has dropped out, with more candidates than it can hold."""
        return self.tighten_at[slot].equals(_NEVER)  # type: ignore[no-any-return]

    def load_query(self, slot: Value, query: Pointer, start_node: Value, radius: Value) -> None:
        tree = self.tree
        copy(query, self.row(slot), tree.size)
        with loop(0, tree.n_boxed) as axis:
            self.by_axis[axis * self.stride + slot] = query[axis]
        if self.squared:
            full = query + tree.first_full
            self.square[slot] = dot(full, full, tree.size - tree.first_full)
            self.leading_square[slot] = dot(query, query, tree.n_leading)
            self.length[slot] = self.square[slot].call("sqrt")
        else:
            self.length[slot] = _manhattan_length(query, tree.size)
        self.start_node[slot], self.held[slot], self.cancellation[slot] = start_node, 0, 0
        self.tighten_at[slot] = self.nearest.min(self.capacity - OVERRUN)
        self._set_limits(slot, radius)

    def _set_limits(self, slot: Value, kth: Value) -> None:
        cancellation = self.cancellation[slot]
        limit = search_radius(self.bounds, kth, self.length[slot], cancellation, self.squared)
        self.kth[slot], self.box_limit[slot] = kth, limit
        self.point_limit[slot] = limit + cancellation

    def choose_form(self, count: Value) -> None:
        """Dot products take half the work of differences, but cancel where neighbors are close."""
        self.by_dot.set(self.tree.size > 4)
        with loop(0, count) as slot:
            accurate = (self.kth[slot] <= 0) | (self.kth[slot] > self._cancellation(slot) * 50)
            self.by_dot.set(self.by_dot & accurate)
        with when(self.by_dot):
            with loop(0, count) as slot, when(~self.overflowed(slot)):
                self.cancellation[slot] = self._cancellation(slot)
                self._set_limits(slot, self.kth[slot])
            with when(self.tree.size > 16):
                self._list_nonzeros(count)

    def _cancellation(self, slot: Value) -> Value:
        return self.bounds.cancellation * self.length[slot] * self.length[slot]  # type: ignore[no-any-return]

    def _list_nonzeros(self, count: Value) -> None:
        """Lists are padded with zeros to one length, so that the loop over them is predictable."""
        first_full, width = self.tree.first_full, self.tree.size - self.tree.first_full
        self.most_nonzeros.set(0)
        with loop(0, count) as slot:
            (values, offsets), found = self.sparse_row(slot), Var(0)
            with vector_loop(width, self.lanes) as (first, inside):
                own = self.row(slot)[first_full + first, inside]
                nonzero, axes = abs(own) > 0, (first_full + first).arange(self.lanes)
                (values + found).compress_store(nonzero, own)
                (offsets + found).compress_store(nonzero, axes * LEAF_SIZE)
                found.add(nonzero.count())
            self.nonzeros[slot] = found
            self.most_nonzeros.set(found.max(self.most_nonzeros))
        self.by_sparse.set(self.most_nonzeros.to(DOUBLE) * SPARSE_COST < width)
        with (
            when(self.by_sparse),
            loop(0, count) as slot,
            loop(self.nonzeros[slot], self.most_nonzeros, self.lanes) as first,
        ):
            for padded in self.sparse_row(slot):
                padded[first] = padded.full(0, self.lanes)

    def tighten(self, slot: Value) -> None:
        """Shrink a query's limits to its k-th candidate, and drop the candidates outside them."""
        (estimates, candidates), capacity = self.candidates_of(slot), self.capacity - OVERRUN
        with when((held := self.held[slot]) >= self.nearest):
            self._set_limits(slot, self.kth[slot].min(self._kth_bound(estimates, held)))
            self.held[slot] = keep_up_to(estimates, candidates, held, self.point_limit[slot])
        held = self.held[slot]
        self.tighten_at[slot] = (held + held // 2 + 1).min(capacity)
        with when(held > capacity - capacity // 8):
            self.tighten_at[slot] = _NEVER
            self.box_limit[slot] = self.point_limit[slot] = -np.inf

    def _kth_bound(self, estimates: Pointer, held: Value) -> Value:
        k, spare = self.nearest, self.memory.leaf_sums + self.slots * LEAF_SIZE
        return select_quickly(estimates, held, k, k + k // 8, spare, rough=held <= 4 * MINIMA)


def _manhattan_length(query: Pointer, size: Value) -> Value:
    """The Manhattan length, which no other Minkowski length exceeds. A missing value adds 0."""
    total = Var(query.full(0))
    with vector_loop(size, query.lanes) as (first, inside):
        total.add(abs(query[first, inside]).max(0))
    return total.reduce(Value.__add__)
