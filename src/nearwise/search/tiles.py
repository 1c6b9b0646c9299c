"""The vector code at the heart of the search: a box against many queries, a leaf against a few."""

import functools

import numpy as np
from numba import types

from nearwise.search.estimates import Axes, estimate
from nearwise.search.groups import ACTIVE, BOX_LIMIT, HELD, HOME, LEAD_SQUARE, POINT_LIMIT, SQUARE
from nearwise.search.layouts import LEAF
from nearwise.search.metrics import Cosine, Euclidean, Gower, Minkowski
from nearwise.search.vectors import (
    INT,
    INT32,
    REGISTERS,
    Value,
    Variable,
    either,
    emitted,
    loop,
)

# A tile's running sums take half the registers: this many vectors of points, by four queries.
_VECTORS = REGISTERS // 8
_QUERIES = 4


def _row(group: Value, name: str, row: int) -> Value:
    return group.field(name) + group.field("stride") * row


@emitted(types.int64)
def enter_box(
    metric: Value, tree: Value, group: Value, node: Value, axes: Value, before: Value, after: Value
) -> Value:
    """Of the queries that reached a node's parent, note those within reach of its box.

    `before` and `after` hold a count, then entries: a vector's first slot << 32 | a bit per lane.
    """
    across, boxed = group.field("across"), tree.field("boxed")
    box, lanes = tree.field("boxes") + node * 2 * boxed, across.register_lanes
    kept, queries = Variable(node.like(0)), Variable(node.like(0))
    with loop(0, before[0]) as place:
        entry = before[place + 1]
        first = entry >> 32

        def gaps(axis: Value) -> list[Value]:
            values = (across + axis * group.field("stride") + first).load(lanes)
            gap = values - values.max(box[axis]).min(box[boxed + axis])
            if metric.kind.instance_class is Gower:  # a point's missing value may match anything
                gap = gap.where(values.like(box[axis]) > -0.5, 0)
            return [gap]

        [apart] = estimate(metric, (node.like(0), axes), gaps, [across.filled(0)])
        near = apart.where(axes > 0, 0) <= (_row(group, "limits", BOX_LIMIT) + first).load(lanes)
        at_home = (_row(group, "tallies", HOME) + first).load(lanes).equals(node)
        reached = (near & ~at_home).bits() & entry
        (after + kept.value + 1).store((first << 32) | reached)
        kept.value += (reached > 0).to(INT)
        queries.value += reached.call("ctpop")
    after.store(kept.value)
    return queries.value


@emitted()
def list_active(group: Value, entries: Value) -> None:
    """Turn the entries that `enter_box` left into a list of slots."""
    lanes, listed = group.field("across").register_lanes, Variable(entries[0].like(0))
    with loop(0, entries[0]) as place:
        entry = entries[place + 1]
        reached, slots = entry.as_flags(lanes), (entry >> 32).to(INT32).lane_numbers(lanes)
        (_row(group, "tallies", ACTIVE) + listed.value).store_packed(reached, slots)
        listed.value += reached.count()


