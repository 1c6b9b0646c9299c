"""`train`: from a table to a model."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from nearwise.checks import audit_problem, check_rows_and_scores, ranked
from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.features import Recipe
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.learning import SpaceLearner, using_free_text, with_learning
from nearwise.model import cautions
from nearwise.model.record import Record
from nearwise.model.reproducing import as_call, as_command, location
from nearwise.model.stages import Choice, Search, Sides, choose_setting, score_and_refit, split_rows
from nearwise.model.trained import Model
from nearwise.scoring import Evaluation
from nearwise.tables import ReadOptions, TableLike, table_and_rules
from nearwise.tuning import (
    SELECTIONS,
    TEN_FOLDS,
    Executor,
    Grid,
    choose_score,
    fit_recipe_space,
    pose_problem,
    run_here,
)
from nearwise.voting import Balance


def train(
    data: TableLike,
    target: str,
    *,
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    recipe: Recipe | None = None,
    k: int | Iterable[int] | None = None,
    distance: str | Iterable[str] | None = None,
    p: float | None = None,
    weights: str | Iterable[str] | None = None,
    learn: str | Iterable[str] | None = None,
    smooth: bool | None = None,
    balance: Balance | None = None,
    select: str = "best",
    score: str | None = None,
    resampling: Any = TEN_FOLDS,
    tune_rows: int | None = None,
    test: float | TableLike = 0.2,
    task: str | None = None,
    positive: Any = None,
    audit: bool = True,
    auto: bool = False,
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
        distance: One or several of "euclidean" (the default), "manhattan", "chebyshev",
            "minkowski" (with `p`), "cosine" and "gower".
        weights: One or several of "uniform" (the default), "distance", "triangular",
            "epanechnikov", "gaussian" and "optimal".
        learn: How the distance is learned from the target, inside each resample. One or several
            of "none" (the default), "weights", "curves", "score" and "full".
        smooth: Whether shares of the vote are calibrated into probabilities, never 0 or 1.
            By default they are under the last four weights.
        balance: Class weights, row weights and the decision threshold.
        select: "best", or "one-se" for the largest k within a standard error of the best.
        score: What tuning optimises. By default "kappa", or "rmse" for a number.
        resampling: CV, Bootstrap, LeaveOneOut, a scikit-learn splitter, a list of
            (fit_rows, held_out_rows) that number the training rows, or None for one setting.
        tune_rows: Score only about this many of the held-out rows, which saves time on a large
            table. Every resample still fits on all its rows.
        test: A share to hold out, a table that never joins the model, or 0.
        task: "classification" or "regression", where the target's values would mislead.
        positive: The class that sensitivity and the curves are about.
        audit: Whether to check for leaks.
        auto: Use free text, and choose by resampling whichever of learn, distance, weights, k
            and the threshold are not given.
        seed: Decides the split and the resamples.
        reading: Overrides for how files are read.
        executor: Runs the resamples; `nearwise.cluster.train` passes its own.
    """
    arguments = _changed_arguments(locals())
    _check_types(recipe=(recipe, Recipe), balance=(balance, Balance))
    seed, balance = check_count("seed", seed, least=0), balance or Balance()
    options = {"distance": distance, "weights": weights, "learn": learn}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    named = {"distance": "euclidean", "weights": "uniform", "learn": "none"} | given
    grid = Grid.of(k, named["distance"], named["weights"], balance.thresholds, p)
    grid = with_learning(grid, named["learn"])
    check_choice("select", select, SELECTIONS)
    frame, habits = table_and_rules(data, reading, target)
    problem = pose_problem(
        frame,
        target,
        id=id,
        group=group,
        time=time,
        recipe=recipe,
        balance=balance,
        task=task,
        positive=positive,
        adapt_recipe=using_free_text if auto else None,
    )
    score = choose_score(score, problem.outcome)
    fit_space = SpaceLearner(seed) if auto or learn is not None else fit_recipe_space
    search = Search(
        grid,
        resampling,
        score,
        select,
        smooth,
        seed,
        executor,
        fit_space,
        auto,
        tuple(given),
        tune_rows,
    )
    sides = split_rows(problem, test, seed, reading, habits)
    choice = choose_setting(sides.training, search)
    predictor, holdout = score_and_refit(sides, search, choice)
    audited = audit_problem(sides.training, choice.setting, score, seed) if audit else None
    return Model(
        predictor,
        pl.DataFrame({"k": [choice.setting.k]}) if choice.tuning is None else choice.tuning.table(),
        holdout,
        ranked(
            [*_findings(sides, search, choice, holdout), *(audited.findings if audited else ())]
        ),
        audited,
        _record(arguments, sides, search, choice, holdout),
    )


def _findings(
    sides: Sides, search: Search, choice: Choice, holdout: Evaluation | None
) -> Iterator[Finding]:
    yield from holdout.findings if holdout else ()
    yield from check_rows_and_scores(sides.whole, holdout, choice.tuning)
    yield from cautions.about_rows(sides.whole)
    yield from cautions.about_classes(sides.training, holdout, choice.resamples)
    if choice.tuning is not None and choice.resamples is not None:
        yield from cautions.about_tuning(choice.tuning, search.grid, choice.resamples.fewest_fitted)
    yield from sides.whole.plan.findings


def _record(
    arguments: dict[str, Any],
    sides: Sides,
    search: Search,
    choice: Choice,
    holdout: Evaluation | None,
) -> Record:
    problem, tuning = sides.whole, choice.tuning
    return Record(
        source=location(arguments["data"]),
        call=as_call(arguments),
        command=as_command(arguments),
        recipe=problem.plan.recipe,
        roles=dict(problem.plan.roles),
        group=problem.group,
        time=problem.time,
        seed=search.seed,
        table_rows=len(problem.frame),
        training_rows=len(sides.training),
        test_rows=holdout.n if holdout else 0,
        fitted_rows=len(problem),
        refitted=sides.held_out is not None,
        score=search.score,
        select=search.select,
        resampling=None if choice.resamples is None else choice.resamples.description,
        pooled=tuning is not None and tuning.pooled,
        chosen=None if tuning is None else tuning.chosen,
        auto=search.auto,
    )


def _changed_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Those that differ from their defaults, and can change the result."""
    same_as_none = (Recipe(), Balance(), ReadOptions())
    defaults = {name: each.default for name, each in inspect.signature(train).parameters.items()}
    if given["auto"] and given["resampling"] is not TEN_FOLDS:
        defaults["resampling"] = None  # auto picks its own folds, so even ten are a choice
    return {
        name: given[name]
        for name, default in defaults.items()
        if name != "executor"
        and not any(
            type(given[name]) is type(same) and given[name] == same
            for same in (default, *same_as_none)
        )
    }


def _check_types(**options: tuple[Any, type]) -> None:
    for name, (value, expected) in options.items():
        if not isinstance(value, expected | None):
            raise NearwiseError(f"{name} must be nw.{expected.__name__}(...), not {quoted(value)}.")
