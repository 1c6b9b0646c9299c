"""`train`: split, tune, test, refit."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.features import Recipe
from nearwise.formatting import quoted
from nearwise.model import cautions
from nearwise.model.evaluating import evaluate_held_out, evaluate_table
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.model.trained import Model
from nearwise.runtime import progress
from nearwise.scoring import Evaluation
from nearwise.tables import ReadOptions, TableLike, as_table, read_as, schema_of
from nearwise.tuning import (
    CV,
    SELECTIONS,
    Executor,
    FitSpace,
    Grid,
    Problem,
    Setting,
    Space,
    choose_score,
    draw_resamples,
    fit_recipe_space,
    hold_out,
    pose_problem,
    run_here,
    tune,
)
from nearwise.voting import Balance

_TEN_FOLDS = CV(folds=10)


def train(
    data: TableLike,
    target: str,
    *,
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    recipe: Recipe | None = None,
    k: int | Iterable[int] | None = None,
    distance: str | Iterable[str] = "euclidean",
    p: float | None = None,
    weights: str | Iterable[str] = "uniform",
    balance: Balance | None = None,
    select: str = "best",
    score: str | None = None,
    resampling: Any = _TEN_FOLDS,
    test: float | TableLike = 0.2,
    task: str | None = None,
    positive: Any = None,
    audit: bool = True,
    seed: int = 0,
    reading: ReadOptions | None = None,
    executor: Executor = run_here,
) -> Model:
    """Hold out test rows, tune k on the rest, score the winner once, and refit on all.

    Args:
        data: A path or URL; a polars, pandas or Arrow table; a dict of columns; or row dicts.
        target: The column to predict, or "log(column)" to average on the log scale.
        id: A column that names each row. A row never votes for a query with its own id.
        group: A column whose groups stay on one side of every split.
        time: A column by which every split fits on earlier rows and scores later ones.
        recipe: How columns become coordinates.
        k: One value or several. By default, a range that widens while larger values win.
        distance: One or several of "euclidean", "manhattan", "chebyshev", "minkowski" (with
            `p`), "cosine" and "gower".
        weights: One or several of "uniform", "distance", "triangular", "epanechnikov",
            "gaussian" and "optimal".
        balance: Class weights, row weights and the decision threshold.
        select: "best", or "one-se" for the largest k within a standard error of the best.
        score: What tuning optimises. By default "kappa", or "rmse" for a number.
        resampling: CV, Bootstrap, LeaveOneOut, a scikit-learn splitter, a list of
            (fit_rows, held_out_rows) that number the training rows, or None for one setting.
        test: A share to hold out, a table that never joins the model, or 0.
        task: "classification" or "regression", where the target's values would mislead.
        positive: The class that sensitivity and the curves are about.
        audit: Whether to check for leaks.
        seed: Decides the split and the resamples.
        reading: Overrides for how files are read.
        executor: Runs the resamples; `nearwise.cluster.train` passes its own.
    """
    _check_types(recipe=(recipe, Recipe), balance=(balance, Balance))
    seed, balance = check_count("seed", seed, least=0), balance or Balance()
    grid = Grid.of(k, distance, weights, balance.thresholds, p)
    check_choice("select", select, SELECTIONS)
    problem = pose_problem(
        as_table(data, reading),
        target,
        id=id,
        group=group,
        time=time,
        recipe=recipe,
        balance=balance,
        task=task,
        positive=positive,
    )
    score = choose_score(score, problem.outcome)
    sides = _split(problem, test, seed, reading)

    fit_space: FitSpace = fit_recipe_space
    training, resamples, tuning = sides.training, None, None
    if resampling is None:
        setting = grid.only_setting(len(training))
    else:
        rng = np.random.default_rng([seed, 1])  # a stream apart from the test split's
        resamples = draw_resamples(resampling, training.partition, training.actual, rng)
        tuning = tune(
            training, resamples, grid, score, select, fit_space=fit_space, executor=executor
        )
        setting = tuning.setting
    predictor, holdout = _test_and_refit(problem, sides, setting, fit_space)

    findings = [*(holdout.findings if holdout else ()), *cautions.about_rows(problem)]
    findings += cautions.about_classes(training, holdout, resamples)
    if tuning is not None and resamples is not None:
        findings += cautions.about_tuning(tuning, grid, resamples.fewest_fitted)
    record = Record(
        source=Path(data).name if isinstance(data, str | os.PathLike) else None,
        recipe=problem.plan.recipe,
        roles=dict(problem.plan.roles),
        group=problem.group,
        time=problem.time,
        seed=seed,
        table_rows=len(problem.frame),
        training_rows=len(training),
        test_rows=holdout.n if holdout else 0,
        fitted_rows=len(problem),
        refitted=sides.held_out is not None,
        score=score,
        select=select,
        resampling=None if resamples is None else resamples.description,
        pooled=tuning is not None and tuning.pooled,
        chosen=None if tuning is None else tuning.chosen,
    )
    table = pl.DataFrame({"k": [setting.k]}) if tuning is None else tuning.table()
    return Model(predictor, table, holdout, [*findings, *problem.plan.findings], record)


@dataclass(frozen=True, eq=False)
class _Sides:
    """The training rows, and the test: rows held out of the same table, or another table."""

    training: Problem
    held_out: Problem | None = None
    table: pl.DataFrame | None = None


def _split(problem: Problem, test: Any, seed: int, reading: ReadOptions | None) -> _Sides:
    if not isinstance(test, Real | None):  # read now, so that a wrong path fails before tuning
        optional = [] if problem.id is None else [problem.id]
        names = [problem.outcome.target.column, *optional]
        schema = problem.plan.schema | schema_of(problem.frame, names)
        return _Sides(problem, table=read_as(test, schema, reading, optional))
    training, held_out = hold_out(problem.partition, test, seed)
    return (
        _Sides(problem.take(training), problem.take(held_out)) if len(held_out) else _Sides(problem)
    )


def _test_and_refit(
    problem: Problem, sides: _Sides, setting: Setting, fit_space: FitSpace
) -> tuple[Predictor, Evaluation | None]:
    def fitted_on(rows: Problem) -> tuple[Predictor, Space]:
        space = fit_space(rows, np.arange(len(rows)), setting.metric)
        return Predictor.fit(rows, space, setting), space

    with progress.task("Testing and fitting"):
        holdout = None
        if sides.held_out is not None:
            holdout = evaluate_held_out(*fitted_on(sides.training), sides.held_out)
        predictor, _ = fitted_on(problem)
    if sides.table is not None:
        holdout = evaluate_table(predictor, sides.table)
    return predictor, holdout


def _check_types(**options: tuple[Any, type]) -> None:
    for name, (value, expected) in options.items():
        if not isinstance(value, expected | None):
            raise NearwiseError(f"{name} must be nw.{expected.__name__}(...), not {quoted(value)}.")
