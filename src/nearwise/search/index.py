"""The index: points in, neighbors out."""

import numpy as np

from nearwise.errors import NearwiseError, check_count
from nearwise.runtime.threads import chunks, spread
from nearwise.search.answers import joined
from nearwise.search.distances import Distance
from nearwise.search.metrics import minkowski_metric
from nearwise.search.ranking import Wanted
from nearwise.search.scanning import scan


class Index:
    """Exact nearest neighbors among `points`."""

    def __init__(self, points, distance="euclidean", *, p=None, categorical=None, layout=None):
        self.distance = Distance.parse(distance, p)
        rows = np.array(points, np.float64, order="C") + 0.0
        self._metric = minkowski_metric(self.distance.power, rows.shape[1])
        keys = rows.view(f"V{8 * rows.shape[1]}").ravel()
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        self.point_of_row = np.argsort(np.argsort(firsts))[inverse]
        self._points = rows[np.sort(firsts)]
        self._counts = np.bincount(self.point_of_row)
        self.n_rows, self.n_points = len(rows), len(firsts)
        self.members = np.argsort(self.point_of_row, kind="stable")
        self.member_starts = np.concatenate([[0], np.cumsum(self._counts)])

    def neighbors(self, queries, k):
        if check_count("k", k) > self.n_rows:
            raise NearwiseError(f"k is {k:,}, but there are only {self.n_rows:,} rows. Lower k.")
        queries = np.array(queries, np.float64, order="C", ndmin=2)
        if queries.shape[1] != self._metric.width or not np.isfinite(queries).all():
            raise NearwiseError("The queries must be finite, and as wide as the points.")
        wanted, numbers = Wanted(int(k), np.inf), np.arange(len(queries))
        parts = spread(
            lambda part: scan(
                self._metric, self._points, self._counts, queries, numbers[part], wanted
            ),
            chunks(len(queries), 64),
        )
        return joined(parts, len(queries))

    def query(self, queries, k):
        starts, points, distances = self.neighbors(queries, k)
        nearest, rows = np.empty((len(starts) - 1, k)), np.empty((len(starts) - 1, k), np.int64)
        for query in range(len(rows)):
            own = slice(starts[query], starts[query + 1])
            groups = [
                self.members[self.member_starts[p] : self.member_starts[p + 1]][:k]
                for p in points[own]
            ]
            found, apart = np.concatenate(groups), np.repeat(distances[own], list(map(len, groups)))
            order = np.lexsort((found, apart))[:k]
            nearest[query], rows[query] = apart[order], found[order]
        return nearest, rows

    def layout(self):
        return {}
