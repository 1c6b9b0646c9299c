"""Counting a blend's vote: the one vote in each space, added up by the spaces' shares."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.formatting import counted
from nearwise.learning.blend import Blend, Inputs
from nearwise.runtime.memory import check_fits
from nearwise.search import Index, Neighbors
from nearwise.voting import NO_ID, VoteCounter, Voters
from nearwise.voting.voters import concatenated_ranges

# In a learned blend, one typical row of each class has a sliver of every vote, so that no class is
# ever called impossible. Together they have this share, or one row's worth if that is more.
_BASE_RATE_SHARE = 1e-3
_BYTES_PER_VOTER = 120


class BlendVotes(NamedTuple):
    """By query. One with no voter has NaN means."""

    means: Floats  # class shares, or one number on the model's scale
    winners: Ints
    settled_by: NDArray[np.int8]  # positions in SETTLED_BY
    inputs: Inputs
    neighbors: list[Neighbors]  # in each member's space


class VoterWeights(NamedTuple):
    """Triples of a query, a row of the model, and some of that row's weight in the query's vote."""

    queries: Ints
    positions: Ints
    weights: Floats


class BlendCounter:
    def __init__(self, blend: Blend, voters: Voters, ties: str) -> None:
        self.blend, self.voters, self.ties = blend, voters, ties
        self._prepared = voters if blend.adjustment is None else blend.adjustment.prepare(voters)
        self._counters = [VoteCounter.on(index, self._prepared) for index in blend.indexes]
        self._typical_rows, self._base_rates = _typical_rows(blend, voters)

    def vote(self, coordinates: Floats, ids: Ints | None, depth: int = 0) -> BlendVotes:
        """For rows of the recipe's coordinates, on neighbors that reach at least `depth` rows."""
        return self.vote_on(self.blend.inputs(coordinates), ids, depth)

    def vote_on(self, inputs: Inputs, ids: Ints | None, depth: int = 0) -> BlendVotes:
        blend = self.blend
        found = [
            counter.neighbors(index, member.place(inputs), max(member.k, depth), ids)
            for member, index, counter in zip(
                blend.members, blend.indexes, self._counters, strict=True
            )
        ]
        if blend.adjustment is None or inputs.estimates is None:
            [(k, weights, _)] = blend.members[0].components
            votes = self._counters[0].vote(found[0], [k], weights, ids, self.ties)
            return BlendVotes(votes.means[0], votes.winners[0], votes.settled_by[0], inputs, found)

        means = np.zeros(inputs.estimates.shape)
        for member, counter, neighbors in zip(blend.members, self._counters, found, strict=True):
            for weights, ks, shares in member.by_weighting:
                votes = counter.vote(neighbors, ks, weights, ids, self.ties)
                by_k = blend.adjustment.finish(votes.means, inputs.estimates)
                for share, each in zip(shares, by_k, strict=True):
                    means += share * each
        if self.voters.n_classes:
            base_rates = self._base_rates_for(ids)
            means = means * (1 - base_rates.sum(axis=-1, keepdims=True)) + base_rates
        else:
            means = blend.adjustment.bounded(means)
        winners = leading_classes(means, self.voters.class_weights)
        return BlendVotes(means, winners, np.zeros(len(means), np.int8), inputs, found)

    def voter_weights(self, votes: BlendVotes, ids: Ints | None) -> Iterator[VoterWeights]:
        """Every row that was found, at least once. Added up, a query's weights come to 1."""
        n = len(votes.means)
        base_rates = np.broadcast_to(self._base_rates_for(ids), (n, len(self._base_rates)))
        queries, labels = base_rates.nonzero()
        yield VoterWeights(queries, self._typical_rows[labels], base_rates[queries, labels])
        left = 1 - base_rates.sum(axis=1)
        for at, (k, weighting, share) in self.blend.components():
            found = votes.neighbors[at]
            entries, queries, positions = self._eligible_rows(self.blend.indexes[at], found, ids)
            by_entry = self._counters[at].vote(found, [k], weighting, ids, self.ties).entry_weights
            weights = by_entry[entries] * self._row_weights(queries, positions, votes.inputs)
            totals = np.bincount(queries, weights, n)
            yield VoterWeights(
                queries, positions, weights * (share * left)[queries] / totals[queries]
            )

    def adjustments(self, votes: BlendVotes, voters: VoterWeights) -> Floats | None:
        """What is added to each voter's number, on the model's scale. None if nothing is."""
        adjustment, (queries, positions, weights) = self.blend.adjustment, voters
        if adjustment is None or self.voters.n_classes:
            return None
        # The query's part is found from the prediction, so that it takes in any bound on that.
        outcomes, estimates = self._prepared.outcomes[positions].T
        residuals = outcomes - adjustment.strength * estimates
        own_parts = residuals - self.voters.outcomes[positions, 0]
        if not (adjustment.strength or own_parts.any()):
            return None
        query_parts = votes.means[:, 0] - np.bincount(
            queries, weights * residuals, len(votes.means)
        )
        return np.asarray(own_parts + query_parts[queries])

    def _row_weights(self, queries: Ints, positions: Ints, inputs: Inputs) -> Floats | float:
        own = 1.0 if self._prepared.weights is None else self._prepared.weights[positions]
        if self.blend.adjustment is None or inputs.estimates is None or not self.voters.n_classes:
            return own
        factors = self.blend.adjustment.class_factors(inputs.estimates)
        return np.asarray(own * factors[queries, self.voters.outcomes[positions]])

    def _eligible_rows(
        self, index: Index, found: Neighbors, ids: Ints | None
    ) -> tuple[Ints, Ints, Ints]:
        """The entry, query and position of each row behind the neighbors that may vote."""
        starts = index.member_starts[found.points]
        sizes = index.member_starts[found.points + 1] - starts
        total = int(sizes.sum())
        remedy = "Explain fewer rows at a time."
        check_fits(_BYTES_PER_VOTER * total, f"Listing {counted(total, 'voter')}", remedy)
        entries = np.repeat(np.arange(len(sizes)), sizes)
        queries = np.repeat(np.arange(len(found.starts) - 1), np.diff(found.starts))[entries]
        positions = index.members[concatenated_ranges(starts, sizes)]
        if ids is None or self.voters.ids is None:
            return entries, queries, positions
        kept = (ids[queries] == NO_ID) | (ids[queries] != self.voters.ids[positions])
        return entries[kept], queries[kept], positions[kept]

    def _base_rates_for(self, ids: Ints | None) -> Floats:
        if ids is None or self.voters.ids is None:
            return self._base_rates
        is_own = (ids[:, None] == self.voters.ids[self._typical_rows]) & (ids[:, None] != NO_ID)
        return np.where(is_own, 0, self._base_rates)


def leading_classes(shares: Floats, class_weights: Floats | None) -> Ints:
    return np.asarray((shares if class_weights is None else shares * class_weights).argmax(axis=-1))


def base_rates(voters: Voters) -> Floats:
    """Each class's part of the sliver of the vote that goes to typical rows."""
    sizes = np.bincount(voters.outcomes, voters.weights, voters.n_classes)
    return np.asarray(max(_BASE_RATE_SHARE, 1 / (len(voters) + 1)) * sizes / sizes.sum())


def _typical_rows(blend: Blend, voters: Voters) -> tuple[Ints, Floats]:
    """For each class, its row that the ensemble was surest of, and that row's share."""
    if blend.adjustment is None or not voters.n_classes:
        return np.empty(0, np.int64), np.empty(0)
    order = np.argsort(
        blend.adjustment.estimates[np.arange(len(voters)), voters.outcomes], stable=True
    )
    rows = np.zeros(voters.n_classes, np.int64)
    rows[voters.outcomes[order]] = order  # the last, surest one stays
    return rows, base_rates(voters)
