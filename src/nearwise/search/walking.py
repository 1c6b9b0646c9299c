"""Groups of queries walk the tree, keep each point that may be wanted, and measure those."""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import helper, kernel
from nearwise.search.axes import dot
from nearwise.search.frames import Reals
from nearwise.search.groups import (
    ACTIVE,
    BLUR,
    BOX_LIMIT,
    DUE,
    HELD,
    HOME,
    KTH,
    LEAD_SQUARE,
    LENGTH,
    POINT_LIMIT,
    SPILL,
    SQUARE,
    Group,
)
from nearwise.search.margins import Margins, reach
from nearwise.search.metrics import Metric, measure
from nearwise.search.ranking import TIE_TOLERANCE, Lists, Wanted, rank
from nearwise.search.selection import keep_up_to, select
from nearwise.search.tiles import collect, enter_box, list_active, sweep
from nearwise.search.trees import AXIS, FIRST_LEAF, NODE, RIGHT, SIZE, Tree
from nearwise.search.vectors import Pointer, Value, at, emitted, raw

# In place of a list's length: it needs more room, or more digits than the coordinates have.
CROWDED, BLURRED = -1, -2

_STOPPED = 2**31 - 1


class Job(NamedTuple):
    points: Floats
    counts: Ints
    queries: Floats
    coordinates: Reals
    chosen: Ints  # the queries to answer, by home
    homes: Ints
    lengths: Ints  # of each chosen query's list
    rows: Reals
    nearest: int  # the points that are sure to hold k rows
    radius: float  # as an estimate
    entries: int  # room in the lists
    patience: int


@kernel
def walk(
    given_metric: Metric,
    given_tree: Tree,
    margins: Margins,
    given_job: Job,
    wanted: Wanted,
    given_group: Group,
    given_lists: Lists,
) -> int:
    """Answer the job's queries into the lists, and say how many entries they took."""
    metric, tree, job = raw(given_metric), raw(given_tree), raw(given_job)
    group, lists, filled = raw(given_group), raw(given_lists), np.int64(0)
    for first in range(0, len(given_job.chosen), group.slots):
        left = len(given_job.chosen) - first
        count = left if left < group.slots else group.slots
        _seat(tree, margins, job, group, first, count)
        _search(metric, tree, margins, group, job.rows, count, job.nearest, job.patience)
        for slot in range(count):
            length = _finish(metric, job, wanted, group, lists, first + slot, slot, filled)
            job.lengths[first + slot] = length
            filled += length * (length > 0)
    return filled


@helper
def _seat(tree: Tree, margins: Margins, job: Job, group: Group, first: int, count: int) -> None:
    stride = group.stride
    for slot in range(count):
        query = job.chosen[first + slot]
        own, length = at(job.coordinates, query * tree.size), 0.0
        for axis in range(tree.size):
            job.rows[slot * tree.size + axis] = own[axis]
        for axis in range(tree.boxed):
            group.across[axis * stride + slot] = own[axis]
        if margins.squared:
            whole = at(own, tree.whole)
            square = dot(whole, whole, tree.size - tree.whole)
            group.limits[SQUARE * stride + slot] = square
            group.limits[LEAD_SQUARE * stride + slot] = dot(own, own, tree.lead)
            length = math.sqrt(square)
        else:  # no Minkowski length exceeds the Manhattan one
            for axis in range(tree.size):
                length += abs(own[axis]) if own[axis] == own[axis] else 0.0
        group.bounds[LENGTH * stride + slot], group.bounds[BLUR * stride + slot] = length, 0.0
        group.tallies[HOME * stride + slot] = job.homes[query]
        group.tallies[HELD * stride + slot] = 0
        room = group.room - SPILL
        group.tallies[DUE * stride + slot] = job.nearest if job.nearest < room else room
        _set_limits(margins, group, slot, job.radius)


@helper
def _set_limits(margins: Margins, group: Group, slot: int, kth: float) -> None:
    stride = group.stride
    blur = group.bounds[BLUR * stride + slot]
    limit = reach(margins, kth, group.bounds[LENGTH * stride + slot], blur)
    group.bounds[KTH * stride + slot] = kth
    group.limits[BOX_LIMIT * stride + slot] = limit
    group.limits[POINT_LIMIT * stride + slot] = limit + blur


