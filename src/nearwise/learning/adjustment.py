"""Voters' outcomes, corrected for how each voter differs from the query.

An appraiser adjusts the price of a comparable house for its extra room. Here the adjustment is the
difference between the ensemble's estimates for the query and for the voter. A class cannot be moved
like that, so a voter's weight is instead multiplied by how much likelier its class is for the query
than it was for the voter itself.

Either way the voter's part is known beforehand, and the query's part is the same for all its
voters. So the one vote counts them, between `prepare` and `finish`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearwise.arrays import Floats, State
from nearwise.features.steps import require, stored_floats
from nearwise.learning.outliers import without_wild_values
from nearwise.voting import Voters, reweighted

# Added to both probabilities, so that no voter's weight is multiplied by more than about 100.
_LEAST_PROBABILITY = 0.01


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`estimates` has a row for each voter, made by models that had not seen it.

    For a number, `strength` is how much of the difference is applied, and both the voters'
    outcomes and the predictions are kept from `low` to `high`.
    """

    estimates: Floats
    strength: float = 1.0
    low: float = -np.inf
    high: float = np.inf

    def prepare(self, voters: Voters) -> Voters:
        if not voters.n_classes:
            return replace(
                voters, outcomes=np.hstack([self.bounded(voters.outcomes), self.estimates])
            )
        own = self.estimates[np.arange(len(voters)), voters.outcomes] + _LEAST_PROBABILITY
        return replace(voters, weights=(1 if voters.weights is None else voters.weights) / own)

    def finish(self, means: Floats, estimates: Floats) -> Floats:
        """From the vote among prepared voters, and the queries' own `estimates`."""
        if estimates.shape[1] > 1:
            return reweighted(means, self.class_factors(estimates))
        return means[..., :1] + self.strength * (estimates - means[..., 1:])

    def class_factors(self, estimates: Floats) -> Floats:
        """By query and class: what the weight of a prepared voter is multiplied by."""
        return estimates + _LEAST_PROBABILITY

    def bounded(self, means: Floats) -> Floats:
        return np.minimum(np.maximum(means, self.low), self.high)

    def within_reach_of(self, outcomes: Floats) -> Self:
        """A prediction may leave the outcomes' range by its own length, but not cross zero."""
        outcomes = without_wild_values(outcomes)
        least, most = float(outcomes.min()), float(outcomes.max())
        low, high = 2 * least - most, 2 * most - least
        return replace(self, low=max(low, 0) if least >= 0 else low, high=high)

    def to_state(self) -> State:
        limits = [None if np.isinf(limit) else limit for limit in (self.low, self.high)]
        return {"estimates": self.estimates, "strength": self.strength, "limits": limits}

    @classmethod
    def from_state(cls, state: State, shape: tuple[int, int]) -> Self:
        estimates, (low, high) = stored_floats(state, "estimates", shape), state["limits"]
        require(shape[1] == 1 or bool((estimates >= 0).all()), "estimates")
        limits = (-np.inf, np.inf) if low is None else (float(low), float(high))
        return cls(estimates, float(state["strength"]), *limits)
