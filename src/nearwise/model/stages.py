"""The stages of training, in order: split the rows, choose a setting, test it, refit."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError, check_count
from nearwise.learning import auto_grid, auto_resampling
from nearwise.model.evaluating import evaluate_held_out, evaluate_table
from nearwise.model.predictor import Predictor
from nearwise.runtime import progress
from nearwise.scoring import Evaluation
from nearwise.tables import ReadingRules, ReadOptions, read_as, schema_of
from nearwise.tuning import (
    TEN_FOLDS,
    Executor,
    FitSpace,
    Grid,
    Problem,
    Resamples,
    Setting,
    Space,
    Tuning,
    draw_resamples,
    fit_recipe_space,
    hold_out,
    tune,
)


@dataclass(frozen=True, eq=False)
class Sides:
    """The training rows, and the test: rows held out of the same table, or another table."""

    whole: Problem
    training: Problem
    habits: ReadingRules
    held_out: Problem | None = None
    table: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Search:
    """How a setting is to be chosen."""

    grid: Grid
    resampling: Any
    score: str
    select: str
    smooth: bool | None
    seed: int
    executor: Executor
    fit_space: FitSpace = fit_recipe_space
    auto: bool = False
    fixed: tuple[str, ...] = ()  # the options that were given, which `auto` leaves alone
    tune_rows: int | None = None

    def __post_init__(self) -> None:
        if self.auto and self.resampling is None:
            raise NearwiseError(
                "auto (--auto) chooses by resampling. Allow resampling, or leave auto out and "
                "give learn (--learn) with a single k."
            )
        if self.smooth and (self.resampling is None or self.grid.thresholds):
            raise NearwiseError(
                "smooth (--smooth) is learned by resampling, and a threshold applies to the plain "
                "share of the vote. Use it with resampling and without a threshold."
            )

    def smooths(self, setting: Setting) -> bool:
        if self.smooth is not None:
            return self.smooth
        if self.auto:
            return not self.grid.thresholds
        return setting.weights not in ("uniform", "distance") and setting.threshold is None


@dataclass(frozen=True, eq=False)
class Choice:
    """The setting to use and, unless it was given, how it was found."""

    setting: Setting
    resamples: Resamples | None = None
    tuning: Tuning | None = None


def split_rows(
    problem: Problem, test: Any, seed: int, reading: ReadOptions | None, habits: ReadingRules
) -> Sides:
    if not isinstance(test, Real | None):  # read now, so that a wrong path fails before tuning
        optional = [] if problem.id is None else [problem.id]
        names = [problem.outcome.target.column, *optional]
        schema = problem.plan.schema | schema_of(problem.frame, names)
        return Sides(
            problem, problem, habits, table=read_as(test, schema, reading, optional, habits=habits)
        )
    training, held_out = hold_out(problem.partition, test, seed)
    if not len(held_out):
        return Sides(problem, problem, habits)
    return Sides(problem, problem.take(training), habits, problem.take(held_out))


def choose_setting(training: Problem, search: Search) -> Choice:
    if search.resampling is None:
        return Choice(search.grid.only_setting(len(training)))
    rng = np.random.default_rng([search.seed, 1])  # a stream apart from the test split's
    scheme, grid = search.resampling, search.grid
    if search.auto and scheme is TEN_FOLDS:
        scheme = auto_resampling(len(training))
    resamples = draw_resamples(scheme, training.partition, training.actual, rng)
    if search.tune_rows is not None:
        resamples = resamples.thinned(check_count("tune_rows", search.tune_rows, least=20), rng)
    if search.auto:
        grid = auto_grid(grid, search.fixed, training, resamples.fewest_fitted, search.score)
    tuning = tune(
        training,
        resamples,
        grid,
        search.score,
        search.select,
        fit_space=search.fit_space,
        executor=search.executor,
    )
    return Choice(tuning.setting, resamples, tuning)


def score_and_refit(
    sides: Sides, search: Search, choice: Choice
) -> tuple[Predictor, Evaluation | None]:
    def fitted_on(rows: Problem) -> tuple[Predictor, Space]:
        space = search.fit_space(rows, np.arange(len(rows)), choice.setting.metric)
        predictor = Predictor.fit(rows, space, choice.setting)
        if choice.tuning is None:
            return predictor, space
        positions, means, _ = choice.tuning.sample
        smooth = search.smooths(choice.setting)
        return predictor.calibrated(sides.training.actual[positions], means[0], smooth), space

    holdout = None
    with progress.task("Testing and fitting"):
        if sides.held_out is not None:
            holdout = evaluate_held_out(*fitted_on(sides.training), sides.held_out)
        predictor, _ = fitted_on(sides.whole)
    predictor = replace(predictor, habits=sides.habits.only(predictor.rows.columns))
    if sides.table is not None:
        holdout = evaluate_table(predictor, sides.table)
    return predictor, holdout
