"""Which points share a leaf, and which leaves share a node: the slow part of the build.

A layout is only an order and a shape. Every bound is computed afresh from the points, so a poor
layout can slow a search but cannot change its answer.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.runtime.compiling import helper, kernel
from nearwise.runtime.threads import spread, thread_count
from nearwise.search.frames import Reals
from nearwise.search.selection import select, take_between, tally
from nearwise.search.vectors import INT32, Pointer, Value, Variable, at, emitted, loop, raw

LEAF = 64  # the most points in a leaf
_FEWEST = 16  # the fewest, unless there are fewer in all
_SAMPLE = 32
_SLACK = 16  # vector code reads and writes up to a vector past the end of its scratch arrays
_ROOMY = 16 * LEAF  # from this size on, a part-filled leaf is not worth avoiding
_GAP = 0.5


class Layout(NamedTuple):
    order: NDArray[np.int32]  # the points, leaf after leaf
    sizes: Ints  # the points under each node; a node comes before its left, then its right subtree


class _Node(NamedTuple):
    slot: int  # a node of m points owns 2 * (m // _FEWEST) - 1 slots, so threads never meet
    start: int
    size: int


def grown(coordinates: Reals) -> Layout:
    """A kd-tree. With no coordinates to split on, the points stay in their order."""
    n = len(coordinates)
    order, sizes = np.arange(n, dtype=np.int32), np.zeros(2 * (n // _FEWEST) + 1, np.int64)
    # Large nodes are split a level at a time, which gives every thread work and lets Ctrl-C in.
    handful = min(max(n // (4 * thread_count()), 4096), 2**17) if thread_count() > 1 else 2**17

    def grow(node: _Node) -> list[_Node]:
        keys = np.empty(node.size + _SLACK, coordinates.dtype)
        spare, pending = (
            np.empty(len(keys), np.int32),
            np.empty((node.size // _FEWEST + 2, 3), np.int64),
        )
        pending[0] = node
        left = _grow(coordinates, order, sizes, pending, node.size <= handful, keys, spare)
        return [_Node(*child) for child in pending[:left].tolist()]

    nodes = [_Node(0, 0, n)]
    while nodes:
        nodes = [child for children in spread(grow, nodes) for child in children]
    return Layout(order, sizes[sizes > 0])


@kernel
def _grow(
    coordinates: Reals,
    order: NDArray[np.int32],
    sizes: Ints,
    pending: Ints,
    to_leaves: bool,
    keys: Reals,
    spare: NDArray[np.int32],
) -> int:
    """Split the node in `pending`, once or down to its leaves. Say how many nodes are left."""
    width, stack, top = coordinates.shape[1], raw(pending), 3
    while top:
        top -= 3
        slot, start, size = stack[top], stack[top + 1], stack[top + 2]
        sizes[slot] = size
        if size > LEAF:
            cut = _split(
                raw(coordinates), width, at(raw(order), start), size, raw(keys), raw(spare)
            )
            stack[top], stack[top + 1] = slot + 2 * (cut // _FEWEST), start + cut
            stack[top + 2], stack[top + 3] = size - cut, slot + 1
            stack[top + 4], stack[top + 5] = start, cut
            top += 6
            if not to_leaves:
                break
    return top // 3


@helper
def _split(
    coordinates: Pointer, width: int, order: Pointer, size: int, keys: Pointer, spare: Pointer
) -> int:
    """Part the points near their mean on the widest axis, and say how many go left."""
    if width == 0:
        return _filling_cut(size // 2, size)
    axis, mean, variance = _widest_axis(coordinates, width, order, size)
    for place in range(size):
        keys[place] = coordinates[order[place] * width + axis]
    cut, last, after = tally(keys, size, mean)
    before, least = -np.inf, _FEWEST + size // 64
    natural = size >= _ROOMY or after - last > _GAP * math.sqrt(variance)
    if not (natural and least <= cut <= size - least):
        cut = _filling_cut(cut, size)
        last, before = select(keys, size, cut, cut)
    placed = 0
    if before > -np.inf:  # keys equal to the last may lie on both sides, so they go in the middle
        placed = take_between(keys, order, size, -np.inf, before, spare)
    placed += take_between(keys, order, size, before, last, at(spare, placed))
    take_between(keys, order, size, last, np.inf, at(spare, placed))
    for place in range(size):
        order[place] = spare[place]
    return cut  # type: ignore[no-any-return]


@helper
def _filling_cut(near: int, size: int) -> int:
    """A cut that leaves whole leaves on the left, and a fair share on each side."""
    near = size // 4 if near < size // 4 else size - size // 4 if near > size - size // 4 else near
    cut = (near + LEAF // 2) // LEAF * LEAF
    if cut > size - _FEWEST:
        cut -= LEAF
    return cut if cut else LEAF if size >= LEAF + _FEWEST else size // 2


@emitted(types.Tuple([types.int64, types.float64, types.float64]))
def _widest_axis(
    coordinates: Value, width: Value, order: Value, size: Value
) -> tuple[Value, Value, Value]:
    """The axis of greatest variance in a sample, with its mean and that variance."""
    lanes, zero = coordinates.register_lanes, coordinates.filled(0)
    numbers = width.like(0).to(INT32).lane_numbers(lanes)
    best, best_axis, best_mean = Variable(zero - 1), Variable(numbers), Variable(zero)
    with loop(0, width, lanes) as first:
        inside = numbers < (width - first)
        origin = (coordinates + width * order[0] + first).load_where(inside, 0)
        total, squares = Variable(zero), Variable(zero)
        with loop(0, size.like(_SAMPLE)) as step:
            point = order[step * size / _SAMPLE]
            gaps = (coordinates + width * point + first).load_where(inside, 0) - origin
            total.value += gaps
            squares.value = gaps.times_plus(gaps, squares.value)
        mean = total.value / _SAMPLE
        variance = (squares.value / _SAMPLE - mean * mean).max(0).where(inside, -1)
        wider = variance > best.value
        best_axis.value = (numbers + first).where(wider, best_axis.value)
        best_mean.value = (origin + mean).where(wider, best_mean.value)
        best.value = variance.max(best.value)
    widest = best.value.reduce(Value.max)
    axis = best_axis.value.where(best.value.equals(widest), 0).reduce(Value.max)
    return (
        axis,
        best_mean.value.where(best_axis.value.equals(axis), 0).reduce(Value.__add__),
        widest,
    )


def right_children(sizes: Ints) -> Ints:
    """Each node's right child: the first node to start where its left child ends. 0 for a leaf."""
    held = sizes * (sizes <= LEAF)
    starts, inner = np.cumsum(held) - held, np.flatnonzero(sizes[:-1] > LEAF)
    right = np.zeros(len(sizes), np.int64)
    right[inner] = np.searchsorted(starts, starts[inner] + sizes[inner + 1])
    return right


