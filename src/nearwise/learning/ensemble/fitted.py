"""The fitted ensemble: plain arrays, from which a row's target is estimated."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nearwise.arrays import Floats, Singles, State
from nearwise.features.steps import require, stored_floats, stored_list
from nearwise.learning.ensemble.encoder import FeatureEncoder
from nearwise.learning.ensemble.learner import Learner, softmax
from nearwise.learning.ensemble.learners import LEARNERS


class TargetScale(NamedTuple):
    """How a learner's standardised score becomes a number. Logits are left as they are."""

    center: float = 0.0
    scale: float = 1.0
    root_variance: float | None = None  # of its errors, if it was fitted to the target's root

    @classmethod
    def from_state(cls, state: list[Any]) -> "TargetScale":
        center, scale, variance = state
        return cls(float(center), float(scale), None if variance is None else float(variance))

    def restore(self, scores: Floats) -> Floats:
        values = self.center + self.scale * scores
        if self.root_variance is None:
            return values
        # The mean of a square is the square of the mean, plus the variance.
        return np.square(np.maximum(values, 0)) + self.root_variance


class FoldModel(NamedTuple):
    learner: Learner
    target_scale: TargetScale
    weight: float = 1.0
    fold: int = 0  # the one that it did not learn from

    def scores(self, features: Singles) -> Floats:
        scores = self.learner.scores(features)
        return self.target_scale.restore(scores) if scores.shape[1] == 1 else scores


class Trend(NamedTuple):
    """The learners know only the training range. Past it, a number follows straight lines."""

    low: Singles  # by main feature
    high: Singles
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`base` is the mean target, or the log of each class's share. The models pull away from it."""

    encoder: FeatureEncoder
    models: list[FoldModel]
    base: Floats
    trend: Trend

    def estimate(self, coordinates: Floats) -> Floats:
        """Rows x outputs: a number on the model's scale, or each class's probability."""
        features, beyond = within_range(self.encoder.apply(coordinates), self.trend)
        total = beyond + (1 - sum(model.weight for model in self.models)) * self.base
        for model in self.models:
            total += model.weight * model.scores(features)
        return total if len(self.base) == 1 else softmax(total)

    def of_fold(self, fold: int) -> Self:
        """The models that did not learn from one fold, with the weight of them all."""
        n_folds = 1 + max((model.fold for model in self.models), default=0)
        own = [model for model in self.models if model.fold == fold]
        return replace(self, models=[m._replace(weight=m.weight * n_folds) for m in own])

    @property
    def shares(self) -> dict[str, float]:
        """Of each kind of learner in the estimate, the largest first."""
        weights: dict[str, float] = defaultdict(float)
        for model in self.models:
            weights[model.learner.kind] += model.weight
        total = sum(weights.values())
        return {kind: weights[kind] / total for kind in sorted(weights, key=lambda k: -weights[k])}

    def to_state(self) -> State:
        models = [
            model._asdict() | {"kind": model.learner.kind, "learner": model.learner.to_state()}
            for model in self.models
        ]
        return {
            "encoder": self.encoder.to_state(),
            "models": models,
            "base": self.base,
            "trend": self.trend._asdict(),
        }

    @classmethod
    def from_state(cls, state: State, n_coordinates: int) -> Self:
        encoder = FeatureEncoder.from_state(state["encoder"], n_coordinates)
        base = stored_floats(state, "base", (None,))
        require(len(base) > 0, "ensemble")
        models = [
            FoldModel(
                LEARNERS[each["kind"]].from_state(each["learner"], encoder.width, len(base)),
                TargetScale.from_state(each["target_scale"]),
                float(each["weight"]),
                int(each["fold"]),
            )
            for each in stored_list(state, "models", dict)
        ]
        low, high, slopes = (
            stored_floats(state["trend"], n, (encoder.n_main,)) for n in Trend._fields
        )
        return cls(
            encoder, models, base, Trend(low.astype(np.float32), high.astype(np.float32), slopes)
        )


def within_range(features: Singles, trend: Trend) -> tuple[Singles, Floats]:
    """The features cut to the training range, in place, and what the trend adds for the rest."""
    main = features[:, : len(trend.low)]
    inside = np.minimum(np.maximum(main, trend.low), trend.high)
    beyond = np.add.reduce((main - inside) * trend.slopes, axis=1, keepdims=True)
    main[:] = inside
    return features, beyond
