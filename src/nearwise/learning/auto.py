"""`auto`: the best model that nearwise can make of a table, around whatever the user has set."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.features import FittedRecipe, Recipe, draft_plan
from nearwise.learning.blend import Blend, estimated_without
from nearwise.learning.blending import BlendSearch
from nearwise.learning.ensemble.fitting import fit_ensemble
from nearwise.learning.members import MemberSpaces
from nearwise.runtime.blas import one_blas_thread
from nearwise.scoring import SCORES
from nearwise.scoring.shares import MOST_DENSE_CLASSES
from nearwise.tuning import (
    CV,
    DEFAULT_CV,
    Dataset,
    ParameterGrid,
    Resamples,
    Tuning,
    draw_resamples,
)
from nearwise.tuning.subsets import narrowed

AUTO_CV = CV(5)
# A model that is only tested, and then fitted again on all rows, makes do with fewer folds.
_TESTED_CV = CV(3)
# The ensemble learns from a sample of a larger table, so its cost stops growing. All rows vote.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 60_000, 6_000_000, 2000
_SCORED_ROWS = 6000  # held-out rows by which the shares and any threshold are chosen
# Every row keeps an estimate for each class, which is also a coordinate.
_MOST_CLASSES, _MOST_ESTIMATES = 256, 30_000_000
_TEXT_DIMENSIONS = 192
_THRESHOLD_COUNT = 7
# For a single space. A learned score wants a far larger k than a projection does.
_KS, _WEIGHTS = (1, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 115, 160, 230), ("gaussian", "distance")


def auto_recipe(frame: pl.DataFrame, recipe: Recipe, reserved: Collection[str]) -> Recipe:
    """The recipe, also using the free text that it would leave out, and the calendar of dates."""
    if not any(dtype == pl.String or dtype.is_temporal() for dtype in frame.dtypes):
        return recipe
    plan, changes = draft_plan(frame, recipe, reserved), dict[str, Any]()
    if dates := [column for column, role in plan.roles.items() if role == "date"]:
        changes["calendar"] = [*recipe.calendar, *dates]
    if plan.free_text:
        is_chosen = recipe.text or recipe.text_dimensions != Recipe().text_dimensions
        changes["text_dimensions"] = recipe.text_dimensions if is_chosen else _TEXT_DIMENSIONS
        changes["text"] = [*recipe.text, *plan.free_text]
    return Recipe.from_state(recipe.to_state() | changes)


def can_blend(grid: ParameterGrid, given: Collection[str], data: Dataset) -> bool:
    """Otherwise the user has set what only a single space has, or the classes are too many."""
    recipe, usual = data.plan.recipe, Recipe()
    own_encoding = (recipe.scale, recipe.dummies) != (usual.scale, usual.dummies)
    one_norm = len(grid.metrics) == 1 and grid.metrics[0].distance.power is not None
    few_classes = len(data.outcome.labels) <= min(
        _MOST_CLASSES, max(10, _MOST_ESTIMATES / len(data))
    )
    return one_norm and few_classes and not own_encoding and not {"learn", "select"} & {*given}


def single_space_grid(
    grid: ParameterGrid, given: Collection[str], data: Dataset, fitted_rows: int, score: str
) -> ParameterGrid:
    """`grid`, widened in all that was not `given`, for a model that cannot be a blend."""
    metrics = grid.metrics
    if "learn" not in given and len(data.outcome.labels) <= MOST_DENSE_CLASSES:
        metrics += tuple(m._replace(learn="full") for m in metrics if m.distance.power is not None)
    return replace(
        grid,
        ks=grid.ks or tuple(k for k in _KS if k <= max(1, fitted_rows // 2)),
        metrics=metrics,
        weights=grid.weights if "weights" in given else _WEIGHTS,
        thresholds=grid.thresholds or _thresholds(data, score),
    )


def _thresholds(data: Dataset, score: str) -> tuple[float, ...]:
    """From a half to the positive class's share of the rows, between which the best one lies."""
    if len(data.outcome.labels) != 2 or not SCORES[score].tunes_threshold:
        return ()
    share = float(np.average(data.actual == data.outcome.positive, 0, data.voters.weights))
    if 0.4 <= share <= 0.6 or data.balance.classes is not None or data.balance.costs:
        return ()
    rarer = np.linspace(0.5**0.5, max(min(share, 1 - share), 0.01) ** 0.5, _THRESHOLD_COUNT) ** 2
    return tuple(np.unique(np.round(rarer if share < 0.5 else 1 - rarer, 2)).tolist())


