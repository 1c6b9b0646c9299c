"""Which of two sets of predictions for the same rows scores better, and how surely."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.bulk import score_classes, score_numbers
from nearwise.scoring.jackknife import Spread, buckets_of
from nearwise.scoring.registry import SCORES, or_none
from nearwise.scoring.score import Score


@dataclass(frozen=True)
class ScoreDifference:
    """The `first` score less the `second`, with its 95% interval. None is undefined."""

    score: str
    first: float | None
    second: float | None
    difference: float | None
    lower: float | None
    upper: float | None

    @property
    def first_is_better(self) -> bool:
        """Whether the whole interval lies on the side that favours the first."""
        return self._is_clearly(above=SCORES[self.score].higher_is_better)

    @property
    def second_is_better(self) -> bool:
        return self._is_clearly(above=not SCORES[self.score].higher_is_better)

    def _is_clearly(self, above: bool) -> bool:
        if self.lower is None or self.upper is None:
            return False
        return self.lower > 0 if above else self.upper < 0


def class_difference(
    score: str,
    actual: Ints,
    first: tuple[Ints, Floats],
    second: tuple[Ints, Floats],
    positive: int | None,
    units: Ints | None = None,
    extra: Sequence[Score] = (),
) -> ScoreDifference:
    """Each side is (predicted codes, probabilities). A code of -1 leaves its row out of both."""
    predicted, probabilities = np.stack([first[0], second[0]]), np.stack([first[1], second[1]])

    def scores_of(rows: Ints) -> Floats:
        both = predicted[:, rows], probabilities[:, rows]
        return score_classes(actual[rows], *both, positive, [score], extra=extra)[score]

    kept = np.flatnonzero((actual >= 0) & (predicted >= 0).all(axis=0))
    return _difference(score, scores_of, kept, units)


def number_difference(
    score: str,
    actual: Floats,
    first: Floats,
    second: Floats,
    units: Ints | None = None,
    extra: Sequence[Score] = (),
) -> ScoreDifference:
    """A NaN in any array leaves its row out of both sides."""
    predicted = np.stack([first, second])

    def scores_of(rows: Ints) -> Floats:
        return score_numbers(actual[rows], predicted[:, rows], [score], extra=extra)[score]

    kept = np.flatnonzero(~(np.isnan(actual) | np.isnan(predicted).any(axis=0)))
    return _difference(score, scores_of, kept, units)


@np.errstate(invalid="ignore")
def _difference(
    score: str, scores_of: Callable[[Ints], Floats], rows: Ints, units: Ints | None
) -> ScoreDifference:
    first, second = scores_of(rows).tolist()
    buckets = buckets_of(np.arange(len(rows)) if units is None else units[rows])
    pairs = np.array([scores_of(rows[buckets != b]) for b in np.unique(buckets)]).reshape(-1, 2)
    spread, difference = Spread.of(pairs[:, 0] - pairs[:, 1]), first - second
    margin = math.nan if spread is None else spread.quantile * spread.error
    figures = first, second, difference, difference - margin, difference + margin
    return ScoreDifference(score, *map(or_none, figures))
