"""The tree as kernels read it: leaves stored axis by axis, and a box around every node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.search.compiling import (
    INT,
    Fields,
    Pointer,
    Value,
    Variable,
    loop,
    repeat,
    scratch,
    typed_by,
    vector_kernel,
    vector_loop,
    when,
)
from nearwise.search.frames import MISSING, Frame, Projector, Reals
from nearwise.search.layouts import LEAF, Layout, right_children
from nearwise.search.pieces import aligned, in_pieces

# The fields of a node. Its left child is the next node; a leaf has 0 for its right.
SIZE, RIGHT, LEAF_NUMBER, AXIS = range(4)
NODE = 4

_PIECE_CELLS = 2**18
SQUARE = 8  # rows and axes that are transposed at once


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


def planted(frame: Frame, points: Floats, layout: Layout, real: type) -> tuple[Tree, int]:
    """The tree, and its height."""
    tree = _empty_tree(frame, layout, real)
    [leaf_nodes], n_leaves = (layout.sizes <= LEAF).nonzero(), len(tree.leaf_sizes)
    starts = tree.leaf_sizes.cumsum() - tree.leaf_sizes

    def fill(leaves: slice) -> None:
        order = layout.order[starts[leaves.start] :]
        _fill_leaves(tree, frame, leaves.start, leaf_nodes[leaves], points, order)

    # Threads take long runs, so as not to clear the same huge pages.
    fewest = _PIECE_CELLS // (LEAF * (frame.size + 8)) + 1
    in_pieces(fill, n_leaves, min(max(n_leaves // 4 + 1, fewest), 16 * fewest))
    return tree, _join_boxes(tree, np.zeros(len(tree.nodes), np.int64))


def _empty_tree(frame: Frame, layout: Layout, real: type) -> Tree:
    is_leaf = layout.sizes <= LEAF
    leaf_sizes, nodes = layout.sizes[is_leaf], np.zeros((len(is_leaf), NODE), np.int32)
    nodes[:, SIZE], nodes[:, RIGHT] = layout.sizes, right_children(layout.sizes)
    nodes[:, LEAF_NUMBER] = is_leaf.cumsum() - 1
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


@vector_kernel
def _fill_leaves(
    tree: Fields, frame: Fields, first: Value, leaf_nodes: Pointer, points: Pointer, order: Pointer
) -> None:
    start, projector = Variable(0), Projector(frame, MISSING)
    rows, width = scratch(tree.leaves.element, LEAF, tree.size), points.shape[1]
    with loop(0, leaf_nodes.shape[0]) as step:
        leaf, chosen = first + step, order + start
        block, count = leaf_block(tree, leaf), tree.leaf_sizes[leaf]
        projector.fill(rows, count, tree.size, lambda number: points + chosen[number] * width)
        with loop(0, LEAF, SQUARE) as place:
            sources = [(place + row).min(count - 1) for row in range(SQUARE)]
            for row, source in enumerate(sources):
                tree.points[leaf * LEAF + place + row] = chosen[source]
            transpose([rows + source * tree.size for source in sources], tree.size, block + place)
        _summarise(tree, block, node_box(tree, leaf_nodes[step]))
        start.add(count)


def leaf_block(tree: Fields, leaf: Value) -> Pointer:
    return tree.leaves + leaf * (tree.size + 2) * LEAF  # type: ignore[no-any-return]


def node_box(tree: Fields, node: Value) -> Pointer:
    return tree.boxes + node * 2 * tree.boxed  # type: ignore[no-any-return]


def transpose(rows: list[Pointer], size: Value, block: Pointer) -> None:
    """Store rows in a block, axis by axis. Lanes past the last axis land in the line after it."""
    half = SQUARE // 2
    woven = [lane + side for lane in range(SQUARE) for side in (0, SQUARE)]
    with vector_loop(size, SQUARE) as (first, inside):
        square = [(row + first).load_where(inside) for row in rows]
        for _ in range(SQUARE.bit_length() - 1):
            pairs = zip(square[:half], square[half:], strict=True)
            square = [
                a.pick(part, b) for a, b in pairs for part in (woven[:SQUARE], woven[SQUARE:])
            ]
        for step, values in enumerate(square):
            block[(first + step).min(size) * LEAF] = values


def _summarise(tree: Fields, block: Pointer, box: Pointer) -> None:
    """A leaf's box, and its points' lengths."""
    with loop(0, tree.boxed) as axis:
        values = (block + axis * LEAF).load(LEAF)
        box[axis], box[tree.boxed + axis] = values.reduce(Value.min), values.reduce(Value.max)
    for row, axes in enumerate([(0, tree.lead), (tree.whole, tree.size)]):
        total = Variable(block.filled(0, LEAF))
        with loop(*axes) as axis:
            values = (block + axis * LEAF).load(LEAF)
            total.set(values.times_plus(values, total))
        block[(tree.size + row) * LEAF] = total * -0.5


@vector_kernel
def _join_boxes(tree: Fields, heights: Pointer) -> Value:
    """Complete the inner nodes, from the last to the root, and give the root's height."""
    with loop(0, heights.shape[0]) as step:
        node = heights.shape[0] - 1 - step
        right = tree.nodes[node * NODE + RIGHT]
        with when(right > 0):
            _join(tree, node, right)
            heights[node] = heights[node + 1].max(heights[right]) + 1
    return heights[0]


