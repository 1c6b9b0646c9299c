"""What several settings predicted for the same held-out rows, and how that is scored."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.scoring import SCORES, Score, score_classes, score_numbers

Scores = dict[str, Floats]  # by name, a value for each setting

_FEWEST_ROWS_TO_SCORE = 5
_MOST_VALUES_TO_STACK = 2**15  # to copy more would cost more than the calls that it saves


class HeldOut(NamedTuple):
    """Predictions for some held-out `rows`.

    Settings that differ only in their threshold follow each other, and share one of `means`.
    """

    rows: Ints
    means: Floats  # votes x rows x (class shares, or outputs on the model's scale)
    winners: NDArray[Any]  # settings x rows, as class codes

    @property
    def settings_per_vote(self) -> int:
        return len(self.winners) // len(self.means)

    def of_rows(self, kept: NDArray[Any]) -> "HeldOut":
        places = np.flatnonzero(kept) if kept.dtype == bool else kept
        if kept.dtype == bool and len(places) == len(kept):
            return self
        return HeldOut(self.rows[places], self.means.take(places, 1), self.winners.take(places, 1))

    def of_setting(self, setting: int) -> "HeldOut":
        vote = setting // self.settings_per_vote
        return HeldOut(self.rows, self.means[[vote]], self.winners[[setting]])


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores held-out predictions with the built-in scores.

    Attributes:
        actual: Every row's class code, or its number in the target's own units.
        positive: The code of the class that scores such as sensitivity are about.
        inverse: Takes a predicted number from the model's scale to the target's own units.
        names: The scores wanted, or None for all that suit the task.
        weights: How much each row counts in a score.
        extra: Scores that rest on the user's costs or function.
    """

    actual: NDArray[Any]
    positive: int | None = None
    inverse: Callable[[Floats], Floats] = np.asarray
    names: Sequence[str] | None = None
    weights: Floats | None = None
    extra: Sequence[Score] = ()

    def __call__(self, predictions: HeldOut) -> Scores:
        actual, means = self.actual[predictions.rows], predictions.means
        weights = None if self.weights is None else self.weights[predictions.rows]
        if actual.dtype.kind == "f":
            predicted = self.inverse(np.ascontiguousarray(means[..., 0]))
            return score_numbers(actual, predicted, self.names, weights=weights, extra=self.extra)

        def at_threshold(position: int, names: Sequence[str] | None) -> Scores:
            winners = predictions.winners[position :: predictions.settings_per_vote]
            return score_classes(
                actual, winners, means, self.positive, names, weights=weights, extra=self.extra
            )

        scores = at_threshold(0, self.names)
        if predictions.settings_per_vote == 1:
            return scores
        moved = [name for name in scores if SCORES[name].needs == "labels"]
        others = [at_threshold(i, moved) for i in range(1, predictions.settings_per_vote)]
        return {
            name: np.column_stack([values, *(each.get(name, values) for each in others)]).ravel()
            for name, values in scores.items()
        }

    def score_each(self, parts: Sequence[HeldOut]) -> list[Scores]:
        """Parts that are alike are scored in one call, as if they were more settings.

        On a few hundred rows, a call takes several times as long as its arithmetic.
        """
        if len(parts) == 1 or not self._can_stack(parts[0]):
            return list(map(self, parts))
        alike: defaultdict[Hashable, list[int]] = defaultdict(list)
        for place, (rows, *_) in enumerate(parts):
            present = b"" if self.actual.dtype.kind == "f" else _classes_in(self.actual[rows])
            alike[len(rows), present].append(place)
        scores: dict[int, Scores] = {}
        for places in alike.values():
            rows, means, winners = zip(*(parts[place] for place in places), strict=True)
            own_rows = np.repeat(rows, len(means[0]), axis=0)
            joint = self(HeldOut(own_rows, np.concatenate(means), np.concatenate(winners)))
            by_part = np.reshape(list(joint.values()), (len(joint), len(places), -1)).swapaxes(0, 1)
            for place, values in zip(places, by_part, strict=True):
                scores[place] = dict(zip(joint, values, strict=True))
        return [scores[place] for place in range(len(parts))]

    def _can_stack(self, part: HeldOut) -> bool:
        is_small = isinstance(part.means, np.ndarray) and part.means.size <= _MOST_VALUES_TO_STACK
        return is_small and self.weights is None and not self.extra

    def can_score(self, rows: Ints) -> bool:
        """Whether a fold is large and varied enough for every score to mean something."""
        if len(rows) < _FEWEST_ROWS_TO_SCORE:
            return False
        actual = self.actual[rows]
        has_positive = self.positive is None or np.count_nonzero(actual == self.positive)
        return bool(has_positive and np.count_nonzero(actual != actual[0]))


def _classes_in(actual: Ints) -> bytes:
    return (np.bincount(actual) > 0).tobytes()


def join_settings(parts: Sequence[HeldOut]) -> HeldOut:
    if len(parts) == 1:
        return parts[0]
    _, means, winners = zip(*parts, strict=True)
    return HeldOut(parts[0].rows, np.concatenate(means), np.concatenate(winners))


def join_rows(parts: Sequence[HeldOut]) -> HeldOut:
    if len(parts) == 1:
        return parts[0]
    rows, means, winners = zip(*parts, strict=True)
    return HeldOut(np.concatenate(rows), np.hstack(means), np.hstack(winners))


def join_scores(parts: Sequence[Scores]) -> Scores:
    """Side by side: settings are the last axis."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def stack_scores(parts: Sequence[Scores]) -> Scores:
    """By name, an array of parts x settings."""
    return {name: np.array([part[name] for part in parts]) for name in parts[0]}


def mean_and_deviation(stacked: Scores) -> tuple[Scores, Scores]:
    """Over the parts in which each score is defined."""
    values: Floats = np.stack(list(stacked.values()), axis=1)
    defined = np.isfinite(values).sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.nansum(values, 0) / defined
        deviations = np.sqrt(np.nansum((values - means) ** 2, 0) / np.maximum(defined - 1, 0))
    return dict(zip(stacked, means, strict=True)), dict(zip(stacked, deviations, strict=True))
