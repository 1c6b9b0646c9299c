"""Groups of queries walk the tree, keep each point that may be wanted, and measure those."""

from typing import NamedTuple

from nearwise.arrays import Floats, Ints
from nearwise.search.compiling import (
    DOUBLE,
    REGISTER_BYTES,
    Fields,
    Pointer,
    Value,
    Variable,
    constant,
    either,
    loop,
    repeat,
    typed_by,
    vector_kernel,
    when,
)
from nearwise.search.estimates import estimate
from nearwise.search.frames import SPARSE_COST, Reals
from nearwise.search.groups import Group, new_workspace
from nearwise.search.metrics import Gower, measure
from nearwise.search.ranking import TIE_TOLERANCE, new_lists, rank
from nearwise.search.tiles import Sweep, collect
from nearwise.search.trees import LEAF_NUMBER, NODE, RIGHT, nearer_child, node_box

# In place of a list's length: it needs more room, or more digits than the coordinates have.
CROWDED, BLURRED = -1, -2

# A row of the trail: a node that waits on the stack, its level, and the queries that reach a level.
_WAITING, _LEVEL, _REACHED = range(3)


class Job(NamedTuple):
    points: Floats
    queries: Floats
    coordinates: Reals  # of the queries
    homes: Ints  # each query's
    chosen: Ints  # the queries to answer, in order of home
    nearest: int  # this many points are sure to hold k rows
    radius: float  # as an estimate


@typed_by(lambda metric, tree: (type(metric), tree.leaves.dtype))
@vector_kernel
def walk(
    metric: Fields,
    tree: Fields,
    margins: Fields,
    job: Fields,
    wanted: Fields,
    height: Value,
    slots: Value,
    room: Value,
    lengths: Pointer,
    points: Pointer,
    distances: Pointer,
) -> Value:
    """Answer the job's queries into lists, end to end.

    Say how many entries they took; or the complement, ~entries, if some query is left unanswered.
    """
    group = Group(metric, tree, margins, new_workspace(tree, height, slots, room), job.nearest)
    lists, filled, n = new_lists(points, distances, room), Variable(0), lengths.shape[0]
    walker, whole = Walk(metric, group), Variable(True)
    with loop(0, n, group.slots) as first:
        count, chosen = (n - first).min(group.slots), job.chosen + first
        _seat_all(job, group, chosen, count)
        walker.search(count)
        _thin_all(group, count)
        with loop(0, count) as slot:
            ahead = (slot + 2).min(count - 1)
            _prefetch_rows(job, group, ahead, chosen[ahead])
            query, length = job.queries + chosen[slot] * metric.width, Variable(CROWDED)
            with when(filled + group.held[slot] <= lists.points.shape[0]):
                length.set(_finish(metric, job, wanted, group, slot, query, lists, filled))
            lengths[first + slot] = length
            filled.add(length.max(0))
            whole.set(whole & (length >= 0))
    return filled.where(whole, ~filled)


