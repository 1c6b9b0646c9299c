"""The estimators that choose k as they fit."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearwise.errors import NearwiseError, check_count
from nearwise.estimators.base import Classifier, Estimator, Regressor
from nearwise.estimators.inputs import Rows, dense
from nearwise.estimators.metrics import EffectiveMetric
from nearwise.estimators.scorers import EstimatorScorer
from nearwise.estimators.sparse_space import SparseDistance, SparseSpace
from nearwise.estimators.splits import resamples_for
from nearwise.estimators.weighting import RowWeights
from nearwise.formatting import quoted
from nearwise.runtime.memory import check_fits
from nearwise.scoring import choose_positive
from nearwise.search import CustomDistance
from nearwise.search.inputs import stays_sparse
from nearwise.tuning import ArraySpace, Metric, ParameterGrid, Tuning, tune
from nearwise.voting import Voters

_SHARE_BYTES = 32  # a share and its copies, in the folds that are scored at once


class _Tuned(Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose k by resampling, then fit on all rows.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            The rows. Their columns are not scaled.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets.
        sample_weight : array of shape (n_rows,), optional
            Whole numbers repeat rows. Any other weights only scale a row's vote.
        groups : array of shape (n_rows,), optional
            The rows of a group stay in one fold.

        Returns
        -------
        self

        Examples
        --------
        >>> import nearwise as nw
        >>> X, y = [[i] for i in range(30)], [i**2 for i in range(30)]
        >>> nw.KNNRegressorCV([2, 20]).fit(X, y).n_neighbors_
        2
        """
        return self._fit(X, y, sample_weight, groups)

    def _k(self) -> int:
        return self.n_neighbors_

    def _scorer(self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]) -> EstimatorScorer:
        raise NotImplementedError

    def _class_weigher(self) -> Callable[[Voters], Voters] | None:
        """Gives a resample's fitted rows their class weights."""
        return None

    def _choose_k(
        self,
        X: Rows,
        y: NDArray[Any],
        metric: EffectiveMetric,
        weights: RowWeights,
        voters: list[Voters],
        groups: Any,
    ) -> None:
        instead = f"Use {type(self).__name__.removesuffix('CV')} in GridSearchCV."
        if isinstance(metric.distance, CustomDistance) or metric.distance.kind.signed:
            raise NearwiseError(
                f"{type(self).__name__} cannot choose k under this metric. {instead}"
            )
        is_sparse = metric.keeps_sparse and stays_sparse(X)
        distance = SparseDistance(**vars(metric.distance)) if is_sparse else metric.distance
        X, metrics = X if is_sparse else dense(X), (Metric(distance),)
        grid = ParameterGrid(self._candidates(), metrics, (self._weighting(),), ties=self.ties)
        scorer = self._scorer(weights.kept(X), weights.kept(y), voters)
        resamples = resamples_for(self.cv, X, y, groups, weights.rows, bool(voters[0].n_classes))
        check_fits(
            _SHARE_BYTES * resamples.most_held_out * voters[0].width,
            f"Scoring a fold's shares of {voters[0].width:,} classes or outputs",
            instead,
        )
        if is_sparse:
            space: ArraySpace = SparseSpace(scorer.X)
        else:
            points = np.ascontiguousarray(metric.coordinates(scorer.X), np.float64)
            space = ArraySpace(points, metric.categorical)
        tuning = tune(
            voters[0],
            resamples,
            grid,
            space.fit,
            scorer,
            scorer.name,
            weigh_classes=self._class_weigher(),
            n_columns=X.shape[1],
        )
        scorer.warn_if_unweighted()
        self._record(tuning, len(resamples))

    def _candidates(self) -> tuple[int, ...]:
        given = self.n_neighbors
        if given is None:
            return ()
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not (ks := {check_count("n_neighbors", k) for k in several}):
            raise NearwiseError("n_neighbors is empty. Give the values of k to try, or None.")
        return tuple(sorted(ks))

    def _record(self, tuning: Tuning, n_splits: int) -> None:
        if np.isnan(tuning.means[tuning.score]).all():
            raise NearwiseError(
                f"The score {quoted(tuning.score)} is undefined at every k, as it is where y does "
                "not vary. Check y, or choose another scoring."
            )
        self.best_index_, self.n_splits_ = tuning.chosen, n_splits
        self.n_neighbors_ = tuning.setting.k
        self.best_params_ = {"n_neighbors": self.n_neighbors_}
        self.best_score_ = float(tuning.means[tuning.score][self.best_index_])
        self.cv_results_ = _cv_results(tuning)


def _cv_results(tuning: Tuning) -> dict[str, Any]:
    """Under GridSearchCV's keys."""
    ks, means = [setting.k for setting in tuning.settings], tuning.means[tuning.score]
    losses = -tuning.merits
    by_split = None if tuning.by_resample is None else tuning.by_resample[tuning.score]
    splits = () if by_split is None else by_split
    return {
        "param_n_neighbors": np.array(ks),
        "params": [{"n_neighbors": k} for k in ks],
        **{f"split{number}_test_score": scores for number, scores in enumerate(splits)},
        "mean_test_score": means,
        "std_test_score": np.full(len(ks), np.nan) if by_split is None else by_split.std(axis=0),
        "se_test_score": tuning.errors[tuning.score],
        "rank_test_score": np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1,
    }