def checked_layout(given: Mapping[str, Any], n_points: int) -> Layout:
    """A copy of a layout from outside, if it is a whole tree over exactly these points."""
    named = isinstance(given, Mapping) and set(given) == set(Layout._fields)
    if named and all(_is_list_up_to(given[name], n_points) for name in Layout._fields):
        layout = Layout(given["order"].astype(np.int32), given["sizes"].astype(np.int64))
        if np.array_equal(np.sort(layout.order), np.arange(n_points)) and _is_tree(layout):
            return layout
    raise NearwiseError(
        f"The layout does not describe these {n_points:,} distinct points: it is damaged, or "
        "comes from another index. Leave it out, and the index will build its own."
    )


def _is_list_up_to(values: Any, most: int) -> bool:
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iu" or values.ndim != 1:
        return False
    return bool(len(values) and values.min() >= 0 and values.max() <= most)


def _is_tree(layout: Layout) -> bool:
    """Whether each node splits exactly in two, into parts that are not too small."""
    sizes, n = layout.sizes, len(layout.order)
    if sizes[0] != n or sizes[-1] > LEAF or sizes.min() < min(n, _FEWEST):
        return False
    inner = np.flatnonzero(sizes > LEAF)
    right = right_children(sizes)[inner]
    if len(sizes) != 2 * len(inner) + 1 or (right >= len(sizes)).any():
        return False
    return bool((sizes[inner + 1] + sizes[right] == sizes[inner]).all())
