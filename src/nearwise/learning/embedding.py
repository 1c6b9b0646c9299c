"""What a learned space must provide. Each file of `embeddings/` is one kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, State
from nearwise.search import Index, column_shares

_MOST_CELLS = 2_000_000


class Examples(NamedTuple):
    """The rows that a space is learned from."""

    coordinates: Floats  # as the recipe gives them
    outcomes: NDArray[Any]  # integer class codes, or float numbers
    sources: Sequence[str]  # the column that each coordinate comes from
    kinds: Sequence[str]  # of each coordinate: "number", "level", "flag" or "text"
    units: Ints | None = None  # rows that share a code may not predict each other
    importance: Floats | None = None  # of each coordinate, where that is already known


class Embedding(ABC):
    """A map from the recipe's coordinates to those in which neighbors are searched."""

    kind: ClassVar[str]  # names the class in a model file
    styles: ClassVar[Mapping[str, str]]  # its values of `learn`, and what each compares rows on

    sources: list[str]

    @classmethod
    @abstractmethod
    def fit(cls, examples: Examples, style: str, seed: int) -> Self:
        """Learn the map. The same seed must give the same map."""

    @abstractmethod
    def apply(self, coordinates: Floats) -> Floats:
        """Map each row by itself, so that it gets the same bits in any batch."""

    @abstractmethod
    def by_column(self, coordinates: Floats) -> Iterator[Floats]:
        """For each of `columns`, the part of the mapped rows that is due to that column alone."""

    @abstractmethod
    def to_state(self) -> State:
        """Plain values and arrays for the model file, which adds the kind."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """Check whatever a kernel will trust, and raise ValueError if it is wrong."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.sources))

    def distance_shares(self, first: Floats, second: Floats, index: Index) -> Floats:
        """Pairs of rows x `columns`: each column's share of the distance between the two."""
        pairs = zip(self.by_column(first), self.by_column(second), strict=True)
        power = index.distance.power or 2
        gaps = np.column_stack([np.linalg.norm(a - b, power, axis=1) for a, b in pairs])
        return column_shares(np.zeros_like(gaps), gaps, index.distance)

    def column_weights(self, coordinates: Floats) -> Floats | None:
        """Each column's share of the variance of these rows, once they are mapped."""
        rows = coordinates[:: 1 + coordinates.size // _MOST_CELLS].copy()
        variances = np.array([part.var(axis=0).sum() for part in self.by_column(rows)])
        return np.asarray(variances / (variances.sum() or 1), np.float64)
