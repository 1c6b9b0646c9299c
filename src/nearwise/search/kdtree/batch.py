"""Queries that go down the tree together: each has a slot, with its limits and candidates.

A query's limits follow its k-th nearest estimate so far. To select that from its candidates is a
long chain of steps that each wait for the last. So where k is small, a query also keeps the least
estimate at each of MINIMA places in a leaf. The k-th of those is nearly as good a bound, and a
sorting network finds it for a whole group of slots in the time that one selection takes.
"""

from typing import NamedTuple

import numpy as np

from nearwise.search.kdtree.error_bounds import search_radius
from nearwise.search.kdtree.layout import LEAF_SIZE
from nearwise.search.kdtree.projection import SPARSE_COST
from nearwise.search.metrics import TreeMetric
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.networks import HALF, kth_of_each
from nearwise.search.simd.routines import copy, dot
from nearwise.search.simd.selection import MINIMA, keep_up_to, select_near
from nearwise.search.simd.values import DOUBLE, INT, INT32, Pointer, Value, constant

MOST_SLOTS = 256  # queries that share each leaf while it is in cache; at most 64 groups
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
    minima: Pointer  # slots x MINIMA, and then room to sort those of one group
    stack: Pointer  # a row for each level of the tree: see `Traversal`


def new_memory(tree: Struct, height: Value, slots: Value, capacity: Value) -> BatchMemory:
    real, stride = tree.leaves.element, (slots + 2 * _VECTOR - 1) & -_VECTOR
    reals = scratch(real, tree.n_boxed + 4, stride)
    doubles = scratch(DOUBLE, 3, stride)
    for table in reals, doubles:  # idle lanes are computed too
        with loop(0, table.shape[0] * stride, table.lanes) as first:
            table[first] = table.full(0)
    return BatchMemory(
        reals,
        doubles,
        scratch(INT32, 6, stride),
        scratch(real, 2, slots, tree.size + _VECTOR),
        scratch(INT32, slots, tree.size + _VECTOR),
        scratch(real, slots, LEAF_SIZE),
        scratch(real, slots, capacity),
        scratch(INT32, slots, capacity),
        scratch(real, stride + _VECTOR, MINIMA),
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
            for array, rows in [(memory.reals, 5), (memory.doubles, 3), (memory.counters, 6)]
        )
        # A box or a point beyond its limit is not wanted. `by_axis` is axes x slots.
        self.box_limit, self.point_limit, self.leading_square, self.square, self.by_axis = reals
        # The k-th estimate so far, and what `search_radius` needs with it.
        self.kth, self.length, self.cancellation = doubles
        # Limits are tightened when `held` reaches `tighten_at`. `active` is a list of slots.
        self.start_node, self.held, self.tighten_at, self.nonzeros, self.active = counters[:5]
        # A group of slots is stale once some `held` reaches `stale_at`. `stale` has a bit for each.
        self.has_minima, self.stale_at, self.stale = nearest <= HALF, counters[5], Var(0)
        self.group = max(self.lanes, MOST_SLOTS // 64)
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

    def minima_of(self, slot: Value) -> Pointer:
        return self.memory.minima + slot * MINIMA  # type: ignore[no-any-return]

    def load_query(self, slot: Value, query: Pointer, start_node: Value) -> None:
        tree = self.tree
        copy(query, self.row(slot), tree.size)
        with loop(0, tree.n_boxed) as axis:
            self.by_axis[axis * self.stride + slot] = query[axis]
        if self.squared:
            full = query + tree.first_full
            self.square[slot] = dot(full, full, tree.size - tree.first_full)
            with when(tree.n_leading > 0):
                self.leading_square[slot] = dot(query, query, tree.n_leading)
        else:
            self.length[slot] = _manhattan_length(query, tree.size)
        self.start_node[slot] = start_node

    def begin(self, count: Value, radius: Value) -> None:
        """For the queries that have been loaded."""
        most = self.capacity - OVERRUN
        with loop(0, count, self.group) as first:
            if self.squared:
                self.length[first] = self._of(self.square, first).call("sqrt")
            for row, value in [
                (self.held, 0),
                (self.cancellation, 0),
                (self.tighten_at, most.where(self.has_minima, self.nearest.min(most))),
                (self.stale_at, self.nearest.where(self.has_minima, _NEVER)),
                (self.kth, radius),
            ]:
                row[first] = row.full(value, self.group)
            self._set_limits(first)
            with when(self.has_minima), loop(first, first + self.group) as slot:
                self.minima_of(slot)[0] = self.memory.minima.full(np.inf, MINIMA)

    def _of(self, row: Pointer, first: Value) -> Value:
        """The values of a group of slots."""
        return (row + first).load(self.group)

    def _set_limits(self, first: Value, whole_group: bool = True) -> None:
        """From `kth`."""
        kth, length, cancellation, tighten_at = (
            self._of(row, first) if whole_group else row[first]
            for row in (self.kth, self.length, self.cancellation, self.tighten_at)
        )
        limit = search_radius(self.bounds, kth, length, cancellation, self.squared)
        limit = limit.where(tighten_at < _NEVER, -np.inf)
        self.box_limit[first], self.point_limit[first] = limit, limit + cancellation

    def choose_form(self, count: Value) -> None:
        """Dot products take half the work of differences, but cancel where neighbors are close."""
        self.by_dot.set(self.tree.size > 4)
        with when(self.by_dot), vector_loop(count, self.group) as (first, inside):
            kth = self._of(self.kth, first)
            accurate = (kth <= 0) | (kth > self._cancellation(first) * 50)
            self.by_dot.set(self.by_dot & (inside & ~accurate).to_bits().equals(0))
        with when(self.by_dot):
            with loop(0, count, self.group) as first:
                self.cancellation[first] = self._cancellation(first)
                self._set_limits(first)
            with when(self.tree.size > 16):
                self._list_nonzeros(count)

    def _cancellation(self, first: Value) -> Value:
        length = self._of(self.length, first)
        return length * length * self.bounds.cancellation  # type: ignore[no-any-return]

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

    def note_held(self, slot: Value, held: Value) -> None:
        """After a query has gained candidates."""
        self.held[slot] = held
        is_stale = (held >= self.stale_at[slot]).to(INT)
        self.stale.set(self.stale | is_stale << (slot >> (self.group.bit_length() - 1)))
        with when(held >= self.tighten_at[slot]):
            self.tighten(slot)

    def mark_all_stale(self, count: Value) -> None:
        groups = (count + self.group - 1) // self.group
        self.stale.set((constant(-1) >> (constant(64) - groups)).where(self.has_minima, 0))

    def tighten_stale(self) -> None:
        """Shrink the limits of the stale groups to their k-th minima."""
        with while_loop(lambda: ~self.stale.equals(0)):
            first = self.stale.lowest_bit() * self.group
            self.stale.set(self.stale & (self.stale - 1))
            spare = self.minima_of(self.stride)
            kth = kth_of_each(self.minima_of(first), self.nearest, self.group, spare)
            self.kth[first] = self._of(self.kth, first).min(kth)
            self._set_limits(first)
            self.stale_at[first] = self._of(self.held, first) + (self.nearest // 3 + 1)

    def drop_distant(self, slot: Value) -> None:
        held = keep_up_to(*self.candidates_of(slot), self.held[slot], self.point_limit[slot])
        self.held[slot] = held

    def tighten(self, slot: Value) -> None:
        """Shrink a query's limits to its k-th candidate, and drop the candidates outside them."""
        k, capacity = self.nearest, self.capacity - OVERRUN
        with when((held := self.held[slot]) >= k):
            kth = select_near(self.candidates_of(slot)[0], held, k, k + k // 4 + 2)
            self.kth[slot] = self.kth[slot].min(kth)
            self._set_limits(slot, whole_group=False)
            self.drop_distant(slot)
        held = self.held[slot]
        self.tighten_at[slot] = capacity.where(self.has_minima, (held * 2 + 1).min(capacity))
        self.stale_at[slot] = held.where(self.has_minima, _NEVER)
        with when(held > capacity - capacity // 8):
            self.tighten_at[slot] = _NEVER
            self.box_limit[slot] = self.point_limit[slot] = -np.inf


def _manhattan_length(query: Pointer, size: Value) -> Value:
    """The Manhattan length, which no other Minkowski length exceeds. A missing value adds 0."""
    total = Var(query.full(0))
    with vector_loop(size, query.lanes) as (first, inside):
        total.add(abs(query[first, inside]).max(0))
    return total.reduce(Value.__add__)