class _Sweep:
    """Emits the estimates from one leaf to the active queries, a tile at a time."""

    def __init__(
        self, metric: Value, tree: Value, group: Value, rows: Value, leaf: Value, leading: Value
    ) -> None:
        size = tree.field("size")
        self.metric, self.group, self.rows, self.size = metric, group, rows, size
        self.block = tree.field("leaves") + leaf * (size + 2) * LEAF
        self.axes: Axes = (
            size.like(0).where(leading, tree.field("whole")),
            tree.field("lead").where(leading, size),
        )
        self.lengths = self.block + size.where(leading, size + 1) * LEAF
        self.squares = _row(group, "limits", LEAD_SQUARE).where(
            leading, _row(group, "limits", SQUARE)
        )
        self.active, self.passed = _row(group, "tallies", ACTIVE), Variable(size.like(0))
        self.lanes = self.block.register_lanes

    def run(self, count: Value, by_dot: bool) -> None:
        lean = self.metric.kind.instance_class not in (Minkowski, Gower)  # one register a sum
        done = count.like(0)
        for height in ((4, 2, 1) if by_dot else (_QUERIES, 1)) if lean else (1,):
            stop = done + (count - done) / height * height
            with loop(done, stop, height) as place:
                self._tile([self.active[place + step].to(INT) for step in range(height)], by_dot)
            done = stop

    def _tile(self, slots: list[Value], by_dot: bool) -> None:
        """Keep in `active` the queries that any point may suit, with their sums in `fresh`."""
        fresh = self.group.field("fresh")
        queries = [self.rows + slot * self.size for slot in slots]
        span = self.lanes * _VECTORS
        if span == LEAF:
            sums = self._sums(queries, self.size.like(0), by_dot)
        else:
            spare = fresh + self.passed.value * LEAF
            with loop(0, self.size.like(LEAF), span) as first:
                for step, own in enumerate(self._sums(queries, first, by_dot)):
                    for vector, total in enumerate(own):
                        (spare + step * LEAF + first + vector * self.lanes).store(total)
            sums = [
                self._load(spare + step * LEAF, LEAF // self.lanes) for step in range(len(slots))
            ]
        for slot, own in zip(slots, sums, strict=True):
            for vector, total in enumerate(own):
                (fresh + self.passed.value * LEAF + vector * self.lanes).store(total)
            best = functools.reduce(Value.max if by_dot else Value.min, own)
            best = best.times_plus(-2, self.squares[slot]) if by_dot else best
            near = best <= _row(self.group, "limits", POINT_LIMIT)[slot]
            (self.active + self.passed.value).store(slot)
            self.passed.value += (near.bits() > 0).to(INT)

    def _load(self, start: Value, vectors: int = _VECTORS) -> list[Value]:
        return [(start + vector * self.lanes).load(self.lanes) for vector in range(vectors)]

    def _sums(self, queries: list[Value], first: Value, by_dot: bool) -> list[list[Value]]:
        def points(axis: Value) -> list[Value]:
            loaded = self._load(self.block + axis * LEAF + first)
            if self.metric.kind.instance_class is Gower:
                return [values.where(values > -0.5, np.nan) for values in loaded]
            return loaded

        def gaps(axis: Value) -> list[Value]:
            loaded = points(axis)
            return [values - query[axis] for query in queries for values in loaded]

        if by_dot:
            totals = [Variable(each) for each in self._load(self.lengths + first) * len(queries)]
            with loop(*self.axes) as axis:
                loaded = points(axis)
                pairs = ((values, query[axis]) for query in queries for values in loaded)
                for total, (values, factor) in zip(totals, pairs, strict=True):
                    total.value = values.times_plus(factor, total.value)
            sums = [total.value for total in totals]
        else:
            zeros = [self.block.filled(0)] * (_VECTORS * len(queries))
            sums = estimate(self.metric, self.axes, gaps, zeros)
        return [sums[start : start + _VECTORS] for start in range(0, len(sums), _VECTORS)]


@emitted(types.int64)
def sweep(
    metric: Value,
    tree: Value,
    group: Value,
    rows: Value,
    leaf: Value,
    count: Value,
    leading: Value,
    by_dot: Value,
) -> Value:
    """Thin the first `count` active queries to those that may want a point of the leaf."""
    emitter = _Sweep(metric, tree, group, rows, leaf, leading)
    if metric.kind.instance_class in (Euclidean, Cosine):
        with either(by_dot) as (dots, differences):
            with dots:
                emitter.run(count, by_dot=True)
            with differences:
                emitter.run(count, by_dot=False)
    else:
        emitter.run(count, by_dot=False)
    return emitter.passed.value


@emitted(types.int64)
def collect(tree: Value, group: Value, leaf: Value, place: Value, by_dot: Value) -> Value:
    """Add to an active query's candidates the points that `sweep` found within its limit."""
    slot, fresh = _row(group, "tallies", ACTIVE)[place].to(INT), group.field("fresh") + place * LEAF
    limit, square = _row(group, "limits", POINT_LIMIT)[slot], _row(group, "limits", SQUARE)[slot]
    factor, offset = limit.like(-2).where(by_dot, 1), square.where(by_dot, 0)
    held, lanes = _row(group, "tallies", HELD)[slot].to(INT), fresh.register_lanes
    size, start = tree.field("leaf_sizes")[leaf].to(INT32), slot * group.field("room")
    for first in range(0, LEAF, lanes):
        estimates = (fresh + first).load(lanes).times_plus(factor, offset)
        near = (estimates <= limit) & (size.like(first).lane_numbers(lanes) < size)
        points = (tree.field("points") + leaf * LEAF + first).load(lanes)
        (group.field("estimates") + start + held).store_packed(near, estimates)
        (group.field("candidates") + start + held).store_packed(near, points)
        held += near.count()
    (_row(group, "tallies", HELD) + slot).store(held)
    return held
