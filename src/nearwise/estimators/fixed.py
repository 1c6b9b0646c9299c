"""The estimators that are given k."""

from typing import Any, Self

from nearwise.estimators.base import Classifier, Estimator, Regressor


class _FixedK(Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the rows, and prepare them for searching.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The rows. Their columns are not scaled.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets.
        sample_weight : array of shape (n_rows,), optional
            Whole numbers repeat rows. Any other weights only scale a row's vote.

        Returns
        -------
        self

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNRegressor(1).fit([[0], [5]], [10, 20]).n_samples_fit_
        2
        """
        return self._fit(X, y, sample_weight)


class KNNClassifier(_FixedK, Classifier):
    """A replacement for scikit-learn's KNeighborsClassifier, with sample and class weights.

    Tied rows share their places in the vote, and a split vote goes to the nearer class, so a
    prediction never depends on the order of the fitted rows.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors, k.
    weights : str or callable, default "uniform"
        "uniform", "distance", "triangular", "epanechnikov", "gaussian" or "optimal", or a function
        from an array of distances to an array of weights.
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
    ties : {"share", "all"}, default "share"
        Rows tied with the k-th neighbor share the places that are left in the vote. Under "all",
        each of them takes a whole place.
    class_weight : "balanced", dict or list of dicts, optional
        A weight for each label's votes. A list has a dict for each output.

    Examples
    --------
    >>> import nearwise as nw
    >>> model = nw.KNNClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        class_weight: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.ties = ties
        self.class_weight = class_weight


class KNNRegressor(_FixedK, Regressor):
    """A replacement for scikit-learn's KNeighborsRegressor, with sample weights.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors, k.
    weights : str or callable, default "uniform"
        "uniform", "distance", "triangular", "epanechnikov", "gaussian" or "optimal", or a function
        from an array of distances to an array of weights.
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
    ties : {"share", "all"}, default "share"
        Rows tied with the k-th neighbor share the places that are left in the vote. Under "all",
        each of them takes a whole place.

    Examples
    --------
    >>> import nearwise as nw
    >>> nw.KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.5]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.ties = ties
