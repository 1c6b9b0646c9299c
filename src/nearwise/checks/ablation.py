"""The model's score on any subset of its columns, always on the same rows and folds."""

import functools
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.features import Target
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
from nearwise.voting import Balance

ScoreValues = dict[str, float]  # by score name; NaN where undefined

_TRIAL_KS = (1, 5, 15)


def skill_score(outcome: Outcome) -> str:
    """The score that findings are judged by: 0 for guessing and 1 for perfection, on any table."""
    return "kappa" if outcome.labels else "r2"


def best_skill(data: Dataset, resamples: Resamples, metric: Metric, fit_space: FitSpace) -> float:
    """The skill at the best of a few k, for an outcome that the model was not tuned for."""
    ks = tuple(k for k in _TRIAL_KS if k <= resamples.fewest_fitted)
    score = skill_score(data.outcome)
    tuning = data.tune(resamples, ParameterGrid(ks, (metric,)), score, fit_space=fit_space)
    return float(np.nan_to_num(tuning.means[score]).max())


class Ablation:
    """Scores of one setting by the columns that it may use, each measured once."""

    def __init__(self, data: Dataset, resamples: Resamples, setting: Setting) -> None:
        self.data, self.resamples, self.setting = data, resamples, setting
        self.columns = data.prepared.columns
        self.skill_score = skill_score(data.outcome)
        self.guessing = _of_only_setting(scores_of_guessing(data, resamples))
        self._cache: dict[frozenset[str], ScoreValues] = {frozenset(): self.guessing}
        fits = [resamples[number][0] for number in range(len(resamples))]
        encoded = parallel_map(self._encode, fits)
        self._folds = dict(zip(map(np.ndarray.tobytes, fits), encoded, strict=True))

    def using(self, columns: Collection[str]) -> ScoreValues:
        if (key := frozenset(columns)) not in self._cache:
            grid, space = ParameterGrid.of_setting(self.setting), self._space_of(key)
            tuning = self.data.tune(self.resamples, grid, self.skill_score, fit_space=space)
            self._cache[key] = _of_only_setting(tuning.means)
        return self._cache[key]

    def without(self, columns: Collection[str]) -> ScoreValues:
        return self.using(set(self.columns).difference(columns))

    def skill_for(self, other: Dataset, columns: Collection[str]) -> float:
        """How well these columns predict another outcome of the same rows."""
        return best_skill(other, self.resamples, self.setting.metric, self._space_of(columns))

    def neighbor_shares(self, flags: Flags, left_out: Collection[str]) -> tuple[Ints, Floats]:
        """The held-out rows, and how much of each one's nearest neighbor's vote is flagged."""
        if not (columns := set(self.columns).difference(left_out)):
            return np.arange(len(flags)), np.full(len(flags), flags.mean())
        outcome = Outcome(Target(self.data.outcome.target.column, None), (False, True))
        data = replace(self.data, outcome=outcome, actual=flags.astype(np.int64), balance=Balance())
        grid, space = ParameterGrid((1,), (self.setting.metric,)), self._space_of(columns)
        held_out = data.tune(self.resamples, grid, "accuracy", fit_space=space).out_of_fold()
        return held_out.rows, held_out.means[0, :, 1]

    def _encode(self, fitted: Ints) -> tuple[RecipeSpace, Floats]:
        space = self.data.fit_recipe(fitted, self.setting.metric)
        return space, space.coordinates(np.arange(len(self.data)))

    def _space_of(self, columns: Collection[str]) -> FitSpace:
        return functools.partial(self._subset_space, frozenset(columns))

    def _subset_space(self, columns: frozenset[str], fitted: Ints, metric: Metric) -> ArraySpace:
        """A recipe treats each column apart, so one fit of a fold serves every subset."""
        space, coordinates = self._folds[fitted.tobytes()]
        kept = np.array([source in columns for source in space.recipe.sources])
        categorical = None if space.categorical is None else space.categorical[kept]
        return ArraySpace(coordinates.compress(kept, axis=1), categorical)


def _of_only_setting(scores: dict[str, Floats]) -> ScoreValues:
    return {name: float(values[0]) for name, values in scores.items()}
