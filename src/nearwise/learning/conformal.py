"""Intervals and label sets that hold the truth at a requested rate.

Both come from how the chosen setting did on rows that it was not fitted on. A new row that is
like those rows is as likely to do worse than any one of them as better, which gives the rate.
"""

import math
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, percent, quoted
from nearwise.scoring.matrices import cells_of

_ROWS_PER_BAND = 150
_MOST_BANDS = 10
_TIE_BREAK = 1e-4


@dataclass(frozen=True, eq=False)
class Conformal:
    """`misses` are the held-out rows' errors, ascending.

    For a number, the error is in units of the typical one at that prediction, which is `typical`
    at each of `knots`: errors often grow with the value.

    For a class, it is the share of the vote that went to other classes. At a small k most classes
    get none, and a set would have to take all of those or none. So equal shares are ordered by how
    often the class was the truth when the same class led. `confusions` has a column for each pair
    that occurs, in order, with the leader, the actual class and the count.
    """

    misses: Floats
    knots: Floats
    typical: Floats
    confusions: Ints
    n_classes: int = 0
    classes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of each of `misses`

    @classmethod
    def of_classes(cls, actual: Ints, shares: Floats) -> "Conformal":
        leaders, n_classes = shares.argmax(axis=1), shares.shape[1]
        cells, counts = np.unique(leaders * n_classes + actual, return_counts=True)
        confusions = np.vstack([*np.divmod(cells, n_classes), counts])
        # Each row is judged as a new one would be, by the counts of the others.
        rates = _rates(confusions, n_classes, leaders, actual, own=1)
        misses = 1 - shares[np.arange(len(actual)), actual] - _TIE_BREAK * rates
        order = np.argsort(misses, kind="stable")
        return cls(misses[order], np.zeros(1), np.ones(1), confusions, n_classes, actual[order])

    @classmethod
    def of_numbers(cls, actual: Floats, predicted: Floats) -> "Conformal":
        errors = np.abs(actual - predicted)
        count = min(_MOST_BANDS, max(1, len(actual) // _ROWS_PER_BAND))
        band = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
        band = np.unique(band, return_inverse=True)[1]
        knots, typical = (np.bincount(band, v) / np.bincount(band) for v in (predicted, errors))
        typical += 0.05 * errors.mean() or 1.0  # a band with no error must still be able to widen
        misses = np.sort(errors / np.interp(predicted, knots, typical))
        return cls(misses, knots, typical, np.zeros((3, 0), np.int64))

    def interval(self, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        margin = self.allowance(level) * np.interp(predicted, self.knots, self.typical)
        return predicted - margin, predicted + margin

    def plausible(self, shares: Floats, predicted: Ints, level: float) -> Flags:
        """By row and class. The prediction is always among them, so no set is empty."""
        dense, every = np.asarray(shares), np.arange(self.n_classes)
        plausible = self._is_within(dense, dense.argmax(axis=1)[:, None], every, level)
        plausible[np.arange(len(predicted)), predicted] = True
        return plausible

    def holds(self, shares: Floats, predicted: Ints, actual: Ints, level: float) -> Flags:
        """Whether each row's actual class is among its plausible ones."""
        own, leaders = shares[np.arange(len(actual)), actual], shares.argmax(axis=1)
        return np.asarray(self._is_within(own, leaders, actual, level) | (predicted == actual))

    def _is_within(self, shares: Floats, leaders: Ints, classes: Ints, level: float) -> Flags:
        rates = _rates(self.confusions, self.n_classes, leaders, classes)
        return 1 - shares - _TIE_BREAK * rates <= self._class_allowances(level)[classes] + 1e-12

    def allowance(self, level: float) -> float:
        """The error that a share `level` of new rows stay within."""
        if not isinstance(level, Real) or not 0 < level < 1:
            raise NearwiseError(
                f"level must be a share between 0 and 1, such as 0.9, not {quoted(level)}."
            )
        n = len(self.misses)
        rank = _rank(n, level)
        if rank > n:
            raise NearwiseError(
                f"The model was checked on {counted(n, 'held-out row')}, which can vouch for a "
                f"level of {percent(math.floor(1e4 * n / (n + 1)) / 1e4, 2)} at most. "
                "Lower level (--level), or train on more rows."
            )
        return float(self.misses[rank - 1])

    def _class_allowances(self, level: float) -> Floats:
        """Each class has its own, or the common classes' rows would hide misses of a rare one.

        One with too few rows to vouch for the level gets no less than all its rows need.
        """
        allowances = np.full(self.n_classes, self.allowance(level))
        for code in np.unique(self.classes):
            own = self.misses[self.classes == code]
            rank = _rank(len(own), level)
            allowances[code] = own[rank - 1] if rank <= len(own) else max(own[-1], allowances[code])
        return allowances

    def among(self, classes: int, codes: Ints) -> "Conformal":
        """For a model with more classes, in which the present ones have these codes."""
        confusions = np.vstack([codes[self.confusions[:2]], self.confusions[2]])
        confusions = confusions[:, np.lexsort(confusions[::-1])]
        return replace(self, confusions=confusions, n_classes=classes, classes=codes[self.classes])

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> "Conformal":
        misses, knots, typical = (np.ravel(state[name]) for name in ("misses", "knots", "typical"))
        if not 0 < len(knots) == len(typical):
            raise ValueError("its intervals are incomplete")
        classes = np.array(state["classes"], np.int64)  # none in format 1, which had one allowance
        n_classes, confusions = state.get("n_classes"), np.array(state["confusions"], np.int64)
        if n_classes is None:  # format 1 has the whole matrix
            n_classes, confusions = len(confusions), np.array(cells_of(confusions))
        codes = np.append(classes, confusions[:2])
        is_whole = len(classes) in (0, len(misses)) and (len(confusions), confusions.ndim) == (3, 2)
        if not is_whole or ((codes < 0) | (codes >= n_classes)).any():
            raise ValueError("its label sets are incomplete")
        return cls(misses, knots, typical, confusions, n_classes, classes)


def _rank(n: int, level: float) -> int:
    return max(1, math.ceil((n + 1) * level - 1e-9))


def _rates(confusions: Ints, n_classes: int, leaders: Ints, classes: Ints, own: int = 0) -> Floats:
    """How often a class was the truth under a leader, drawn a little toward its overall share."""
    led, actual, counts = confusions
    cells, wanted = led * n_classes + actual, leaders * n_classes + classes
    places = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
    together = counts[places] * (cells[places] == wanted)
    overall = (np.bincount(actual, counts, n_classes)[classes] - own) / counts.sum()
    rates: Floats = (together - own + overall) / (
        np.bincount(led, counts, n_classes)[leaders] - own + 1
    )
    return rates
