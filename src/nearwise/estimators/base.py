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
from nearwise.estimators.inputs import Rows, as_refusal, checked_queries, checked_training
from nearwise.estimators.neighborhood import Neighborhood
from nearwise.estimators.rulers import Ruler
from nearwise.estimators.weighting import RowWeights, balances
from nearwise.voting import WEIGHTS, Balance, Voters, Weigher

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


class Estimator(BaseEstimator):  # type: ignore[misc]
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """The distances to each row's nearest fitted rows, and those rows' numbers.

        There are exactly `n_neighbors`, nearest first and lowest row first among equals. With no
        X, they are the neighbors of the fitted rows, and none is its own.
        """
        queries = self._queries(X)
        k = self._k() if n_neighbors is None else check_count("n_neighbors", n_neighbors)
        distances, rows = self._neighborhood.nearest(queries, k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix, queries x fitted rows, of ones or of each "distance"."""
        check_choice("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        wants_array = get_config().get("sparse_interface") == "sparray"
        build = sparse.csr_array if wants_array else sparse.csr_matrix
        return build((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_neighborhood")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        self.__dict__.pop("_neighborhood", None)  # a failed fit must not leave half of the last
        self._check_settings()
        X, y = checked_training(self, X, y)
        ruler = Ruler.of(self.metric, self.p, self.metric_params, X.shape[1])
        weights = RowWeights.of(sample_weight, len(X))
        voters = self._enrol(y, weights)
        self._choose_k(X, y, ruler, weights, voters, groups)
        weights.warn_if_one_row_decides(self._k())
        self.effective_metric_, self.effective_metric_params_ = ruler.name, ruler.params
        self.n_samples_fit_ = len(X)
        self._neighborhood = Neighborhood(X, ruler, weights, self._weigh(voters))
        return self

    def _enrol(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
        """The voters for y, before class weights."""
        raise NotImplementedError

    def _weigh(self, voters: list[Voters]) -> list[Voters]:
        return voters

    def _choose_k(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        ruler: Ruler,
        weights: RowWeights,
        voters: list[Voters],
        groups: Any,
    ) -> None:
        """Nothing to do where k is given."""

    def _k(self) -> int:
        return check_count("n_neighbors", self.n_neighbors)

    def _scheme(self) -> str | Weigher:
        weights: str | Weigher = "uniform" if self.weights is None else self.weights
        return weights if callable(weights) else check_choice("weights", weights, WEIGHTS)

    def _check_settings(self) -> None:
        self._scheme()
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
        return n, self._neighborhood.votes(queries, self._k(), self._scheme())


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row. With None, of each fitted row, by the votes of the others."""
        n, votes = self._votes(X)
        classes = self._classes()
        labels = np.empty((n, len(classes)), classes[0].dtype)
        for part, output, _, winners in votes:
            labels[part, output] = classes[output][winners]
        return labels if self.outputs_2d_ else labels[:, 0]

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """Each class's share of each row's vote; for several outputs, a list of such arrays."""
        n, votes = self._votes(X)
        shares = [np.empty((n, len(classes))) for classes in self._classes()]
        for part, output, means, winners in votes:
            shares[output][part] = _led_by(winners, means)
        return shares if self.outputs_2d_ else shares[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _enrol(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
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
        """The mean target of each row's neighbors. With None, of each fitted row's others."""
        n, votes = self._votes(X)
        predictions = np.empty((n, *self._output_shape))
        for part, _, means, _ in votes:
            predictions[part] = means.reshape(-1, *self._output_shape)
        return predictions

    def _enrol(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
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
