"""Totals by bucket, and from them every score with each bucket left out in turn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.scoring.counts import ClassCounts, RankedCounts
from nearwise.scoring.jackknife import BUCKETS, Buckets, Interval, score_interval, without_each
from nearwise.scoring.moments import Moments, SumOfSquares
from nearwise.scoring.ranking import ordered_keys
from nearwise.scoring.registry import scores_for
from nearwise.scoring.score import Score
from nearwise.scoring.significance import sign_flip_p_value

# An AUC's standard error, unlike the AUC, barely changes when close probabilities share a cell.
_CELLS_IN_ALL = 2**12
_LEAST_CELLS_PER_CLASS = 2**6
_DECIMALS = 12  # probabilities that agree to here differ by rounding

Intervals = dict[str, Interval | None]


class _Totals:
    """What both tasks keep: the buckets, and the terms of each score that is a mean over rows."""

    def __init__(self) -> None:
        self.buckets = Buckets()
        self._terms: dict[str, Floats] = defaultdict(lambda: np.zeros(BUCKETS))

    def _deal(self, n: int, units: Ints | None, terms: Mapping[str, Floats]) -> Ints:
        buckets = self.buckets.deal(n, units)
        for name, values in terms.items():
            self._terms[name] += np.bincount(buckets, values[0], BUCKETS)
        return buckets

    def _means(self, score: Score) -> Floats:
        used = self.buckets.used
        sizes = self.buckets.sizes[used].astype(np.float64)
        return without_each(self._terms[score.name][used]) / without_each(sizes)


class ClassReplicates(_Totals):
    """`ranked` lists the classes whose probabilities are scored."""

    def __init__(self, ranked: list[int], positive: int | None) -> None:
        super().__init__()
        self._positive = positive
        self._counts = np.zeros((3, 0, BUCKETS))  # actual, predicted and right, by class
        cells = max(_CELLS_IN_ALL // max(len(ranked), 1), _LEAST_CELLS_PER_CLASS)
        self._histograms = {code: _Histogram(cells) for code in ranked}

    def add(
        self,
        actual: Ints,
        predicted: Ints,
        probabilities: Floats,
        terms: Mapping[str, Floats],
        units: Ints | None,
    ) -> None:
        buckets = self._deal(len(actual), units, terms)
        classes = max(probabilities.shape[1], actual.max() + 1, self._counts.shape[1])
        counts = np.zeros((3, classes, BUCKETS))
        counts[:, : self._counts.shape[1]] = self._counts
        cells = actual * BUCKETS + buckets
        for kind, some in enumerate(
            [cells, predicted * BUCKETS + buckets, cells[actual == predicted]]
        ):
            counts[kind] += np.bincount(some, minlength=classes * BUCKETS).reshape(classes, -1)
        self._counts = counts
        for code, histogram in self._histograms.items():
            histogram.add(probabilities[:, code], actual == code, buckets)

    @np.errstate(all="ignore")
    def intervals(
        self, scores: Mapping[str, float | None], extra: Sequence[Score] = ()
    ) -> Intervals:
        if len(used := self.buckets.used) < 2:
            return dict.fromkeys(scores)
        actual, predicted, right = without_each(self._counts[..., used])
        counts, nudged = ClassCounts(actual, predicted, right, self._positive), self._nudged()
        scored = [code for code in counts.scored.tolist() if code in self._histograms]
        ranked = [self._histograms[code].without_each(used) for code in scored]
        sizes = self._counts[0].sum(axis=1)
        fewest = np.minimum(sizes, sizes.sum() - sizes)[counts.scored].min()
        intervals: Intervals = dict.fromkeys(scores)
        for score in scores_for("classification", extra=extra):
            value, step = scores[score.name], 0.0
            if score.function is None:
                replicates = self._means(score)
            elif score.needs == "labels":
                replicates = score.function(counts)
                step = np.fmax.reduce(np.abs(score.function(nudged) - (value or 0)), initial=0.0)
            elif not self._histograms:
                continue
            else:
                # A class that the model never saw adds a constant to the mean over classes.
                replicates = sum(map(score.function, ranked), np.zeros(len(used)))
                replicates /= len(counts.scored)
                step = 1 / (2 * fewest + 2) / len(counts.scored)  # a row that is ranked by chance
            intervals[score.name] = score_interval(
                score, value, replicates, float(step), self.buckets.rows_per_unit
            )
        return intervals

    def _nudged(self) -> ClassCounts:
        """The counts with one more row, right or wrong, of the classes where it tells most."""
        totals = self._counts.sum(axis=2)
        present = np.flatnonzero(totals[0])
        by_size = present[np.argsort(totals[0, present], kind="stable")].tolist()
        classes = {by_size[0], by_size[-1], self._positive or 0, int(by_size[-1] == 0)}
        rows = [(a, p) for a, p in product(classes, classes) if a in by_size and p < len(totals[0])]
        counts = np.repeat(totals[..., None], len(rows), axis=2)
        for setting, (actual, predicted) in enumerate(rows):
            counts[[0, 1, 2], [actual, predicted, actual], setting] += 1, 1, actual == predicted
        return ClassCounts(counts[0], counts[1], counts[2], self._positive)

    def agreement_p_value(self) -> float:
        """The test that kappa is above 0, on each bucket's share of the hits beyond chance."""
        actual, predicted, right = self._counts[..., self.buckets.used]
        of_actual, of_predicted = (
            each.sum(axis=1, keepdims=True) / actual.sum() for each in (actual, predicted)
        )
        chance = (of_actual * of_predicted).sum()
        excess = right - of_actual * predicted - of_predicted * actual + chance * actual
        return sign_flip_p_value(excess.sum(axis=0))


