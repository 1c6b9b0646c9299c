"""The fitted rows, as a vote sees them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints

NO_ID = -1


@dataclass(frozen=True, eq=False)
class Voters:
    """`outcomes` holds a class code per row or, where `n_classes` is 0, rows x outputs numbers.

    `weights` scales each row's say, and `seats` (at least 1) is how many of the k places it fills.
    A row never votes for a query that has its code in `ids`.
    """

    outcomes: NDArray[Any]
    n_classes: int = 0
    weights: Floats | None = None
    seats: Floats | None = None
    ids: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def width(self) -> int:
        """The count of classes or outputs."""
        return self.n_classes or int(self.outcomes.shape[1])

    @cached_property
    def class_sizes(self) -> Floats:
        if not self.n_classes:
            return np.empty(0)
        return np.bincount(self.outcomes, self.seats, self.n_classes).astype(np.float64)

    def take(self, rows: Ints) -> "Voters":
        optional: tuple[Any, ...] = (self.weights, self.seats, self.ids)
        parts = [None if values is None else values[rows] for values in optional]
        return Voters(self.outcomes[rows], self.n_classes, *parts)

    def marks(self) -> tuple[Ints, Floats]:
        """The columns and amounts that the rows write on ballots: one each, or one per output."""
        weights = np.ones(len(self)) if self.weights is None else self.weights.copy()
        if self.n_classes:
            return self.outcomes.copy(), weights  # a read-only array would be compiled for again
        return np.tile(np.arange(self.width), len(self)), (weights[:, None] * self.outcomes).ravel()

    def most_rows_with_one_of(self, ids: Ints | None) -> int:
        """How much deeper than k a search may have to go for queries with these ids."""
        if ids is None or self.ids is None:
            return 0
        counts = self._rows_by_id
        return int(counts[ids[(ids != NO_ID) & (ids < len(counts))]].max(initial=0))

    @cached_property
    def _rows_by_id(self) -> Ints:
        assert self.ids is not None
        return np.bincount(self.ids[self.ids != NO_ID])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, of each length, end to end."""
    offsets: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))
