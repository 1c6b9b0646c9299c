"""KNNImputer."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.utils.validation import FLOAT_DTYPES, check_is_fitted, validate_data

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.estimators.inputs import as_refusal
from nearwise.estimators.metrics import each_pair
from nearwise.formatting import quoted
from nearwise.search import CustomDistance, Distance
from nearwise.voting import WeightFunction
from nearwise.voting.imputing import NeighborImputer


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A replacement for scikit-learn's KNNImputer.

    Each missing value becomes the mean of its column over the nearest fitted rows that have it.
    Rows tied with the k-th share their places, so the order of the fitted rows does not matter.

    Parameters
    ----------
    missing_values : number or None, default NaN
        What stands for a missing value. NaN, None and pandas' NA all mean NaN.
    n_neighbors : int, default 5
        The number of rows to take the mean of.
    weights : {"uniform", "distance"} or callable, default "uniform"
        How much each of them counts. A function maps an array of distances to one of weights.
    metric : "nan_euclidean" or callable, default "nan_euclidean"
        A function is called as `metric(a, b, missing_values=...)` on each pair of rows.
    copy : bool, default True
        With False, an array of floats is filled in place.
    add_indicator : bool, default False
        Whether to add a 0/1 column for each column that had missing values at `fit`.
    keep_empty_features : bool, default False
        Whether to keep, as zeros, the columns that had no value at `fit`.

    Attributes
    ----------
    indicator_ : MissingIndicator or None
        What adds the 0/1 columns.

    Examples
    --------
    >>> import nearwise as nw
    >>> nan = float("nan")
    >>> nw.KNNImputer(n_neighbors=2).fit_transform([[1, 10], [2, nan], [3, 20], [9, 90]])[1]
    array([ 2., 15.])
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Any = "uniform",
        metric: Any = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows whose values will fill the gaps.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            The rows, which may have missing values. Their columns are not scaled.
        y : ignored
            It is accepted so that the imputer can be a step of a pipeline.

        Returns
        -------
        self

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNImputer().fit([[1, 10], [3, 20]]).n_features_in_
        2
        """
        self.__dict__.pop("_imputer", None)  # a failed fit must not leave half of the last
        self._vote_settings()
        rows = self._with_nan(self._checked(X, reset=True))
        self.indicator_ = None
        if self.add_indicator:
            indicator = MissingIndicator(error_on_new=False).set_output(transform="default")
            self.indicator_ = indicator.fit(rows)
        self._imputer = NeighborImputer(rows, self._distance())
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """Fill in the missing values.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n_rows, n_features_out)

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.KNNImputer().fit([[1, 10], [3, 20]]).transform([[2, float("nan")]])
        array([[ 2., 15.]])
        """
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        rows, is_empty = self._with_nan(X), self._imputer.n_donors == 0
        result: NDArray[Any] = X if not self.copy and X.flags.writeable else np.empty_like(X)
        result[:] = self._imputer.fill(rows, *self._vote_settings())
        if self.keep_empty_features:
            result[:, is_empty] = 0
        elif is_empty.any():
            result = result[:, ~is_empty]
        if self.indicator_ is None:
            return result
        return np.hstack([result, self.indicator_.transform(rows)])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the fitted columns. By default, those seen at `fit`, or x0, x1 and so on.

        Returns
        -------
        array of str

        Examples
        --------
        >>> import nearwise as nw
        >>> imputer = nw.KNNImputer(add_indicator=True).fit([[1, 10], [2, float("nan")]])
        >>> imputer.get_feature_names_out().tolist()
        ['x0', 'x1', 'missingindicator_x1']
        """
        check_is_fitted(self)
        names = super().get_feature_names_out(input_features)
        kept: NDArray[Any] = names[(self._imputer.n_donors > 0) | bool(self.keep_empty_features)]
        if self.indicator_ is None:
            return kept
        return np.concatenate([kept, self.indicator_.get_feature_names_out(names)])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_imputer")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._marker() is None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _marker(self) -> Any:
        """The number that stands for a missing value, if it is not NaN."""
        given = self.missing_values
        return given if isinstance(given, Real) and given == given else None

    def _vote_settings(self) -> tuple[int, str | WeightFunction]:
        if isinstance(self.missing_values, str):
            raise NearwiseError(
                f"missing_values cannot be the text {quoted(self.missing_values)}, since X holds "
                "numbers. Give a number, or NaN."
            )
        weights = "uniform" if self.weights is None else self.weights
        if callable(weights):
            weights = functools.partial(_weigh, weights)
        else:
            check_choice("weights", weights, ("uniform", "distance"))
        return check_count("n_neighbors", self.n_neighbors), weights

    def _distance(self) -> str | Distance:
        if not callable(self.metric):
            return check_choice("metric", self.metric, ("nan_euclidean",))
        return CustomDistance.of(functools.partial(_measure, self.metric, self._marker()))

    def _checked(self, X: Any, reset: bool) -> NDArray[Any]:
        finite = "allow-nan" if self._marker() is None else True
        with as_refusal():
            return np.asarray(
                validate_data(self, X, dtype=FLOAT_DTYPES, ensure_all_finite=finite, reset=reset)
            )

    def _with_nan(self, X: NDArray[Any]) -> Floats:
        rows = X.astype(np.float64, order="C")
        if (marker := self._marker()) is not None:
            rows[X.dtype.type(marker) == X] = np.nan
        return rows


def _weigh(function: WeightFunction, distances: Floats) -> Any:
    """As in scikit-learn, a function may give None for equal weights."""
    weights = function(distances)
    return np.ones_like(distances) if weights is None else weights


def _measure(metric: Callable[..., float], marker: Any, queries: Floats, points: Floats) -> Floats:
    """The function sees missing values as they were given. NaN from it means no shared column."""
    marker = np.nan if marker is None else marker
    rows = (np.where(np.isnan(each), marker, each) for each in (queries, points))
    table = each_pair(metric, {"missing_values": marker}, *rows)
    return np.where(np.isnan(table), np.inf, table)
