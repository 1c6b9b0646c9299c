"""Shares of the vote as probabilities that can be taken at their word.

Five voters out of five do not make a class certain. Each share becomes (share + floor) ** power,
rescaled to sum to 1. That keeps the classes in order, so it changes no prediction.
"""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.bulk import probability_of_actual
from nearwise.scoring.shares import SparseShares

_FLOORS = np.geomspace(1e-4, 1, 9)
_POWERS = np.geomspace(0.5, 8, 17)
_MOST_SHARES = 100_000


class Smoothing(NamedTuple):
    floor: float
    power: float

    @classmethod
    def fit(cls, actual: Ints, shares: Floats) -> "Smoothing":
        """The pair with the least log loss on held-out votes."""
        stored = shares.values if isinstance(shares, SparseShares) else shares
        step = -(-stored.size // _MOST_SHARES)
        # One imagined row on which a unanimous vote is wrong keeps a clean record from
        # meaning certainty.
        shares = np.concatenate([shares[::step], np.eye(1, shares.shape[1])])
        actual = np.append(actual[::step], 1)

        def log_loss(smoothing: Smoothing) -> float:
            return float(-np.log(probability_of_actual(actual, smoothing.apply(shares))).sum())

        return min((cls(float(f), float(p)) for f in _FLOORS for p in _POWERS), key=log_loss)

    def apply(self, shares: Floats) -> Floats:
        if isinstance(shares, SparseShares):
            return shares.normalised(lambda each: (each + self.floor) ** self.power)
        raised = (shares + self.floor) ** self.power
        raised /= raised.sum(axis=1, keepdims=True)
        return raised
