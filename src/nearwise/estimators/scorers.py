"""`scoring`, applied to a resample's held-out votes for every k.

Where nearwise has the score, all values of k are scored at once. Weighted rows, several outputs
and every other scorer go through scikit-learn's own functions, one k at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_choice
from nearwise.formatting import quoted
from nearwise.scoring import SCORES, score_classes, score_numbers
from nearwise.tuning import Outcome, Predictions
from nearwise.tuning.predictions import Scores

# scikit-learn's names for nearwise's losses, each with the power that it raises the loss to.
_NEGATED = {
    "neg_log_loss": ("log_loss", 1),
    "neg_mean_absolute_error": ("mae", 1),
    "neg_root_mean_squared_error": ("rmse", 1),
    "neg_mean_squared_error": ("rmse", 2),
}
_OF_NUMBERS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
_OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "kappa": metrics.cohen_kappa_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}
_OF_ONE_CLASS = {
    "sensitivity": metrics.recall_score,
    "specificity": lambda actual, said, **weights: metrics.recall_score(~actual, ~said, **weights),
    "f1": metrics.f1_score,
}
_OF_SHARES = {"roc_auc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}


@dataclass(frozen=True, eq=False)
class Scorer:
    """`X`, `y`, `outcomes` (y as voters hold it) and `weights` follow the problem's rows."""

    scoring: str | Callable[..., float]
    outcome: Outcome
    classes: NDArray[Any] | None
    X: NDArray[Any]
    y: NDArray[Any]
    outcomes: NDArray[Any]
    weights: Floats | None

    def __post_init__(self) -> None:
        if callable(self.scoring):
            return
        check_choice("scoring", self.scoring, [*SCORES, *metrics.get_scorer_names()])
        if self._own_name is not None and SCORES[self._own_name].task != self.outcome.task:
            fitting = "accuracy" if self.outcome.labels else "r2"
            raise NearwiseError(
                f"scoring {quoted(self.scoring)} is not for {self.outcome.task}. "
                f"Choose one that is, such as {quoted(fitting)}."
            )

    @property
    def name(self) -> str:
        return "scoring" if callable(self.scoring) else self.scoring

    @property
    def _own_name(self) -> str | None:
        name = _NEGATED[self.name][0] if self.name in _NEGATED else self.name
        return name if name in SCORES else None

    def __call__(self, votes: Predictions) -> Scores:
        name = self._own_name
        if name is not None and self.weights is None and self.outcomes.shape[1:] in ((), (1,)):
            values = self._in_bulk(name, votes)
            return {self.name: values if name == self.name else -(values ** _NEGATED[self.name][1])}
        score = self._weighted if self.name in SCORES else self._replayed
        each_k = zip(votes.means, votes.winners, strict=True)
        return {self.name: np.array([score(votes.positions, *vote) for vote in each_k])}

    def _in_bulk(self, name: str, votes: Predictions) -> Floats:
        actual = self.outcomes[votes.positions]
        if not self.outcome.labels:
            return score_numbers(actual[:, 0], self.outcome.in_own_units(votes.means), [name])[name]
        winners, shares = np.ascontiguousarray(votes.winners), np.ascontiguousarray(votes.means)
        return score_classes(actual, winners, shares, self.outcome.positive, [name])[name]

    def _weighted(self, rows: Ints, means: Floats, winners: Ints) -> float:
        name, actual, weighted = self.name, self.outcomes[rows], self._sample_weight(rows)
        if name == "r2_corr":
            pairs = zip(actual.T, means.T, strict=True)
            return float(np.mean([_squared_correlation(*pair, **weighted) for pair in pairs]))
        if name in _OF_NUMBERS:
            return float(_OF_NUMBERS[name](actual, means, **weighted))
        if name in _OF_LABELS:
            return float(_OF_LABELS[name](actual, winners, **weighted))
        if name == "log_loss":
            return float(metrics.log_loss(actual, means, labels=range(means.shape[1]), **weighted))
        scored = np.unique(actual) if self.outcome.positive is None else [self.outcome.positive]
        if name in _OF_SHARES:
            values = [_OF_SHARES[name](actual == c, means[:, c], **weighted) for c in scored]
        else:
            values = [_OF_ONE_CLASS[name](actual == c, winners == c, **weighted) for c in scored]
        return float(np.mean(values))

    def _replayed(self, rows: Ints, means: Floats, winners: Ints) -> float:
        y = self.y[rows]
        if self.classes is None:
            replay = _RegressorReplay(means.reshape(y.shape))
        else:
            replay = _ClassifierReplay(self.classes, winners, means)
        scorer = metrics.get_scorer(self.scoring)
        return float(scorer(replay, self.X[rows], y, **self._sample_weight(rows)))

    def _sample_weight(self, rows: Ints) -> dict[str, Floats]:
        return {} if self.weights is None else {"sample_weight": self.weights[rows]}


def _squared_correlation(a: Floats, b: Floats, sample_weight: Floats | None = None) -> float:
    moments = np.cov(a, b, aweights=sample_weight, ddof=0)
    spread = moments[0, 0] * moments[1, 1]
    return float(moments[0, 1] ** 2 / spread) if spread else np.nan


class _RegressorReplay(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants an estimator. This one answers with the votes already counted."""

    def __init__(self, means: Floats) -> None:
        self.means = means

    def predict(self, X: Any) -> Floats:
        return self.means


class _ClassifierReplay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes_: NDArray[Any], winners: Ints, shares: Floats) -> None:
        self.classes_, self.winners, self.shares = classes_, winners, shares

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.winners]

    def predict_proba(self, X: Any) -> Floats:
        return self.shares
