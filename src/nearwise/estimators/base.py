"""What the estimators share. A subclass says where k comes from."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.estimators.fitted_rows import FittedRows
from nearwise.estimators.inputs import Rows, as_refusal, checked_queries, checked_training
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.weighting import RowWeights, balances
from nearwise.runtime.threads import limit_threads
from nearwise.voting import TIES, WEIGHTS, Balance, Voters, WeightFunction

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


class Estimator(BaseEstimator):  # type: ignore[misc]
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
        check_choice("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        wants_array = get_config().get("sparse_interface") == "sparray"
        build = sparse.csr_array if wants_array else sparse.csr_matrix
        return build((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_rows")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        self.__dict__.pop("_fitted_rows", None)  # a failed fit must not leave half of the last
        self._check_settings()
        X, y = checked_training(self, X, y)
        metric = EffectiveMetric.of(self.metric, self.p, self.metric_params, X.shape[1])
        weights = RowWeights.of(sample_weight, len(X))
        voters = self._voters(y, weights)
        with limit_threads(self.n_jobs):
            self._choose_k(X, y, metric, weights, voters, groups)
            fitted_rows = FittedRows(X, metric, weights, self._weigh(voters))
        weights.warn_if_one_row_decides(self._k())
        self.effective_metric_, self.effective_metric_params_ = metric.name, metric.params
        self.n_samples_fit_ = len(X)
        self._fitted_rows = fitted_rows
        return self

    def _voters(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
        """The voters for y, before class weights."""
        raise NotImplementedError

    def _weigh(self, voters: list[Voters]) -> list[Voters]:
        return voters

    def _choose_k(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        metric: EffectiveMetric,
        weights: RowWeights,
        voters: list[Voters],
        groups: Any,
    ) -> None:
        """Nothing to do where k is given."""

    def _k(self) -> int:
        return check_count("n_neighbors", self.n_neighbors)

    def _weighting(self) -> str | WeightFunction:
        weights: str | WeightFunction = "uniform" if self.weights is None else self.weights
        return weights if callable(weights) else check_choice("weights", weights, WEIGHTS)

    def _check_settings(self) -> None:
        self._weighting()
        check_choice("ties", self.ties, TIES)
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_count("leaf_size", self.leaf_size)

    def _queries(self, X: Any) -> Rows | None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return None if X is None else checked_queries(self, X)

    def _votes(self, X: Any) -> tuple[int, Iterator[tuple[slice, int, Floats, Ints]]]:
        """The count of queries, and their votes batch by batch."""
        queries = self._queries(X)
        n = self.n_samples_fit_ if queries is None else queries.shape[0]
        return n, self._fitted_rows.votes(queries, self._k(), self._weighting(), self.ties)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row, by a vote of its neighbors.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), or None
            With None, each fitted row is predicted from the others.

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_outputs)

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNClassifier(1).fit([[0], [5]], ["a", "b"]).predict([[4]]).tolist()
        ['b']
        """
        n, votes = self._votes(X)
        classes = self._classes()
        labels = np.empty((n, len(classes)), classes[0].dtype)
        with limit_threads(self.n_jobs):
            for part, output, _, winners in votes:
                labels[part, output] = classes[output][winners]
        return labels if self.outputs_2d_ else labels[:, 0]

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """Give each class's share of each row's vote, with any class weights applied.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), or None
            With None, each fitted row is predicted from the others.

        Returns
        -------
        array of shape (n_queries, n_classes), or a list of them for several outputs

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNClassifier(4).fit([[0], [1], [2], [3]], list("aaab")).predict_proba([[1]])
        array([[0.75, 0.25]])
        """
        n, votes = self._votes(X)
        shares = [np.empty((n, len(classes))) for classes in self._classes()]
        with limit_threads(self.n_jobs):
            for part, output, means, winners in votes:
                shares[output][part] = _led_by(winners, means)
        return shares if self.outputs_2d_ else shares[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _voters(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
        if y.shape[1:] == (1,):
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. Give y.ravel().",
                DataConversionWarning,
                stacklevel=4,
            )
        with as_refusal():
            check_classification_targets(y)
        coded = [np.unique(column, return_inverse=True) for column in y.reshape(len(y), -1).T]
        self.outputs_2d_ = len(coded) > 1
        self.classes_: Any = [classes for classes, _ in coded] if self.outputs_2d_ else coded[0][0]
        return [weights.voters(codes.astype(np.int64), len(classes)) for classes, codes in coded]

    def _weigh(self, voters: list[Voters]) -> list[Voters]:
        outputs = zip(self._balances(), voters, self._classes(), strict=True)
        return [balance.weigh(each, classes.tolist()) for balance, each, classes in outputs]

    def _balances(self) -> list[Balance]:
        return balances(self.class_weight, [classes.tolist() for classes in self._classes()])

    def _classes(self) -> list[NDArray[Any]]:
        return list(self.classes_) if self.outputs_2d_ else [self.classes_]


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        """Predict each row's target, as the mean of its neighbors' targets.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), or None
            With None, each fitted row is predicted from the others.

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_outputs)

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0]])
        array([15.])
        """
        n, votes = self._votes(X)
        predictions = np.empty((n, *self._output_shape))
        with limit_threads(self.n_jobs):
            for part, _, means, _ in votes:
                predictions[part] = means.reshape(-1, *self._output_shape)
        return predictions

    def _voters(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
        try:
            values = np.array(y, np.float64, order="C").reshape(len(y), -1)
        except (TypeError, ValueError) as error:
            raise NearwiseError(
                f"A regressor needs numbers as y ({error}). For labels, use KNNClassifier."
            ) from error
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            raise NearwiseError(f"y is missing or infinite in row {bad[0]:,}. Leave that row out.")
        self._output_shape = y.shape[1:]
        return [weights.voters(values)]


def _led_by(winners: Ints, shares: Floats) -> Floats:
    """scikit-learn promises that the largest share is the predicted class, even in a split vote.

    So a class that lost one, and that argmax would pick, gives up the last bit of its share.
    """
    if len(rows := (shares.argmax(axis=1) != winners).nonzero()[0]):
        split, won = shares[rows], shares[rows, winners[rows]][:, None]
        earlier = np.arange(shares.shape[1]) < winners[rows, None]
        shares[rows] = np.minimum(split, np.where(earlier, np.nextafter(won, 0), won))
    return shares
