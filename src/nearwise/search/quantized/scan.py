"""Every block of points against a batch of queries, a tile of registers at a time.

A point's *key* ranks it as its distance does: half its squared length (0 for inner products) less
its product with the query. The bytes give each key a low and a high bound. A query keeps the points
whose low bounds lie within its limit, which the k-th high bound sets, and measures them at the end.
"""

import functools

import numpy as np

from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.base import PointReader
from nearwise.search.quantized.rounding import (
    BLOCK,
    ERROR,
    HALF_SQUARE,
    LANES,
    LENGTH,
    ROUNDING,
    SCALE,
    TERMS,
    Rounder,
)
from nearwise.search.ranking import drop_distant, new_buffers, rank
from nearwise.search.simd.byte_products import STORED_OFFSET, add_byte_products
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import Struct, dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import dot
from nearwise.search.simd.selection import MINIMA, select, select_quickly, take_between
from nearwise.search.simd.values import DOUBLE, INT32, SINGLE, Pointer, Value, constant

TILE = 6  # queries
_OVERRUN = BLOCK + MINIMA  # what a block, and vector code after it, can touch past the capacity
_LOWEST = float(np.finfo(np.float32).min)


@dispatch_by(lambda metric, points: (type(metric), points.dtype))
@vector_kernel
def screen_batch(
    metric: TreeMetric,
    points: Pointer,
    rounded: Struct,
    queries: Pointer,
    cutoff: Struct,
    capacity: Value,
    budget: Value,
    lengths: Pointer,
    out_points: Pointer,
    out_distances: Pointer,
) -> Value:
    """Answer the queries into lists, end to end, and say how many entries those took.

    A query gives up, with a length of -1, if it is out of range, if its ties fill half the
    capacity or the room for lists, or once it has measured more points than its budget.
    """
    buffers = new_buffers(out_points, out_distances, capacity + _OVERRUN)
    batch = _Batch(PointReader(metric, points), rounded, queries, cutoff.k, capacity, buffers)
    block, filled = Var(0), Var(0)
    with loop(0, batch.count) as slot:
        batch.load_query(slot, budget)
    with while_loop(lambda: (block < rounded.codes.shape[0]) & (batch.remaining > 0)):
        batch.scan_block(block.now())
        block.add(1)
    with loop(0, batch.count) as slot:
        lengths[slot] = -1
        with when(batch.budget[slot] >= 0):
            held = batch.measure(slot)
            with when(filled + held <= out_points.shape[0]):
                lengths[slot] = rank(buffers, filled, held, cutoff)
                filled.add(lengths[slot])
    return filled


