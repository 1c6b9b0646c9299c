"""Simple models that ours ought to beat. Each is fitted on the training rows alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.formatting import quoted
from nearwise.model.assessment.linear import fit_linear
from nearwise.model.assessment.rows import TestSet
from nearwise.runtime.blas import one_blas_thread
from nearwise.scoring.shares import MOST_DENSE_CLASSES, SparseShares
from nearwise.search import Index
from nearwise.tuning import Dataset
from nearwise.voting import Voters

GUESSING = "guessing"

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 2_000_000, 500  # a rival needs no more to settle
_MOST_COORDINATES = 400  # of a wider table, the linear model has those most tied to the target
_WILD = 8.0  # standard deviations, beyond which a coordinate is cut
_BINS = 16
_SEASONS = {"day": 1.0, "week": 7.0, "year": 365.25}  # in days


class Rival(NamedTuple):
    name: str
    means: Floats  # by test row: class shares, or one number on the model's scale


def simple_rivals(training: Dataset, test: TestSet, seed: int) -> Iterator[Rival]:
    if training.voters.n_classes > MOST_DENSE_CLASSES:
        yield from _rivals_for_many_classes(training, test)
        return
    width = training.plan.estimated_width(training.frame.head(10_000))
    most = min(_MOST_ROWS, max(_MOST_CELLS // (width * training.voters.width), _FEWEST_ROWS))
    chosen = np.random.default_rng([seed, 6]).permutation(len(training))[:most]
    rows, recipe = training.voters.take(chosen), training.prepared.fit(training.rows[chosen])
    fitted, asked = _standardised(
        recipe.apply(training.prepared, training.rows[chosen]),
        test.coordinates(recipe),
        ~recipe.categorical,
    )
    yield Rival(GUESSING, np.tile(_guess(training), (len(test), 1)))

    explained = _explained_variance(fitted, _targets(rows), recipe.categorical)
    sources, by_source = np.unique(np.array(recipe.sources, object), return_inverse=True)
    best = int(np.bincount(by_source, explained).argmax())
    kept, own = np.argsort(-explained, kind="stable")[:_MOST_COORDINATES], by_source == best
    knots = np.quantile(fitted[:, own & ~recipe.categorical], [0.2, 0.4, 0.6, 0.8], axis=0)

    def bent(values: Floats) -> Floats:
        hinges = np.maximum(values[:, None, own & ~recipe.categorical] - knots, 0)
        return np.hstack([values[:, own], hinges.reshape(len(values), -1)])

    with one_blas_thread():
        linear = fit_linear(fitted[:, kept], rows)(asked[:, kept])
        single = fit_linear(bent(fitted), rows)(bent(asked))
    yield Rival("logistic regression" if rows.n_classes else "linear regression", linear)
    yield Rival(f"{quoted(sources[best])} alone", single)
    if (time := training.split_time) is not None and time in test.frame.columns:
        yield from _forecasts(
            training, training.frame[time].gather(training.rows), test.frame[time]
        )


def _rivals_for_many_classes(training: Dataset, test: TestSet) -> Iterator[Rival]:
    """Each names one class for a row, where the usual rivals have a number for every class."""
    sizes, recipe = training.voters.class_sizes, training.prepared.fit(training.rows)
    yield Rival(
        GUESSING, _naming(np.full(len(test), sizes.argmax()), sizes.max() / sizes.sum(), len(sizes))
    )
    present, sums = np.flatnonzero(sizes), np.zeros((len(sizes), recipe.width))
    np.add.at(sums, training.actual, recipe.apply(training.prepared, training.rows))
    _, nearest = Index(sums[present] / sizes[present, None]).query(test.coordinates(recipe), 1)
    yield Rival("the nearest class mean", _naming(present[nearest[:, 0]], 1.0, len(sizes)))


def _naming(codes: Ints, share: float, n_classes: int) -> Any:
    """Shares that give one class so much, and the others equal parts of what is left."""
    values, rest = (
        np.full((len(codes), 1), share),
        np.full(len(codes), (1 - share) / (n_classes - 1)),
    )
    return SparseShares(codes[:, None].astype(np.int32), values, rest, n_classes)


def _guess(training: Dataset) -> Floats:
    if training.outcome.labels:
        return np.asarray(training.voters.class_sizes / len(training))
    return training.outcome.target.forward(training.actual.mean(keepdims=True))


def _targets(rows: Voters) -> Floats:
    return np.eye(rows.width)[rows.outcomes] if rows.n_classes else rows.outcomes


def _standardised(fitted: Floats, asked: Floats, is_number: np.ndarray) -> tuple[Floats, Floats]:
    """Whatever the recipe's scale, so that one penalty suits every number."""
    extents = np.ptp(fitted, axis=0)
    deviations = (fitted / np.where(extents > 0, extents, 1)).std(axis=0) * extents
    center, scale = fitted.mean(axis=0), np.where(is_number & (deviations > 0), deviations, 1)
    first, second = (np.clip((each - center) / scale, -_WILD, _WILD) for each in (fitted, asked))
    return first, second


def _explained_variance(values: Floats, targets: Floats, is_flag: np.ndarray) -> Floats:
    """By coordinate: the targets' variance that a step function of it explains, less luck."""
    centered = targets - targets.mean(axis=0)
    luck, explained = centered.var(axis=0).sum(), np.empty(values.shape[1])
    ones = values[:, is_flag] > 0
    explained[is_flag] = np.square(ones.T @ centered).sum(axis=1) / ones.sum(axis=0).clip(1) - luck
    starts = np.unique(np.arange(_BINS) * len(values) // _BINS)
    sizes = np.diff(starts, append=len(values))
    for column in np.flatnonzero(~is_flag):
        sums = np.add.reduceat(centered[np.argsort(values[:, column], kind="stable")], starts)
        explained[column] = np.square(sums).sum(axis=1) @ (1 / sizes) - (len(starts) - 1) * luck
    return explained


def _forecasts(training: Dataset, past: pl.Series, future: pl.Series) -> Iterator[Rival]:
    """Like the model, these see no outcome of the test period."""
    known = past.is_not_null().to_numpy()
    times, at = np.unique(_as_days(past)[known], return_inverse=True)
    targets = _targets(training.voters)[known]
    means = (
        np.column_stack([np.bincount(at, each) for each in targets.T]) / np.bincount(at)[:, None]
    )
    yield Rival("the last value", np.tile(means[-1], (len(future), 1)))

    def nearest(moments: Floats) -> Ints:
        return np.searchsorted((times[1:] + times[:-1]) / 2, moments).clip(max=len(times) - 1)

    def error(length: float) -> float:
        later = times >= times[0] + length
        return float(np.square(means[later] - means[nearest(times[later] - length)]).mean())

    step = float(np.median(np.diff(times))) if len(times) > 1 else np.inf
    # Among daily rows, a year back should be the same weekday.
    lengths = _SEASONS | ({"year": 364.0} if step < 7 else {})
    fitting = [name for name in lengths if 2 * step <= lengths[name] <= np.ptp(times) / 2]
    if past.dtype.is_temporal() and fitting:
        season = min(fitting, key=lambda name: error(lengths[name]))
        asked = _as_days(future)
        back = np.ceil((asked - times[-1] - step / 2) / lengths[season]).clip(1) * lengths[season]
        yield Rival(f"the last {season}'s value", means[nearest(asked - back)])


def _as_days(times: pl.Series) -> Floats:
    if times.dtype.is_temporal():
        return np.asarray(times.dt.epoch("s").cast(pl.Float64).to_numpy() / 86_400)
    return np.asarray(times.to_physical().cast(pl.Float64).to_numpy())