@dataclass(frozen=True, eq=False)
class LearnedBlend:
    """A blend, with the sample of the rows that its spaces were learned from."""

    recipe: FittedRecipe
    spaces: MemberSpaces
    blend: Blend
    is_final: bool = True  # it would gain nothing from more rows but more voters

    def with_voters(self, data: Dataset) -> tuple[Blend, Ints]:
        """Indexed, with all the rows of `data`, the sample's among them; and their folds."""
        assert self.blend.adjustment is not None
        fitted, coordinates = self.spaces.fitted, self.recipe.apply(data.prepared, data.rows)
        known = np.searchsorted(data.rows, self.spaces.data.rows)
        # A row outside the sample joins the fold of its unit, whose models have seen none of that.
        units = data.partition.unit_of_row
        fold_of_unit = np.arange(data.partition.n_units) % (fitted.folds.max() + 1)
        fold_of_unit[units[known]] = fitted.folds
        folds = fold_of_unit[units]
        folds[known] = -1
        estimates = estimated_without(fitted.ensemble, coordinates, folds)
        folds[known], estimates[known] = fitted.folds, fitted.estimates
        adjustment = replace(self.blend.adjustment, estimates=estimates)
        if not data.outcome.labels:
            adjustment = adjustment.within_reach_of(data.voters.outcomes)
        return replace(self.blend, adjustment=adjustment).indexed(coordinates, None), folds

    def refitted(self, data: Dataset) -> "LearnedBlend":
        """The same learners, members and shares of the vote, learned again from more rows."""
        if self.is_final:
            return self
        earlier, blend = self.spaces, self.blend
        assert blend.adjustment is not None
        rng = np.random.default_rng([earlier.seed, 4])
        recipe, sample, _ = _recipe_and_sample(data, rng)
        # The learners' shares are learned again too, unless they came from looking forward in time.
        shares = earlier.fitted.shares
        settled = {"among": shares, "shares": None if data.partition.times is None else shares}
        with one_blas_thread():
            spaces = _fit_spaces(
                recipe, sample, _folds(AUTO_CV, sample, rng), earlier.seed, **settled
            )
            components = {member.learn: member.components for member in blend.members}
            return LearnedBlend(
                recipe, spaces, spaces.blend(components, blend.distance, blend.adjustment.strength)
            )


def fit_auto(
    data: Dataset,
    grid: ParameterGrid,
    score: str,
    *,
    resampling: Any,
    scored_rows: int | None,
    is_final: bool,
    seed: int,
) -> tuple[LearnedBlend, Resamples, Tuning]:
    """Fit the ensemble, and choose the blend by resamples of the sample that it learned from.

    An empty `ks` or `weights` in `grid` is left open. Unless it `is_final`, it will be refitted.
    """
    rng = np.random.default_rng([seed, 1])  # a stream apart from the test split's
    recipe, sample, positions = _recipe_and_sample(data, rng)
    # A sample is as large as it will get, but under `time` it lacks the latest rows.
    is_final = is_final or (len(sample) < len(data) and data.partition.times is None)
    folds = resamples = _folds(AUTO_CV if is_final else _TESTED_CV, sample, rng)
    if resampling is not DEFAULT_CV or data.partition.times is not None:
        scheme = AUTO_CV if resampling is DEFAULT_CV else resampling
        drawn = draw_resamples(scheme, data.partition, data.actual, rng, max(grid.ks, default=1))
        resamples = narrowed(drawn, positions)
    grid.k_ranges(resamples.fewest_fitted, resamples.most_held_out)  # refuses too large a k
    grid = replace(grid, thresholds=grid.thresholds or _thresholds(sample, score))
    pairs = None if resamples is folds else [resamples[n] for n in range(len(resamples))]
    scored = resamples.thinned(scored_rows or _SCORED_ROWS, rng)
    is_scored = np.zeros(len(sample), np.bool_)
    is_scored[np.concatenate(scored.held_out)] = True
    with one_blas_thread():
        spaces = _fit_spaces(recipe, sample, folds, seed, resamples=pairs)
        estimates = spaces.fitted.held_out_estimates[is_scored[np.concatenate(resamples.held_out)]]
        by_resample = zip(spaces.fitted.importance_by_resample, resamples.held_out, strict=True)
        importance = [each for each, held_out in by_resample if is_scored[held_out].any()]
        is_sample = len(sample) < len(data)
        search = BlendSearch(spaces, scored, pairs is None, estimates, importance, grid, is_sample)
        blend, tuning = search.run(score)
    return LearnedBlend(recipe, spaces, blend, is_final), scored, tuning


def _recipe_and_sample(
    data: Dataset, rng: np.random.Generator
) -> tuple[FittedRecipe, Dataset, Ints]:
    recipe = data.prepared.unabridged().fit(data.rows, "mixed")
    positions = np.sort(rng.permutation(len(data))[: _most_rows(recipe)])
    return recipe, data.take(positions), positions


def _folds(scheme: CV, sample: Dataset, rng: np.random.Generator) -> Resamples:
    """The ensemble's own. Every fold's model should know the latest rows, so they ignore time.

    Under `time` they only place the voters, and whatever is scored comes from other resamples.
    """
    return draw_resamples(
        scheme, replace(sample.partition, times=None, fallback=None), sample.actual, rng
    )


def _fit_spaces(
    recipe: FittedRecipe, sample: Dataset, folds: Resamples, seed: int, **options: Any
) -> MemberSpaces:
    fold_of_row = np.empty(len(sample), np.int64)
    for number, rows in enumerate(folds.held_out):
        fold_of_row[rows] = number
    coordinates = recipe.apply(sample.prepared, sample.rows)
    fitted = fit_ensemble(coordinates, recipe.kinds, sample.voters, fold_of_row, seed, **options)
    sources = [recipe.sources[at] for at in fitted.ensemble.encoder.inputs]
    return MemberSpaces(sample, fitted, sources, seed)


def _most_rows(recipe: FittedRecipe) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // recipe.width, _FEWEST_ROWS))
