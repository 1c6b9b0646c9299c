"""Voters merged by point, as a sparse table of points by classes or outputs."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.voting.voters import Voters, spans


class Ballots(NamedTuple):
    """Point p adds `amounts[i]` to `columns[i]` for i from `starts[p]` up to `starts[p + 1]`."""

    starts: Ints
    columns: Ints
    amounts: Floats
    weights: Floats
    seats: Floats


def cast_ballots(voters: Voters, point_of_row: Ints, n_points: int) -> Ballots:
    columns, amounts = voters.marks()
    points = point_of_row if len(columns) == len(voters) else point_of_row.repeat(voters.width)
    weights = _sum_by(point_of_row, voters.weights, n_points)
    plain = voters.weights is None and voters.seats is None
    seats = weights if plain else _sum_by(point_of_row, voters.seats, n_points)
    return Ballots(*_merge_marks(points, columns, amounts, n_points, voters.width), weights, seats)


def amended(ballots: Ballots, points: Ints, kept: Flags, changes: Ballots, width: int) -> Ballots:
    """For each of `points`, the matching one of `changes`, plus its own ballot where `kept`."""
    lengths = (ballots.starts[points + 1] - ballots.starts[points]) * kept
    marks = spans(ballots.starts[points], lengths)
    new = np.arange(len(points))
    merged = _merge_marks(
        np.concatenate([np.repeat(new, lengths), np.repeat(new, np.diff(changes.starts))]),
        np.concatenate([ballots.columns[marks], changes.columns]),
        np.concatenate([ballots.amounts[marks], changes.amounts]),
        len(points),
        width,
    )
    weights, seats = ballots.weights[points] * kept, ballots.seats[points] * kept
    return Ballots(*merged, weights + changes.weights, seats + changes.seats)


def _sum_by(point_of_row: Ints, values: Floats | None, n_points: int) -> Floats:
    return np.bincount(point_of_row, values, n_points).astype(np.float64, copy=False)


@kernel
def _merge_marks(
    points: Ints, columns: Ints, amounts: Floats, n_points: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Group marks by point, and add up those of a point that share a column."""
    first, following = np.empty(n_points, np.int64), np.empty(len(points), np.int64)
    slot_of = np.empty(width, np.int64)
    first[:], slot_of[:] = -1, -1
    for mark in range(len(points) - 1, -1, -1):
        following[mark], first[points[mark]] = first[points[mark]], mark

    starts = np.empty(n_points + 1, np.int64)
    merged_columns, merged_amounts = np.empty(len(points), np.int64), np.empty(len(points))
    used = 0
    for point in range(n_points):
        starts[point], mark = used, first[point]
        while mark >= 0:
            column = columns[mark]
            if slot_of[column] < starts[point]:
                slot_of[column], merged_columns[used], merged_amounts[used] = used, column, 0.0
                used += 1
            merged_amounts[slot_of[column]] += amounts[mark]
            mark = following[mark]
    starts[n_points] = used
    return starts, merged_columns[:used], merged_amounts[:used]