@helper
def _tighten(margins: Margins, group: Group, slot: int, nearest: int, patience: int) -> None:
    """Draw a query's limits in to its k-th candidate, and drop the candidates outside them."""
    stride = group.stride
    estimates, candidates = (
        at(group.estimates, slot * group.room),
        at(group.candidates, slot * group.room),
    )
    held = np.int64(group.tallies[HELD * stride + slot])
    if held >= nearest:
        kth, _ = select(estimates, held, nearest, nearest + nearest // 8)
        if kth < group.bounds[KTH * stride + slot]:
            _set_limits(margins, group, slot, kth)
        held = keep_up_to(estimates, candidates, held, group.limits[POINT_LIMIT * stride + slot])
    group.tallies[HELD * stride + slot] = held
    due, room = held + held * patience // 8 + 1, group.room - SPILL
    group.tallies[DUE * stride + slot] = due if due < room else room
    if held > room - room // 8:
        group.tallies[DUE * stride + slot] = _STOPPED
        group.limits[BOX_LIMIT * stride + slot] = group.limits[
            POINT_LIMIT * stride + slot
        ] = -np.inf


@helper
def _visit(
    metric: Metric,
    tree: Tree,
    margins: Margins,
    group: Group,
    rows: Pointer,
    leaf: int,
    count: int,
    leading: bool,
    by_dot: bool,
    nearest: int,
    patience: int,
) -> int:
    """Offer a leaf to the active queries. Say how many had to see all of its axes."""
    while True:
        passed = sweep(metric, tree, group, rows, leaf, count, leading, by_dot)
        if not leading:
            break
        count, leading = passed, False
    for place in range(passed):
        slot = np.int64(group.tallies[ACTIVE * group.stride + place])
        if collect(tree, group, leaf, place, by_dot) >= group.tallies[DUE * group.stride + slot]:
            _tighten(margins, group, slot, nearest, patience)
    return count


@helper
def _search(  # noqa: C901
    metric: Metric,
    tree: Tree,
    margins: Margins,
    group: Group,
    rows: Pointer,
    count: int,
    nearest: int,
    patience: int,
) -> None:
    stride, no = group.stride, count < 0
    first = 0
    while first < count:
        home, stop = group.tallies[HOME * stride + first], first + 1
        while stop < count and group.tallies[HOME * stride + stop] == home:
            stop += 1
        leaf, left = np.int64(tree.nodes[home * NODE + FIRST_LEAF]), tree.nodes[home * NODE + SIZE]
        while left > 0:
            for slot in range(first, stop):
                group.tallies[ACTIVE * stride + slot - first] = slot
            _visit(
                metric, tree, margins, group, rows, leaf, stop - first, no, no, nearest, patience
            )
            left -= tree.leaf_sizes[leaf]
            leaf += 1
        first = stop

    by_dot = margins.squared and tree.size >= 6
    for slot in range(count):
        length, kth = group.bounds[LENGTH * stride + slot], group.bounds[KTH * stride + slot]
        by_dot &= not 0 < kth < 50 * margins.blur * length * length
    if by_dot:
        for slot in range(count):
            if group.tallies[DUE * stride + slot] != _STOPPED:
                length = group.bounds[LENGTH * stride + slot]
                group.bounds[BLUR * stride + slot] = margins.blur * length * length
                _set_limits(margins, group, slot, group.bounds[KTH * stride + slot])

    level_size = stride // group.lanes + 1
    group.trail[0] = 0
    for first in range(0, count, group.lanes):
        lanes = count - first if count - first < group.lanes else group.lanes
        group.trail[0] += 1
        group.trail[group.trail[0]] = first << 32 | (1 << lanes) - 1
    group.stack[0], group.stack[1], top = 0, 0, 2
    credit, visits, width = 0.0, 0, tree.size - tree.whole
    while top:
        top -= 2
        node, level = group.stack[top], group.stack[top + 1]
        before = at(group.trail, level * level_size)
        after = at(before, level_size)
        reached = enter_box(metric, tree, group, node, tree.boxed, before, after)
        if reached == 0:
            continue
        right = tree.nodes[node * NODE + RIGHT]
        if right:
            entry = after[1 + after[0] // 2]
            slot = (entry >> 32) + _lowest_bit(entry)
            beyond = rows[slot * tree.size + tree.nodes[node * NODE + AXIS]] > tree.cuts[node]
            near = right if beyond else node + 1
            group.stack[top], group.stack[top + 1] = right + node + 1 - near, level + 1
            group.stack[top + 2], group.stack[top + 3] = near, level + 1
            top += 4
        else:
            list_active(group, after)
            visits += 1
            leading = tree.lead > 0 and (credit >= 0 or visits % 16 == 0)
            leaf = np.int64(tree.nodes[node * NODE + FIRST_LEAF])
            passed = _visit(
                metric,
                tree,
                margins,
                group,
                rows,
                leaf,
                reached,
                leading,
                by_dot,
                nearest,
                patience,
            )
            if leading:
                credit = (
                    0.75 * credit + (reached - passed) * (width + 3) - reached * (tree.lead + 3)
                )
    for slot in range(count):
        held = group.tallies[HELD * stride + slot]
        if held > nearest + nearest // 4 + 1 and group.tallies[DUE * stride + slot] != _STOPPED:
            _tighten(margins, group, slot, nearest, patience)


@emitted(types.int64)
def _lowest_bit(bits: Value) -> Value:
    return ((bits - 1) & ~bits).call("ctpop")


@helper
def _finish(
    metric: Metric,
    job: Job,
    wanted: Wanted,
    group: Group,
    lists: Lists,
    position: int,
    slot: int,
    start: int,
) -> int:
    """Measure a query's candidates exactly, and give the length of its list."""
    held = np.int64(group.tallies[HELD * group.stride + slot])
    if start + held > job.entries:
        return CROWDED
    query = at(job.queries, job.chosen[position] * metric.width)
    for entry in range(held):
        point = group.candidates[slot * group.room + entry]
        lists.points[start + entry] = point
        lists.distances[start + entry] = measure(
            metric, query, at(job.points, point * metric.width)
        )
    length = rank(lists, start, held, job.counts, wanted)
    if group.tallies[DUE * group.stride + slot] != _STOPPED:
        return length
    kth = lists.distances[start + job.nearest - 1] if job.nearest <= held else wanted.radius
    return CROWDED if lists.distances[start + held // 2] <= kth * (1 + TIE_TOLERANCE) else BLURRED
