"""Neighbors from a table of distances, for the distances that no tree serves."""

from typing import Any

import numpy as np

from nearwise.arrays import Floats, Ints, for_kernel
from nearwise.errors import NearwiseError
from nearwise.search.metrics import DistanceMetric
from nearwise.search.ranking import Cutoff, drop_distant, new_buffers, rank
from nearwise.search.results import EMPTY, PartialNeighbors, empty_partial
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, vector_kernel
from nearwise.search.simd.values import Pointer, Value
from nearwise.search.sparse_rows import SparseRows

_SPARE_CANDIDATES = 64


def scan_table(
    metric: DistanceMetric, arranged: Any, n: int, queries: Floats, chosen: Ints, cutoff: Cutoff
) -> PartialNeighbors:
    """`arranged` is the `n` points, as `metric.arrange` gave them."""
    table: Any = metric.pairwise(queries[chosen], arranged)
    if isinstance(table, SparseRows):
        starts, listed, distances = table.starts, table.columns, table.values
    else:
        starts, listed, distances = n * np.arange(len(chosen) + 1), EMPTY, np.ravel(table)
    distances = for_kernel(distances, np.float64)
    part, longest = empty_partial(chosen, len(distances)), int(np.diff(starts).max())
    if np.shape(table) == (len(chosen), n):
        filled = _rank_rows(starts, listed, distances, longest, cutoff, *part[1:])
        if filled >= 0:
            return part.cut(filled)
    raise NearwiseError(
        f"The {metric.name} distance must give a number of at least 0 for each pair of rows, "
        "and did not. Use another distance for this data."
    )


@vector_kernel
def _rank_rows(
    starts: Pointer,
    listed: Pointer,
    distances: Pointer,
    longest: Value,
    cutoff: Struct,
    lengths: Pointer,
    out_points: Pointer,
    out_distances: Pointer,
) -> Value:
    """Say how many entries the lists took, or -1 if a distance is negative or NaN.

    `listed` has the point of each distance; without it, that is its place in its row.
    """
    buffers, filled, invalid = new_buffers(out_points, out_distances, longest), Var(0), Var(0)
    with loop(0, lengths.shape[0]) as query:
        start = starts[query]
        held = _collect(distances + start, starts[query + 1] - start, cutoff, buffers, invalid)
        with when(listed.shape[0] > 0), loop(0, held) as entry:
            buffers.new_points[entry] = listed[start + buffers.new_points[entry]]
        lengths[query] = rank(buffers, filled, held, cutoff, often_tied=True)
        filled.add(lengths[query])
    return filled.where(invalid.equals(0), -1)


def _collect(row: Pointer, n: Value, cutoff: Struct, buffers: Struct, invalid: Var) -> Value:
    """One pass, which keeps the places within a limit that shrinks as nearer ones are found."""
    held, limit, tighten_at = Var(0), Var(cutoff.radius), Var(cutoff.k + _SPARE_CANDIDATES)
    with vector_loop(n, row.lanes) as (first, inside):
        values = row[first, inside]
        invalid.set(invalid | (~(values >= 0)).to_bits())
        near = inside & (values <= limit)
        with when(near.to_bits() > 0):
            (buffers.new_distances + held).compress_store(near, values)
            (buffers.new_points + held).compress_store(near, first.arange(row.lanes))
            held.add(near.count())
            with when(held >= tighten_at):
                held.set(drop_distant(buffers, held, cutoff.k, limit))
                tighten_at.set(held * 2 + _SPARE_CANDIDATES)
    return drop_distant(buffers, held, cutoff.k, limit)
