"""From rows and their folds to an ensemble, with an honest estimate for each row."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, Singles
from nearwise.learning.ensemble.encoder import FeatureEncoder
from nearwise.learning.ensemble.fitted import Ensemble, FoldModel, TargetScale, Trend, within_range
from nearwise.learning.ensemble.learner import Checkpoints, FoldData, Learner, softmax
from nearwise.learning.ensemble.learners import LEARNERS
from nearwise.learning.ensemble.stacking import least_squares_shares, logit_shares
from nearwise.learning.outliers import without_wild_values
from nearwise.runtime import progress
from nearwise.runtime.threads import parallel_map
from nearwise.voting import Voters

Split = tuple[Ints, Ints]  # training rows, and validation rows
Shares = Mapping[str, float]  # by kind of learner

_PULL_ON_NUMBERS = 70  # toward equal shares, in rows
_LEAST_SHARE = 0.04  # a learner with less is left out
_LATER = 1.25  # the folds' models are averaged, so each gains by going past its own best stage
_SKEWED = 0.3
_RIDGE = 0.01  # the penalty on a trend's slopes, for each row


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Labelled rows, as the learners take them."""

    encoder: FeatureEncoder
    features: Singles
    voters: Voters
    outcomes: NDArray[Any]  # with any wild number tamed

    @classmethod
    def of(
        cls, coordinates: Floats, kinds: Sequence[str], voters: Voters, folds: Ints
    ) -> "EncodedRows":
        outcomes = voters.outcomes if voters.n_classes else without_wild_values(voters.outcomes)
        targets = _standardised(outcomes, voters.n_classes)[0]
        return cls(*FeatureEncoder.fit(coordinates, kinds, targets, folds), voters, outcomes)

    @property
    def main(self) -> Singles:
        return self.features[:, : self.encoder.n_main]

    def train(self, learner: type[Learner], split: Split, seed: int) -> Checkpoints:
        weights = self.voters.weights
        weights = None if weights is None else weights / weights.mean()
        targets = self._targets_for(learner)[0]
        return learner.fit(FoldData(self.encoder, self.features, targets, weights, *split, seed))

    def finish(self, fitted: Learner, validation: Ints) -> tuple[FoldModel, Floats]:
        """The model with the way back to the target's scale, and its scores on these rows."""
        (targets, scale), scores = (
            self._targets_for(type(fitted)),
            fitted.scores(self.features[validation]),
        )
        if scale.root_variance is not None:
            variance = float(np.square(scores - targets[validation]).mean()) * scale.scale**2
            scale = scale._replace(root_variance=variance)
        return FoldModel(fitted, scale), scale.restore(scores)

    def _targets_for(self, learner: type[Learner]) -> tuple[Singles, TargetScale]:
        return self._roots if learner.prefers_symmetry and self._roots else self._targets

    @cached_property
    def _targets(self) -> tuple[Singles, TargetScale]:
        return _standardised(self.outcomes, self.voters.n_classes)

    @cached_property
    def _roots(self) -> tuple[Singles, TargetScale] | None:
        """Prices and counts are usually skewed, and their roots are then easier to fit."""
        if (
            self.voters.n_classes
            or self.outcomes.min() < 0
            or np.mean(self._targets[0] ** 3) < _SKEWED
        ):
            return None
        roots, scale = _standardised(np.sqrt(self.outcomes), 0)
        return roots, scale._replace(root_variance=0.0)

    def trend(self) -> Trend:
        """By ridge regression, on the numbers alone: no other feature can leave its range."""
        main, slopes = self.main, np.zeros(self.encoder.n_main)
        if not self.voters.n_classes:
            (targets, scale), penalty = self._targets, 1 + _RIDGE * len(main)
            products = (main.T @ main).astype(np.float64) + penalty * np.eye(len(slopes))
            slopes = np.linalg.solve(products, main.T @ targets[:, 0]) * scale.scale
        return Trend(main.min(axis=0), main.max(axis=0), slopes)

    def importance(self, learners: Sequence[Learner], rows: Ints) -> Floats:
        """The trees' gains, or else the variance in each feature that the target explains."""
        known = [gains for each in learners if (gains := each.importance()) is not None]
        if np.any(known):
            return np.asarray(np.sum(known, axis=0))
        main, targets = self.main[rows], self._targets[0][rows]
        sizes = np.maximum(np.square(targets).sum(axis=0), 1)
        between = np.square((main - main.mean(axis=0)).T @ targets) @ (1 / sizes)
        return np.asarray(between / (main.var(axis=0) + 1e-9), np.float64)


