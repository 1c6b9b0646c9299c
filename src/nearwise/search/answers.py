"""What a searcher delivers in parts, gathered into a whole answer that fits in memory."""

import math

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.memory import check_fits, fits
from nearwise.search.duplicates import DistinctRows, merge_common_queries
from nearwise.search.ranking import Cutoff
from nearwise.search.results import (
    Neighbors,
    PartialNeighbors,
    concatenate_lists,
    copy_lists,
    empty_neighbors,
)
from nearwise.search.searcher import Searcher

_FEWER = "Ask for fewer neighbors, or give fewer queries at a time."
_ENTRY_BYTES = 16  # a row number and a distance
_SAMPLED_QUERIES = 16  # at first; a sample is never more than a sixteenth of the queries


class LongListsError(Exception):
    """Ties made the lists longer than was allowed. Some of them had this mean length."""

    def __init__(self, mean_length: float) -> None:
        self.mean_length = mean_length


def nearest_rows(
    searcher: Searcher, n_rows: int, queries: Floats, k: int, copies: int
) -> tuple[Floats, Ints]:
    """Refuses an answer of which the caller's `copies` would not fit in memory."""
    if len(queries) > 1:  # one query's answer is smaller than the index
        size = len(queries) * k
        check_fits(copies * _ENTRY_BYTES * size, f"{size:,} neighbors", _FEWER)
        if (distinct := merge_common_queries(queries, n_rows)) is not None:
            distances, rows = _nearest(searcher, distinct.values, k)
            return distances[distinct.point_of_row], rows[distinct.point_of_row]
    return _nearest(searcher, queries, k)


def _nearest(searcher: Searcher, queries: Floats, k: int) -> tuple[Floats, Ints]:
    points = searcher.points_or_rows(queries, k)
    single = len(queries) == 1 and not len(points.counts)
    if single and (own := searcher.search_one(points, queries, k)):
        return own[1][None, :k], own[0][None, :k]
    found = empty_neighbors(np.arange(0, len(queries) * k + 1, k))
    # The lowest k of some tied rows lie on the lowest k points, so no more are needed.
    cutoff = Cutoff(k, np.inf, points.counts, keeps_ties=False)
    searcher.search(points, queries, cutoff, lambda part: _copy_rows(part, points, found))
    return found.distances.reshape(-1, k), found.points.reshape(-1, k)


def neighbor_lists(
    searcher: Searcher, queries: Floats, k: int, radius: float, most: float = np.inf
) -> Neighbors:
    parts: list[PartialNeighbors] = []
    points, entries, checked = searcher.points(), 0, 0

    def deliver(part: PartialNeighbors) -> None:
        nonlocal entries, checked
        # Copies free the space that the search did not use.
        parts.append(PartialNeighbors(*part[:2], part.points.copy(), part.distances.copy()))
        entries += len(part.points)
        if entries > most:
            raise LongListsError(len(part.points) / len(part.queries))
        if entries > 1.25 * checked:  # the parts grow until the next check, and are then joined
            checked = entries
            check_fits(1.5 * _ENTRY_BYTES * entries, f"More than {entries:,} neighbors", _FEWER)

    searcher.search(points, queries, Cutoff(k, radius, points.counts), deliver)
    return concatenate_lists(parts, len(queries))


def rows_within(searcher: Searcher, n_rows: int, queries: Floats, radius: float) -> Neighbors:
    """Lists of rows, not of points."""
    points = searcher.points()
    _check_radius_fits(searcher, n_rows, queries, radius)
    found = neighbor_lists(searcher, queries, n_rows + 1, radius)
    if len(points.counts):
        starts = _row_starts(found, points)
        check_fits(_ENTRY_BYTES * starts[-1], f"{starts[-1]:,} neighbors", _FEWER)
        part = PartialNeighbors(np.arange(len(queries)), np.diff(found.starts), *found[1:])
        _copy_rows(part, points, found := empty_neighbors(starts))
    return found


def _check_radius_fits(searcher: Searcher, n_rows: int, queries: Floats, radius: float) -> None:
    """Refuse at once where a random sample of the queries leaves no doubt of too many rows."""
    n, size = len(queries), _SAMPLED_QUERIES
    most = 2.0 * n * n_rows  # the peak, in entries: the answer is built from a copy
    while 16 * size <= n and not fits(_ENTRY_BYTES * most):
        sample = queries[np.random.default_rng(0).choice(n, size, replace=False)]
        found = neighbor_lists(searcher, sample, n_rows + 1, radius)
        rows = np.diff(_row_starts(found, searcher.points()))
        peaks = n * (rows + np.diff(found.starts))
        # Five standard errors, so that a few queries with many neighbors cause no refusal.
        error = 5 * peaks.std(ddof=1) / math.sqrt(size)
        least, most, size = peaks.mean() - error, peaks.mean() + error, 4 * size
        check_fits(_ENTRY_BYTES * least, f"About {n * rows.mean():,.0f} neighbors", _FEWER)


def _row_starts(found: Neighbors, points: DistinctRows) -> Ints:
    """Where each query's list would start if points were replaced by their rows."""
    if not len(points.counts):
        return found.starts
    return np.concatenate([[0], points.counts[found.points].cumsum()])[found.starts]


def _copy_rows(part: PartialNeighbors, points: DistinctRows, whole: Neighbors) -> None:
    members = points.members if len(points.counts) else points.counts
    copy_lists(*part, points.member_starts, members, *whole)
