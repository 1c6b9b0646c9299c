"""Voters added up by point, as a sparse matrix of points by classes or outputs."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.voting.voters import Voters, concatenated_ranges


class PointTotals(NamedTuple):
    """Point p adds `amounts[i]` to `columns[i]` for i from `starts[p]` up to `starts[p + 1]`.

    `weights` is the total weight of each point's rows, and `counts` is how many rows it holds.
    """

    starts: Ints
    columns: Ints
    amounts: Floats
    weights: Floats
    counts: Floats


def totals_by_point(voters: Voters, point_of_row: Ints, n_points: int) -> PointTotals:
    columns, amounts = voters.contributions()
    points = point_of_row if len(columns) == len(voters) else point_of_row.repeat(voters.width)
    weights = _sum_by(point_of_row, voters.weights, n_points)
    unweighted = voters.weights is None and voters.counts is None
    counts = weights if unweighted else _sum_by(point_of_row, voters.counts, n_points)
    return PointTotals(*_to_csr(points, columns, amounts, n_points, voters.width), weights, counts)


def with_changes(
    totals: PointTotals, points: Ints, kept: Flags, changes: PointTotals, width: int
) -> PointTotals:
    """For each of `points`, the matching one of `changes`, plus its own totals where `kept`."""
    lengths = (totals.starts[points + 1] - totals.starts[points]) * kept
    cells = concatenated_ranges(totals.starts[points], lengths)
    new = np.arange(len(points))
    merged = _to_csr(
        np.concatenate([np.repeat(new, lengths), np.repeat(new, np.diff(changes.starts))]),
        np.concatenate([totals.columns[cells], changes.columns]),
        np.concatenate([totals.amounts[cells], changes.amounts]),
        len(points),
        width,
    )
    weights, counts = totals.weights[points] * kept, totals.counts[points] * kept
    return PointTotals(*merged, weights + changes.weights, counts + changes.counts)


def _sum_by(point_of_row: Ints, values: Floats | None, n_points: int) -> Floats:
    return np.bincount(point_of_row, values, n_points).astype(np.float64, copy=False)


def _to_csr(
    points: Ints, columns: Ints, amounts: Floats, n_points: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Group the cells by point, and add up those of a point that share a column."""
    merged = np.empty(n_points + 1, np.int64), np.empty_like(columns), np.empty_like(amounts)
    used = _merge_cells(points, columns, amounts, width, *merged)
    return merged[0], merged[1][:used], merged[2][:used]


@kernel
def _merge_cells(
    points: Ints,
    columns: Ints,
    amounts: Floats,
    width: int,
    starts: Ints,
    merged_columns: Ints,
    merged_amounts: Floats,
) -> int:
    n_points = len(starts) - 1
    first, following = np.empty(n_points, np.int64), np.empty(len(points), np.int64)
    slot_of = np.empty(width, np.int64)
    first[:], slot_of[:] = -1, -1
    for cell in range(len(points) - 1, -1, -1):
        following[cell], first[points[cell]] = first[points[cell]], cell

    used = 0
    for point in range(n_points):
        starts[point], cell = used, first[point]
        while cell >= 0:
            column = columns[cell]
            if slot_of[column] < starts[point]:
                slot_of[column], merged_columns[used], merged_amounts[used] = used, column, 0.0
                used += 1
            merged_amounts[slot_of[column]] += amounts[cell]
            cell = following[cell]
    starts[n_points] = used
    return used
