"""The tree as kernels read it: leaves stored axis by axis, and a box around every node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search.chunking import aligned, map_chunks
from nearwise.search.kdtree.layout import LEAF_SIZE, TreeLayout
from nearwise.search.kdtree.projection import MISSING, Projection, Projector, Reals
from nearwise.search.metrics import TreeMetric
from nearwise.search.simd.control_flow import Var, loop, while_loop
from nearwise.search.simd.kernels import Struct, dispatch_by, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, transpose
from nearwise.search.simd.values import Pointer, Value

# The fields of a node. Its left child is the next node; a leaf has 0 for its right.
SIZE, RIGHT, LEAF_NUMBER, AXIS = range(4)
NODE = 4

_CHUNK_CELLS = 2**18
_LOCATED_AT_ONCE = 64


class TreeArrays(NamedTuple):
    nodes: NDArray[np.int32]
    cuts: Reals  # where each node divides its children on its axis; only a guide
    boxes: Reals  # node x (lowest, highest) x boxed axes
    # leaf x (coordinates, then -1/2 the squared length on the leading axes and on all) x LEAF_SIZE
    leaves: Reals
    points: NDArray[np.int32]  # leaf x LEAF_SIZE; a part-filled leaf repeats its last point
    leaf_sizes: Ints
    size: int  # this and the next two are the projection's
    n_boxed: int
    n_leading: int
    first_full: int  # the coordinates from this one on give the whole distance


def build_arrays(
    metric: TreeMetric, projection: Projection, points: Floats, layout: TreeLayout, real: type
) -> tuple[TreeArrays, int]:
    """The tree, and its height."""
    [leaf_nodes] = (layout.sizes <= LEAF_SIZE).nonzero()
    tree = _empty_tree(projection, len(layout.sizes), layout.sizes[leaf_nodes], real)
    n_leaves = len(leaf_nodes)
    starts = tree.leaf_sizes.cumsum() - tree.leaf_sizes

    def fill(leaves: slice) -> None:
        order = layout.order[starts[leaves.start] :][: tree.leaf_sizes[leaves].sum()]
        rows, places = points, order
        if points.shape[1] < metric.width:  # they are stored as given, and need preparing
            rows, places = metric.widened(points[order]), np.arange(len(order), dtype=np.int32)
        _fill_leaves(tree, projection, leaves.start, leaf_nodes[leaves], rows, places, order)

    # Threads take long runs, so as not to clear the same huge pages.
    fewest = _CHUNK_CELLS // (LEAF_SIZE * (projection.size + 8)) + 1
    map_chunks(fill, n_leaves, min(max(n_leaves // 4 + 1, fewest), 16 * fewest))
    subtrees = np.empty((len(tree.nodes), 2), np.int64)
    return tree, _link_nodes(layout.sizes, tree.nodes, tree.boxes, tree.cuts, subtrees)


def _empty_tree(projection: Projection, n_nodes: int, leaf_sizes: Ints, real: type) -> TreeArrays:
    return TreeArrays(
        np.zeros((n_nodes, NODE), np.int32),
        np.empty(n_nodes, real),
        np.empty((n_nodes, 2, projection.n_boxed), real),
        aligned((len(leaf_sizes), projection.size + 2, LEAF_SIZE), real),
        aligned((len(leaf_sizes), LEAF_SIZE), np.int32),
        leaf_sizes,
        projection.size,
        projection.n_boxed,
        projection.n_leading,
        projection.size - len(projection.center),
    )


@vector_kernel
def _fill_leaves(
    tree: Struct,
    projection: Struct,
    first: Value,
    leaf_nodes: Pointer,
    points: Pointer,
    places: Pointer,
    order: Pointer,
) -> None:
    """The point `order[i]` has its values in row `places[i]` of `points`."""
    start, projector = Var(0), Projector(projection, MISSING)
    rows, width = scratch(tree.leaves.element, LEAF_SIZE, tree.size), points.shape[1]
    with loop(0, leaf_nodes.shape[0]) as step:
        leaf, chosen, own = first + step, order + start, places + start
        block, count = leaf_block(tree, leaf), tree.leaf_sizes[leaf]
        projector.fill(rows, count, tree.size, lambda number: points + own[number] * width)
        with loop(0, LEAF_SIZE, TRANSPOSED) as place:
            sources = [(place + row).min(count - 1) for row in range(TRANSPOSED)]
            for row, source in enumerate(sources):
                tree.points[leaf * LEAF_SIZE + place + row] = chosen[source]
            source_rows = [rows + source * tree.size for source in sources]
            transpose(source_rows, tree.size, block + place, LEAF_SIZE)
        _fill_box_and_lengths(tree, block, node_box(tree, leaf_nodes[step]))
        start.add(count)


def leaf_block(tree: Struct, leaf: Value) -> Pointer:
    return tree.leaves + leaf * (tree.size + 2) * LEAF_SIZE  # type: ignore[no-any-return]


def node_box(tree: Struct, node: Value) -> Pointer:
    return tree.boxes + node * 2 * tree.n_boxed  # type: ignore[no-any-return]


def _fill_box_and_lengths(tree: Struct, block: Pointer, box: Pointer) -> None:
    """A leaf's box, and its points' lengths."""
    with loop(0, tree.n_boxed) as axis:
        values = (block + axis * LEAF_SIZE).load(LEAF_SIZE)
        box[axis], box[tree.n_boxed + axis] = values.reduce(Value.min), values.reduce(Value.max)
    for row, axes in enumerate([(0, tree.n_leading), (tree.first_full, tree.size)]):
        total = Var(block.full(0, LEAF_SIZE))
        with loop(*axes) as axis:
            values = (block + axis * LEAF_SIZE).load(LEAF_SIZE)
            total.set(values.fma(values, total))
        block[(tree.size + row) * LEAF_SIZE] = total * -0.5


@kernel
def _link_nodes(
    sizes: Ints, nodes: NDArray[np.int32], boxes: Reals, cuts: Reals, subtrees: Ints
) -> int:
    """Fill in the nodes, from the leaves up, and give the tree's height.

    An inner node gets its children's box, and the widest axis between them. `subtrees` is room for
    the number of nodes and the height under each.
    """
    leaf = (len(sizes) + 1) // 2
    for node in range(len(sizes) - 1, -1, -1):
        nodes[node, SIZE], cuts[node] = sizes[node], np.inf
        if sizes[node] <= LEAF_SIZE:
            leaf -= 1
            nodes[node, LEAF_NUMBER], subtrees[node, 0], subtrees[node, 1] = leaf, 1, 0
            continue
        left, widest = node + 1, 0.0
        nodes[node, RIGHT] = right = left + subtrees[left, 0]
        subtrees[node, 0] = 1 + subtrees[left, 0] + subtrees[right, 0]
        subtrees[node, 1] = 1 + max(subtrees[left, 1], subtrees[right, 1])
        for axis in range(boxes.shape[2]):
            left_low, left_high = boxes[left, 0, axis], boxes[left, 1, axis]
            right_low, right_high = boxes[right, 0, axis], boxes[right, 1, axis]
            boxes[node, 0, axis] = min(left_low, right_low)
            boxes[node, 1, axis] = max(left_high, right_high)
            if left_high <= right_low and widest < right_high - left_low:
                widest = right_high - left_low
                nodes[node, AXIS], cuts[node] = axis, (left_high + right_low) * 0.5
    return int(subtrees[0, 1])


def nearer_child(tree: Struct, node: Value, query: Pointer) -> Value:
    """A leaf gives itself, since its cut is infinite."""
    beyond = query[tree.nodes[node * NODE + AXIS]] > tree.cuts[node]
    right = tree.nodes[node * NODE + RIGHT]
    return right.where(beyond, node + (right > 0))  # type: ignore[no-any-return]


@dispatch_by(lambda tree, projection: tree.leaves.dtype)
@vector_kernel
def locate(
    tree: Struct,
    projection: Struct,
    queries: Pointer,
    fewest: Value,
    out: Pointer,
    start_nodes: Pointer,
) -> None:
    """Each query's coordinates and start node."""
    n, width = queries.shape
    Projector(projection, np.nan).fill(out, n, tree.size, lambda number: queries + number * width)
    _find_start_nodes(tree, out, fewest, start_nodes)


def _find_start_nodes(
    tree: Struct, coordinates: Pointer, fewest: Value, start_nodes: Pointer
) -> None:
    """For each query, the smallest node on its side of every cut that has `fewest` points."""
    # Many queries go down a level at a time, so that no step waits for the one before it.
    with loop(0, start_nodes.shape[0], _LOCATED_AT_ONCE) as first:
        stop, moved = (first + _LOCATED_AT_ONCE).min(start_nodes.shape[0]), Var(tree.nodes[RIGHT])
        with loop(first, stop) as query:
            start_nodes[query] = 0
        with while_loop(lambda: moved > 0):
            moved.set(0)
            with loop(first, stop) as query:
                node = start_nodes[query]
                child = nearer_child(tree, node, coordinates + query * tree.size)
                step = (child - node) * (tree.nodes[child * NODE + SIZE] >= fewest)
                start_nodes[query] = node + step
                moved.set(moved | step)
