"""Brute-force search, and an index's answers held against it."""

import numpy as np
from scipy.spatial.distance import cdist

from nearwise.search import Distance, Index, searcher


def brute_distances(queries, points, distance="euclidean", categorical=None):
    distance = Distance.parse(distance)
    if distance.name == "cosine":
        return cdist(queries, points, "cosine")
    gaps = np.abs(queries[:, None] - points[None])
    if distance.name == "gower":
        ranges = np.nanmax(points, axis=0) - np.nanmin(points, axis=0)
        terms = np.where(categorical, np.sign(gaps), gaps / ranges)
        shared = (~np.isnan(terms)).sum(axis=2)
        return np.where(shared, np.nansum(terms, axis=2) / np.maximum(shared, 1), 1)
    largest = gaps.max(axis=2)
    shares = gaps / np.where(largest > 0, largest, 1)[..., None]
    return largest * np.linalg.norm(shares, distance.power, axis=2)


def prefer(method, monkeypatch):
    """Use this method of search whatever it costs, or a flat copy where it cannot serve."""
    monkeypatch.setattr(searcher, "LEAST_RUN", -1)
    monkeypatch.setattr(searcher.TreeSearcher, "_cheapest", lambda *_: {method: 0, "flat": 0})


def with_tree(points, *arguments, **options):
    index = Index(points, *arguments, **options)
    index.layout()
    return index


def rows_of(index, points):
    starts = index.member_starts
    return sorted(
        row for point in points for row in index.members[starts[point] : starts[point + 1]]
    )


def assert_exact(index, queries, k, apart, atol=0):
    """`apart` is brute force's distance from each query to each row."""
    nearest = np.sort(apart, axis=1)[:, :k]
    distances, rows = index.query(queries, k)
    np.testing.assert_allclose(distances, nearest, rtol=1e-12, atol=atol)
    np.testing.assert_allclose(np.take_along_axis(apart, rows, 1), nearest, rtol=1e-12, atol=atol)
    assert ((np.diff(distances) > 0) | (np.diff(rows) > 0)).all()
    starts, points, _ = index.neighbors(queries, k)
    for query in {0, len(queries) // 2, len(queries) - 1}:  # a lone query takes a path of its own
        assert_same(index.query(queries[query], k), (distances[[query]], rows[[query]]))
        alone, own = index.neighbors(queries[query], k), points[starts[query] : starts[query + 1]]
        assert_same(alone[:2], ([0, len(own)], own))
    for query, own in enumerate(apart):
        voters = np.flatnonzero(own <= nearest[query, -1] * (1 + 1e-9))
        assert rows_of(index, points[starts[query] : starts[query + 1]]) == voters.tolist()


def assert_same(one, other):
    for mine, theirs in zip(one, other, strict=True):
        np.testing.assert_array_equal(mine, theirs)
