"""Batches of queries go down the tree, keep each point that may be wanted, and measure those."""

from typing import NamedTuple

from nearwise.arrays import Floats, Ints
from nearwise.search.kdtree.batch import BatchState, new_memory
from nearwise.search.kdtree.leaf_scan import LeafScan, collect
from nearwise.search.kdtree.projection import SPARSE_COST, Reals
from nearwise.search.kdtree.storage import LEAF_NUMBER, NODE, RIGHT, nearer_child, node_box
from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.base import PointReader
from nearwise.search.ranking import new_buffers, rank, tie_limit
from nearwise.search.simd.control_flow import Var, if_else, loop, when, while_loop
from nearwise.search.simd.kernels import Struct, dispatch_by, vector_kernel
from nearwise.search.simd.values import DOUBLE, REGISTER_BYTES, Pointer, Value, constant

# In place of a list's length: it needs more capacity, or more digits than the coordinates have.
NEEDS_CAPACITY, NEEDS_PRECISION = -1, -2

# A row of the stack: a node that waits, its level, and the queries that reach a level.
_WAITING, _LEVEL, _REACHED = range(3)


class LocatedQueries(NamedTuple):
    points: Floats
    queries: Floats
    coordinates: Reals  # of the queries
    start_nodes: Ints  # where each query finds its first limit
    chosen: Ints  # the queries to answer, in order of start node
    nearest: int  # this many points are sure to hold k rows
    radius: float  # as an estimate


@dispatch_by(lambda metric, tree, _, located: (type(metric), tree.leaves.dtype, located[0].dtype))
@vector_kernel
def traverse(
    metric: TreeMetric,
    tree: Struct,
    bounds: Struct,
    located: Struct,
    cutoff: Struct,
    height: Value,
    slots: Value,
    capacity: Value,
    lengths: Pointer,
    points: Pointer,
    distances: Pointer,
) -> Value:
    """Answer the chosen queries into lists, end to end.

    Say how many entries they took; or the complement, ~entries, if some query is left unanswered.
    """
    memory = new_memory(tree, height, slots, capacity)
    batch = BatchState(metric, tree, bounds, memory, located.nearest)
    buffers, filled, n = new_buffers(points, distances, capacity), Var(0), lengths.shape[0]
    traversal, complete = Traversal(metric, batch), Var(True)
    reader = PointReader(metric, located.points)
    with loop(0, n, batch.slots) as first:
        count, chosen = (n - first).min(batch.slots), located.chosen + first
        _load_queries(located, batch, chosen, count)
        traversal.search(count)
        _tighten_all(batch, count)
        with loop(0, count) as slot:
            ahead = (slot + 2).min(count - 1)
            _prefetch_rows(located, batch, ahead, chosen[ahead])
            query, length = located.queries + chosen[slot] * metric.width, Var(NEEDS_CAPACITY)
            with when(filled + batch.held[slot] <= buffers.points.shape[0]):
                length.set(_finish(reader, located, cutoff, batch, slot, query, buffers, filled))
            lengths[first + slot] = length
            filled.add(length.max(0))
            complete.set(complete & (length >= 0))
    return filled.where(complete, ~filled)