class KNNClassifierCV(_Tuned, Classifier):
    """KNNClassifier, with k chosen by cross-validation. One search serves every k.

    Parameters
    ----------
    n_neighbors : int or several, optional
        The values of k to try. By default, a range that widens while larger values win.
    cv : int, splitter or list, optional
        A number of stratified folds (5 by default), a scikit-learn splitter, a list of
        (train, test) rows, or nearwise's CV(), Bootstrap() or LeaveOneOut().
    scoring : str or callable, optional
        A score's name from scikit-learn or nearwise, or a scorer. By default it is accuracy,
        in which each class counts by its `class_weight`.
    weights : str or callable, default "uniform"
        "uniform", "distance", "triangular", "epanechnikov", "gaussian" or "optimal", or a function
        from an array of distances to an array of weights.
    algorithm, leaf_size
        Accepted as in scikit-learn, and without effect: the search chooses its own method.
    p : float, default 2
        The power of the "minkowski" metric, at least 1.
    metric : str, default "minkowski"
        "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "seuclidean", "mahalanobis",
        "haversine", "hamming", "jaccard", "nan_euclidean" or "gower".
    metric_params : dict, optional
        The metric's "p", "w", "V" or "VI", or Gower's "categorical".
    n_jobs : int, optional
        The most threads to use. None and -1 use all that are available.
    ties : {"share", "all"}, default "share"
        Rows tied with the k-th neighbor share the places that are left in the vote. Under "all",
        each of them takes a whole place.
    class_weight : "balanced", dict or list of dicts, optional
        A weight for each label's votes. A list has a dict for each output.

    Attributes
    ----------
    n_neighbors_ : int
        The k that won.
    best_score_ : float
        Its mean score over the folds.
    cv_results_ : dict
        The score of every k, under the keys that GridSearchCV uses.

    Examples
    --------
    >>> import nearwise as nw
    >>> X, y = [[i] for i in range(30)], ["a"] * 20 + ["b"] * 10
    >>> nw.KNNClassifierCV([3, 23]).fit(X, y).n_neighbors_
    3
    """

    def __init__(
        self,
        n_neighbors: int | Iterable[int] | None = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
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
        self.cv = cv
        self.scoring = scoring

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags

    def _class_weigher(self) -> Callable[[Voters], Voters]:
        return functools.partial(self._balances()[0].weigh, labels=self.classes_.tolist())

    def _scorer(self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]) -> EstimatorScorer:
        if self.outputs_2d_:
            raise NearwiseError(
                f"KNNClassifierCV tunes for one output, and y has {len(voters):,}. Wrap it in "
                "MultiOutputClassifier, or tune KNNClassifier with GridSearchCV."
            )
        rows = self._weigh(voters)[0]
        scorer = EstimatorScorer(
            rows.outcomes,
            choose_positive(self.classes_.tolist(), rows.class_sizes),
            weights=rows.weights,
            scoring="accuracy" if self.scoring is None else self.scoring,
            X=X,
            y=y.ravel(),
            classes=self.classes_,
        )
        if self.scoring is not None or rows.class_weights is None:
            return scorer
        # Plain accuracy would undo the class weights, by choosing k = 1.
        by_class = rows.class_weights[rows.outcomes]
        return replace(scorer, weights=by_class * (1 if rows.weights is None else rows.weights))


class KNNRegressorCV(_Tuned, Regressor):
    """KNNRegressor, with k chosen by cross-validation. One search serves every k.

    Parameters
    ----------
    n_neighbors : int or several, optional
        The values of k to try. By default, a range that widens while larger values win.
    cv : int, splitter or list, optional
        A number of folds (5 by default), a scikit-learn splitter, a list of (train, test)
        rows, or nearwise's CV(), Bootstrap() or LeaveOneOut().
    scoring : str or callable, optional
        A score's name from scikit-learn or nearwise, or a scorer. By default it is R².
    weights : str or callable, default "uniform"
        "uniform", "distance", "triangular", "epanechnikov", "gaussian" or "optimal", or a function
        from an array of distances to an array of weights.
    algorithm, leaf_size
        Accepted as in scikit-learn, and without effect: the search chooses its own method.
    p : float, default 2
        The power of the "minkowski" metric, at least 1.
    metric : str, default "minkowski"
        "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "seuclidean", "mahalanobis",
        "haversine", "hamming", "jaccard", "nan_euclidean" or "gower".
    metric_params : dict, optional
        The metric's "p", "w", "V" or "VI", or Gower's "categorical".
    n_jobs : int, optional
        The most threads to use. None and -1 use all that are available.
    ties : {"share", "all"}, default "share"
        Rows tied with the k-th neighbor share the places that are left in the vote. Under "all",
        each of them takes a whole place.

    Attributes
    ----------
    n_neighbors_ : int
        The k that won.
    best_score_ : float
        Its mean score over the folds.
    cv_results_ : dict
        The score of every k, under the keys that GridSearchCV uses.

    Examples
    --------
    >>> import nearwise as nw
    >>> X, y = [[i] for i in range(30)], [i**2 for i in range(30)]
    >>> nw.KNNRegressorCV([2, 20]).fit(X, y).n_neighbors_
    2
    """

    def __init__(
        self,
        n_neighbors: int | Iterable[int] | None = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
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
        self.cv = cv
        self.scoring = scoring

    def _scorer(self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]) -> EstimatorScorer:
        rows, scoring = voters[0], "r2" if self.scoring is None else self.scoring
        return EstimatorScorer(rows.outcomes, weights=rows.weights, scoring=scoring, X=X, y=y)
