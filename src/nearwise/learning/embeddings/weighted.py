"""A space of the few coordinates that matter most, each with a weight."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nearwise.arrays import Floats, Ints, State
from nearwise.features.steps import require, stored_floats
from nearwise.learning.embedding import Embedding, Examples

_MOST_COORDINATES = 24  # more would slow the search, and matter too little to change it


@dataclass(frozen=True, eq=False)
class WeightedCoordinates(Embedding):
    kind: ClassVar[str] = "weighted"
    styles: ClassVar[Mapping[str, str]] = {}  # only `auto` knows how important each one is

    sources: list[str]
    kept: Ints
    weights: Floats

    @classmethod
    def fit(cls, examples: Examples, style: str, seed: int) -> Self:
        """Each kept coordinate's variance becomes its share of their importance."""
        importance = examples.importance
        assert importance is not None
        kept = np.argsort(-importance, kind="stable")[:_MOST_COORDINATES]
        shares = importance[kept] / (importance[kept].sum() or 1)
        deviations = examples.coordinates[:, kept].std(axis=0)
        return cls(list(examples.sources), kept, np.sqrt(shares) / (deviations + 1e-6))

    def apply(self, coordinates: Floats) -> Floats:
        return coordinates.take(self.kept, axis=1) * self.weights

    def by_column(self, coordinates: Floats) -> Iterator[Floats]:
        mapped, sources = self.apply(coordinates), np.array(self.sources, object)[self.kept]
        return (mapped[:, sources == column] for column in self.columns)

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        sources, kept = list(state["sources"]), stored_floats(state, "kept", (None,))
        require(len(kept) > 0 and bool(np.isin(kept, range(len(sources))).all()), "learned inputs")
        return cls(sources, kept.astype(np.int64), stored_floats(state, "weights", (len(kept),)))
