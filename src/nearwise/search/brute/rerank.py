"""Measure given candidates with the routine that an index uses."""

import numpy as np

from nearwise.arrays import Floats, Ints, for_kernel
from nearwise.errors import NearwiseError, check_count
from nearwise.search.brute.scan import measure_lists
from nearwise.search.metrics import DistanceMetric
from nearwise.search.metrics.distance import Distance
from nearwise.search.ranking import Cutoff
from nearwise.search.results import Neighbors


def rerank(
    candidates: Neighbors,
    candidate_lists: Ints,
    queries: Floats,
    points: Floats,
    counts: Ints,
    k: int,
    distance: Distance,
) -> Neighbors:
    """What `Index.neighbors` would give if each query could see only its own list of candidates.

    Query i takes list `candidate_lists[i]` of `candidates`. A point stands for `counts[point]`
    rows, which may be none. A query whose candidates hold fewer than k rows gets an empty list.
    """
    if distance.power is None:
        raise NearwiseError(f"rerank needs a Minkowski distance, not {distance}. Use an Index.")
    queries, points = (for_kernel(rows, np.float64) for rows in (queries, points))
    if queries.shape != (len(candidate_lists), points.shape[1]) or len(counts) != len(points):
        raise NearwiseError("rerank needs a list per query, a count per point and equal widths.")
    starts, listed = (for_kernel(each, np.int64) for each in candidates[:2])
    if starts[0] != 0 or starts[-1] != len(listed) or (starts[1:] < starts[:-1]).any():
        raise NearwiseError("rerank needs whole lists of candidates, as from Index.neighbors.")
    spans = np.array([starts[:-1][candidate_lists], starts[1:][candidate_lists]]).T
    cutoff = Cutoff(check_count("k", k), np.inf, for_kernel(counts, np.int64))
    metric = distance.fit(points, np.zeros(points.shape[1], bool))
    return measure_spans(metric, queries, np.arange(len(queries)), points, listed, spans, cutoff)


def measure_spans(
    metric: DistanceMetric,
    queries: Floats,
    chosen: Ints,
    points: Floats,
    listed: Ints,
    spans: Ints,
    cutoff: Cutoff,
) -> Neighbors:
    """`rerank` of arrays that the caller vouches for. Each chosen query has a span of `listed`."""
    sizes, starts = spans[:, 1] - spans[:, 0], np.zeros(len(chosen) + 1, np.int64)
    longest, room = int(np.maximum.reduce(sizes, initial=0)), np.add.reduce(sizes)
    lists = starts[1:], np.empty(room, np.int64), np.empty(room)
    selection = listed, spans.ravel(), 0, longest, cutoff.k
    if (filled := measure_lists(metric, queries, points, cutoff, *selection, chosen, *lists)) < 0:
        raise NearwiseError(
            f"Each candidate must be one of the {len(points):,} points, with no NaN."
        )
    return Neighbors(starts.cumsum(), lists[1][:filled], lists[2][:filled])
