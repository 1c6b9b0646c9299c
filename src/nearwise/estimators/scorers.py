"""`scoring`, applied to a resample's held-out predictions for every k.

Where nearwise has the score, all values of k are scored at once. Any other scorer is called as
scikit-learn would call it, one k at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_choice, warn
from nearwise.formatting import quoted
from nearwise.scoring import SCORES
from nearwise.tuning import HeldOut, Scorer, Scores

_BY_ANY_NAME = {name: score for score in SCORES.values() for name in score.sklearn_names} | SCORES


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatorScorer(Scorer):
    """Gives the one score named `name`. `actual` is class codes, or rows x outputs numbers."""

    scoring: str | Callable[..., float]
    X: NDArray[Any]
    y: NDArray[Any]
    classes: NDArray[Any] | None = None
    ignored_weights: list[bool] = field(default_factory=list)  # so as to warn only once

    def __post_init__(self) -> None:
        if callable(self.scoring):
            return
        check_choice("scoring", self.scoring, [*SCORES, *metrics.get_scorer_names()])
        task, usual = (
            ("regression", "r2") if self.classes is None else ("classification", "accuracy")
        )
        if self.name in _BY_ANY_NAME and _BY_ANY_NAME[self.name].task != task:
            raise NearwiseError(
                f"scoring {quoted(self.scoring)} is not for {task}. "
                f"Choose one that is, such as {quoted(usual)}."
            )

    @property
    def name(self) -> str:
        return "scoring" if callable(self.scoring) else self.scoring

    def __call__(self, predictions: HeldOut) -> Scores:
        if self.name in _BY_ANY_NAME:
            values = self._built_in(_BY_ANY_NAME[self.name].name, predictions)
            return {self.name: -values if self.name.startswith("neg_") else values}
        each_k = zip(predictions.means, predictions.winners, strict=True)
        return {self.name: np.array([self._call_scorer(predictions.rows, *one) for one in each_k])}

    def _can_stack(self, part: HeldOut) -> bool:
        return self.name in _BY_ANY_NAME and super()._can_stack(part)

    def _built_in(self, name: str, predictions: HeldOut) -> Floats:
        scorer = Scorer(self.actual, self.positive, names=[name], weights=self.weights)
        if self.classes is not None:
            return scorer(predictions)[name]
        by_output = [
            replace(scorer, actual=actual)(predictions._replace(means=predictions.means[..., [i]]))
            for i, actual in enumerate(self.actual.T)
        ]
        return np.asarray(np.mean([scores[name] for scores in by_output], axis=0))

    def _call_scorer(self, rows: Ints, means: Floats, winners: Ints) -> float:
        scorer, X, y = metrics.get_scorer(self.scoring), self.X[rows], self.y[rows]
        if self.classes is None:
            estimator = _PrecomputedRegressor(means.reshape(y.shape))
        else:
            estimator = _PrecomputedClassifier(self.classes, winners, means)
        if self.weights is not None and not self.ignored_weights:
            try:
                return float(scorer(estimator, X, y, sample_weight=self.weights[rows]))
            except TypeError as error:
                # No public interface tells whether a scorer takes weights.
                if "sample_weight" not in str(error):
                    raise
                self.ignored_weights.append(True)
        return float(scorer(estimator, X, y))

    def warn_if_unweighted(self) -> None:
        if self.ignored_weights:
            warn(
                "The scorer takes no sample_weight, so the weights shaped the votes but not the "
                "scores. To weigh the scores too, use a scorer that takes it."
            )


class _PrecomputedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants an estimator. This one answers with the votes already counted."""

    def __init__(self, means: Floats) -> None:
        self.means = means

    def predict(self, X: Any) -> Floats:
        return self.means


class _PrecomputedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes_: NDArray[Any], winners: Ints, shares: Floats) -> None:
        self.classes_, self.winners, self.shares = classes_, winners, shares

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.winners]

    def predict_proba(self, X: Any) -> Floats:
        return self.shares
