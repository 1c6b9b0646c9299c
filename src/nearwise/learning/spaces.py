"""The function that tuning calls to learn a resample's coordinates, with an embedding on top."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError, check_choice
from nearwise.learning.embedding import Embedding, Examples
from nearwise.learning.embeddings import STYLES
from nearwise.learning.embeddings.identity import Identity
from nearwise.scoring.shares import MOST_DENSE_CLASSES
from nearwise.tuning import Dataset, Metric, ParameterGrid, RecipeSpace
from nearwise.tuning.grid import several

Cached = TypeVar("Cached")

PLAIN = "none"
# Past these an embedding is learned from a sample, so its cost stops growing with the table.
_MOST_ROWS, _MOST_CELLS = 40_000, 20_000_000
_CACHED_RECIPES, _CACHED_EMBEDDINGS = 12, 200


def with_learning(grid: ParameterGrid, learn: str | Iterable[str]) -> ParameterGrid:
    """Each of the grid's distances in each of these styles."""
    names = (PLAIN if name is None else name for name in several("learn", learn))
    styles = [check_choice("learn", name, STYLES) for name in names]
    for distance, _ in grid.metrics:
        if distance.power is None and set(styles) != {PLAIN}:
            raise NearwiseError(
                f"The {distance} distance cannot be learned. Leave out learn (--learn), "
                "or use euclidean, manhattan, chebyshev or minkowski."
            )
    metrics = [
        Metric(distance, None if style == PLAIN else style)
        for style in styles
        for distance, _ in grid.metrics
    ]
    return replace(grid, metrics=tuple(dict.fromkeys(metrics)))


@dataclass(frozen=True, eq=False)
class EmbeddedSpace:
    """The recipe's coordinates, passed through an embedding."""

    encoded: RecipeSpace
    learned: Embedding | None

    @property
    def embedding(self) -> Embedding:
        return self.learned or Identity(self.encoded.recipe.sources)

    def coordinates(self, rows: Ints) -> Floats:
        coordinates = self.encoded.coordinates(rows)
        return coordinates if self.learned is None else self.learned.apply(coordinates)

    @property
    def categorical(self) -> Flags | None:
        return self.encoded.categorical

    @property
    def keys(self) -> Sequence[Hashable]:
        return self.encoded.keys

    @property
    def scales(self) -> Floats:
        return self.encoded.scales


@dataclass(frozen=True, eq=False)
class SpaceLearner:
    """A `FitSpace` for one dataset. Every distance and range of k on a resample shares one fit."""

    data: Dataset
    seed: int
    _recipes: dict[Hashable, RecipeSpace] = field(default_factory=dict)
    _embeddings: dict[Hashable, Embedding] = field(default_factory=dict)

    def __call__(self, fitted: Ints, metric: Metric) -> EmbeddedSpace:
        if (style := metric.learn) is None:
            return EmbeddedSpace(self.data.fit_recipe(fitted, metric), None)
        if len(self.data.outcome.labels) > MOST_DENSE_CLASSES:  # it takes a number for each, by row
            raise NearwiseError(
                f"A distance can be learned for at most {MOST_DENSE_CLASSES:,} classes. Leave out "
                "learn (--learn), or merge some of the classes."
            )
        key = hashlib.sha256(fitted.tobytes()).digest()
        encoded = _cached(
            self._recipes, _CACHED_RECIPES, key, lambda: self.data.fit_recipe(fitted, metric)
        )
        learned = _cached(
            self._embeddings,
            _CACHED_EMBEDDINGS,
            (key, style),
            lambda: STYLES[style].fit(self._examples(fitted, encoded), style, self.seed),
        )
        return EmbeddedSpace(encoded, learned)

    def _examples(self, fitted: Ints, encoded: RecipeSpace) -> Examples:
        recipe, rows = encoded.recipe, np.unique(fitted)  # a bootstrap repeats rows
        if len(rows) > (most := min(_MOST_ROWS, _MOST_CELLS // recipe.width + 1000)):
            rows = np.sort(np.random.default_rng([self.seed, 3]).choice(rows, most, replace=False))
        units = self.data.partition.unit_of_row[rows]
        return Examples(
            encoded.coordinates(rows),
            self.data.voters.outcomes[rows].reshape(-1),
            recipe.sources,
            recipe.kinds,
            units if len(np.unique(units)) < len(units) else None,
        )


def _cached(
    cache: dict[Hashable, Cached], limit: int, key: Hashable, make: Callable[[], Cached]
) -> Cached:
    """Threads may race here, which at worst makes the same value twice."""
    if (value := cache.get(key)) is None:
        value = make()
        if len(cache) >= limit:
            cache.clear()
        cache[key] = value
    return value
