"""The model's score on any subset of its columns, always on the same rows and folds."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.features import FittedRecipe
from nearwise.runtime.threads import parallel_map
from nearwise.tuning import (
    FitSpace,
    Grid,
    Metric,
    Outcome,
    Problem,
    Resamples,
    Setting,
    fit_recipe_space,
    tune,
)
from nearwise.tuning.loop import scores_of_guessing

Figures = dict[str, float]  # by score name; NaN where undefined

_PROBING_KS = (1, 5, 15)


def yardstick(outcome: Outcome) -> str:
    """The score that findings are judged by: 0 for guessing and 1 for perfection, on any table."""
    return "kappa" if outcome.labels else "r2"


def best_skill(
    problem: Problem, resamples: Resamples, metric: Metric, fit_space: FitSpace = fit_recipe_space
) -> float:
    """The yardstick at the best of a few k, for a question that the model was not tuned for."""
    ks = tuple(k for k in _PROBING_KS if k <= resamples.fewest_fitted)
    score = yardstick(problem.outcome)
    tuning = tune(problem, resamples, Grid(ks, (metric,)), score, fit_space=fit_space)
    return float(np.nan_to_num(tuning.means[score]).max())


class Ablation:
    """Scores of one setting by the columns that it may use, each measured once."""

    def __init__(self, problem: Problem, resamples: Resamples, setting: Setting) -> None:
        self.problem, self.resamples, self.setting = problem, resamples, setting
        self.columns = problem.prepared.columns
        self.yardstick = yardstick(problem.outcome)
        self.guessing = _only(scores_of_guessing(problem, resamples))
        self._known: dict[frozenset[str], Figures] = {frozenset(): self.guessing}
        fits = [resamples[number][0] for number in range(len(resamples))]
        self._folds = dict(
            zip(map(np.ndarray.tobytes, fits), parallel_map(self._fit, fits), strict=True)
        )

    def using(self, columns: Collection[str]) -> Figures:
        if (key := frozenset(columns)) not in self._known:
            k, metric, weights, threshold = self.setting
            grid = Grid((k,), (metric,), (weights,), () if threshold is None else (threshold,))
            problem = self._narrowed(self.problem, columns)
            tuning = tune(problem, self.resamples, grid, self.yardstick, fit_space=self._space)
            self._known[key] = _only(tuning.means)
        return self._known[key]

    def without(self, columns: Collection[str]) -> Figures:
        return self.using(set(self.columns).difference(columns))

    def skill_at(self, other: Problem, columns: Collection[str]) -> float:
        """How well these columns predict another outcome of the same rows."""
        problem = self._narrowed(other, columns)
        return best_skill(problem, self.resamples, self.setting.metric, self._space)

    def _narrowed(self, problem: Problem, columns: Collection[str]) -> Problem:
        return replace(problem, prepared=self.problem.prepared.select(columns))

    def _fit(self, fitted: Ints) -> "_Fold":
        space = fit_recipe_space(self.problem, fitted, self.setting.metric)
        rows = np.sort(self.problem.rows)
        return _Fold(space.recipe, rows, space.coordinates(rows))

    def _space(self, problem: Problem, fitted: Ints, metric: Metric) -> "_Slice":
        """A recipe treats each column apart, so one fit of a fold serves every subset."""
        fold, wanted = self._folds[fitted.tobytes()], problem.prepared.schema
        kept = np.array([source in wanted for source in fold.recipe.sources])
        # Only Gower's distance consults the recipe, for which coordinates are categories.
        gower = metric.distance.name == "gower"
        recipe = fit_recipe_space(problem, fitted, metric).recipe if gower else fold.recipe
        return _Slice(recipe, fold, kept)


@dataclass(frozen=True, eq=False)
class _Fold:
    recipe: FittedRecipe
    rows: Ints  # ascending
    coordinates: Floats


@dataclass(frozen=True, eq=False)
class _Slice:
    recipe: FittedRecipe
    fold: _Fold
    kept: Flags

    def coordinates(self, rows: Ints) -> Floats:
        places = np.searchsorted(self.fold.rows, rows)
        return self.fold.coordinates.take(places, axis=0).compress(self.kept, axis=1)


def _only(scores: dict[str, Floats]) -> Figures:
    return {name: float(values[0]) for name, values in scores.items()}
