"""Measure given candidates with the routine that an index uses."""

import numpy as np

from nearwise.arrays import Floats, Ints, for_kernel
from nearwise.errors import NearwiseError, check_count
from nearwise.search.brute.scan import measure_lists
from nearwise.search.metrics.distance import Distance
from nearwise.search.ranking import Cutoff
from nearwise.search.results import Neighbors, empty_partial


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
    metric, sizes = distance.fit(points, np.zeros(points.shape[1], bool)), spans[:, 1] - spans[:, 0]
    part = empty_partial(np.arange(len(queries)), sizes.sum())
    selection = listed, spans.ravel(), 0, int(sizes.max(initial=0)), cutoff.k
    if (filled := measure_lists(metric, queries, points, cutoff, *selection, *part)) < 0:
        raise NearwiseError(
            f"Each candidate must be one of the {len(points):,} points, with no NaN."
        )
    return Neighbors(np.concatenate([[0], part.lengths.cumsum()]), *part.cut(filled)[2:])
