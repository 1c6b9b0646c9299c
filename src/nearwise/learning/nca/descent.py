"""Gradient descent on the soft vote, over the weights, bends and projection of a map."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints, Singles
from nearwise.learning.nca.basis import Basis
from nearwise.learning.nca.loss import loss_gradient

_QUERIES = 128
# Past this many inputs a step has fewer voters, down to this share, so that it takes about as long.
_WIDE, _LEAST_SHARE_OF_VOTERS = 100, 0.25
_PROJECTION_RATE = 0.02
_WARM_UP = 5
_FIRST_SCORE_WEIGHT = 2.0


class Style(NamedTuple):
    """What a map may learn, and how firmly it is held to the plain distance.

    The penalties are priors: each is divided by the count of rows, so a small table stays near
    the plain distance and a large one is free.
    """

    meaning: str
    steps: int
    initial_scale: float  # the rows' standard deviation at the start, in bandwidths of the vote
    penalty: float  # the penalty on squared log weights and log slopes
    curves: bool = True
    scores: bool = False
    projection: bool = False
    projection_penalty: float = 15.0
    voters: int = 1536  # in each step
    log_rate: float = 0.1  # of the parameters that are logs


@dataclass(eq=False)
class Parameters:
    """All but `projection` are logs, so weights stay positive and curves monotone."""

    scale: Singles  # one number, which scales all the weights and has no penalty
    weights: Singles  # by input
    bends: Singles  # by curved ramp
    scores: Singles  # by additive score
    projection: Singles  # ramps x directions

    def arrays(self) -> list[Singles]:
        return list(vars(self).values())


class Descent:
    """A point is each input's own curve, then the additive scores, then the projection."""

    def __init__(
        self, basis: Basis, ramps: Singles, scores: Singles, style: Style, rank: int, seed: int
    ) -> None:
        self.basis, self.ramps, self.scores, self.style = basis, ramps, scores, style
        self._rng = np.random.default_rng([seed, 2])
        self._plain_slopes = (basis.spans / basis.heights).astype(np.float32)
        plain_deviation = math.sqrt(self._own_curves(ramps, self._plain_slopes).var(axis=0).sum())
        directions = self._rng.standard_normal((ramps.shape[1], rank), np.float32)
        self.parameters = Parameters(
            scale=np.full(1, math.log(style.initial_scale / plain_deviation), np.float32),
            weights=np.zeros(len(basis.inputs), np.float32),
            bends=np.zeros(basis.n_curved_ramps, np.float32),
            scores=np.full(scores.shape[1], math.log(_FIRST_SCORE_WEIGHT), np.float32),
            projection=directions * (0.1 / math.sqrt(ramps.shape[1])),
        )

    @property
    def slopes(self) -> Singles:
        """Of each ramp, in its input's own curve."""
        logs = (self.parameters.scale + self.parameters.weights)[self.basis.owners]
        logs[: self.basis.n_curved_ramps] += self.parameters.bends
        slopes: Singles = self._plain_slopes * np.exp(logs)
        return slopes

    def run(self, targets: Singles, units: Ints | None, steps: int) -> None:
        """Adam, at a rate that warms up, holds, and falls to 0 over the second half."""
        values = self.parameters.arrays()
        rates = [_PROJECTION_RATE if value.ndim == 2 else self.style.log_rate for value in values]
        means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
        share = min(max(_WIDE / len(self.basis.inputs), _LEAST_SHARE_OF_VOTERS), 1)
        voters = round(share * self.style.voters)
        for step in range(1, steps + 1):
            batch = self._rng.choice(len(targets), min(voters, len(targets)), replace=False)
            gradients = self.gradient(batch, targets, units).arrays()
            pace = min(1, step / _WARM_UP, 2 - 2 * step / (steps + 1))
            pace *= math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            for value, gradient, mean, square, rate in zip(
                values, gradients, means, squares, rates, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                value -= rate * pace * mean / (np.sqrt(square) + 1e-8)

    def points(self, ramps: Singles, scores: Singles) -> Singles:
        basis, slopes, now = self.basis, self.slopes, self.parameters
        curved, ramped = basis.n_curved, basis.n_curved_ramps
        mapped = ramps[:, :ramped] @ np.hstack([basis.summing(slopes), now.projection[:ramped]])
        projected = mapped[:, curved:] + ramps[:, ramped:] @ now.projection[ramped:]
        straight, weighted = ramps[:, ramped:] * slopes[ramped:], scores * np.exp(now.scores)
        return np.hstack([mapped[:, :curved], straight, weighted, projected])

    def gradient(self, batch: Ints, targets: Singles, units: Ints | None) -> Parameters:
        basis, now, ramps = self.basis, self.parameters, self.ramps.take(batch, axis=0)
        points = self.points(ramps, self.scores[batch])
        queries = min(_QUERIES, len(batch))
        by_point = loss_gradient(
            points, targets[batch], None if units is None else units[batch], queries
        )
        own, scaled = len(now.weights), len(now.weights) + len(now.scores)
        by_log = np.einsum("ij,ij->j", by_point[:, :scaled], points[:, :scaled])
        by_mapped = np.hstack([by_point[:, : basis.n_curved], by_point[:, scaled:]])
        by_curve, by_projection = np.hsplit((by_mapped.T @ ramps).T, [basis.n_curved])
        by_bend = (by_curve[: basis.n_curved_ramps] * basis.summing(self.slopes)).sum(axis=1)
        prior = self.style.penalty / len(targets)
        return Parameters(
            scale=by_log[:own].sum(keepdims=True),
            weights=by_log[:own] + prior * now.weights,
            bends=by_bend + prior * now.bends,
            scores=by_log[own:],
            projection=by_projection
            + self.style.projection_penalty / len(targets) * now.projection,
        )

    def _own_curves(self, ramps: Singles, slopes: Singles) -> Singles:
        curved = self.basis.n_curved_ramps
        straight = ramps[:, curved:] * slopes[curved:]
        return np.hstack([ramps[:, :curved] @ self.basis.summing(slopes), straight])
