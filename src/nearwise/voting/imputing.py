"""Fills each missing value by a vote of the nearest rows that have one: its donors.

One search, somewhat deeper than k, usually holds a row's donors for all of its missing columns. A
value for which it holds too few is searched for again, among the rows that have its column.
"""

import math

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.runtime.threads import chunks
from nearwise.search import TIE_TOLERANCE, Distance, Index, Neighbors
from nearwise.voting.counter import VoteCounter
from nearwise.voting.custom_weights import WeightFunction
from nearwise.voting.voters import Voters

_NEIGHBORS_PER_BATCH = 2**17
_LEAST_SHARE = 1 / 4  # donors rarer than this are quicker to search for alone


class NeighborImputer:
    """`rows` has NaN for a missing value. They are all that it learns, and all that it stores."""

    def __init__(self, rows: Floats, distance: str | Distance = "nan_euclidean") -> None:
        self.rows, self._index = rows, Index(rows, distance)
        self.n_donors: Ints = np.count_nonzero(~np.isnan(rows), axis=0)
        self._means = np.nansum(rows / np.maximum(self.n_donors, 1), axis=0)

    def fill(self, rows: Floats, k: int, weights: str | WeightFunction = "uniform") -> Floats:
        """A copy of `rows`, with NaN left only in columns that have no donor.

        A donor must share a column with the row. With none that does, the column's mean is used.
        """
        missing, has_donors = np.isnan(rows), self.n_donors > 0
        wanted = missing & has_donors
        filled = np.where(wanted, self._means, rows)
        incomplete = np.flatnonzero(wanted.any(axis=1) & (~missing & has_donors).any(axis=1))
        depth = self._depth(k, np.flatnonzero(wanted.any(axis=0)))
        for part in chunks(len(incomplete), _NEIGHBORS_PER_BATCH // depth + 1):
            batch = incomplete[part]
            distances, nearest = self._index.query(rows[batch], depth)
            for column in np.flatnonzero(wanted[batch].any(axis=0)).tolist():
                own = wanted[batch, column]
                values = self.rows[nearest[own], column]
                is_sure, means = _vote_in_lists(distances[own], values, k, weights)
                sure, others = batch[own][is_sure], batch[own][~is_sure]
                filled[sure, column] = means
                if len(others):
                    filled[others, column] = self._search_donors(rows[others], column, k, weights)
        return filled

    def _depth(self, k: int, columns: Ints) -> int:
        """Twice what holds k donors on average, and some spare for chance and for ties."""
        share = max(
            self.n_donors[columns].min(initial=len(self.rows)) / len(self.rows), _LEAST_SHARE
        )
        return min(math.ceil((2 * k + 6) / share), len(self.rows))

    def _search_donors(
        self, rows: Floats, column: int, k: int, weights: str | WeightFunction
    ) -> Floats:
        index, donors = self._index, ~np.isnan(self.rows[:, column])
        voters = Voters(self.rows[donors, column][:, None])
        counter = VoteCounter(voters, index.point_of_row[donors], index.n_points, rows.shape[1])
        # Donors that share no column all tie, at infinity, so no list may reach as far as them.
        within_reach = np.isfinite(index.query(rows, min(k, len(voters)), donors)[0]).sum(axis=1)
        means = np.full(len(rows), self._means[column])
        for count in np.unique(within_reach[within_reach > 0]).tolist():
            found = index.neighbors(rows[own := within_reach == count], count, donors)
            means[own] = counter.vote(found, [count], weights).means.ravel()
        return means


def _vote_in_lists(
    distances: Floats, values: Floats, k: int, weights: str | WeightFunction
) -> tuple[Flags, Floats]:
    """Which lists are sure to hold k donors and their ties, and the votes of those lists."""
    is_donor = ~np.isnan(values)
    kth = np.where(is_donor & (is_donor.cumsum(axis=1) == k), distances, np.inf).min(axis=1)
    limits = kth * (1 + TIE_TOLERANCE)
    is_sure = limits < distances[:, -1]
    if not is_sure.any():
        return is_sure, np.empty(0)
    votes = is_donor & is_sure[:, None] & (distances <= limits[:, None])
    starts = np.append(0, votes.sum(axis=1)[is_sure].cumsum())
    entries = np.arange(starts[-1])
    counter = VoteCounter(Voters(values[votes][:, None]), entries, len(entries), 1)
    found = Neighbors(starts, entries, distances[votes])
    return is_sure, counter.vote(found, [k], weights).means.ravel()
