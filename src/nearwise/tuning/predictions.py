"""What several votes predicted for the same held-out rows, and their scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.scoring import score_classes, score_numbers
from nearwise.tuning.problem import Problem
from nearwise.voting import apply_threshold

Scores = dict[str, Floats]  # by name, a value for each setting

_MOVED_BY_THRESHOLD = ("accuracy", "kappa", "balanced_accuracy", "sensitivity", "specificity", "f1")


class Predictions(NamedTuple):
    """A vote is a setting but for its threshold. `positions` are those of rows in the problem."""

    positions: Ints
    means: Floats  # votes x rows x (class shares, or one number on the model's scale)
    winners: Ints  # votes x rows

    def of_rows(self, kept: NDArray[Any]) -> "Predictions":
        return Predictions(self.positions[kept], self.means[:, kept], self.winners[:, kept])

    def of_vote(self, vote: int) -> "Predictions":
        return Predictions(self.positions, self.means[[vote]], self.winners[[vote]])

    def scores(self, problem: Problem, thresholds: Sequence[float]) -> Scores:
        """For every vote at every threshold, the threshold varying fastest."""
        if problem.scorer is not None:
            return problem.scorer(self)
        actual, outcome = problem.actual[self.positions], problem.outcome
        if not outcome.labels:
            return score_numbers(actual, outcome.in_own_units(self.means))
        means, positive = np.ascontiguousarray(self.means), outcome.positive
        scores = score_classes(actual, np.ascontiguousarray(self.winners), means, positive)
        if not thresholds or positive is None:
            return scores
        winners = (apply_threshold(means, positive, threshold) for threshold in thresholds)
        moved = [
            score_classes(actual, each, means, positive, names=_MOVED_BY_THRESHOLD)
            for each in winners
        ]
        return {
            name: np.column_stack([each.get(name, values) for each in moved]).ravel()
            for name, values in scores.items()
        }


def join_votes(parts: Sequence[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]
    _, means, winners = zip(*parts, strict=True)
    return Predictions(parts[0].positions, np.concatenate(means), np.concatenate(winners))


def join_rows(parts: Sequence[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]
    positions, means, winners = zip(*parts, strict=True)
    return Predictions(np.concatenate(positions), np.hstack(means), np.hstack(winners))


def join_scores(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