class Traversal:
    """Emits a depth-first traversal, in which a node is entered by the queries near enough.

    The queries that reach a level are a count, then an entry for each vector of slots that has
    any: its first slot << 32 | a bit per lane.
    """

    def __init__(self, metric: TreeMetric, batch: BatchState) -> None:
        self.metric, self.batch, self.tree = metric, batch, batch.tree
        self.top = Var(0)
        self.leading_gain, self.leaves_seen = Var(0.0), Var(0)

    def _stack(self, level: Value) -> Pointer:
        return self.batch.memory.stack + level * self.batch.memory.stack.shape[1]  # type: ignore[no-any-return]

    def search(self, count: Value) -> None:
        """Queries search their start nodes for their first limits; then all search the rest."""
        batch, first = self.batch, Var(0)
        batch.by_dot.set(False)
        batch.by_sparse.set(False)
        with while_loop(lambda: first <= count):
            at_start, stop, node = first < count, Var(first + 1), batch.start_node[first]
            with while_loop(lambda: (stop < count) & batch.start_node[stop].equals(node)):
                stop.add(1)
            if batch.squared:
                with when(~at_start):
                    batch.choose_form(count)
            self._activate_root(first.where(at_start, 0), stop.min(count))
            self._descend(node.where(at_start, 0), at_start, count.where(stop >= count, 0))
            first.set(stop)

    def _activate_root(self, start: Value, stop: Value) -> None:
        reached, lanes = self._stack(constant(0)) + _REACHED, self.batch.lanes
        reached[0] = 0
        with loop(start & -lanes, stop, lanes) as first:
            slots = first.arange(lanes)
            reached[0] += 1
            reached[reached[0]] = first << 32 | ((slots >= start) & (slots < stop)).to_bits()

    def _push(self, node: Value, level: Value) -> None:
        self._stack(self.top)[_WAITING], self._stack(self.top)[_LEVEL] = node, level
        self.top.add(1)

    def _descend(self, root: Value, at_start: Value, finishing: Value) -> None:
        """At the end, the limits of the first `finishing` slots are brought up to date."""
        self._push(root, constant(0))
        with while_loop(lambda: self.top > 0):
            self.top.add(-1)
            node, level = self._stack(self.top)[_WAITING], self._stack(self.top)[_LEVEL]
            before, after = (self._stack(level + step) + _REACHED for step in (0, 1))
            self._test_box(node, node.where(~at_start, -1), before, after)
            right = self.tree.nodes[node * NODE + RIGHT]
            with when(after[0] > 0), if_else(right > 0) as (inner, leaf):
                with inner:  # the order that suits one query in the middle suits most
                    entry = after[after[0] // 2 + 1]
                    slot = (entry >> 32) + entry.lowest_bit()
                    near = nearer_child(self.tree, node, self.batch.row(slot))
                    self._push(right + node + 1 - near, level + 1)
                    self._push(near, level + 1)
                with leaf:
                    number = self.tree.nodes[node * NODE + LEAF_NUMBER]
                    self._scan_leaf(number, self._list_active(after))
            with when(is_over := self.top.equals(0) & (finishing > 0)):
                self.batch.mark_all_stale(finishing)
            with when(is_over | ~at_start):
                self.batch.tighten_stale()

    def _test_box(self, node: Value, done: Value, before: Pointer, after: Pointer) -> None:
        """Note the queries near a node's box, except those whose start node is `done`."""
        batch, kept = self.batch, Var(0)
        with loop(0, before[0]) as place:
            entry = before[place + 1]
            first = entry >> 32
            near = self._box_estimates(node, first) <= (batch.box_limit + first).load()
            searched = (batch.start_node + first).load(batch.lanes).equals(done)
            reached = (near & ~searched).to_bits() & entry
            after[kept + 1] = first << 32 | reached
            kept.add(reached > 0)
        after[0] = kept

    def _box_estimates(self, node: Value, first: Value) -> Value:
        batch, n_boxed, box = self.batch, self.tree.n_boxed, node_box(self.tree, node)

        def gaps(axis: Value) -> list[Value]:
            values = (batch.by_axis + axis * batch.stride + first).load()
            gap = values - values.max(box[axis]).min(box[n_boxed + axis])
            if self.metric.encoding == "mixed":  # a point's missing value counts as a match
                gap = gap.where(values.like(box[axis]) >= 0, gap * 0)
            return [gap]

        [apart] = self.metric.estimate((0, n_boxed), gaps, [box.full(0)])
        return apart.where(n_boxed > 0, 0) if self.metric.encoding == "mixed" else apart

    def _list_active(self, reached: Pointer) -> Value:
        lanes, count = self.batch.lanes, Var(0)
        with loop(0, reached[0]) as place:
            mask, first = reached[place + 1].to_mask(lanes), reached[place + 1] >> 32
            (self.batch.active + count).compress_store(mask, first.arange(lanes))
            count.add(mask.count())
        return count.now()

    def _scan_leaf(self, leaf: Value, reached: Value) -> None:
        """Try the leading axes first while that saves work, and now and then to see if it would."""
        self.leaves_seen.add(1)
        promising = (self.leading_gain >= 0) | (self.leaves_seen & 31).equals(0)
        leading, count = promising & (self.tree.n_leading > 0) & (self.top > 0), Var(reached)
        with loop(constant(1) - leading, 2) as stage, when(count > 0):
            count.set(LeafScan(self.metric, self.batch, leaf, stage.equals(0)).run(count))
            with when(stage.equals(0)):
                self._note_gain(reached, count)
        collect(self.batch, leaf, count)

    def _note_gain(self, reached: Value, passed: Value) -> None:
        tree, batch = self.tree, self.batch
        sparse_cost = batch.most_nonzeros.to(DOUBLE) * SPARSE_COST
        full_cost = sparse_cost.where(batch.by_sparse, tree.size - tree.first_full) + 3
        saved = full_cost * (reached - passed)
        self.leading_gain.set(self.leading_gain * 0.75 + saved - reached * (tree.n_leading + 3))


def _load_queries(located: Struct, batch: BatchState, chosen: Pointer, count: Value) -> None:
    with loop(0, count) as slot:
        query, ahead = chosen[slot], chosen[(slot + 16).min(count - 1)]
        (located.start_nodes + ahead).prefetch()
        _prefetch_row(located.coordinates, ahead)
        _prefetch_row(located.queries, query, lines=1)
        row = located.coordinates + query * batch.tree.size
        batch.load_query(slot, row, located.start_nodes[query])
    batch.begin(count, located.radius)


def _tighten_all(batch: BatchState, count: Value) -> None:
    """Tighten once more, since a candidate costs more to measure than to drop."""
    many = batch.nearest + batch.nearest // 4 + 4
    with when(batch.has_minima), loop(0, count) as slot, when(~batch.overflowed(slot)):
        batch.drop_distant(slot)
    with loop(0, count) as slot, when((batch.held[slot] > many) & ~batch.overflowed(slot)):
        batch.tighten(slot)


def _prefetch_row(rows: Pointer, number: Value, lines: int = 6) -> None:
    """Its first cache lines; the processor itself follows a longer row."""
    line = 64 * rows.lanes // REGISTER_BYTES
    with loop(0, rows.shape[1].min(lines * line) + line, line) as first:
        (rows + number * rows.shape[1] + first).prefetch()


def _prefetch_rows(located: Struct, batch: BatchState, slot: Value, query: Value) -> None:
    _prefetch_row(located.queries, query)
    with loop(0, batch.held[slot].min(32)) as entry:
        _prefetch_row(located.points, batch.candidates_of(slot)[1][entry])


def _finish(
    reader: PointReader,
    located: Struct,
    cutoff: Struct,
    batch: BatchState,
    slot: Value,
    query: Pointer,
    buffers: Struct,
    start: Value,
) -> Value:
    """Measure a query's candidates exactly, and give the length of its list."""
    held, (_, candidates) = batch.held[slot], batch.candidates_of(slot)
    with loop(0, held, buffers.new_points.lanes) as first:
        buffers.new_points[first] = (candidates + first).load(buffers.new_points.lanes)
    reader.measure_list(query, buffers.new_points, held, buffers.new_distances)
    length = Var(rank(buffers, start, held, cutoff))
    with when(batch.overflowed(slot)):  # with true ties, or points that only round alike?
        distances = buffers.distances + start
        kth = distances[located.nearest.min(held) - 1].min(cutoff.radius)
        mostly_tied = distances[held // 2] <= tie_limit(kth)
        length.set(constant(NEEDS_CAPACITY).where(mostly_tied, NEEDS_PRECISION))
    return length
