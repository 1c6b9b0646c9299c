"""Shares of the vote as probabilities that can be taken at their word.

Five voters out of five do not make a class certain. Each share becomes (share + floor) ** power,
rescaled to sum to 1. That keeps the classes in order, so it changes no prediction.
"""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints

_FLOORS = np.geomspace(1e-4, 1, 9)
_POWERS = np.geomspace(0.5, 8, 17)
_MOST_SHARES = 100_000


class Smoothing(NamedTuple):
    floor: float
    power: float

    @classmethod
    def fit(cls, actual: Ints, shares: Floats) -> "Smoothing":
        """The pair with the least log loss on held-out votes."""
        step = -(-shares.size // _MOST_SHARES)
        # One imagined row on which a unanimous vote is wrong keeps a clean record from
        # meaning certainty.
        shares = np.vstack([shares[::step], np.eye(1, shares.shape[1])])
        rows, actual = np.arange(len(shares)), np.append(actual[::step], 1)

        def log_loss(smoothing: Smoothing) -> float:
            return float(-np.log(smoothing.apply(shares)[rows, actual]).sum())

        return min((cls(float(f), float(p)) for f in _FLOORS for p in _POWERS), key=log_loss)

    def apply(self, shares: Floats) -> Floats:
        raised = (shares + self.floor) ** self.power
        raised /= raised.sum(axis=1, keepdims=True)
        return raised
