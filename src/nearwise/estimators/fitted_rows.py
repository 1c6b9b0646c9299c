"""The fitted rows of an estimator: their index, and their votes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.estimators.inputs import Rows, dense
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.weighting import RowWeights
from nearwise.formatting import counted
from nearwise.runtime.memory import check_fits
from nearwise.search import Index
from nearwise.voting import VoteCounter, Voters, WeightFunction, reweighted

_CELLS_PER_BATCH = 2_000_000  # of coordinates, neighbors or class shares
_FIRST_BATCH = 2048


class FittedRows:
    """`voters` has one member for each output of a classifier, and one in all for a regressor.

    Queries of None stand for the fitted rows, each without itself.
    """

    def __init__(
        self,
        X: NDArray[Any],
        metric: EffectiveMetric,
        weights: RowWeights,
        voters: Sequence[Voters],
    ) -> None:
        self.X, self._metric, self._rows = X, metric, weights.rows
        self._index = index = Index(metric.coordinates(weights.kept(X)), str(metric.distance))
        self._counters = [VoteCounter.on(index, each) for each in voters]
        self._widest = max(X.shape[1], *(each.width for each in voters))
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
        step = _CELLS_PER_BATCH // max(k, self._widest) + 1
        for start in range(0, shape[0], step):
            part = slice(start, start + step)
            apart, found = self._index.query(self._coordinates(rows, part), k + own)
            found = self._rows[found]
            distances[part], numbers[part] = _others(apart, found, start) if own else (apart, found)
        return distances, numbers

    def votes(
        self, queries: Rows | None, k: int, weights: str | WeightFunction, ties: str
    ) -> Iterator[tuple[slice, int, Floats, Ints]]:
        """For each batch of queries and each set of voters: its place, means and winners."""
        own = queries is None
        rows: Rows = self.X if own else queries
        self._check_k(k, self._n_other_voters if own else self._n_voters, own)
        depth, n = min(k + own, len(self._rows)), rows.shape[0]
        start, step = 0, min(_FIRST_BATCH, _CELLS_PER_BATCH // max(k, self._widest) + 1)
        while start < n:
            part = slice(start, min(start + step, n))
            found = self._index.neighbors(self._coordinates(rows, part), depth)
            ids = np.arange(part.start, part.stop) if own else None
            for output, counter in enumerate(self._counters):
                votes = counter.vote(found, [k], weights, ids, ties)
                # scikit-learn expects the largest probability to be that of the prediction.
                means = reweighted(votes.means[0], counter.voters.class_weights)
                yield part, output, means, votes.winners[0]
            # Ties can lengthen the lists without limit, so each batch sizes the next.
            per_query = max(k, self._widest, len(found.points) // (part.stop - start))
            start, step = part.stop, _CELLS_PER_BATCH // per_query + 1

    def _coordinates(self, rows: Rows, part: slice) -> NDArray[Any]:
        return self._metric.coordinates(dense(rows[part]))

    @staticmethod
    def _check_k(k: int, available: int, own: bool) -> None:
        if k > available:
            raise NearwiseError(
                f"n_neighbors is {k:,}, but a row has only {counted(available, 'fitted row')} to "
                f"choose from{' besides itself' * own}. Lower n_neighbors, or fit on more rows."
            )


def _others(distances: Floats, rows: Ints, first_row: int) -> tuple[Floats, Ints]:
    """Each list without its own row; or, where copies crowd that out, without its last."""
    kept = rows != np.arange(first_row, first_row + len(rows))[:, None]
    kept[kept.all(axis=1), -1] = False
    return distances[kept].reshape(len(rows), -1), rows[kept].reshape(len(rows), -1)
