"""Choosing a blend: which spaces vote, at which k, and with what shares.

The tuning loop gives every candidate's vote on held-out rows. The shares are those under which the
blend of these votes has least squared error, which for classes is the Brier score. Any threshold is
chosen afterwards, for the score that was asked for.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.learning.adjustment import Adjustment
from nearwise.learning.blend import Blend, Component, Inputs, Member
from nearwise.learning.blend_counter import base_rates, leading_classes
from nearwise.learning.ensemble.stacking import error_caps, least_squares_shares
from nearwise.learning.members import BY_CURVES, BY_ESTIMATE, MemberSpaces
from nearwise.runtime.threads import parallel_map
from nearwise.tuning import (
    ArraySpace,
    Dataset,
    HeldOut,
    Metric,
    ParameterGrid,
    Resamples,
    Setting,
    Tuning,
)
from nearwise.tuning.loop import predict_held_out, score_held_out
from nearwise.voting import apply_threshold, reweighted

BLEND = "blend"  # its name among the settings that were tried

_KS = {BY_ESTIMATE: (16, 96, 640), BY_CURVES: (4, 12, 32)}
# Where the rows are so many that only a sample is learned from, the vote is most of the work.
_KS_OF_A_SAMPLE = _KS | {BY_ESTIMATE: (16, 64, 256)}
# Of each pair, the first falls gently with distance, and the second steeply.
_WEIGHTS = {BY_ESTIMATE: ("epanechnikov", "exponential"), BY_CURVES: ("gaussian", "exponential")}
_FEWEST_ROWS_FOR_CURVES = 1000  # on fewer they added nothing
_LEAST_SHARED_ROWS = 0.55  # of the rows that a resample fits on, for a shared fit to stand in
# Of the adjustment of numbers. A voter's estimate has seen the held-out rows, which tells against
# adjusting, so a weaker one must win by a margin.
_STRENGTHS, _MARGIN = (1.0, 0.5, 0.0), 1.01
_PULL_TO_THE_WIDEST = 30.0  # in rows. The vote of the most rows has the least noise.
_LEAST_MEMBER_SHARE, _LEAST_COMPONENT_SHARE = 0.08, 0.03


class _Candidates(NamedTuple):
    """The held-out votes of some settings, before they are adjusted."""

    settings: list[Setting]
    means: Floats  # settings x held-out rows x outputs


class _Mixture(NamedTuple):
    error: float
    adjustment: Adjustment
    shares: Floats
    means: Floats  # of each setting, adjusted


@dataclass(frozen=True, eq=False)
class BlendSearch:
    """`estimates` and `importance` were made without the held-out rows of each of `resamples`."""

    spaces: MemberSpaces
    resamples: Resamples
    are_own_folds: bool
    estimates: Floats  # of the held-out rows, end to end
    importance: Sequence[Floats]
    grid: ParameterGrid  # what the user set
    is_sample: bool

    def run(self, score: str) -> tuple[Blend, Tuning]:
        """The blend, not yet indexed, and the scores of each candidate and of the blend."""
        candidates = self._candidates()
        mixture = self._mixture(candidates)
        components: dict[str | None, list[Component]] = defaultdict(list)
        for (k, metric, weights, *_), share in zip(
            candidates.settings, mixture.shares, strict=True
        ):
            if share:
                components[metric.learn].append(Component(k, weights, float(share)))
        blend = self.spaces.blend(
            components, self.grid.metrics[0].distance, mixture.adjustment.strength
        )
        return blend, self._tuning(candidates.settings, mixture, blend.members[0].k, score)

    @property
    def data(self) -> Dataset:
        return self.spaces.data

    @property
    def _held_out(self) -> Ints:
        return np.concatenate(self.resamples.held_out)

    def _candidates(self) -> _Candidates:
        """Most tables have no use for the curves, and the first resamples are enough to tell."""
        is_large = len(self.data) >= _FEWEST_ROWS_FOR_CURVES
        by_curves = [
            partial(self._by_curves, *each)
            for each in _groups_with_shared_rows(self.resamples)
            if is_large
        ]
        by_estimate = [partial(self._by_estimate, number) for number in range(len(self.resamples))]
        found = parallel_map(operator.call, by_curves[:1] + by_estimate)
        estimate = _end_to_end(found[is_large:])
        if (
            not is_large
            or not self._mixture(_joined(estimate, found[0])).shares[len(estimate.settings) :].any()
        ):
            return estimate
        return _joined(
            estimate, _end_to_end(found[:1] + parallel_map(operator.call, by_curves[1:]))
        )

    def _by_estimate(self, number: int) -> _Candidates:
        """A resample weighs the columns without its held-out rows, or noise would predict."""
        return self._votes(
            self.spaces.by_estimate(self.importance[number]), range(number, number + 1)
        )

    def _by_curves(self, numbers: range, rows: Ints) -> _Candidates:
        return self._votes(self.spaces.by_curves(rows, is_rough=True), numbers)

    def _votes(self, member: Member, numbers: range) -> _Candidates:
        """On some of the resamples.

        A held-out row's estimate depends on its resample, so each is added as a row of its own.
        """
        n, resamples = len(self.data), self.resamples
        ends = np.cumsum([0, *map(len, resamples.held_out)])
        span = slice(ends[numbers.start], ends[numbers.stop])
        rows = np.append(np.arange(n), self._held_out[span])
        estimates = np.vstack([self.spaces.fitted.estimates, self.estimates[span]])
        space = ArraySpace(member.place(Inputs(self.spaces.features[rows], estimates)))
        pairs = [
            (self._voters_for(i), np.arange(ends[i], ends[i + 1]) + n - span.start) for i in numbers
        ]
        usual = (_KS_OF_A_SAMPLE if self.is_sample else _KS)[member.learn or ""]
        wanted = sorted({min(k, n - 1) or 1 for k in self.grid.ks or usual})
        # Where a resample has fewer than k rows to fit on, they all vote.
        fewest = min(len(fitted) for fitted, _ in pairs)
        ks, places = np.unique(np.minimum(wanted, fewest), return_inverse=True)
        grid = replace(
            self.grid,
            ks=tuple(wanted),
            metrics=(Metric(self.grid.metrics[0].distance, member.learn),),
            weights=self.grid.weights or _WEIGHTS[member.learn or ""],
            thresholds=(),
        )
        voters = self._adjustment(estimates).prepare(
            self.data.voters.without_unique_ids().take(rows)
        )
        extended = Resamples.of_pairs(resamples.description, len(rows), pairs)
        votes = predict_held_out(voters, extended, replace(grid, ks=tuple(ks.tolist())), space.fit)
        order = (np.arange(len(grid.weights))[:, None] * len(ks) + places).ravel()
        return _Candidates(grid.settings(), votes.means[order])

    def _adjustment(self, estimates: Floats, strength: float = 1.0) -> Adjustment:
        adjustment, voters = Adjustment(estimates, strength), self.data.voters
        return adjustment if voters.n_classes else adjustment.within_reach_of(voters.outcomes)

    def _voters_for(self, number: int) -> Ints:
        """In the ensemble's own folds, all but the scored rows vote, as in real use."""
        fitted, scored = self.resamples[number]
        if not self.are_own_folds:
            return fitted
        units = self.data.partition.unit_of_row
        return np.flatnonzero(~np.isin(units, units[scored]))

    def _mixture(self, candidates: _Candidates) -> _Mixture:
        count = candidates.means.shape[1]
        rows = self.data.voters.take(self._held_out[:count])
        actual = (
            rows.outcomes[:, None] == np.arange(rows.width) if rows.n_classes else rows.outcomes
        )
        scale = 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        if not rows.n_classes:
            actual = self.spaces.fitted.rows.outcomes[self._held_out[:count]]
            scale = scale * error_caps(self.estimates[:count] - actual)

        def at(strength: float) -> _Mixture:
            adjustment = self._adjustment(self.spaces.fitted.estimates, strength)
            means = adjustment.finish(candidates.means, self.estimates[:count])
            errors = np.nan_to_num(means - actual) * scale
            shares = _sparse_shares(errors, candidates.settings)
            error = np.linalg.norm(np.tensordot(shares, errors, 1) / (np.abs(actual).max() or 1))
            return _Mixture(float(error), adjustment, shares, means)

        mixtures = [at(strength) for strength in _STRENGTHS[: 1 if rows.n_classes else None]]
        least = min(mixture.error for mixture in mixtures)
        return next(mixture for mixture in mixtures if mixture.error <= _MARGIN * least)

    def _tuning(self, settings: list[Setting], mixture: _Mixture, k: int, score: str) -> Tuning:
        data, voters = (
            self.data,
            self.data.balance.weigh(self.data.voters, self.data.outcome.labels),
        )

        def scored(settings: list[Setting], means: Floats, thresholds: Sequence[float]) -> Tuning:
            winners = leading_classes(means, voters.class_weights)
            if thresholds and (positive := data.outcome.positive) is not None:
                weighted = reweighted(means[0], voters.class_weights)
                winners = np.array([apply_threshold(weighted, positive, cut) for cut in thresholds])
            predictions = HeldOut(self._held_out, means, winners)
            return score_held_out(predictions, self.resamples, settings, data.scorer, score)

        blended = np.tensordot(mixture.shares, mixture.means, 1)[None]
        if voters.n_classes:
            blended = blended * (1 - base_rates(voters).sum()) + base_rates(voters)
        metric, cuts = Metric(self.grid.metrics[0].distance, BLEND), self.grid.thresholds
        final = [Setting(k, metric, BLEND, cut, self.grid.ties) for cut in cuts or [None]]
        return scored(final, blended, cuts).beside(scored(settings, mixture.means, ()))


