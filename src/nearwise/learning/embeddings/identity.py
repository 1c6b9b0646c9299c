"""Plain kNN: the recipe's coordinates, just as they are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nearwise.arrays import Flags, Floats, State
from nearwise.learning.embedding import Embedding, Examples
from nearwise.search import Index, column_shares


@dataclass(frozen=True, eq=False)
class Identity(Embedding):
    kind: ClassVar[str] = "identity"
    styles: ClassVar[Mapping[str, str]] = {"none": "the plain coordinates"}

    sources: list[str]

    @classmethod
    def fit(cls, examples: Examples, style: str, seed: int) -> Self:
        return cls(list(examples.sources))

    def apply(self, coordinates: Floats) -> Floats:
        return coordinates

    def by_column(self, coordinates: Floats) -> Iterator[Floats]:
        return (coordinates[:, own] for own in self._belongs.T)

    def distance_shares(self, first: Floats, second: Floats, index: Index) -> Floats:
        """The search knows these for every distance, also those that are not norms."""
        return column_shares(first, second, index) @ self._belongs

    def column_weights(self, coordinates: Floats) -> None:
        """Nothing was learned about the columns."""

    @property
    def _belongs(self) -> Flags:
        """Coordinates x columns."""
        return np.asarray(np.array(self.sources, object)[:, None] == np.array(self.columns, object))

    def to_state(self) -> State:
        return {"sources": self.sources}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(list(state["sources"]))
