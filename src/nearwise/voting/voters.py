"""The fitted rows, as a vote sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints

NO_ID = -1


@dataclass(frozen=True, eq=False)
class Voters:
    """The outcome of each fitted row, and how much it counts.

    Attributes:
        outcomes: A class code for each row or, where `n_classes` is 0, rows x outputs numbers.
        weights: What each row's vote is multiplied by.
        counts: How many rows each row stands for, and so how many of the k places it fills.
        ids: A row never votes for a query that has its code here.
        class_weights: What each class's share is multiplied by when the winner is chosen. The
            shares themselves stay as they are, so that they remain probabilities.
    """

    outcomes: NDArray[Any]
    n_classes: int = 0
    weights: Floats | None = None
    counts: Floats | None = None
    ids: Ints | None = None
    class_weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def width(self) -> int:
        """The number of classes or outputs."""
        return self.n_classes or int(self.outcomes.shape[1])

    @cached_property
    def class_sizes(self) -> Floats:
        if not self.n_classes:
            return np.empty(0)
        return np.bincount(self.outcomes, self.counts, self.n_classes).astype(np.float64)

    def take(self, rows: Ints) -> "Voters":
        optional: tuple[Any, ...] = (self.weights, self.counts, self.ids)
        weights, counts, ids = (None if values is None else values[rows] for values in optional)
        return Voters(self.outcomes[rows], self.n_classes, weights, counts, ids, self.class_weights)

    def without_unique_ids(self) -> "Voters":
        """Among these rows, ids that never repeat bar no vote, and would only cost time."""
        return self if self.most_rows_with_one_of(self.ids) > 1 else replace(self, ids=None)

    def contributions(self) -> tuple[Ints, Floats]:
        """The columns of the vote that the rows add to, and the amounts that they add.

        A row adds its weight to its class, or its weighted outcome to each output.
        """
        weights = np.ones(len(self)) if self.weights is None else self.weights.copy()
        if self.n_classes:
            return self.outcomes.copy(), weights  # a read-only array would be compiled for again
        return np.tile(np.arange(self.width), len(self)), (weights[:, None] * self.outcomes).ravel()

    def rows_with(self, ids: Ints) -> Ints:
        """How many rows have each of these ids."""
        sizes = self._rows_by_id
        return np.where((ids != NO_ID) & (ids < len(sizes)), sizes.take(ids, mode="clip"), 0)

    def most_rows_with_one_of(self, ids: Ints | None) -> int:
        """How much deeper than k a search may have to go for queries with these ids."""
        return 0 if ids is None or self.ids is None else int(self.rows_with(ids).max(initial=0))

    @cached_property
    def _rows_by_id(self) -> Ints:
        assert self.ids is not None
        return np.bincount(self.ids[self.ids != NO_ID], minlength=1)


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, of each length, end to end."""
    offsets: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))
