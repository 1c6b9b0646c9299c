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
    often the class was the truth when the same class led: `confusions` counts leaders x actual.
    """

    misses: Floats
    knots: Floats
    typical: Floats
    confusions: Floats
    classes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of each of `misses`

    @classmethod
    def of_classes(cls, actual: Ints, shares: Floats) -> "Conformal":
        leaders, confusions = shares.argmax(axis=1), np.zeros((shares.shape[1],) * 2)
        np.add.at(confusions, (leaders, actual), 1)
        # Each row is judged as a new one would be, by the counts of the others.
        rates = _rates(confusions, leaders, actual, own=1)
        misses = 1 - shares[np.arange(len(actual)), actual] - _TIE_BREAK * rates
        order = np.argsort(misses, kind="stable")
        return cls(misses[order], np.zeros(1), np.ones(1), confusions, actual[order])

    @classmethod
    def of_numbers(cls, actual: Floats, predicted: Floats) -> "Conformal":
        errors = np.abs(actual - predicted)
        count = min(_MOST_BANDS, max(1, len(actual) // _ROWS_PER_BAND))
        band = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
        band = np.unique(band, return_inverse=True)[1]
        knots, typical = (np.bincount(band, v) / np.bincount(band) for v in (predicted, errors))
        typical += 0.05 * errors.mean() or 1.0  # a band with no error must still be able to widen
        misses = np.sort(errors / np.interp(predicted, knots, typical))
        return cls(misses, knots, typical, np.zeros((0, 0)))

    def interval(self, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        margin = self.allowance(level) * np.interp(predicted, self.knots, self.typical)
        return predicted - margin, predicted + margin

    def plausible(self, shares: Floats, predicted: Ints, level: float) -> Flags:
        """By row and class. The prediction is always among them, so no set is empty."""
        rates = _rates(self.confusions, shares.argmax(axis=1)[:, None], np.arange(shares.shape[1]))
        plausible = 1 - shares - _TIE_BREAK * rates <= self._class_allowances(level) + 1e-12
        plausible[np.arange(len(predicted)), predicted] = True
        return plausible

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
        allowances = np.full(len(self.confusions), self.allowance(level))
        for code in np.unique(self.classes):
            own = self.misses[self.classes == code]
            rank = _rank(len(own), level)
            allowances[code] = own[rank - 1] if rank <= len(own) else max(own[-1], allowances[code])
        return allowances

    def among(self, classes: int, codes: Ints) -> "Conformal":
        """For a model with more classes, in which the present ones have these codes."""
        confusions = np.zeros((classes, classes))
        confusions[np.ix_(codes, codes)] = self.confusions
        return replace(self, confusions=confusions, classes=codes[self.classes])

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> "Conformal":
        misses, knots, typical = (np.ravel(state[name]) for name in ("misses", "knots", "typical"))
        if not 0 < len(knots) == len(typical):
            raise ValueError("its intervals are incomplete")
        classes = np.array(state["classes"], np.int64)  # none in format 1, which had one allowance
        if (
            len(classes) not in (0, len(misses))
            or not np.isin(classes, range(len(state["confusions"]))).all()
        ):
            raise ValueError("its label sets are incomplete")
        return cls(misses, knots, typical, state["confusions"], classes)


def _rank(n: int, level: float) -> int:
    return max(1, math.ceil((n + 1) * level - 1e-9))


def _rates(confusions: Floats, leaders: Ints, classes: Ints, own: int = 0) -> Floats:
    """How often a class was the truth under a leader, drawn a little toward its overall share."""
    overall = (confusions.sum(axis=0)[classes] - own) / confusions.sum()
    rates: Floats = (confusions[leaders, classes] - own + overall) / (
        confusions.sum(axis=1)[leaders] - own + 1
    )
    return rates
