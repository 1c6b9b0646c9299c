"""Scores for many settings at once, as tuning needs them."""

from collections.abc import Iterable, Sequence

import numpy as np

from nearwise.arrays import Floats, Ints, for_kernel
from nearwise.scoring.counts import ClassCounts, RankedCounts
from nearwise.scoring.kernels import TIE_GAP, count_classes, count_ranks, pack_keys
from nearwise.scoring.labels import check_class_count
from nearwise.scoring.moments import Moments
from nearwise.scoring.registry import scores_for
from nearwise.scoring.score import Score
from nearwise.scoring.shares import SparseShares

_UNWEIGHTED = np.empty(0)  # how a kernel is told that every row counts once
_CURVE_STEP = 2**46  # a sort key has the class above this, and the probability below


@np.errstate(all="ignore")
def score_classes(
    actual: Ints,
    predicted: Ints,
    probabilities: Floats,
    positive: int | None,
    names: Iterable[str] | None = None,
    *,
    weights: Floats | None = None,
    extra: Sequence[Score] = (),
) -> dict[str, Floats]:
    """Each score, with one value for each setting, and NaN where it is undefined.

    The shapes are (rows,), (settings, rows) and (settings, rows, classes), and class codes number
    the last axis. With no positive class, a score of one class against the rest is the mean over
    the classes that have actual rows. `weights` is scikit-learn's `sample_weight`.

    Without `weights` and `extra`, `actual` may be (settings, rows), if each has the same classes.
    """
    wanted = scores_for("classification", names, extra)
    _check_shapes(actual, predicted, probabilities)
    if not isinstance(probabilities, SparseShares):
        check_class_count(probabilities.shape[2])
    if weights is not None:
        kept, weights = _rows_with_weight(weights, len(actual))
        actual, predicted, probabilities = actual[kept], predicted[:, kept], probabilities[:, kept]
    if actual.size == 0:
        return {score.name: np.full(len(predicted), np.nan) for score in wanted}
    actual = for_kernel(actual, np.int64)
    counts = _class_counts(actual, predicted, probabilities.shape[2], positive, weights)
    values, ranked, of_actual = {}, None, None
    for score in wanted:
        if score.of_rows:
            settings = zip(predicted, np.asarray(probabilities), strict=True)
            values[score.name] = np.array([score.of_rows(actual, *each) for each in settings])
        elif score.function is None:
            assert score.per_row is not None
            if of_actual is None:
                of_actual = probability_of_actual(actual, probabilities)
            values[score.name] = _mean(score.per_row(of_actual, probabilities), weights)
        elif score.needs == "labels":
            values[score.name] = score.function(counts)
        else:
            ranked = ranked or _ranked_counts(actual, probabilities, counts, weights)
            values[score.name] = score.function(ranked)
    return values


@np.errstate(all="ignore")
def score_numbers(
    actual: Floats,
    predicted: Floats,
    names: Iterable[str] | None = None,
    *,
    weights: Floats | None = None,
    extra: Sequence[Score] = (),
) -> dict[str, Floats]:
    """Each score, with one value for each setting, and NaN where it is undefined.

    The shapes are (rows,) and (settings, rows). `weights` is scikit-learn's `sample_weight`.
    Without `weights` and `extra`, `actual` may be (settings, rows) too.
    """
    wanted = scores_for("regression", names, extra)
    actual, predicted = np.asarray(actual, np.float64), np.asarray(predicted, np.float64)
    if weights is not None:
        kept, weights = _rows_with_weight(weights, len(actual))
        actual, predicted = actual[kept], predicted[:, kept]
    if actual.size == 0:
        return {score.name: np.full(len(predicted), np.nan) for score in wanted}
    moments, values = Moments.of(actual, predicted, weights), {}
    for score in wanted:
        if score.of_rows:
            values[score.name] = np.array([score.of_rows(actual, each, None) for each in predicted])
        elif score.function:
            values[score.name] = score.function(moments)
        elif score.per_row:
            values[score.name] = _mean(score.per_row(actual, predicted), weights)
    return values


def probability_of_actual(actual: Ints, probabilities: Floats) -> Floats:
    """The probability that each row's own class was given."""
    if isinstance(probabilities, SparseShares):
        return probabilities.of_class(actual)
    shared, classes = probabilities.shape[: -1 - actual.ndim], probabilities.shape[-1]
    places = np.arange(0, actual.size * classes, classes).reshape(actual.shape) + actual
    given: Floats = probabilities.reshape(*shared, actual.size * classes).take(places, axis=-1)
    return given


