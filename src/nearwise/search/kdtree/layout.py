"""Which points share a leaf, and which leaves share a node: the slow part of the build.

A layout is only an order and a shape. Every bound is computed afresh from the points, so a poor
layout can slow a search but cannot change its answer.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.runtime.threads import parallel_map, thread_count
from nearwise.search.kdtree.projection import Reals
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import Struct, vector_kernel
from nearwise.search.simd.routines import copy
from nearwise.search.simd.selection import count_up_to, select, take_between
from nearwise.search.simd.values import INT, Pointer, Value, constant

LEAF_SIZE = 64  # the most points in a leaf
_MIN_LEAF = 16  # the fewest, unless there are fewer in all
_SAMPLE = 32
_PADDING = 16  # vector code reads and writes up to a vector past the end of its scratch arrays
_LARGE_NODE = 16 * LEAF_SIZE  # from this size on, a part-filled leaf is not worth avoiding
_LEAST_TASK = 12_000  # points: fewer take less time to split than to hand to a thread
_GAP = 0.5  # standard deviations of empty space that make a cut worth part-filled leaves


class TreeLayout(NamedTuple):
    order: NDArray[np.int32]  # the points, leaf after leaf
    sizes: Ints  # the points under each node; a node comes before its left, then its right subtree


class _Subtree(NamedTuple):
    slot: int  # a node of m points owns 2 * (m // _MIN_LEAF) - 1 slots, so threads never meet
    start: int
    size: int


def build_layout(coordinates: Reals) -> TreeLayout:
    """A kd-tree. With no coordinates to split on, the points stay in their order."""
    n = len(coordinates)
    order, sizes = np.arange(n, dtype=np.int32), np.zeros(2 * (n // _MIN_LEAF) + 1, np.int64)
    layout = TreeLayout(order, sizes)
    # Large nodes are split a level at a time, which gives every thread work and lets Ctrl-C in.
    threads = thread_count() if n > _LEAST_TASK and coordinates.size else 1
    one_task = min(max(n // (4 * threads), _LEAST_TASK), 2**17) if threads > 1 else 2**17

    def split(node: _Subtree) -> list[_Subtree]:
        keys = np.empty(node.size + _PADDING, coordinates.dtype)
        spare, pending = (
            np.empty(len(keys), np.int32),
            np.empty((node.size // _MIN_LEAF + 2, 3), np.int64),
        )
        pending[0] = node
        left = _split_nodes(coordinates, layout, pending, node.size <= one_task, keys, spare)
        return [_Subtree(*child) for child in pending[:left].tolist()]

    nodes = [_Subtree(0, 0, n)]
    while nodes:
        nodes = [child for children in parallel_map(split, nodes) for child in children]
    return TreeLayout(order, sizes[sizes > 0])


@vector_kernel
def _split_nodes(
    coordinates: Pointer,
    layout: Struct,
    pending: Pointer,
    to_leaves: Value,
    keys: Pointer,
    spare: Pointer,
) -> Value:
    """Split the node in `pending`, once or down to its leaves. Say how many nodes are left."""
    top, going = Var(1), Var(True)
    with while_loop(lambda: going & (top > 0)):
        top.add(-1)
        slot, start, size = (pending[top * 3 + field] for field in range(3))
        layout.sizes[slot] = size
        with when(size > LEAF_SIZE):
            cut = Var(_full_leaf_cut(size // 2, size))
            with when(coordinates.shape[1] > 0):
                cut.set(_split(coordinates, layout.order + start, size, keys, spare))
            right = slot + cut // _MIN_LEAF * 2, start + cut, size - cut
            for field, value in enumerate([*right, slot + 1, start, cut]):
                pending[top * 3 + field] = value
            top.add(2)
            going.set(to_leaves)
    return top


def _split(
    coordinates: Pointer, order: Pointer, size: Value, keys: Pointer, spare: Pointer
) -> Value:
    """Divide the points near their mean on the widest axis, and say how many go left."""
    axis, mean, variance = _widest_axis(coordinates, order, size)
    with loop(0, size) as place:
        keys[place] = coordinates[order[place] * coordinates.shape[1] + axis]
    count, below, above = count_up_to(keys, size, mean)
    cut, last, before = Var(count), Var(below), Var(below)
    cut_at_mean = (size >= _LARGE_NODE) | (above - below > variance.call("sqrt") * _GAP)
    balanced = count.min(size - count) >= size // 64 + _MIN_LEAF
    with when(~(cut_at_mean & balanced)):
        cut.set(_full_leaf_cut(count, size))
        chosen, earlier = select(keys, size, cut, cut)
        last.set(chosen)
        before.set(earlier)
    placed = Var(take_between(keys, order, size, -np.inf, before, spare))
    with when(before < last):  # keys equal to the last may lie on both sides of the cut
        placed.add(take_between(keys, order, size, before, last, spare + placed))
    take_between(keys, order, size, last, np.inf, spare + placed)
    copy(spare, order, size)
    return cut


def _full_leaf_cut(near: Value, size: Value) -> Value:
    """A cut that leaves whole leaves on the left, and enough points on each side."""
    cut = (near.max(size // 4).min(size - size // 4) + LEAF_SIZE // 2) // LEAF_SIZE * LEAF_SIZE
    cut = cut.max(LEAF_SIZE).min((size - _MIN_LEAF) // LEAF_SIZE * LEAF_SIZE)
    return cut.where(cut > 0, size // 2)


def _widest_axis(coordinates: Pointer, order: Pointer, size: Value) -> tuple[Value, Value, Value]:
    """The axis of greatest variance in a sample, with its mean and that variance."""
    width, lanes, zero = coordinates.shape[1], coordinates.lanes, coordinates.full(0)
    best, axes, means = Var(zero - 1), Var(constant(0).arange(lanes)), Var(zero)
    with vector_loop(width, lanes) as (first, inside):
        origin = coordinates[width * order[0] + first, inside]
        total, squares = Var(zero), Var(zero)
        with loop(0, _SAMPLE) as step:
            point = order[step * size // _SAMPLE]
            gaps = coordinates[width * point + first, inside] - origin
            total.add(gaps)
            squares.set(gaps.fma(gaps, squares))
        mean = total / _SAMPLE
        variance = (squares / _SAMPLE - mean * mean).max(0).where(inside, -1)
        axes.set(first.arange(lanes).where(variance > best, axes))
        means.set((origin + mean).where(variance > best, means))
        best.set(variance.max(best))
    widest = best.reduce(Value.max)
    axis = axes.where(best.equals(widest), 0).reduce(Value.max)
    return axis.to(INT), means.where(axes.equals(axis), 0).reduce(Value.__add__), widest


def _right_children(sizes: Ints) -> Ints:
    """Each node's right child: the first node to start where its left child ends. 0 for a leaf."""
    held = sizes * (sizes <= LEAF_SIZE)
    starts, inner = np.cumsum(held) - held, np.flatnonzero(sizes[:-1] > LEAF_SIZE)
    right = np.zeros(len(sizes), np.int64)
    right[inner] = np.searchsorted(starts, starts[inner] + sizes[inner + 1])
    return right


def checked_layout(given: Mapping[str, Any], n_points: int) -> TreeLayout:
    """A copy of a layout from outside, if it is a whole tree over exactly these points."""
    named = isinstance(given, Mapping) and set(given) == set(TreeLayout._fields)
    if named and all(_is_list_up_to(given[name], n_points) for name in TreeLayout._fields):
        layout = TreeLayout(given["order"].astype(np.int32), given["sizes"].astype(np.int64))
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


def _is_tree(layout: TreeLayout) -> bool:
    """Whether each node splits exactly in two, into parts that are not too small."""
    sizes, n = layout.sizes, len(layout.order)
    if sizes[0] != n or sizes[-1] > LEAF_SIZE or sizes.min() < min(n, _MIN_LEAF):
        return False
    inner = np.flatnonzero(sizes > LEAF_SIZE)
    right = _right_children(sizes)[inner]
    if len(sizes) != 2 * len(inner) + 1 or (right >= len(sizes)).any():
        return False
    return bool((sizes[inner + 1] + sizes[right] == sizes[inner]).all())
