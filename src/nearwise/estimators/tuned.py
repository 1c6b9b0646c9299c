"""The estimators that choose k as they fit."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError, check_count
from nearwise.estimators.base import Classifier, Estimator, Regressor
from nearwise.estimators.posing import pose_arrays, resamples_for
from nearwise.estimators.rulers import Ruler
from nearwise.estimators.scorers import Scorer
from nearwise.estimators.weighting import RowWeights
from nearwise.features import Target
from nearwise.formatting import quoted
from nearwise.runtime.progress import Advance
from nearwise.scoring import SCORES, choose_positive
from nearwise.tuning import Grid, Metric, Outcome, Tuning, run_here, tune
from nearwise.tuning.trial import TrialResult, Trials
from nearwise.voting import Balance, Voters

_TARGET = Target("y", None)


class _Tuned(Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose k by resampling, then fit on all rows. Each of `groups` stays in one fold."""
        return self._fit(X, y, sample_weight, groups)

    def _k(self) -> int:
        return self.n_neighbors_

    def _judging(
        self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]
    ) -> tuple[Scorer, Balance]:
        """How held-out votes are scored, and the class weights that each resample learns."""
        raise NotImplementedError

    def _choose_k(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        ruler: Ruler,
        weights: RowWeights,
        voters: list[Voters],
        groups: Any,
    ) -> None:
        schemes: tuple[Any, ...] = (self._scheme(),)
        grid = Grid(self._candidates(), (Metric(ruler.distance),), schemes)
        scorer, balance = self._judging(weights.kept(X), weights.kept(y), voters)
        resamples = resamples_for(self.cv, X, y, groups, weights.rows, bool(voters[0].n_classes))
        points = ruler.coordinates(scorer.X)
        problem, space = pose_arrays(points, voters[0], scorer.outcome, balance, scorer)
        splits = _SplitScores(scorer.name)
        tuning = tune(
            problem, resamples, grid, scorer.name, fit_space=lambda *_: space, executor=splits
        )
        self._record(tuning, splits.table(), len(resamples))

    def _candidates(self) -> tuple[int, ...]:
        given = self.n_neighbors
        if given is None:
            return ()
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not (ks := {check_count("n_neighbors", k) for k in several}):
            raise NearwiseError("n_neighbors is empty. Give the values of k to try, or None.")
        return tuple(sorted(ks))

    def _record(self, tuning: Tuning, by_split: Floats | None, n_splits: int) -> None:
        if np.isnan(tuning.means[tuning.score]).all():
            raise NearwiseError(
                f"The score {quoted(tuning.score)} is undefined at every k, as it is where y does "
                "not vary. Check y, or choose another scoring."
            )
        self.best_index_, self.n_splits_ = tuning.chosen, n_splits
        self.n_neighbors_ = tuning.setting.k
        self.best_params_ = {"n_neighbors": self.n_neighbors_}
        self.best_score_ = float(tuning.means[tuning.score][self.best_index_])
        self.cv_results_ = _cv_results(tuning, by_split)


class _SplitScores:
    """Runs the loop's trials, and keeps the score of each, of which the loop gives only means."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._ranges: list[list[Floats]] = []

    def __call__(self, trials: Trials, advance: Advance) -> list[TrialResult]:
        results = run_here(trials, advance)
        if scores := [each.scores[self._name] for each in results if each.scores is not None]:
            self._ranges.append(scores)
        return results

    def table(self) -> Floats | None:
        """Splits x values of k; None where the folds were pooled."""
        return np.hstack(self._ranges) if self._ranges else None


def _cv_results(tuning: Tuning, by_split: Floats | None) -> dict[str, Any]:
    """Under GridSearchCV's keys."""
    ks, means = [setting.k for setting in tuning.settings], tuning.means[tuning.score]
    is_loss = tuning.score in SCORES and not SCORES[tuning.score].higher_is_better
    losses = np.nan_to_num(means if is_loss else -means, nan=np.inf)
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

    n_neighbors: the values of k to try. None tries a range that widens while larger ones win.
    cv: a number of stratified folds (5 for None), a scikit-learn splitter, a list of (train, test)
        rows, or nearwise's CV(), Bootstrap() or LeaveOneOut().
    scoring: a name from scikit-learn or nearwise, or a scorer. None is accuracy, in which each
        class counts by its `class_weight`.

    After a fit, it has `n_neighbors_`, `best_score_` and `cv_results_`.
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
        self.cv = cv
        self.scoring = scoring

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags

    def _judging(
        self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]
    ) -> tuple[Scorer, Balance]:
        if self.outputs_2d_:
            raise NearwiseError(
                f"KNNClassifierCV tunes for one output, and y has {len(voters):,}. Wrap it in "
                "MultiOutputClassifier, or tune KNNClassifier with GridSearchCV."
            )
        labels, codes = tuple(self.classes_.tolist()), voters[0].outcomes
        outcome = Outcome(_TARGET, labels, choose_positive(labels, voters[0].class_sizes))
        scorer = Scorer("accuracy", outcome, self.classes_, X, y.ravel(), codes, voters[0].weights)
        if self.scoring is None:  # plain accuracy would undo class weights, by choosing k = 1
            return replace(scorer, weights=self._weigh(voters)[0].weights), self._balances()[0]
        return replace(scorer, scoring=self.scoring), self._balances()[0]


class KNNRegressorCV(_Tuned, Regressor):
    """KNNRegressor, with k chosen by cross-validation. One search serves every k.

    The parameters and attributes are those of KNNClassifierCV, but for `class_weight`. Folds are
    not stratified, and `scoring` of None is R².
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
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.cv = cv
        self.scoring = scoring

    def _judging(
        self, X: NDArray[Any], y: NDArray[Any], voters: list[Voters]
    ) -> tuple[Scorer, Balance]:
        scoring = "r2" if self.scoring is None else self.scoring
        outcomes, weights = voters[0].outcomes, voters[0].weights
        return Scorer(scoring, Outcome(_TARGET), None, X, y, outcomes, weights), Balance()