class _Validation(NamedTuple):
    """What models that were fitted without some rows make of them."""

    scores: Floats  # learners x rows x outputs
    importance: Floats  # by main feature


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    shares: Shares
    rows: EncodedRows
    estimates: Floats  # of each row, by the models of its own fold
    folds: Ints
    importance: Floats  # by main feature
    held_out_estimates: Floats  # of each resample's held-out rows, end to end
    importance_by_resample: list[Floats]  # each learned without its held-out rows


def fit_ensemble(
    coordinates: Floats,
    kinds: Sequence[str],
    voters: Voters,
    folds: Ints,
    seed: int,
    *,
    resamples: Sequence[Split] | None = None,
    among: Collection[str] | None = None,
    shares: Shares | None = None,
) -> FittedEnsemble:
    """Fit each learner once for each fold, and weigh the learners by their held-out predictions.

    Those come from the folds, unless other `resamples` are given. Each of those then has its own
    encoder and models, which serve only to predict its held-out rows. An earlier fit may have
    settled which learners to choose `among`, and even their `shares`.
    """
    rows = EncodedRows.of(coordinates, kinds, voters, folds)
    shape = (len(voters), voters.width, voters.weights is not None)
    names = [
        kind for kind in LEARNERS if (kind in among if among else LEARNERS[kind].suits(*shape))
    ]
    learners = [LEARNERS[kind] for kind in names]
    splits = [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]
    with progress.task("Learning", len(names) * (len(splits) + len(resamples or ()))) as advance:
        models, by_fold = _cross_fit(rows, learners, splits, seed, advance)

        def validate(resample: Split) -> _Validation:
            fitted, held_out = np.unique(resample[0]), resample[1]
            own = EncodedRows.of(coordinates[fitted], kinds, voters.take(fitted), folds[fitted])
            found = _validate(own, folds[fitted], coordinates[held_out], learners, seed)
            advance(len(names))
            return found._replace(importance=_carried(found.importance, own.encoder, rows.encoder))

        validations = by_fold if resamples is None else parallel_map(validate, resamples)

    base = _base(voters, rows.outcomes)
    lifts = np.hstack([each.scores for each in validations]) - base
    held_out = np.concatenate([held for _, held in resamples or splits])
    weights = (
        np.array([shares[kind] for kind in names])
        if shares
        else _shares(lifts, base, voters.take(held_out))
    )

    def blended(lifts: Floats) -> Floats:
        total = base + np.tensordot(weights, lifts, 1)
        return softmax(total) if voters.n_classes else total

    kept = [
        model._replace(weight=float(weight) / len(splits), fold=fold)
        for weight, of_learner in zip(weights, models, strict=True)
        for fold, model in enumerate(of_learner)
        if weight
    ]
    estimates = np.empty((len(voters), voters.width))
    for (_, validation), found in zip(splits, by_fold, strict=True):
        estimates[validation] = blended(found.scores - base)
    return FittedEnsemble(
        Ensemble(rows.encoder, kept, base, rows.trend()),
        {kind: float(weight) for kind, weight in zip(names, weights, strict=True) if weight},
        rows,
        estimates,
        folds,
        np.sum([each.importance for each in by_fold], axis=0),
        blended(lifts),
        [each.importance for each in validations],
    )


