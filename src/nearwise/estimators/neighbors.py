"""What every estimator that searches has: its neighbors, and their graph."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearwise.arrays import Floats, Ints
from nearwise.errors import check_choice, check_count
from nearwise.estimators.fitted_rows import FittedRows
from nearwise.estimators.inputs import Rows, allows_nan, checked_queries
from nearwise.runtime.threads import limit_threads

GRAPH_MODES = ("connectivity", "distance")
_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


class NeighborsBase(BaseEstimator):  # type: ignore[misc]
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Find each row's nearest fitted rows.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), optional
            With None, the neighbors of the fitted rows are found, and no row is its own.
        n_neighbors : int, optional
            How many to find for each row. By default, the estimator's own k.
        return_distance : bool, default True
            Whether to give the distances too.

        Returns
        -------
        distances, rows : arrays of shape (n_queries, n_neighbors)
            Nearest first, and lowest row first among equals.

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNRegressor(1).fit([[0], [5]], [10, 20]).kneighbors([[4]])
        (array([[1.]]), array([[1]]))
        """
        queries = self._queries(X)
        k = self._k() if n_neighbors is None else check_count("n_neighbors", n_neighbors)
        with limit_threads(self.n_jobs):
            distances, rows = self._fitted_rows.nearest(queries, k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Give the result of `kneighbors` as a sparse matrix.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), optional
            With None, the fitted rows are the queries.
        n_neighbors : int, optional
            How many to find for each row. By default, the estimator's own k.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether a neighbor's entry is 1 or its distance.

        Returns
        -------
        CSR matrix of shape (n_queries, n_fitted_rows)

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNRegressor(1).fit([[0], [5]], [10, 20]).kneighbors_graph([[4]]).toarray()
        array([[0., 1.]])
        """
        check_choice("mode", mode, GRAPH_MODES)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(distances.ravel(), rows.ravel(), starts, mode)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_rows")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, allows_nan(self)
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _start_fit(self) -> None:
        self.__dict__.pop("_fitted_rows", None)  # a failed fit must not leave half of the last
        self._check_settings()

    def _end_fit(self, fitted_rows: FittedRows) -> Self:
        metric = fitted_rows.metric
        self.effective_metric_, self.effective_metric_params_ = metric.name, metric.params
        self.n_samples_fit_: int = fitted_rows.X.shape[0]
        self._fitted_rows = fitted_rows
        return self

    def _check_settings(self) -> None:
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_count("leaf_size", self.leaf_size)

    def _k(self) -> int:
        return check_count("n_neighbors", self.n_neighbors)

    def _queries(self, X: Any) -> Rows | None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return None if X is None else checked_queries(self, X)

    def _graph(self, distances: Any, rows: Any, starts: Ints, mode: str) -> Any:
        values = distances if mode == "distance" else np.ones(len(rows))
        wants_array = get_config().get("sparse_interface") == "sparray"
        build = sparse.csr_array if wants_array else sparse.csr_matrix
        return build((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))
