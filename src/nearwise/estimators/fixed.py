"""The estimators that are given k."""

from typing import Any, Self

from nearwise.estimators.base import Classifier, Regressor


class KNNClassifier(Classifier):
    """scikit-learn's KNeighborsClassifier, with sample and class weights.

    Every row tied with the k-th votes, and a split vote goes to the nearer class, so predictions
    never depend on the order of the rows. Columns are not scaled.

    n_neighbors: k.
    weights: "uniform" (or None), "distance", "triangular", "epanechnikov", "gaussian", "optimal",
        or a function from an array of distances to an array of weights.
    metric: "minkowski" (with `p` of 1 or more), "euclidean", "manhattan", "chebyshev", "cosine",
        "seuclidean" or "mahalanobis"; `metric_params` holds their "p", "w", "V" or "VI".
    class_weight: "balanced", a dict from label to weight, or a list of dicts, one per output.
    algorithm, leaf_size, n_jobs: accepted, and without effect. `set_threads` sets the threads.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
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
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole-number sample weights repeat rows; any others only scale a row's say."""
        return self._fit(X, y, sample_weight)


class KNNRegressor(Regressor):
    """scikit-learn's KNeighborsRegressor, with sample weights.

    Every row tied with the k-th joins the mean. Columns are not scaled. The parameters are
    those of KNNClassifier, but for `class_weight`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole-number sample weights repeat rows; any others only scale a row's say."""
        return self._fit(X, y, sample_weight)
