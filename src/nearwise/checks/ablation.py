"""The model's score on any subset of its columns, always on the same rows and folds."""

import functools
from collections.abc import Collection

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import parallel_map
from nearwise.tuning import (
    ArraySpace,
    Dataset,
    FitSpace,
    Metric,
    Outcome,
    ParameterGrid,
    RecipeSpace,
    Resamples,
    Setting,
)
from nearwise.tuning.guessing import scores_of_guessing

Figures = dict[str, float]  # by score name; NaN where undefined

_PROBING_KS = (1, 5, 15)


def skill_score(outcome: Outcome) -> str:
    """The score that findings are judged by: 0 for guessing and 1 for perfection, on any table."""
    return "kappa" if outcome.labels else "r2"


def best_skill(data: Dataset, resamples: Resamples, metric: Metric, fit_space: FitSpace) -> float:
    """The skill at the best of a few k, for a question that the model was not tuned for."""
    ks = tuple(k for k in _PROBING_KS if k <= resamples.fewest_fitted)
    score = skill_score(data.outcome)
    tuning = data.tune(resamples, ParameterGrid(ks, (metric,)), score, fit_space=fit_space)
    return float(np.nan_to_num(tuning.means[score]).max())


class Ablation:
    """Scores of one setting by the columns that it may use, each measured once."""

    def __init__(self, data: Dataset, resamples: Resamples, setting: Setting) -> None:
        self.data, self.resamples, self.setting = data, resamples, setting
        self.columns = data.prepared.columns
        self.skill_score = skill_score(data.outcome)
        self.guessing = _only(scores_of_guessing(data, resamples))
        self._known: dict[frozenset[str], Figures] = {frozenset(): self.guessing}
        fits = [resamples[number][0] for number in range(len(resamples))]
        encoded = parallel_map(self._encode, fits)
        self._folds = dict(zip(map(np.ndarray.tobytes, fits), encoded, strict=True))

    def using(self, columns: Collection[str]) -> Figures:
        if (key := frozenset(columns)) not in self._known:
            grid, space = ParameterGrid.of_setting(self.setting), self._space_of(key)
            tuning = self.data.tune(self.resamples, grid, self.skill_score, fit_space=space)
            self._known[key] = _only(tuning.means)
        return self._known[key]

    def without(self, columns: Collection[str]) -> Figures:
        return self.using(set(self.columns).difference(columns))

    def skill_at(self, other: Dataset, columns: Collection[str]) -> float:
        """How well these columns predict another outcome of the same rows."""
        return best_skill(other, self.resamples, self.setting.metric, self._space_of(columns))

    def _encode(self, fitted: Ints) -> tuple[RecipeSpace, Floats]:
        space = self.data.fit_recipe(fitted, self.setting.metric)
        return space, space.coordinates(np.arange(len(self.data)))

    def _space_of(self, columns: Collection[str]) -> FitSpace:
        return functools.partial(self._narrowed, frozenset(columns))

    def _narrowed(self, columns: frozenset[str], fitted: Ints, metric: Metric) -> ArraySpace:
        """A recipe treats each column apart, so one fit of a fold serves every subset."""
        space, coordinates = self._folds[fitted.tobytes()]
        kept = np.array([source in columns for source in space.recipe.sources])
        categorical = None if space.categorical is None else space.categorical[kept]
        return ArraySpace(coordinates.compress(kept, axis=1), categorical)


def _only(scores: dict[str, Floats]) -> Figures:
    return {name: float(values[0]) for name, values in scores.items()}
