"""What the estimators that vote share. A subclass says where k comes from."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_choice
from nearwise.estimators.fitted_rows import BatchVotes, FittedRows
from nearwise.estimators.inputs import Rows, as_refusal, checked_training
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.neighbors import NeighborsBase
from nearwise.estimators.weighting import RowWeights, balances
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import limit_threads
from nearwise.voting import TIES, WEIGHTS, Balance, Voters, WeightFunction


class Estimator(NeighborsBase):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        self._start_fit()
        X, y = checked_training(self, X, y)
        metric = EffectiveMetric.of(self.metric, self.p, self.metric_params, X)
        metric.check_weights(self._weighting())
        weights = RowWeights.of(sample_weight, len(y))
        voters = self._voters(y, weights)
        with limit_threads(self.n_jobs):
            self._choose_k(X, y, metric, weights, voters, groups)
            fitted_rows = FittedRows(X, metric, weights, self._weigh(voters))
        weights.warn_if_one_row_decides(self._k())
        return self._end_fit(fitted_rows)

    def _voters(self, y: NDArray[Any], weights: RowWeights) -> list[Voters]:
        """The voters for y, before class weights."""
        raise NotImplementedError

    def _weigh(self, voters: list[Voters]) -> list[Voters]:
        return voters

    def _choose_k(
        self,
        X: Rows,
        y: NDArray[Any],
        metric: EffectiveMetric,
        weights: RowWeights,
        voters: list[Voters],
        groups: Any,
    ) -> None:
        """Nothing to do where k is given."""

    def _weighting(self) -> str | WeightFunction:
        weights: str | WeightFunction = "uniform" if self.weights is None else self.weights
        return weights if callable(weights) else check_choice("weights", weights, WEIGHTS)

    def _check_settings(self) -> None:
        self._weighting()
        check_choice("ties", self.ties, TIES)
        super()._check_settings()

    def _votes(self, X: Any) -> tuple[int, Iterator[BatchVotes]]:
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
            for part, output, columns, _, winners in votes:
                labels[part, output] = classes[output][columns][winners]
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
        size = n * sum(map(len, self._classes()))
        check_fits(
            8 * size, f"{size:,} probabilities", "Ask for fewer rows at a time, or use predict."
        )
        shares = [np.zeros((n, len(classes))) for classes in self._classes()]
        with limit_threads(self.n_jobs):
            for part, output, columns, means, winners in votes:
                shares[output][part, columns] = _led_by(winners, means)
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
            for part, _, _, means, _ in votes:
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
