"""Search with no preparation: measure every point, or every candidate that the caller names."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import chunks, spread
from nearwise.search.answers import Neighbors
from nearwise.search.distances import Distance
from nearwise.search.merging import Points
from nearwise.search.metrics import Metric, measure, minkowski_metric
from nearwise.search.ranking import TIE_TOLERANCE, Lists, Wanted, new_lists, rank
from nearwise.search.vectors import at, raw


def scan(metric: Metric, points: Points, query: Floats, wanted: Wanted) -> tuple[Ints, Floats]:
    """One query's list of points, and their distances."""
    n = len(points.values)
    lists = new_lists(n, n)
    spread(
        lambda part: _measure_all(metric, query, points.values[part], lists.distances[part]),
        chunks(n, 2**19 // (metric.width + 4) + 1),
    )
    kept = _keep_nearest(lists, points.counts, wanted)
    return lists.points[:kept], lists.distances[:kept]


@kernel
def _measure_all(given: Metric, query: Floats, points: Floats, distances: Floats) -> None:
    metric = raw(given)
    for point in range(len(points)):
        distances[point] = measure(metric, raw(query), at(raw(points), point * metric.width))


@kernel
def _keep_nearest(given: Lists, counts: Ints, wanted: Wanted) -> int:
    """Turn a distance for each point into a sorted list, in place."""
    lists, last = raw(given), len(counts) - 1
    kept, due, limit = 0, 2 * wanted.k + 16, wanted.radius
    for point in range(len(counts)):
        if lists.distances[point] <= limit:
            lists.points[kept], lists.distances[kept] = point, lists.distances[point]
            kept += 1
        if kept == due or point == last:
            kept = rank(lists, np.int64(0), kept, raw(counts), wanted)
            if point < last:
                due, limit = 2 * kept + 16, lists.distances[kept - 1] * (1 + TIE_TOLERANCE)
    return kept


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

    Query i takes list `candidate_lists[i]` of `candidates`, which names no point twice. A point
    stands for `counts[point]` rows, which may be none. A query whose candidates hold fewer than k
    rows gets an empty list.
    """
    if distance.power is None:
        raise NearwiseError(f"rerank needs a Minkowski distance, not {distance}. Search afresh.")
    queries, points = _plain(queries, np.float64), _plain(points, np.float64)
    if (len(queries), queries.shape[1], len(counts)) != (
        len(candidate_lists),
        points.shape[1],
        len(points),
    ):
        raise NearwiseError("rerank needs a list per query, a count per point and equal widths.")
    firsts, stops = candidates.starts[:-1][candidate_lists], candidates.starts[1:][candidate_lists]
    lengths = stops - firsts
    lists = new_lists(int(lengths.sum()), int(lengths.max(initial=0)))
    starts = np.zeros(len(queries) + 1, np.int64)
    metric = minkowski_metric(distance.power, points.shape[1])
    named, counts = _plain(candidates.points, np.int64), _plain(counts, np.int64)
    wanted = Wanted(check_count("k", k), np.inf)
    if not _rerank(metric, named, firsts, stops, queries, points, counts, wanted, lists, starts):
        raise NearwiseError(
            f"A candidate is not one of the {len(points):,} points given to rerank."
        )
    return Neighbors(starts, lists.points[: starts[-1]], lists.distances[: starts[-1]])


def _plain(array, dtype):
    return np.require(array, dtype, "CWE")


@kernel
def _rerank(given, named, firsts, stops, queries, points, counts, wanted, room, starts):
    metric, lists = raw(given), raw(room)
    for query in range(len(queries)):
        start = end = starts[query]
        rows, values = 0, at(raw(queries), query * metric.width)
        for entry in range(firsts[query], stops[query]):
            point = named[entry]
            if not 0 <= point < len(points):
                return False
            lists.points[end] = point
            end += counts[point] > 0
            rows += counts[point]
        for entry in range(start, end):
            other = at(raw(points), lists.points[entry] * metric.width)
            lists.distances[entry] = measure(metric, values, other)
        kept = rank(lists, start, end - start, raw(counts), wanted) if rows >= wanted.k else 0
        starts[query + 1] = start + kept
    return True