def _mean(terms: Floats, weights: Floats | None) -> Floats:
    if weights is not None:
        terms = terms * (weights / weights.mean())
    mean: Floats = np.add.reduce(terms, axis=1) / terms.shape[1]
    return mean


def _rows_with_weight(weights: Floats, rows: int) -> tuple[Ints, Floats]:
    """A row of weight 0 is left out, so that it cannot make a class present or a value vary."""
    weights = np.asarray(weights, np.float64)
    if weights.shape != (rows,) or not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError(f"weights must be {rows} finite numbers, none of them below 0.")
    kept = weights.nonzero()[0]
    return kept, weights[kept]


def _check_shapes(actual: Ints, predicted: Ints, probabilities: Floats) -> None:
    """The kernels check no bounds."""
    shape = probabilities.shape[:-1]
    if len(shape) != 2 or predicted.shape != shape or actual.shape not in (shape, shape[1:]):
        raise ValueError(
            f"Shapes {actual.shape}, {predicted.shape} and {probabilities.shape} are not "
            "(rows,), (settings, rows) and (settings, rows, classes)."
        )


def _class_counts(
    actual: Ints, predicted: Ints, classes: int, positive: int | None, weights: Floats | None
) -> ClassCounts:
    actual, (called, hits) = np.atleast_2d(actual), np.zeros((2, classes, len(predicted)))
    sizes = np.zeros((classes, len(actual)))
    weights = _UNWEIGHTED if weights is None else weights
    if not count_classes(actual, for_kernel(predicted, np.int64), weights, sizes, called, hits):
        raise ValueError(f"Class codes must lie in 0 to {classes - 1}.")
    return ClassCounts(sizes, called, hits, positive)


def _ranked_counts(
    actual: Ints, probabilities: Floats, counts: ClassCounts, weights: Floats | None
) -> RankedCounts:
    if isinstance(probabilities, SparseShares):
        return _sparse_ranked_counts(actual, probabilities, counts, weights)
    classes, settings, rows = counts.scored, len(probabilities), actual.shape[-1]
    keys, ends = np.empty((settings, rows * len(classes)), np.int64), np.empty(settings, np.int64)
    key_weights = np.empty((0, 0) if weights is None else keys.shape)
    probabilities = for_kernel(probabilities, np.float64)
    row_weights = _UNWEIGHTED if weights is None else weights
    width = pack_keys(
        np.atleast_2d(actual), probabilities, row_weights, classes, keys, key_weights, ends
    )
    if weights is not None:
        key_weights = np.take_along_axis(key_weights, keys[:, :width].argsort(), axis=1)
        key_weights = np.ascontiguousarray(key_weights)
    keys[:, :width].sort()
    room, sizes = np.empty((2, settings * (width + len(classes)))), counts.actual[classes]
    arrays = room[0], room[1], np.empty(settings * len(classes) + 1, np.int64)
    count_ranks(keys, key_weights, ends, sizes, counts.n, *arrays)
    return RankedCounts(*arrays, len(classes))


def _sparse_ranked_counts(
    actual: Ints, shares: SparseShares, counts: ClassCounts, weights: Floats | None
) -> RankedCounts:
    """The rows in which a class got no vote are tied, in the last rank of its curve."""
    scored, weights = counts.scored, np.ones(len(actual)) if weights is None else weights
    sizes, curve_of = counts.actual[scored, 0], np.full(shares.n_classes, -1)
    curve_of[scored] = np.arange(len(scored))
    parts = []
    for setting in range(len(shares)):
        rows, classes, values = shares[setting].entries()
        kept = curve_of[classes] >= 0
        rows, classes, values = rows[kept], classes[kept], values[kept]
        inside = weights[rows] * (actual[rows] == classes)
        sides = []
        for own, whole in ((inside, sizes), (weights[rows] - inside, counts.n[0] - sizes)):
            sides.append(np.append(own, whole - np.bincount(curve_of[classes], own, len(scored))))
        curves = np.append(curve_of[classes], np.arange(len(scored)))
        values = np.append(values, np.full(len(scored), -0.5))
        order = np.argsort(curves * _CURVE_STEP + ((1 - values) * _CURVE_STEP / 2).astype(int))
        starts = np.flatnonzero(
            np.abs(np.diff(values[order], prepend=2)) + np.diff(curves[order], prepend=0) > TIE_GAP
        )
        lengths = np.bincount(curves[order[starts]])
        parts.append((*(np.add.reduceat(side[order], starts) for side in sides), lengths))
    positives, negatives, lengths = map(np.concatenate, zip(*parts, strict=True))
    return RankedCounts(positives, negatives, np.append(0, lengths.cumsum()), len(scored))
