"""The tree as kernels read it: leaves stored axis by axis, and a box around every node."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import chunks, spread
from nearwise.search.frames import MISSING, Frame, Reals, project
from nearwise.search.layouts import LEAF, Layout, right_children
from nearwise.search.vectors import Value, Variable, at, emitted, loop, raw, when

# The fields of a node. Its left child is the next node; a leaf has 0 for its right.
SIZE, RIGHT, FIRST_LEAF, AXIS = range(4)
NODE = 4


class Tree(NamedTuple):
    nodes: NDArray[np.int32]
    cuts: Reals  # where each node parts its children on its axis; only a guide
    boxes: Reals  # node x (lowest, highest) x boxed axes
    # leaf x (coordinates, then -1/2 the squared length of the lead and of the whole) x LEAF
    leaves: Reals
    points: NDArray[np.int32]  # leaf x LEAF; a part-filled leaf repeats its last point
    leaf_sizes: Ints
    size: int
    boxed: int
    lead: int
    whole: int  # the coordinates from this one on give the whole distance


def aligned(shape: tuple[int, ...], real: type) -> Reals:
    """An empty array that starts on a cache line, since a load across two takes twice as long."""
    size = math.prod(shape) * np.dtype(real).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.__array_interface__["data"][0] % 64
    return memory[start : start + size].view(real).reshape(shape)


def planted(frame: Frame, points: Floats, layout: Layout, real: type) -> tuple[Tree, int]:
    """The tree, and its height."""
    tree = _empty_tree(frame, layout, real)
    leaf_nodes = np.flatnonzero(layout.sizes <= LEAF)
    starts = np.concatenate([[0], np.cumsum(tree.leaf_sizes)])

    def fill(leaves: slice) -> None:
        chosen = layout.order[starts[leaves.start] : starts[leaves.stop]].astype(np.int64)
        rows: Reals = np.empty((len(chosen), frame.size), real)
        project(frame, points, chosen, MISSING, rows)
        _fill_leaves(tree, leaves.start, leaf_nodes[leaves], chosen, rows)

    spread(fill, chunks(len(leaf_nodes), 2**17 // (LEAF * (frame.size + 4)) + 1))
    return tree, _join_boxes(tree, np.zeros(len(tree.nodes), np.int64))


def _empty_tree(frame: Frame, layout: Layout, real: type) -> Tree:
    is_leaf = layout.sizes <= LEAF
    leaf_sizes, nodes = layout.sizes[is_leaf], np.zeros((len(is_leaf), NODE), np.int32)
    nodes[:, SIZE], nodes[:, RIGHT] = layout.sizes, right_children(layout.sizes)
    nodes[:, FIRST_LEAF] = np.cumsum(is_leaf) - is_leaf
    return Tree(
        nodes,
        np.full(len(nodes), np.inf, real),
        np.empty((len(nodes), 2, frame.boxed), real),
        aligned((len(leaf_sizes), frame.size + 2, LEAF), real),
        aligned((len(leaf_sizes), LEAF), np.int32),
        leaf_sizes,
        frame.size,
        frame.boxed,
        frame.lead,
        frame.size - len(frame.center),
    )


@kernel
def _fill_leaves(given: Tree, first: int, leaf_nodes: Ints, chosen: Ints, rows: Reals) -> None:
    tree, start = raw(given), 0
    for step in range(len(leaf_nodes)):
        leaf = first + step
        block, count = at(tree.leaves, leaf * (tree.size + 2) * LEAF), tree.leaf_sizes[leaf]
        own_rows, own_points = at(raw(rows), start * tree.size), at(raw(chosen), start)
        _transpose(own_rows, own_points, count, tree.size, block, at(tree.points, leaf * LEAF))
        _summarise(tree, block, at(tree.boxes, leaf_nodes[step] * 2 * tree.boxed))
        start += count


@emitted()
def _transpose(
    rows: Value, chosen: Value, count: Value, size: Value, block: Value, points: Value
) -> None:
    with loop(0, count.like(LEAF), 8) as first:
        sources = [(first + step).min(count - 1) for step in range(8)]
        for step, source in enumerate(sources):
            (points + first + step).store(chosen[source])
        with loop(0, size) as axis:
            values = [rows[source * size + axis] for source in sources]
            for step, value in enumerate(values):
                (block + axis * LEAF + first + step).store(value)


@emitted()
def _summarise(tree: Value, block: Value, box: Value) -> None:
    """A leaf's box, and its points' lengths."""
    size, boxed, lead, whole = map(tree.field, ("size", "boxed", "lead", "whole"))
    with loop(0, boxed) as axis:
        values = (block + axis * LEAF).load(LEAF)
        (box + axis).store(values.reduce(Value.min))
        (box + boxed + axis).store(values.reduce(Value.max))
    for row, first, stop in (size, 0, lead), (size + 1, whole, size):
        total = Variable(block[0].like(0).spread(LEAF))
        with loop(first, stop) as axis:
            values = (block + axis * LEAF).load(LEAF)
            total.value = values.times_plus(values, total.value)
        (block + row * LEAF).store(total.value * -0.5)


@kernel
def _join_boxes(given: Tree, heights: Ints) -> int:
    """Give each inner node the box of its children, and the axis that best parts them."""
    tree = raw(given)
    for node in range(len(heights) - 1, -1, -1):
        right = tree.nodes[node * NODE + RIGHT]
        if right:
            _join(tree, node, right)
            taller = heights[right] if heights[right] > heights[node + 1] else heights[node + 1]
            heights[node] = taller + 1
    return heights[0]  # type: ignore[no-any-return]


@emitted()
def _join(tree: Value, node: Value, right: Value) -> None:
    boxed = tree.field("boxed")
    own, left_box, right_box = (
        tree.field("boxes") + boxed * 2 * of for of in (node, node + 1, right)
    )
    widest = Variable(tree.field("cuts")[0].like(0))
    with loop(0, boxed) as axis:
        left_low, left_high = left_box[axis], left_box[boxed + axis]
        right_low, right_high = right_box[axis], right_box[boxed + axis]
        (own + axis).store(left_low.min(right_low))
        (own + boxed + axis).store(left_high.max(right_high))
        with when((left_high <= right_low) & (right_high - left_low > widest.value)):
            widest.value = right_high - left_low
            (tree.field("nodes") + node * NODE + AXIS).store(axis)
            (tree.field("cuts") + node).store((left_high + right_low) * 0.5)


@kernel
def find_homes(given: Tree, coordinates: Reals, fewest: int, homes: Ints) -> None:
    """For each query, the smallest node on its side of every cut that has `fewest` points."""
    tree = raw(given)
    for query in range(len(homes)):
        node, own = 0, at(raw(coordinates), query * tree.size)
        while tree.nodes[node * NODE + RIGHT]:
            right = tree.nodes[node * NODE + RIGHT]
            beyond = own[tree.nodes[node * NODE + AXIS]] > tree.cuts[node]
            child = node + 1 + beyond * (right - node - 1)
            if tree.nodes[child * NODE + SIZE] < fewest:
                break
            node = child
        homes[query] = node
