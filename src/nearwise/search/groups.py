"""A group of queries that walk the tree together: each has a slot, with limits and candidates."""

from typing import NamedTuple

import numpy as np

from nearwise.search.axes import dot
from nearwise.search.compiling import (
    DOUBLE,
    INT,
    INT32,
    Fields,
    Pointer,
    Value,
    Variable,
    loop,
    scratch,
    vector_loop,
    when,
)
from nearwise.search.frames import SPARSE_COST
from nearwise.search.layouts import LEAF
from nearwise.search.margins import reach
from nearwise.search.metrics import is_squared
from nearwise.search.selection import FOLD, copy, keep_up_to, select_quickly

_VECTOR = 16  # the most lanes that a register has
SPILL = LEAF + FOLD  # what a leaf, and vector code after it, can touch past the candidates held
_NEVER = 2**31 - 1


class Workspace(NamedTuple):
    """The memory of a group. `Group` names the rows of the first three arrays."""

    reals: Pointer
    bounds: Pointer
    tallies: Pointer
    rows: Pointer  # 2 x slots x coordinates: the queries, then their nonzero coordinates
    offsets: Pointer  # where in a leaf each nonzero coordinate's axis lies
    fresh: Pointer  # a leaf's sums, for each query that may want some of it
    estimates: Pointer  # slots x room: the candidates so far
    candidates: Pointer
    trail: Pointer  # a row for each level of the walk: see `Walk`