class _Histogram:
    """Rows by cell of probability, side of the class and bucket. Cells merge as in a `Ranking`."""

    def __init__(self, limit: int) -> None:
        self._limit, self._dropped_bits = limit, 0
        self._keys, self._counts = np.empty(0, np.int64), np.empty((0, 2 * BUCKETS))

    def add(self, probabilities: Floats, belongs: Flags, buckets: Ints) -> None:
        rounded = np.asarray(probabilities, np.float64).round(_DECIMALS).clip(0, 1)
        new = ordered_keys(rounded) >> self._dropped_bits
        keys, shift = np.sort(np.concatenate([self._keys, new])), 0
        differing = keys[:-1] ^ keys[1:]
        if np.count_nonzero(differing) >= self._limit:
            shift = int(np.partition(differing, -self._limit)[-self._limit]).bit_length()
        keys = keys[np.concatenate([[True], differing >> shift != 0])] >> shift
        places = (np.searchsorted(keys, new >> shift) * 2 + belongs) * BUCKETS + buckets
        counts = np.bincount(places, minlength=len(keys) * 2 * BUCKETS).astype(np.float64)
        counts = counts.reshape(len(keys), -1)
        np.add.at(counts, np.searchsorted(keys, self._keys >> shift), self._counts)
        self._keys, self._counts, self._dropped_bits = keys, counts, self._dropped_bits + shift

    def without_each(self, used: Ints) -> RankedCounts:
        negatives, positives = without_each(
            self._counts.reshape(-1, 2, BUCKETS)[::-1][..., used]
        ).T.swapaxes(0, 1)
        filled = negatives + positives > 0
        bounds = np.concatenate([[0], filled.sum(axis=1).cumsum()])
        return RankedCounts(positives[filled], negatives[filled], bounds)


class NumberReplicates(_Totals):
    """`guess` is what guessing always says."""

    def __init__(self, guess: float) -> None:
        super().__init__()
        self._guess = guess
        self._origins: Floats | None = None  # the first row, so that an offset costs no digits
        self._sums = np.zeros((7, BUCKETS))

    def add(
        self, actual: Floats, predicted: Floats, terms: Mapping[str, Floats], units: Ints | None
    ) -> None:
        buckets = self._deal(len(actual), units, terms)
        if self._origins is None:
            self._origins = np.array([actual[0], predicted[0]], np.float64)
        a, p = actual - self._origins[0], predicted - self._origins[1]
        squares = (actual - predicted) ** 2.0, (actual - self._guess) ** 2
        for sums, values in zip(self._sums, (a, p, a * a, p * p, a * p, *squares), strict=True):
            sums += np.bincount(buckets, values, BUCKETS)

    @np.errstate(all="ignore")
    def intervals(self, scores: Mapping[str, float | None]) -> Intervals:
        assert self._origins is not None
        used = self.buckets.used
        n = without_each(self.buckets.sizes[used].astype(np.float64))
        a, p, aa, pp, ap, errors, _ = without_each(self._sums[:, used])
        actual = SumOfSquares(n, self._origins[0], a / n, aa - a * a / n)
        predicted = SumOfSquares(n, self._origins[1], p / n, pp - p * p / n)
        moments = Moments(actual, predicted, ap - a * p / n, errors)
        return {
            s.name: score_interval(
                s, scores[s.name], s.function(moments) if s.function else self._means(s)
            )
            for s in scores_for("regression")
        }

    @np.errstate(all="ignore")
    def gain_p_value(self) -> float:
        """The test that the squared errors are below guessing's.

        Rows that are not independent can all lie to one side of the training mean, as a random walk
        does. To land on that side is one piece of luck and not many, so there the model fails
        unless it also beats these rows' own mean.
        """
        a, _, aa, _, _, errors, guessing = self._sums[:, self.buckets.used]
        p = sign_flip_p_value(guessing - errors)
        of_own_mean = aa.sum() - a.sum() ** 2 / self.buckets.sizes.sum()
        fails = self.buckets.has_units and errors.sum() >= of_own_mean
        return 1.0 if fails and not np.isnan(p) else p
