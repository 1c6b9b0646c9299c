"""The state of a group of queries that walk the tree together. Each query has a slot."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.search.frames import Reals
from nearwise.search.layouts import LEAF
from nearwise.search.trees import Tree
from nearwise.search.vectors import REGISTER_BYTES

# Rows of `Group.limits`, which vector code reads.
BOX_LIMIT, POINT_LIMIT, LEAD_SQUARE, SQUARE = range(4)
# Rows of `Group.bounds`: the k-th estimate so far, and what `reach` needs with it.
KTH, LENGTH, BLUR = range(3)
# Rows of `Group.tallies`. ACTIVE lists slots; the others hold a number for each slot.
HOME, HELD, DUE, ACTIVE = range(4)

MOST_LANES = 16
SPILL = LEAF + MOST_LANES  # what one leaf can write past the candidates held


class Group(NamedTuple):
    limits: Reals
    bounds: Floats
    tallies: NDArray[np.int32]
    across: Reals  # boxed axes x slots: the queries, one to a lane
    fresh: Reals  # a leaf's estimates, for each query that may want some of it
    estimates: Reals  # slots x room: the candidates so far
    candidates: NDArray[np.int32]
    trail: Ints  # for each level of the walk, the vectors of queries that reach it
    stack: Ints
    slots: int
    stride: int  # from one row of the first four arrays to the next
    room: int
    lanes: int


def new_group(tree: Tree, height: int, slots: int, room: int) -> Group:
    real, stride = tree.leaves.dtype, (slots + 2 * MOST_LANES - 1) // MOST_LANES * MOST_LANES
    lanes = REGISTER_BYTES // real.itemsize
    return Group(
        np.zeros(4 * stride, real),
        np.empty(3 * stride),
        np.empty(4 * stride, np.int32),
        np.zeros(tree.boxed * stride, real),
        np.empty((slots + 1) * LEAF, real),
        np.empty(slots * room, real),
        np.empty(slots * room, np.int32),
        np.empty((height + 2) * (stride // lanes + 1), np.int64),
        np.empty(2 * (height + 2), np.int64),
        slots,
        stride,
        room,
        lanes,
    )
