"""The function that tuning calls to learn a resample's coordinates, with a learned map on top."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_choice
from nearwise.features import FittedRecipe, Prepared
from nearwise.learning.fitting import STYLES, learn_map
from nearwise.learning.maps import LearnedMap
from nearwise.tuning import Grid, Metric, Problem, RecipeSpace, Space, fit_recipe_space
from nearwise.tuning.grid import several

Kept = TypeVar("Kept")

PLAIN = "none"
# Past these a map is learned from a sample, so its cost stops growing with the table.
_MOST_ROWS, _MOST_CELLS = 40_000, 20_000_000
_KEPT_RECIPES, _KEPT_MAPS = 12, 200


def with_learning(grid: Grid, learn: str | Iterable[str]) -> Grid:
    """Each of the grid's distances in each of these styles."""
    names = (PLAIN if name is None else name for name in several("learn", learn))
    styles = [check_choice("learn", name, (PLAIN, *STYLES)) for name in names]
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
class LearnedSpace:
    recipe: FittedRecipe
    prepared: Prepared
    learned: LearnedMap

    def coordinates(self, rows: Ints) -> Floats:
        return self.learned.apply(self.recipe.apply(self.prepared, rows))


@dataclass(frozen=True, eq=False)
class SpaceLearner:
    """A `FitSpace` for one table. Every distance and range of k on a resample shares one fit."""

    seed: int
    _recipes: dict[Hashable, RecipeSpace] = field(default_factory=dict)
    _maps: dict[Hashable, LearnedMap] = field(default_factory=dict)

    def __call__(self, problem: Problem, fitted: Ints, metric: Metric) -> Space:
        digest = hashlib.sha256(problem.rows[fitted].tobytes()).digest()
        key = (digest, tuple(problem.prepared.columns), metric.distance.name == "gower")
        plain = _remembered(
            self._recipes, _KEPT_RECIPES, key, lambda: fit_recipe_space(problem, fitted, metric)
        )
        if (style := metric.learn) is None:
            return plain
        learned = _remembered(
            self._maps, _KEPT_MAPS, (key, style), lambda: self._learn(problem, fitted, plain, style)
        )
        return LearnedSpace(plain.recipe, plain.prepared, learned)

    def _learn(self, problem: Problem, fitted: Ints, plain: RecipeSpace, style: str) -> LearnedMap:
        recipe, positions = plain.recipe, np.unique(fitted)  # a bootstrap repeats rows
        if len(positions) > (most := min(_MOST_ROWS, _MOST_CELLS // recipe.width + 1000)):
            rng = np.random.default_rng([self.seed, 3])
            positions = np.sort(rng.choice(positions, most, replace=False))
        units = problem.partition.unit_of_row[positions]
        return learn_map(
            plain.coordinates(problem.rows[positions]),
            problem.voters.outcomes[positions].reshape(-1),
            recipe.sources,
            recipe.kinds,
            style,
            units=units if len(np.unique(units)) < len(units) else None,
            seed=self.seed,
        )


def _remembered(
    kept: dict[Hashable, Kept], limit: int, key: Hashable, make: Callable[[], Kept]
) -> Kept:
    """Threads may race here, which at worst makes the same value twice."""
    if (value := kept.get(key)) is None:
        value = make()
        if len(kept) >= limit:
            kept.clear()
        kept[key] = value
    return value
