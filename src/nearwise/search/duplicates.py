"""Identical rows become one point, so that heavy ties cost no more than light ones."""

import functools
import math
import random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.search.chunking import map_row_chunks
from nearwise.search.results import EMPTY
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import dispatch_by, prefetch, vector_kernel
from nearwise.search.simd.values import INT, INT32, PREFETCH_AHEAD, Pointer, Value, bytes_of
from nearwise.search.sparse_rows import SparseRows

_LOOK_AHEAD = 16
_FEWEST_TO_SAMPLE, _FEWEST_QUERIES = 4096, 32
_FEWEST_TO_CROWD, _CROWDED_SHARE = 2**16, 0.25
_LEAST_PAIRS = 2**22  # of a query and a point: fewer take too little time to repay the sample
_LOW_HALF = 2**32 - 1


class DistinctRows(NamedTuple):
    """Each distinct row is a *point*. Points are numbered in the order of their first rows."""

    values: Floats
    counts: Ints  # empty where every point is one row
    member_starts: Ints
    members: Ints
    point_of_row: Ints


def unmerged(rows: Floats) -> DistinctRows:
    """Each row as a point of its own. It lists no members."""
    return DistinctRows(rows, EMPTY, EMPTY, EMPTY, EMPTY)


def merge_duplicates(rows: Floats) -> DistinctRows:
    point_of_row = np.empty(len(rows), np.int64)
    number = _number_sparse_rows if isinstance(rows, SparseRows) else _number_dense_rows
    if number(rows, point_of_row) == len(rows):
        return DistinctRows(rows, EMPTY, np.arange(len(rows) + 1), point_of_row, point_of_row)
    counts, members = np.bincount(point_of_row), stable_argsort(point_of_row)
    starts = np.concatenate([[0], counts.cumsum()])
    return DistinctRows(
        rows.take(members[starts[:-1]], axis=0), counts, starts, members, point_of_row
    )


def _number_dense_rows(rows: Any, point_of_row: Ints) -> int:
    rows = np.ascontiguousarray(rows)
    hashes, keys = np.empty(len(rows), np.int64), _keys(rows.shape[1])
    map_row_chunks(lambda part: _hash_rows(rows[part], keys, hashes[part]), *rows.shape)
    table = np.zeros(2 << len(rows).bit_length(), np.int32)
    return _number_points(rows, hashes, table, point_of_row)


def _number_sparse_rows(rows: Any, point_of_row: Ints) -> int:
    """Only rows whose sums are those of another row are compared whole."""
    sums = [rows.reduce(np.add, each) for each in (rows.columns, rows.values.view(np.int64))]
    _number_dense_rows(np.column_stack(sums), point_of_row)
    keys: list[int | bytes] = list(range(len(rows)))
    for row in np.flatnonzero(np.bincount(point_of_row)[point_of_row] > 1).tolist():
        own = slice(rows.starts[row], rows.starts[row + 1])
        keys[row] = rows.columns[own].tobytes() + rows.values[own].tobytes()
    points: dict[int | bytes, int] = {}
    point_of_row[:] = [points.setdefault(key, len(points)) for key in keys]
    return len(points)


def merge_common_queries(queries: Any, n_points: int) -> DistinctRows | None:
    """The distinct queries, where a sample shows so many copies that asking each once pays."""
    if len(queries) < _FEWEST_QUERIES or len(queries) * n_points < _LEAST_PAIRS:
        return None
    return merge_duplicates(queries) if _sampled_copies(queries) else None


def may_have_duplicates(rows: Floats) -> bool:
    """False only where the rows are many, and a sample of them holds no copies."""
    return len(rows) < _FEWEST_TO_SAMPLE or _sampled_copies(rows) > 0


def has_crowded_points(rows: Floats) -> bool:
    """Whether some rows have so many copies that even a scan of a few queries should merge them."""
    return len(rows) >= _FEWEST_TO_CROWD and _sampled_copies(rows) > _CROWDED_SHARE


def _sampled_copies(rows: Any) -> float:
    """The share of copies in a sample. If the average row has one, it holds about eight pairs."""
    stride = max(2, math.isqrt(len(rows)) // 4)
    places = _keys(len(rows) // stride) % (stride - 1) + np.arange(len(rows) // stride) * stride
    # In a sorted table, copies lie side by side.
    sample = rows.take(np.append(places, places[::16] + 1), axis=0)
    return 1 - len(merge_duplicates(sample).values) / len(sample)


def stable_argsort(groups: Ints) -> Ints:
    """A stable argsort of small whole numbers. Packing them is quicker where they are many."""
    if len(groups) < 256:
        return groups.argsort(kind="stable")
    order = groups << 32
    order |= np.arange(len(groups))
    order.sort()
    order &= _LOW_HALF
    return order


@functools.lru_cache(maxsize=16)
def _keys(width: int) -> Ints:
    return np.frombuffer(random.Random(0).randbytes(8 * width), np.int64)


@dispatch_by(lambda rows: rows.dtype)
@vector_kernel
def _hash_rows(rows: Pointer, keys: Pointer, hashes: Pointer) -> None:
    """A sum of products of halves (the NH hash), mixed so that its low bits serve as a slot."""
    width, integer = rows.shape[1], INT if bytes_of(rows.element) == 8 else INT32
    with loop(0, rows.shape[0]) as row:
        sums = Var(keys.full(0))
        with vector_loop(width, keys.lanes) as (first, inside):
            (rows + row * width + first + PREFETCH_AHEAD).prefetch()
            values = rows[row * width + first, inside] + 0  # a borrowed row may hold -0.0
            keyed = keys[first, inside] ^ values.bitcast(integer)
            sums.add((keyed & _LOW_HALF) * (keyed >> 32))
        total = sums.reduce(Value.__add__)
        hashes[row] = ((total ^ (total >> 32)) * 0x2545F4914F6CDD1D) >> 24


@kernel
def _number_points(rows: Any, hashes: Ints, table: NDArray[np.int32], point_of_row: Ints) -> int:
    """`table` is an open hash table of first rows, plus 1. Say how many points there are."""
    n, last, n_points = len(rows), len(table) - 1, 0
    for row in range(n):
        prefetch(table, hashes[min(row + _LOOK_AHEAD, n - 1)] & last)
        slot = hashes[row] & last
        while table[slot] > 0:
            held = table[slot] - 1
            differing = hashes[held] ^ hashes[row]
            for column in range(0 if differing else rows.shape[1]):
                one, other = rows[held, column], rows[row, column]
                differing |= (one != other) & ((one == one) | (other == other))  # NaN matches NaN
            if not differing:
                point_of_row[row] = point_of_row[held]
                break
            slot = (slot + 1) & last
        else:
            table[slot], point_of_row[row] = row + 1, n_points
            n_points += 1
    return n_points