class _Batch:
    """Emits the search. Each query has a slot, with its terms, its limit and its candidates."""

    def __init__(
        self,
        reader: PointReader,
        rounded: Struct,
        queries: Pointer,
        k: Value,
        capacity: Value,
        buffers: Struct,
    ) -> None:
        self.reader, self.rounded, self.queries, self.buffers = reader, rounded, queries, buffers
        self.metric, self.rounder, self.k = reader.metric, Rounder(rounded), k
        self.count = count = queries.shape[0]
        self.capacity, self.stride = capacity, capacity + _OVERRUN
        self.remaining, self.passed = Var(count), Var(0)
        self.codes = scratch(INT32, count, self.rounder.groups)
        # Negated, so that a low bound is a sum of products with a point's terms.
        self.scale, self.error, self.length, self.limit = _rows(SINGLE, 4, count)
        # A key plus the offset is a `screen_key`. The slack covers ties and float64's rounding.
        self.offset, self.slack = _rows(DOUBLE, 2, count)
        self.first_sum, self.held, self.tighten_at, self.budget = _rows(INT32, 4, count)
        self.lows, self.highs = _rows(SINGLE, 2, count * self.stride)
        self.candidates = scratch(INT32, count, self.stride)
        # The slots that a block may have candidates for, and their sums with it.
        self.active, self.sums = scratch(INT32, count + 1), scratch(INT32, count + 1, BLOCK)
        self.spare, self.margins = scratch(SINGLE, MINIMA), scratch(SINGLE, BLOCK)
        # The most that any query's length and error are, in units of its scale.
        self.most_length, self.most_error = Var(0.0), Var(0.0)

    def _query(self, slot: Value) -> Pointer:
        return self.queries + slot * self.queries.shape[1]

    def _lists(self, slot: Value) -> list[Pointer]:
        return [each + slot * self.stride for each in (self.lows, self.highs, self.candidates)]

    def load_query(self, slot: Value, budget: Value) -> None:
        query, by_gaps = self._query(slot), self.metric.screened_by == "gaps"
        row = self.rounder.round(query, self.codes + slot * self.rounder.groups, 0, by_gaps)
        self.scale[slot], self.length[slot] = row.scale * -1, row.length * -(1 + ROUNDING)
        self.error[slot] = (row.error + row.length * ROUNDING) * -1
        for most, term in (self.most_length, self.length), (self.most_error, self.error):
            most.set((term[slot].to(DOUBLE) / row.scale * -(1 + ROUNDING)).max(most))
        if by_gaps:
            self.offset[slot], self.slack[slot] = row.square * 0.5, row.square * ROUNDING
        else:
            center, width, unit = self.rounded.center, self.rounder.width, self.rounded.unit
            self.offset[slot] = dot(query, center, width) * unit * -1
            underflow = self.metric.screen_key(constant(1e-300), query, unit)
            self.slack[slot] = dot(center, center, width).call("sqrt") * unit * ROUNDING + underflow
        self.first_sum[slot], self.limit[slot] = row.total * -STORED_OFFSET, np.inf
        self.held[slot], self.tighten_at[slot], self.budget[slot] = 0, self.k, budget
        with when(~(row.in_range & (self.slack[slot] < np.inf))):
            self._give_up(slot)

    def _give_up(self, slot: Value) -> None:
        self.budget[slot], self.limit[slot] = -1, np.nan  # no bound passes a comparison with NaN
        self.remaining.add(-1)

    def scan_block(self, block: Value) -> None:
        codes = self.rounded.codes + block * self.rounded.codes.shape[1] * BLOCK
        terms, done = self.rounded.terms + block * TERMS * BLOCK, constant(0)
        self.passed.set(0)
        for part in range(0, BLOCK, LANES):
            errors, lengths = ((terms + row * BLOCK + part).load() for row in (ERROR, LENGTH))
            self.margins[part] = errors.fma(self.most_length, lengths * self.most_error)
        for height in TILE, 2, 1:
            stop = self.count - (self.count - done) % height
            with loop(done, stop, height) as first:
                slots = [first + step for step in range(height)]
                for slot, sums in zip(slots, self._products(codes, slots), strict=True):
                    self._keep_if_near(slot, sums, terms)
            done = stop
        with loop(0, self.passed) as place:
            self._collect(self.active[place], self.sums + place * BLOCK, terms, block * BLOCK)

    def _products(self, codes: Pointer, slots: list[Value]) -> list[list[Var]]:
        groups, starts = self.rounded.codes.shape[1] - 1, range(0, BLOCK, LANES)
        sums = [[Var(codes.full(self.first_sum[slot])) for _ in starts] for slot in slots]
        queries = [self.codes + slot * self.rounder.groups for slot in slots]
        # The first tiles each fetch a part of the next block.
        ahead = (
            codes + (groups + 1) * BLOCK + (slots[0] // TILE).min(len(starts) - 1) * groups * LANES
        )
        with loop(0, groups) as group:
            (ahead + group * LANES).prefetch()
            stored = [(codes + group * BLOCK + start).load() for start in starts]
            for query, own in zip(queries, sums, strict=True):
                four = codes.full(query[group])
                for total, vector in zip(own, stored, strict=True):
                    total.set(add_byte_products(total, vector, four))
        return sums

    def _low(self, slot: Value, sums: Value, terms: Pointer) -> Value:
        def term(row: int) -> Value:
            return (terms + row * BLOCK).load()

        margin = term(ERROR).fma(self.length[slot], term(HALF_SQUARE))
        margin = term(LENGTH).fma(self.error[slot], margin)
        return (sums.to(SINGLE) * term(SCALE)).fma(self.scale[slot], margin)

    def _high(self, slot: Value, sums: Value, terms: Pointer) -> Value:
        def term(row: int) -> Value:
            return (terms + row * BLOCK).load()

        margin = term(HALF_SQUARE) * (1 + 4 * ROUNDING) - term(ERROR) * self.length[slot]
        margin -= term(LENGTH) * self.error[slot]
        return (sums.to(SINGLE) * term(SCALE)).fma(self.scale[slot], margin)

    def _keep_if_near(self, slot: Value, sums: list[Var], terms: Pointer) -> None:
        """By a looser low bound, whose margins the batch shares. There is no branch."""
        lows, scale = [], self.scale[slot]
        for first, own in zip(range(0, BLOCK, LANES), sums, strict=True):
            scales, halves = ((terms + row * BLOCK + first).load() for row in (SCALE, HALF_SQUARE))
            products = own.to(SINGLE).fma(scales, (self.margins + first).load())
            lows.append(products.fma(scale, halves))
            self.sums[self.passed * BLOCK + first] = own
        self.active[self.passed] = slot
        self.passed.add((functools.reduce(Value.min, lows) <= self.limit[slot]).to_bits() > 0)

    def _collect(self, slot: Value, sums: Pointer, terms: Pointer, first_point: Value) -> None:
        held, in_block = (
            Var(self.held[slot]),
            (self.reader.points.shape[0] - first_point).min(BLOCK),
        )
        with vector_loop(in_block, LANES) as (first, inside):
            own = slot, (sums + first).load(), terms + first
            low = self._low(*own).max(_LOWEST)  # `take_between` would skip minus infinity
            near = inside & (low <= self.limit[slot])
            new = low, self._high(*own), (first_point + first).arange(LANES)
            for listed, values in zip(self._lists(slot), new, strict=True):
                (listed + held).compress_store(near, values)
            held.add(near.count())
        self.held[slot] = held
        with when(held >= self.tighten_at[slot]):
            self._tighten(slot)
            with when(self.held[slot] * 4 > self.capacity * 3):
                self._make_room(slot)
            held.set(self.held[slot])
            self.tighten_at[slot] = (held + held // 2 + 1).min(self.capacity)

    def _lower_limit(self, slot: Value, key: Value) -> None:
        """For a key that k points do not exceed."""
        key = key.to(DOUBLE)
        self.limit[slot] = (key + abs(key) * ROUNDING + self.slack[slot]).min(self.limit[slot])

    def _tighten(self, slot: Value) -> None:
        lists, held, kept, k = self._lists(slot), self.held[slot], Var(0), self.k
        self._lower_limit(slot, select_quickly(lists[1], held, k, k + k // 8 + 2, self.spare))
        with vector_loop(held, LANES) as (first, inside):
            vectors = [(listed + first).load() for listed in lists]
            near = inside & (vectors[0] <= self.limit[slot])
            for listed, values in zip(lists, vectors, strict=True):
                (listed + kept).compress_store(near, values)
            kept.add(near.count())
        self.held[slot] = kept

    def _key(self, slot: Value, distance: Value) -> Value:
        key = self.metric.screen_key(distance, self._query(slot), self.rounded.unit)
        return key - self.offset[slot]

    def measure(self, slot: Value) -> Value:
        """Measure the likeliest k, and then those that they leave. Say how many are buffered."""
        (lows, _, candidates), held, buffers = self._lists(slot), self.held[slot], self.buffers
        done, above = Var(0), Var(lows.full(-np.inf).reduce(Value.min))
        up_to = Var(select_quickly(lows, held, self.k, self.k + 2, self.spare))
        with loop(0, 2):
            listed, distances = buffers.new_points + done, buffers.new_distances + done
            new = take_between(lows, candidates, held, above, up_to, listed)
            with loop(0, new.min(8)) as entry:
                self.reader.prefetch(listed[entry])
            self.reader.measure_list(self._query(slot), listed, new, distances)
            done.add(new)
            kth, _ = select(buffers.new_distances, done, self.k, self.k)
            self._lower_limit(slot, self._key(slot, kth))
            above.set(up_to)
            up_to.set(self.limit[slot])
        self.budget[slot] = (self.budget[slot] - done).max(0)
        return drop_distant(buffers, done.now(), self.k, Var(np.inf))

    def _make_room(self, slot: Value) -> None:
        """Measured keys take the place of both bounds."""
        (lows, highs, candidates), held = self._lists(slot), self.measure(slot)
        with loop(0, held) as entry:
            lows[entry] = highs[entry] = self._key(slot, self.buffers.new_distances[entry])
            candidates[entry] = self.buffers.new_points[entry]
        self.held[slot] = held
        with when((held * 2 > self.capacity) | self.budget[slot].equals(0)):
            self._give_up(slot)


def _rows(element: object, rows: int, length: Value) -> list[Pointer]:
    table = scratch(element, rows, length)
    return [table + length * row for row in range(rows)]