def _cross_fit(
    rows: EncodedRows,
    learners: Sequence[type[Learner]],
    splits: Sequence[Split],
    seed: int,
    advance: Callable[[float], None],
) -> tuple[list[list[FoldModel]], list[_Validation]]:
    """Each learner's model for each fold, and what each fold's models make of its own rows."""
    jobs = list(itertools.product(learners, range(len(splits))))

    def train(job: tuple[type[Learner], int]) -> Checkpoints:
        checkpoints = rows.train(job[0], splits[job[1]], (100 * seed + job[1]) % 2**31)
        advance(1)
        return checkpoints

    trained = dict(zip(jobs, parallel_map(train, jobs), strict=True))

    def finish(job: tuple[type[Learner], int]) -> tuple[FoldModel, Floats]:
        # To stop where its own fold did best would flatter that fold, by a third on 20 rows.
        others = [trained[other].best for other in jobs if other[0] is job[0] and other != job]
        return rows.finish(trained[job].at(round(_LATER * np.mean(others))), splits[job[1]][1])

    finished = dict(zip(jobs, parallel_map(finish, jobs), strict=True))
    validations = []
    for fold, (training, _) in enumerate(splits):
        models, scores = zip(*(finished[learner, fold] for learner in learners), strict=True)
        importance = rows.importance([model.learner for model in models], training)
        validations.append(_Validation(np.array(scores), importance))
    return [
        [finished[each, fold][0] for fold in range(len(splits))] for each in learners
    ], validations


def _validate(
    rows: EncodedRows, folds: Ints, held_out: Floats, learners: Sequence[type[Learner]], seed: int
) -> _Validation:
    """On the coordinates of some held-out rows. The models stop early by one fold of the others."""
    validation = np.flatnonzero(folds == folds.max())
    training = np.flatnonzero(folds != folds.max()) if np.ptp(folds) else validation
    trained = [rows.train(learner, (training, validation), seed % 2**31) for learner in learners]
    models = [rows.finish(each.at(each.best), validation)[0] for each in trained]
    features, beyond = within_range(rows.encoder.apply(held_out), rows.trend())
    scores = np.array([model.scores(features) + beyond for model in models])
    return _Validation(scores, rows.importance([model.learner for model in models], training))


def _carried(importance: Floats, old: FeatureEncoder, new: FeatureEncoder) -> Floats:
    """For another encoder's features: each column's importance, spread evenly over its own."""
    columns = max(old.inputs.max(), new.inputs.max()) + 1
    by_column = np.bincount(old.inputs, importance, columns)
    return np.asarray(by_column[new.inputs] / np.bincount(new.inputs)[new.inputs])


def _standardised(outcomes: NDArray[Any], n_classes: int) -> tuple[Singles, TargetScale]:
    if n_classes:
        return (outcomes[:, None] == np.arange(n_classes)).astype(np.float32), TargetScale()
    center = float(outcomes.mean())
    extent = float(np.abs(outcomes - center).max()) or 1.0  # so that squares cannot overflow
    scale = float(((outcomes - center) / extent).std()) * extent or 1.0
    return ((outcomes - center) / scale).astype(np.float32), TargetScale(center, scale)


def _base(voters: Voters, outcomes: NDArray[Any]) -> Floats:
    if not voters.n_classes:
        return np.asarray(np.average(outcomes, axis=0, weights=voters.weights))
    weights = None if voters.weights is None else voters.weights / voters.weights.mean()
    sizes = np.bincount(outcomes, weights, voters.n_classes) + 0.5
    return np.asarray(np.log(sizes / sizes.sum()))


def _shares(lifts: Floats, base: Floats, rows: Voters) -> Floats:
    """Fitted once to see which learners count, and again among those."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()

    def among(kept: Ints) -> Floats:
        shares = np.zeros(len(lifts))
        if rows.n_classes:
            shares[kept] = logit_shares(lifts[kept], base, rows.outcomes, weights)
        else:
            errors = (base + lifts - rows.outcomes) * np.sqrt(weights)[:, None]
            shares[kept] = least_squares_shares(errors[kept], _PULL_ON_NUMBERS)
        return shares

    shares = among(np.arange(len(lifts)))
    return among(np.flatnonzero(shares >= _LEAST_SHARE * shares.sum()))
