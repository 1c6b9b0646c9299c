"""Distances that the caller measures: by a function, or beforehand. Both are plain scans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.search.index import Index
from nearwise.search.metrics import DistanceMetric
from nearwise.search.metrics.distance import Distance
from nearwise.search.sparse_rows import SparseRows


class _Function(DistanceMetric):
    name, encoding = "given", "mixed"

    def __init__(self, function: Callable[[Floats, Floats], Floats]) -> None:
        self._function = function

    def pairwise(self, queries: Floats, points: Floats) -> Floats:
        # A function that writes to its arguments must not change the index.
        frozen = points.view()
        frozen.flags.writeable = False
        return self._function(queries, frozen)


class _Precomputed(DistanceMetric):
    """Each query is its own row of the table."""

    name = "precomputed"

    def batch_size(self, queries: Any, n_points: int) -> int:
        if isinstance(queries, SparseRows):
            n_points = len(queries.values) // max(len(queries), 1) + 1
        return super().batch_size(queries, n_points)

    def pairwise(self, queries: Floats, points: Floats) -> Floats:
        return queries


@dataclass(frozen=True)
class CustomDistance(Distance):
    """A distance with no name in `METRICS`, which `Index` takes in place of one."""

    metric: DistanceMetric = field(default_factory=_Precomputed)

    def __post_init__(self) -> None:
        pass

    @classmethod
    def of(cls, pairwise: Callable[[Floats, Floats], Floats]) -> "CustomDistance":
        """`pairwise` gives queries x points. The rows may hold NaN."""
        return cls(_Function.name, metric=_Function(pairwise))

    @property
    def kind(self) -> type[DistanceMetric]:
        return type(self.metric)

    def fit(self, points: Floats | SparseRows, categorical: Flags) -> DistanceMetric:
        return self.metric


PRECOMPUTED = CustomDistance(_Precomputed.name)


class PrecomputedIndex(Index):
    """An index of `n_rows` rows, whose queries are their distances from those rows.

    In a CSR matrix of queries, a row with no entry is not a neighbor. The caller must see to it
    that each query has `n_rows` columns and at least k entries.
    """

    def __init__(self, n_rows: int) -> None:
        super().__init__(np.arange(n_rows)[:, None], PRECOMPUTED)

    def _prepared(self, queries: Any, metric: DistanceMetric | None = None) -> Any:
        if isinstance(queries, np.ndarray):
            return np.ascontiguousarray(queries, np.float64)
        starts, columns = queries.indptr.astype(np.int64), queries.indices.astype(np.int64)
        return SparseRows(starts, columns, queries.data.astype(np.float64), self.n_rows)