def new_workspace(tree: Fields, height: Value, slots: Value, room: Value) -> Workspace:
    real, stride = tree.leaves.element, (slots + 2 * _VECTOR - 1) & -_VECTOR
    reals = scratch(real, tree.boxed + 4, stride)
    with loop(0, reals.shape[0] * stride, reals.lanes) as first:  # idle lanes are computed too
        reals[first] = reals.filled(0)
    return Workspace(
        reals,
        scratch(DOUBLE, 3, stride),
        scratch(INT32, 5, stride),
        scratch(real, 2, slots, tree.size + _VECTOR),
        scratch(INT32, slots, tree.size + _VECTOR),
        scratch(real, slots + 1, LEAF),
        scratch(real, slots, room),
        scratch(INT32, slots, room),
        scratch(INT, height + 2, stride // reals.lanes + 3),
    )


class Group:
    """Emits the bookkeeping of a group, inside the walk's kernel."""

    def __init__(
        self, metric: Fields, tree: Fields, margins: Fields, space: Fields, nearest: Value
    ) -> None:
        self.tree, self.margins, self.space, self.nearest = tree, margins, space, nearest
        self.squared, self.lanes = is_squared(metric), space.reals.lanes
        self.slots, self.room = space.estimates.shape
        self.stride = stride = space.reals.shape[1]
        reals, bounds, tallies = (
            [array + stride * row for row in range(rows)]
            for array, rows in [(space.reals, 5), (space.bounds, 3), (space.tallies, 5)]
        )
        # A box or a point beyond its limit is not wanted. `across` is axes x slots.
        self.box_limit, self.point_limit, self.lead_square, self.square, self.across = reals
        # The k-th estimate so far, and what `reach` needs with it.
        self.kth, self.length, self.blur = bounds
        # Limits are tightened when `held` reaches `due`. `active` is a list of slots.
        self.home, self.held, self.due, self.nonzeros, self.active = tallies
        self.by_dot, self.by_sparse, self.most_nonzeros = (
            Variable(False),
            Variable(False),
            Variable(0),
        )

    def row(self, slot: Value) -> Pointer:
        return self.space.rows + slot * self.space.rows.shape[2]  # type: ignore[no-any-return]

    def sparse_row(self, slot: Value) -> tuple[Pointer, Pointer]:
        """A query's nonzero coordinates, and their axes' offsets."""
        return self.row(slot + self.slots), self.space.offsets + slot * self.space.rows.shape[2]

    def shortlist(self, slot: Value) -> tuple[Pointer, Pointer]:
        return self.space.estimates + slot * self.room, self.space.candidates + slot * self.room

    def is_full(self, slot: Value) -> Value:
        """Whether a query has left the walk, for want of room."""
        return self.due[slot].equals(_NEVER)  # type: ignore[no-any-return]

    def seat(self, slot: Value, query: Pointer, home: Value, radius: Value) -> None:
        tree = self.tree
        copy(query, self.row(slot), tree.size)
        with loop(0, tree.boxed) as axis:
            self.across[axis * self.stride + slot] = query[axis]
        if self.squared:
            self.square[slot] = dot(query + tree.whole, query + tree.whole, tree.size - tree.whole)
            self.lead_square[slot] = dot(query, query, tree.lead)
        self.length[slot] = (
            self.square[slot].call("sqrt") if self.squared else _total_size(query, tree.size)
        )
        self.home[slot], self.held[slot], self.blur[slot] = home, 0, 0
        self.due[slot] = self.nearest.min(self.room - SPILL)
        self._set_limits(slot, radius)

    def _set_limits(self, slot: Value, kth: Value) -> None:
        limit = reach(self.margins, kth, self.length[slot], self.blur[slot], self.squared)
        self.kth[slot], self.box_limit[slot] = kth, limit
        self.point_limit[slot] = limit + self.blur[slot]

    def choose_form(self, count: Value) -> None:
        """Dot products take half the work of differences, but cancel where neighbors are close."""
        self.by_dot.set(self.tree.size > 4)
        with loop(0, count) as slot:
            sharp = (self.kth[slot] <= 0) | (self.kth[slot] > self._blur_of(slot) * 50)
            self.by_dot.set(self.by_dot & sharp)
        with when(self.by_dot):
            with loop(0, count) as slot, when(~self.is_full(slot)):
                self.blur[slot] = self._blur_of(slot)
                self._set_limits(slot, self.kth[slot])
            with when(self.tree.size > 16):
                self._list_nonzeros(count)

    def _blur_of(self, slot: Value) -> Value:
        return self.margins.blur * self.length[slot] * self.length[slot]  # type: ignore[no-any-return]

    def _list_nonzeros(self, count: Value) -> None:
        """Lists are padded with zeros to one length, so that the loop over them is predictable."""
        whole, width = self.tree.whole, self.tree.size - self.tree.whole
        self.most_nonzeros.set(0)
        with loop(0, count) as slot:
            (values, offsets), found = self.sparse_row(slot), Variable(0)
            with vector_loop(width, self.lanes) as (first, inside):
                own = (self.row(slot) + whole + first).load_where(inside)
                nonzero = abs(own) > 0
                (values + found).store_packed(nonzero, own)
                (offsets + found).store_packed(nonzero, (whole + first).counting(self.lanes) * LEAF)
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
                padded[first] = padded.filled(0, self.lanes)

    def tighten(self, slot: Value) -> None:
        """Draw a query's limits in to its k-th candidate, and drop the candidates outside them."""
        (estimates, candidates), room = self.shortlist(slot), self.room - SPILL
        with when(self.held[slot] >= self.nearest):
            self._set_limits(slot, self.kth[slot].min(self._kth_bound(estimates, self.held[slot])))
            self.held[slot] = keep_up_to(
                estimates, candidates, self.held[slot], self.point_limit[slot]
            )
        held = self.held[slot]
        self.due[slot] = (held + held // 2 + 1).min(room)
        with when(held > room - room // 8):
            self.due[slot], self.box_limit[slot], self.point_limit[slot] = _NEVER, -np.inf, -np.inf

    def _kth_bound(self, estimates: Pointer, held: Value) -> Value:
        k, spare = self.nearest, self.space.fresh + self.slots * LEAF
        return select_quickly(estimates, held, k, k + k // 8, spare, rough=held <= 4 * FOLD)


def _total_size(query: Pointer, size: Value) -> Value:
    """The Manhattan length, which no other Minkowski length exceeds. A missing value adds 0."""
    total = Variable(query.filled(0))
    with vector_loop(size, query.lanes) as (first, inside):
        total.add(abs((query + first).load_where(inside)).max(0))
    return total.reduce(Value.__add__)
