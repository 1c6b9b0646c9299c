"""One class's probabilities over any number of rows, in bounded memory.

Rows are counted by distinct probability. Past a limit, neighboring values share a cell. The grids
of cells are nested and the finest that fits is used, so the batches make no difference.
"""

from dataclasses import dataclass

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.scoring.counts import RankedCounts
from nearwise.scoring.kernels import TIE_GAP

_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True)
class Ranking:
    """Cells of probability, highest first, with their rows inside and outside the class."""

    lowest: Floats
    highest: Floats
    positives: Ints
    negatives: Ints
    dropped_bits: int = 0

    @classmethod
    def flat(cls, probability: float = 0.0, positives: int = 0, negatives: int = 0) -> "Ranking":
        """Rows that were all given one probability."""
        value = np.array([probability], np.float64)
        return cls(value, value, np.array([positives]), np.array([negatives]))

    def with_rows(self, probabilities: Floats, belongs: Flags, limit: int) -> "Ranking":
        """This and some more rows, in at most `limit` cells."""
        inside, positives = np.unique(probabilities[belongs], return_counts=True)
        outside, negatives = np.unique(probabilities[~belongs], return_counts=True)
        values = np.concatenate([inside, outside]).clip(0, 1)
        both = Ranking(
            np.concatenate([self.lowest, values]),
            np.concatenate([self.highest, values]),
            np.concatenate([self.positives, positives, np.zeros_like(negatives)]),
            np.concatenate([self.negatives, np.zeros_like(positives), negatives]),
            self.dropped_bits,
        )
        return both._sorted()._within(limit)

    def completed(self, positives: int, negatives: int) -> "Ranking":
        """With so many rows in all. Those that were never counted have the probability 0."""
        positives, negatives = positives - self.positives.sum(), negatives - self.negatives.sum()
        if not positives and not negatives:
            return self
        own, last = (
            (self.lowest, self.highest, self.positives, self.negatives),
            (0, 0, positives, negatives),
        )
        lowest, highest, inside, outside = map(np.append, own, last)
        return Ranking(lowest, highest, inside, outside, self.dropped_bits)._sorted()

    def _sorted(self) -> "Ranking":
        order = np.argsort(-self.lowest, kind="stable")  # stable merges sorted runs in one pass
        order = order[(self.positives + self.negatives)[order] > 0]
        lowest, highest = self.lowest[order], self.highest[order]
        positives, negatives = self.positives[order], self.negatives[order]
        return Ranking(lowest, highest, positives, negatives, self.dropped_bits)

    def _within(self, limit: int) -> "Ranking":
        keys = ordered_keys(self.lowest)
        differing, dropped = keys[:-1] ^ keys[1:], self.dropped_bits
        while np.count_nonzero(differing >> dropped) >= limit:
            dropped += 1
        return self._joined(differing >> dropped != 0, dropped)

    def with_ties_joined(self) -> "Ranking":
        return self._joined(self.lowest[:-1] - self.lowest[1:] > TIE_GAP, self.dropped_bits)

    def _joined(self, breaks: Flags, dropped_bits: int) -> "Ranking":
        """Join each cell to the next, except at the breaks."""
        starts = np.flatnonzero(np.concatenate([[True], breaks]))
        return Ranking(
            np.minimum.reduceat(self.lowest, starts),
            np.maximum.reduceat(self.highest, starts),
            np.add.reduceat(self.positives, starts),
            np.add.reduceat(self.negatives, starts),
            dropped_bits,
        )

    def counts(self) -> RankedCounts:
        """As the scores take them: one class under one setting."""
        joined = self.with_ties_joined()
        bounds = np.array([0, len(joined.lowest)])
        return RankedCounts(joined.positives.astype(float), joined.negatives.astype(float), bounds)

    def error_bound(self) -> float:
        """How far sharing cells can have moved the AUC: half the pairs that it made ties."""
        if not self.dropped_bits:
            return 0.0
        shared = self.highest - self.lowest > TIE_GAP
        tied = (self.positives[shared].astype(np.float64) * self.negatives[shared]).sum()
        return float(tied / 2 / max(int(self.positives.sum()) * int(self.negatives.sum()), 1))


def ordered_keys(probabilities: Floats) -> Ints:
    """Integers in the order of the probabilities, whose high bits tell apart values near 0 or 1."""
    from_end = np.abs(np.minimum(probabilities, 1 - probabilities)).view(np.int64)
    return np.where(probabilities <= 0.5, from_end, 2 * _HALF - from_end)
