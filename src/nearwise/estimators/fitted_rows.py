"""The fitted rows of an estimator: their index, and their votes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.estimators.inputs import Rows
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.weighting import RowWeights
from nearwise.formatting import counted
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import chunks
from nearwise.search import Index, Neighbors, PrecomputedIndex
from nearwise.search.answers import LongListsError
from nearwise.search.duplicates import merge_common_queries
from nearwise.search.index import limited_neighbors
from nearwise.search.results import without_own_rows
from nearwise.voting import VoteCounter, Voters, WeightFunction, reweighted

_CELLS_PER_BATCH = 2_000_000  # of coordinates, neighbors or class shares
_FIRST_BATCH = 2048
_MOST_ENTRIES = 3_000_000  # a batch whose ties pass this is cut short, and asked again in parts
_CELLS_PER_NONZERO = 10  # the most that the index makes of a sparse row
_FARTHEST = 1e290  # stands for infinity in a vote, where distances are divided and summed


class BatchVotes(NamedTuple):
    """For some queries and one output. `columns` are the classes that `means` has shares of."""

    queries: slice
    output: int
    columns: Ints | slice
    means: Floats
    winners: Ints  # positions among the columns


class FittedRows:
    """`voters` has one member for each output of a classifier, and one in all for a regressor.

    Queries of None stand for the fitted rows, each without itself.
    """

    def __init__(
        self, X: Rows, metric: EffectiveMetric, weights: RowWeights, voters: Sequence[Voters] = ()
    ) -> None:
        self.X, self.metric, self._rows = X, metric, weights.rows
        self._width = X.shape[1]
        if metric.is_precomputed:
            self._index: Index = PrecomputedIndex(len(self._rows))
        else:
            points = metric.coordinates(weights.kept(X))
            self._index = Index(points, metric.distance, categorical=metric.categorical)
        if sparse.issparse(X) and metric.keeps_sparse:
            self._width = min(self._width, _CELLS_PER_NONZERO * X.nnz // X.shape[0])
        self._counters = [VoteCounter.on(self._index, each) for each in voters]
        counts = np.ones(len(self._rows)) if weights.counts is None else weights.counts
        self._n_voters, self._n_other_voters = int(counts.sum()), int(counts.sum() - counts.max())

    def nearest(self, queries: Rows | None, k: int) -> tuple[Floats, Ints]:
        """Distances and row numbers, each queries x k."""
        own = queries is None
        rows: Rows = self.X if own else queries
        self._check_k(k, len(self._rows) - own, own)
        shape = (rows.shape[0], k)
        check_fits(16 * shape[0] * k, f"{shape[0] * k:,} neighbors", "Ask for fewer at a time.")
        distances, numbers = np.empty(shape), np.empty(shape, np.int64)
        for part in chunks(shape[0], _CELLS_PER_BATCH // max(k, self._width) + 1):
            apart, found = self._index.query(self._coordinates(rows[part], k + own), k + own)
            found = found if len(self._rows) == self.X.shape[0] else self._rows[found]
            distances[part], numbers[part] = (
                without_own_rows(apart, found, part.start) if own else (apart, found)
            )
        return distances, numbers

    def within(self, queries: Rows | None, radius: Any) -> tuple[list[Floats], list[Ints]]:
        """Each query's distances and row numbers. No fitted row may have a weight of 0."""
        asked = self._coordinates(self.X if queries is None else queries, 0)
        radii = np.asarray(radius)
        is_by_query = radii.shape == asked.shape[:1] and radii.dtype.kind in "iuf"
        distances, rows = self._index.query_radius(asked, radii.max() if is_by_query else radius)
        for number, own in enumerate(radii if is_by_query else ()):
            near = distances[number] <= own
            distances[number], rows[number] = distances[number][near], rows[number][near]
        if queries is None:
            for number, found in enumerate(rows):
                others = slice(1, None) if len(found) and found[0] == number else found != number
                distances[number], rows[number] = distances[number][others], found[others]
        return distances, rows

    def votes(
        self, queries: Rows | None, k: int, weights: str | WeightFunction, ties: str
    ) -> Iterator[BatchVotes]:
        own = queries is None
        rows: Rows = self.X if own else queries
        self._check_k(k, self._n_other_voters if own else self._n_voters, own)
        self.metric.check_weights(weights)
        # The votes of this many queries are for so few classes that it pays to count only those.
        few = math.isqrt(_CELLS_PER_BATCH // (4 * k)) + 1
        is_wide = max(counter.voters.n_classes for counter in self._counters) > few * k
        widest = max(
            k, self._width, *(0 if is_wide else each.voters.width for each in self._counters)
        )
        depth, n, most = min(k + own, len(self._rows)), rows.shape[0], few if is_wide else math.inf
        start, step = 0, min(_FIRST_BATCH, _CELLS_PER_BATCH // widest + 1)
        while start < n:
            part = slice(start, int(min(start + step, start + most, n)))
            ids = np.arange(part.start, part.stop) if own else None
            try:
                found, lists = self._neighbors(self._coordinates(rows[part], depth), depth, not own)
            except LongListsError as error:
                fitting = int(_CELLS_PER_BATCH / error.mean_length)
                step = max(1, min(fitting, (part.stop - start) // 2))
                continue
            for output, counter in enumerate(self._counters):
                columns: Ints | slice = slice(None)
                if is_wide:
                    columns, votes = counter.vote_on_listed_classes(found, [k], weights, ids, ties)
                else:
                    votes = counter.vote(found, [k], weights, ids, ties)
                # scikit-learn expects the largest probability to be that of the prediction.
                by_class = counter.voters.class_weights
                means = reweighted(votes.means[0], None if by_class is None else by_class[columns])
                yield BatchVotes(part, output, columns, means[lists], votes.winners[0][lists])
            # Ties can lengthen the lists without limit, so each batch sizes the next.
            per_query = max(widest, len(found.points) // (part.stop - start))
            start, step = part.stop, _CELLS_PER_BATCH // per_query + 1

    def _neighbors(
        self, queries: Rows, depth: int, may_merge: bool
    ) -> tuple[Neighbors, Ints | slice]:
        """Lists with distances that a vote can use, and the list of each query."""
        lists: Ints | slice = slice(None)
        is_mergeable = may_merge and isinstance(queries, np.ndarray)
        if is_mergeable and (distinct := merge_common_queries(queries, self._index.n_rows)):
            queries, lists = distinct.values, distinct.point_of_row
        starts, _, distances = found = limited_neighbors(self._index, queries, depth, _MOST_ENTRIES)
        if self.metric.distance.kind.signed:  # a shift changes no vote of equal weights
            distances -= 2 * np.repeat(distances[starts[:-1]].clip(max=0), np.diff(starts))
        elif self.metric.distance.power is None:
            np.minimum(distances, _FARTHEST, out=distances)
        return found, lists

    def _coordinates(self, rows: Rows, depth: int) -> Any:
        if not self.metric.is_precomputed:
            return self.metric.coordinates(rows)
        table = rows if len(self._rows) == rows.shape[1] else rows[:, self._rows]
        if sparse.issparse(table) and (fewest := np.diff(table.indptr).min()) < depth:
            raise NearwiseError(
                f"Each row of the graph needs {counted(depth, 'neighbor')}, and one has only "
                f"{fewest:,}. Lower n_neighbors, or make the graph with more neighbors."
            )
        return table

    @staticmethod
    def _check_k(k: int, available: int, own: bool) -> None:
        if k > available:
            raise NearwiseError(
                f"n_neighbors is {k:,}, but a row has only {counted(available, 'fitted row')} to "
                f"choose from{' besides itself' * own}. Lower n_neighbors, or fit on more rows."
            )