class Walk:
    """Emits a depth-first walk in which each node is entered by the queries within its reach.

    The queries that reach a level are a count, then an entry for each vector of slots that has
    any: its first slot << 32 | a bit per lane.
    """

    def __init__(self, metric: Fields, group: Group) -> None:
        self.metric, self.group, self.tree = metric, group, group.tree
        self.top = Variable(0)
        self.lead_gain, self.leaves_seen = Variable(0.0), Variable(0)

    def _trail(self, level: Value) -> Pointer:
        return self.group.space.trail + level * self.group.space.trail.shape[1]  # type: ignore[no-any-return]

    def search(self, count: Value) -> None:
        """Queries that share a home walk it for their first limits; then all walk the rest."""
        group, first = self.group, Variable(0)
        group.by_dot.set(False)
        group.by_sparse.set(False)
        with repeat(lambda: first <= count):
            at_home, stop = first < count, Variable(first + 1)
            with repeat(lambda: (stop < count) & group.home[stop].equals(group.home[first])):
                stop.add(1)
            if group.squared:
                with when(~at_home):
                    group.choose_form(count)
            self._admit(first.where(at_home, 0), stop.min(count))
            self._descend(group.home[first].where(at_home, 0), at_home)
            first.set(stop)

    def _admit(self, start: Value, stop: Value) -> None:
        reached, lanes = self._trail(constant(0)) + _REACHED, self.group.lanes
        reached[0] = 0
        with loop(start & -lanes, stop, lanes) as first:
            slots = first.counting(lanes)
            reached[0] += 1
            reached[reached[0]] = first << 32 | ((slots >= start) & (slots < stop)).bits()

    def _push(self, node: Value, level: Value) -> None:
        self._trail(self.top)[_WAITING], self._trail(self.top)[_LEVEL] = node, level
        self.top.add(1)

    def _descend(self, root: Value, at_home: Value) -> None:
        self._push(root, constant(0))
        with repeat(lambda: self.top > 0):
            self.top.add(-1)
            node, level = self._trail(self.top)[_WAITING], self._trail(self.top)[_LEVEL]
            before, after = (self._trail(level + step) + _REACHED for step in (0, 1))
            self._enter(node, node.where(~at_home, -1), before, after)
            right = self.tree.nodes[node * NODE + RIGHT]
            with when(after[0] > 0), either(right > 0) as (inner, leaf):
                with inner:  # the order that suits one query in the middle suits most
                    entry = after[after[0] // 2 + 1]
                    slot = (entry >> 32) + ((entry - 1) & ~entry).call("ctpop")
                    near = nearer_child(self.tree, node, self.group.row(slot))
                    self._push(right + node + 1 - near, level + 1)
                    self._push(near, level + 1)
                with leaf:
                    self._visit(self.tree.nodes[node * NODE + LEAF_NUMBER], self._activate(after))

    def _enter(self, node: Value, done: Value, before: Pointer, after: Pointer) -> None:
        """Note the queries within reach of a node's box, except those whose home is `done`."""
        group, kept = self.group, Variable(0)
        with loop(0, before[0]) as place:
            entry = before[place + 1]
            first = entry >> 32
            near = self._box_estimates(node, first) <= (group.box_limit + first).load()
            reached = (near & ~(group.home + first).load(group.lanes).equals(done)).bits() & entry
            after[kept + 1] = first << 32 | reached
            kept.add(reached > 0)
        after[0] = kept

    def _box_estimates(self, node: Value, first: Value) -> Value:
        group, boxed, box = self.group, self.tree.boxed, node_box(self.tree, node)

        def gaps(axis: Value) -> list[Value]:
            values = (group.across + axis * group.stride + first).load()
            gap = values - values.max(box[axis]).min(box[boxed + axis])
            if type(self.metric) is Gower:  # where a point misses a value, it counts as a match
                gap = gap.where(values.like(box[axis]) >= 0, gap * 0)
            return [gap]

        [apart] = estimate(self.metric, (0, boxed), gaps, [box.filled(0)])
        return apart.where(boxed > 0, 0) if type(self.metric) is Gower else apart

    def _activate(self, reached: Pointer) -> Value:
        lanes, count = self.group.lanes, Variable(0)
        with loop(0, reached[0]) as place:
            entry = reached[place + 1]
            (self.group.active + count).store_packed(
                entry.as_flags(lanes), (entry >> 32).counting(lanes)
            )
            count.add(entry.as_flags(lanes).count())
        return count.now()

    def _visit(self, leaf: Value, reached: Value) -> None:
        """Try the leading axes first while that saves work, and now and then to see if it would."""
        self.leaves_seen.add(1)
        promising = (self.lead_gain >= 0) | (self.leaves_seen & 31).equals(0)
        leading, count = promising & (self.tree.lead > 0) & (self.top > 0), Variable(reached)
        with loop(constant(1) - leading, 2) as stage, when(count > 0):
            count.set(Sweep(self.metric, self.group, leaf, stage.equals(0)).thin(count))
            with when(stage.equals(0)):
                self._note_gain(reached, count)
        collect(self.group, leaf, count)

    def _note_gain(self, reached: Value, passed: Value) -> None:
        tree, group = self.tree, self.group
        sparse_cost = group.most_nonzeros.to(DOUBLE) * SPARSE_COST
        saved = (sparse_cost.where(group.by_sparse, tree.size - tree.whole) + 3) * (
            reached - passed
        )
        self.lead_gain.set(self.lead_gain * 0.75 + saved - reached * (tree.lead + 3))


def _seat_all(job: Fields, group: Group, chosen: Pointer, count: Value) -> None:
    with loop(0, count) as slot:
        query, ahead = chosen[slot], chosen[(slot + 8).min(count - 1)]
        (job.homes + ahead).prefetch()
        _prefetch_row(job.coordinates, ahead)
        group.seat(slot, job.coordinates + query * group.tree.size, job.homes[query], job.radius)


def _thin_all(group: Group, count: Value) -> None:
    """Tighten once more, since a candidate costs more to measure than to drop."""
    many = group.nearest + group.nearest // 4 + 1
    with loop(0, count) as slot, when((group.held[slot] > many) & ~group.is_full(slot)):
        group.tighten(slot)


def _prefetch_row(rows: Pointer, number: Value) -> None:
    """Its first cache lines; the processor itself follows a longer row."""
    line = 64 * rows.lanes // REGISTER_BYTES
    with loop(0, rows.shape[1].min(6 * line) + line, line) as first:
        (rows + number * rows.shape[1] + first).prefetch()


def _prefetch_rows(job: Fields, group: Group, slot: Value, query: Value) -> None:
    _prefetch_row(job.queries, query)
    with loop(0, group.held[slot].min(32)) as entry:
        _prefetch_row(job.points, group.shortlist(slot)[1][entry])


def _finish(
    metric: Fields,
    job: Fields,
    wanted: Fields,
    group: Group,
    slot: Value,
    query: Pointer,
    lists: Fields,
    start: Value,
) -> Value:
    """Measure a query's candidates exactly, and give the length of its list."""
    held, (_, candidates) = group.held[slot], group.shortlist(slot)
    with loop(0, held, lists.new_points.lanes) as first:
        lists.new_points[first] = (candidates + first).load(lists.new_points.lanes)
    measure(metric, query, job.points, lists, held)
    length = Variable(rank(lists, start, held, wanted))
    with when(group.is_full(slot)):  # of true ties, or of points that only look alike when rounded?
        distances = lists.distances + start
        kth = distances[job.nearest.min(held) - 1].min(wanted.radius)
        length.set(
            constant(CROWDED).where(distances[held // 2] <= kth * (1 + TIE_TOLERANCE), BLURRED)
        )
    return length
