"""Identical rows become one point, so that heavy ties cost no more than light ones."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import chunks, spread
from nearwise.search.vectors import Value, Variable, at, emitted, loop, raw

_LOOK_AHEAD = 16


class Points(NamedTuple):
    """Points are numbered in the order of their first rows, whatever the tree makes of them."""

    values: Floats
    counts: Ints
    member_starts: Ints
    members: Ints
    point_of_row: Ints


def unmerged(rows: Floats) -> Points:
    """Each row as a point of its own."""
    numbers = np.arange(len(rows) + 1)
    return Points(rows, np.ones(len(rows), np.int64), numbers, numbers[:-1], numbers[:-1])


def merged(rows: Floats) -> Points:
    bits, hashes = rows.view(np.int64), np.empty(len(rows), np.int64)
    parts = chunks(len(rows), 2**19 // rows.shape[1] + 1)
    spread(lambda part: _hash_rows(bits[part], hashes[part]), parts)
    table = np.full(2 << len(rows).bit_length(), -1, np.int32)
    point_of_row = np.empty(len(rows), np.int64)
    if _number_points(bits, hashes, table, point_of_row) == len(rows):
        return unmerged(rows)
    counts = np.bincount(point_of_row)
    starts = np.concatenate([[0], np.cumsum(counts)])
    members = grouped_order(point_of_row)
    return Points(rows.take(members[starts[:-1]], axis=0), counts, starts, members, point_of_row)


def grouped_order(groups: Ints) -> Ints:
    """A stable argsort of small whole numbers, several times quicker than numpy's own."""
    order = groups << 32
    order |= np.arange(len(groups))
    order.sort()
    order &= 2**32 - 1
    return order


@kernel
def _hash_rows(bits: Ints, hashes: Ints) -> None:
    width = bits.shape[1]
    for row in range(len(bits)):
        hashes[row] = _hash(at(raw(bits), row * width), width)


@emitted(types.int64)
def _hash(row: Value, width: Value) -> Value:
    def mixed(value: Value) -> Value:
        product = (value ^ ((value >> 32) & 2**32 - 1)) * 0x2545F4914F6CDD1D
        return product ^ ((product >> 29) & 2**35 - 1)

    lanes = 8
    state = Variable(width.lane_numbers(lanes) * 0x1E3779B97F4A7C15)
    with loop(0, width, lanes) as column:
        inside = column.lane_numbers(lanes) < width
        state.value = mixed(state.value + (row + column).load_where(inside, 0))
    return mixed(state.value.reduce(Value.__add__))


@kernel
def _number_points(bits: Ints, hashes: Ints, table: NDArray[np.int32], point_of_row: Ints) -> int:
    """`table` is an open hash table of first rows. Rows merge only if every bit agrees."""
    width, last, n_points = bits.shape[1], len(table) - 1, 0
    for row in range(len(bits)):
        if row + _LOOK_AHEAD < len(bits):
            _prefetch(at(raw(table), hashes[row + _LOOK_AHEAD] & last))
        slot = hashes[row] & last
        first = table[slot]
        while first >= 0:
            if hashes[first] == hashes[row] and _same(raw(bits), row * width, first * width, width):
                break
            slot = (slot + 1) & last
            first = table[slot]
        if first < 0:
            table[slot], point_of_row[row] = row, n_points
            n_points += 1
        else:
            point_of_row[row] = point_of_row[first]
    return n_points


_prefetch = emitted()(Value.prefetch)


@emitted(types.boolean)
def _same(bits: Value, one: Value, other: Value, width: Value) -> Value:
    differences = Variable(width.like(0))
    with loop(0, width) as column:
        differences.value |= bits[one + column] ^ bits[other + column]
    return differences.value.equals(0)