def _join(tree: Fields, node: Value, right: Value) -> None:
    """Give a node the box of its children, and the widest axis that parts them."""
    own, left_box, right_box = (node_box(tree, of) for of in (node, node + 1, right))
    widest = Variable(0.0)
    with loop(0, tree.boxed) as axis:
        left_low, left_high = left_box[axis], left_box[tree.boxed + axis]
        right_low, right_high = right_box[axis], right_box[tree.boxed + axis]
        own[axis], own[tree.boxed + axis] = left_low.min(right_low), left_high.max(right_high)
        with when((left_high <= right_low) & (widest < right_high - left_low)):
            widest.set(right_high - left_low)
            tree.nodes[node * NODE + AXIS], tree.cuts[node] = axis, (left_high + right_low) * 0.5


def nearer_child(tree: Fields, node: Value, query: Pointer) -> Value:
    beyond: Value = query[tree.nodes[node * NODE + AXIS]] > tree.cuts[node]
    # Arithmetic, so that LLVM makes no branch of it: the side is as good as random.
    right: Value = tree.nodes[node * NODE + RIGHT]
    return node + 1 + beyond.to(INT) * (right - node - 1)


@typed_by(lambda tree, frame: tree.leaves.dtype)
@vector_kernel
def locate(
    tree: Fields, frame: Fields, queries: Pointer, fewest: Value, out: Pointer, homes: Pointer
) -> None:
    """Each query's coordinates and home."""
    n, width = queries.shape
    Projector(frame, np.nan).fill(out, n, tree.size, lambda number: queries + number * width)
    _find_homes(tree, out, fewest, homes)


def _find_homes(tree: Fields, coordinates: Pointer, fewest: Value, homes: Pointer) -> None:
    """For each query, the smallest node on its side of every cut that has `fewest` points."""
    with loop(0, homes.shape[0], 4) as first:  # four at once, to overlap their waits on memory
        queries = [(first + step).min(homes.shape[0] - 1) for step in range(4)]
        nodes, moved = [Variable(0) for _ in queries], Variable(tree.nodes[RIGHT] > 0)
        with repeat(moved.now):
            moved.set(False)
            for query, node in zip(queries, nodes, strict=True):
                inner = tree.nodes[node * NODE + RIGHT] > 0
                child = nearer_child(tree, node * inner, coordinates + query * tree.size)
                onward = inner & (tree.nodes[child * NODE + SIZE] >= fewest)
                node.set(child.where(onward, node))
                moved.set(moved | onward)
        for query, node in zip(queries, nodes, strict=True):
            homes[query] = node
