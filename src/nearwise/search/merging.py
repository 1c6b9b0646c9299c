"""Identical rows become one point, so that heavy ties cost no more than light ones."""

import functools
import random
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.answers import NONE
from nearwise.search.compiling import (
    AHEAD,
    Pointer,
    Value,
    Variable,
    either,
    loop,
    repeat,
    vector_kernel,
    vector_loop,
    when,
)
from nearwise.search.pieces import over_rows

_LOOK_AHEAD = 16
_SAMPLE = 1024
_LOW_HALF = 2**32 - 1


class Points(NamedTuple):
    """Points are numbered in the order of their first rows, whatever the tree makes of them."""

    values: Floats
    counts: Ints  # empty where every point is one row
    member_starts: Ints
    members: Ints
    point_of_row: Ints


def unmerged(rows: Floats) -> Points:
    """Each row as a point of its own. It lists no members."""
    return Points(rows, NONE, NONE, NONE, NONE)


def merged(rows: Floats) -> Points:
    bits, hashes, keys = rows.view(np.int64), np.empty(len(rows), np.int64), _keys(rows.shape[1])
    over_rows(lambda part: _hash_rows(bits[part], keys, hashes[part]), *rows.shape)
    table = np.zeros(2 << len(rows).bit_length(), np.int32)
    point_of_row = np.empty(len(rows), np.int64)
    if _number_points(bits, hashes, table, point_of_row) == len(rows):
        return Points(rows, NONE, np.arange(len(rows) + 1), point_of_row, point_of_row)
    counts, members = np.bincount(point_of_row), grouped_order(point_of_row)
    starts = np.concatenate([[0], counts.cumsum()])
    return Points(rows.take(members[starts[:-1]], axis=0), counts, starts, members, point_of_row)


def may_repeat(rows: Floats) -> bool:
    """False only where the rows are many, and a sample of them holds no copies."""
    if (stride := len(rows) // _SAMPLE) < 16:
        return True
    sample = rows[_keys(_SAMPLE) % stride + np.arange(_SAMPLE) * stride]
    return len(merged(sample).counts) > 0


def grouped_order(groups: Ints) -> Ints:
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


@vector_kernel
def _hash_rows(bits: Pointer, keys: Pointer, hashes: Pointer) -> None:
    """A sum of products of halves (the NH hash), stirred so that its low bits serve as a slot."""
    width = bits.shape[1]
    with loop(0, bits.shape[0]) as row:
        sums = Variable(bits.filled(0))
        with vector_loop(width, bits.lanes) as (first, inside):
            (bits + row * width + first + AHEAD).prefetch()
            keyed = (bits + row * width + first).load_where(inside) ^ (keys + first).load_where(
                inside
            )
            sums.add((keyed & _LOW_HALF) * (keyed >> 32))
        total = sums.reduce(Value.__add__)
        hashes[row] = ((total ^ (total >> 32)) * 0x2545F4914F6CDD1D) >> 24


@vector_kernel
def _number_points(bits: Pointer, hashes: Pointer, table: Pointer, point_of_row: Pointer) -> Value:
    """`table` is an open hash table of first rows, plus 1. Say how many points there are."""
    n, last, n_points = bits.shape[0], table.shape[0] - 1, Variable(0)
    with loop(0, n) as row:
        (table + (hashes[(row + _LOOK_AHEAD).min(n - 1)] & last)).prefetch()
        slot = Variable(hashes[row] & last)
        with repeat(lambda: _holds_another(bits, hashes, row, table[slot] - 1)):
            slot.set((slot + 1) & last)
        with either(table[slot] > 0) as (seen, new):
            with seen:
                point_of_row[row] = point_of_row[table[slot] - 1]
            with new:
                table[slot], point_of_row[row] = row + 1, n_points
                n_points.add(1)
    return n_points


def _holds_another(bits: Pointer, hashes: Pointer, row: Value, held: Value) -> Value:
    """Whether a slot is taken by a row that differs from this one in any bit."""
    width, another = bits.shape[1], Variable(held >= 0)
    with when(another), when(hashes[held].equals(hashes[row])):
        another.set(False)
        with vector_loop(width, bits.lanes) as (first, inside):
            own, other = ((bits + of * width + first).load_where(inside) for of in (row, held))
            another.set(another | ((~own.equals(other)).bits() > 0))
    return another
