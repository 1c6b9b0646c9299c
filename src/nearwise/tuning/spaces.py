"""The coordinates that a resample learns from its fitted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from nearwise.arrays import Floats, Ints, State
from nearwise.features import FittedRecipe, Prepared
from nearwise.search import Distance, Index
from nearwise.tuning.grid import Metric
from nearwise.tuning.problem import Problem


class Space(Protocol):
    @property
    def recipe(self) -> FittedRecipe: ...

    def coordinates(self, rows: Ints) -> Floats:
        """Of these rows of the whole table."""


# Given a problem and the positions in it of the rows to learn from.
FitSpace = Callable[[Problem, Ints, Metric], Space]


@dataclass(frozen=True, eq=False)
class RecipeSpace:
    recipe: FittedRecipe
    prepared: Prepared

    def coordinates(self, rows: Ints) -> Floats:
        return self.recipe.apply(self.prepared, rows)


def fit_recipe_space(problem: Problem, fitted: Ints, metric: Metric) -> RecipeSpace:
    recipe = problem.prepared.fit(problem.rows[fitted], metric.distance.encoding)
    return RecipeSpace(recipe, problem.prepared)


def index_for(
    coordinates: Floats, recipe: FittedRecipe, distance: Distance, layout: State | None = None
) -> Index:
    categorical = recipe.categorical if distance.name == "gower" else None
    return Index(coordinates, str(distance), categorical=categorical, layout=layout)