def _end_to_end(parts: Sequence[_Candidates]) -> _Candidates:
    return _Candidates(parts[0].settings, np.hstack([part.means for part in parts]))


def _joined(first: _Candidates, second: _Candidates) -> _Candidates:
    """On the held-out rows that `second` has reached."""
    means = np.vstack([first.means[:, : second.means.shape[1]], second.means])
    return _Candidates(first.settings + second.settings, means)


def _sparse_shares(errors: Floats, settings: list[Setting]) -> Floats:
    """A space or a k that adds next to nothing is left out, as it would only cost time."""
    learns = np.array([setting.metric.learn for setting in settings])
    pulls = np.full(len(settings), _PULL_TO_THE_WIDEST)
    pulls[np.argmax([setting.k for setting in settings])] = 0
    shares = least_squares_shares(errors, pulls)
    by_member = (learns[:, None] == learns) @ shares
    kept = (by_member >= _LEAST_MEMBER_SHARE) & (
        shares >= min(_LEAST_COMPONENT_SHARE, shares.max())
    )
    shares = np.zeros(len(errors))
    shares[kept] = least_squares_shares(errors[kept], pulls[kept])
    return shares


def _groups_with_shared_rows(resamples: Resamples) -> Iterator[tuple[range, Ints]]:
    """Runs of resamples, each with the rows that all of them fit on. One fit can serve a run."""
    first, shared = 0, np.unique(resamples[0][0])
    for number in range(1, len(resamples)):
        fitted = np.unique(resamples[number][0])
        narrower = np.intersect1d(shared, fitted, assume_unique=True)
        if len(narrower) < _LEAST_SHARED_ROWS * len(fitted):
            yield range(first, number), shared
            first, narrower = number, fitted
        shared = narrower
    yield range(first, len(resamples)), shared
