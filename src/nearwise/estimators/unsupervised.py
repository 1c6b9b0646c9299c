"""The estimators that find neighbors and take no vote."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearwise.arrays import Floats, Ints
from nearwise.errors import check_choice, check_count
from nearwise.estimators.fitted_rows import FittedRows
from nearwise.estimators.inputs import checked_rows
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.neighbors import GRAPH_MODES, NeighborsBase
from nearwise.estimators.weighting import RowWeights
from nearwise.runtime.threads import limit_threads


class _Unsupervised(NeighborsBase):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows, and prepare them for searching.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The rows. Their columns are not scaled.
        y : ignored
            It is accepted so that the estimator can be a step of a pipeline.

        Returns
        -------
        self

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.NearestNeighbors().fit([[0], [5]]).n_samples_fit_
        2
        """
        self._start_fit()
        X = checked_rows(self, X)
        metric = EffectiveMetric.of(self.metric, self.p, self.metric_params, X)
        with limit_threads(self.n_jobs):
            return self._end_fit(FittedRows(X, metric, RowWeights.of(None, X.shape[0])))

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors)


class NearestNeighbors(_Unsupervised):
    """A replacement for scikit-learn's NearestNeighbors.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors that `kneighbors` finds.
    radius : float, default 1.0
        The distance within which `radius_neighbors` finds rows.
    algorithm, leaf_size
        Accepted as in scikit-learn, and without effect: the search chooses its own method.
    p : float, default 2
        The power of the "minkowski" metric, above 0.
    metric : str or callable, default "minkowski"
        Any of scikit-learn's metrics, such as "cosine", "haversine" or "precomputed"; "gower";
        "inner_product"; or a function of two rows.
    metric_params : dict, optional
        The metric's "p", "w", "V" or "VI", Gower's "categorical", or a function's arguments.
    n_jobs : int, optional
        The most threads to use. None and -1 use all that are available.

    Examples
    --------
    >>> import nearwise as nw
    >>> nw.NearestNeighbors(n_neighbors=2).fit([[0], [2], [5]]).kneighbors([[4]])
    (array([[1., 2.]]), array([[2, 1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> tuple[NDArray[Any], NDArray[Any]] | NDArray[Any]:
        """Find the fitted rows within a distance of each row.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_queries, n_features), optional
            With None, the neighbors of the fitted rows are found, and no row is its own.
        radius : float or array of shape (n_queries,), optional
            The greatest distance, which is included. By default, the estimator's own.
        return_distance : bool, default True
            Whether to give the distances too.
        sort_results : bool, default False
            Without effect: the rows always come nearest first.

        Returns
        -------
        distances, rows : arrays of shape (n_queries,)
            Each element is an array, with one query's neighbors.

        Examples
        --------
        >>> import nearwise as nw
        >>> search = nw.NearestNeighbors(radius=2).fit([[0], [2], [5]])
        >>> search.radius_neighbors([[4]], return_distance=False)[0]
        array([2, 1])
        """
        distances, rows = (np.fromiter(each, object, len(each)) for each in self._within(X, radius))
        return (distances, rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Give the result of `radius_neighbors` as a sparse matrix.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_queries, n_features), optional
            With None, the fitted rows are the queries.
        radius : float or array of shape (n_queries,), optional
            The greatest distance, which is included. By default, the estimator's own.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether a neighbor's entry is 1 or its distance.
        sort_results : bool, default False
            Without effect: each row's entries always come nearest first.

        Returns
        -------
        CSR matrix of shape (n_queries, n_fitted_rows)

        Examples
        --------
        >>> import nearwise as nw
        >>> search = nw.NearestNeighbors(radius=2).fit([[0], [2], [5]])
        >>> search.radius_neighbors_graph([[4]]).toarray()
        array([[0., 1., 1.]])
        """
        check_choice("mode", mode, GRAPH_MODES)
        distances, rows = self._within(X, radius)
        starts = np.cumsum([0, *map(len, rows)])
        return self._graph(np.concatenate(distances), np.concatenate(rows), starts, mode)

    def _within(self, X: Any, radius: Any) -> tuple[list[Floats], list[Ints]]:
        queries = self._queries(X)
        with limit_threads(self.n_jobs):
            return self._fitted_rows.within(queries, self.radius if radius is None else radius)


class KNNTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Unsupervised):  # type: ignore[misc]
    """A replacement for scikit-learn's KNeighborsTransformer: rows to a graph of their neighbors.

    In a pipeline it does the searching for a later step that has `metric="precomputed"`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether a neighbor's entry is its distance or 1.
    n_neighbors : int, default 5
        The number of neighbors. In "distance" mode each row gets one more, since a fitted row is
        its own nearest.
    algorithm, leaf_size
        Accepted as in scikit-learn, and without effect: the search chooses its own method.
    p : float, default 2
        The power of the "minkowski" metric, above 0.
    metric : str or callable, default "minkowski"
        Any of scikit-learn's metrics, such as "cosine", "haversine" or "precomputed"; "gower";
        "inner_product"; or a function of two rows.
    metric_params : dict, optional
        The metric's "p", "w", "V" or "VI", Gower's "categorical", or a function's arguments.
    n_jobs : int, optional
        The most threads to use. None and -1 use all that are available.

    Examples
    --------
    >>> import nearwise as nw
    >>> nw.KNNTransformer(n_neighbors=1).fit_transform([[0], [2], [5]]).toarray()
    array([[0., 2., 0.],
           [2., 0., 0.],
           [0., 3., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> Any:
        """Give the graph from each row to its nearest fitted rows.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_queries, n_features)
            The rows.

        Returns
        -------
        CSR matrix of shape (n_queries, n_fitted_rows)

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNTransformer(n_neighbors=1).fit([[0], [2], [5]]).transform([[4]]).toarray()
        array([[0., 2., 1.]])
        """
        return self.kneighbors_graph(X, self._k() + (self.mode == "distance"), self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("mode", self.mode, GRAPH_MODES)
