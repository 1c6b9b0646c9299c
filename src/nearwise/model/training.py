"""`train`: from a table to a model."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from nearwise.checks import audit_training, check_rows_and_scores, ranked, training_findings
from nearwise.features import Recipe
from nearwise.findings import Finding
from nearwise.learning.auto import auto_recipe
from nearwise.learning.blending import BLEND
from nearwise.model.assessment.assessing import assess, evaluate, plain_rival
from nearwise.model.options import TrainOptions
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.model.reproducing import as_call, as_command
from nearwise.model.scored_rows import out_of_fold_rows
from nearwise.model.stages import (
    Selection,
    TrainTestSplit,
    fit_calibrated,
    select,
    split_rows,
)
from nearwise.model.trained import Model
from nearwise.runtime import progress
from nearwise.scoring import SCORES, Evaluation
from nearwise.scoring.scores.custom import ScoreFunction
from nearwise.tables import (
    NO_RULES,
    ReadingRules,
    ReadOptions,
    TableLike,
    public_name,
    table_and_rules,
)
from nearwise.tuning import (
    CV,
    DEFAULT_CV,
    Bootstrap,
    Dataset,
    Executor,
    LeaveOneOut,
    choose_score,
    run_here,
)
from nearwise.voting import Balance

# A blend keeps every level, and learns how much a gap in years matters.
_ONLY_IF_PLAIN = ("many_levels", "year_as_number")
_QUICK_TUNING_ROWS = 5000


def train(
    data: TableLike,
    target: str,
    *,
    id: str | None = None,
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    where: str | None = None,
    recipe: Recipe | None = None,
    k: int | Iterable[int] | None = None,
    distance: str | Iterable[str] | None = None,
    p: float | None = None,
    weights: str | Iterable[str] | None = None,
    learn: str | Iterable[str] | None = None,
    ties: str = "share",
    smooth: bool | None = None,
    balance: Balance | None = None,
    select: str = "best",
    score: str | ScoreFunction | None = None,
    resampling: Any = DEFAULT_CV,
    tune_rows: int | None = None,
    test: float | TableLike = 0.2,
    task: str | None = None,
    positive: Any = None,
    audit: bool = True,
    auto: bool | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    executor: Executor = run_here,
) -> Model:
    """Train a k-nearest-neighbors model on a table, and test it.

    It sets test rows aside, tunes the model on the rest, scores it once on the test rows, checks
    for leaks, and refits on all rows.

    Parameters
    ----------
    data : table
        A path or URL, a polars, pandas or Arrow table, a dict of columns, or a list of row dicts.
    target : str
        The column to predict. With "log(column)", neighbors are averaged on the log scale.
    id : str, optional
        A column that names each row. A row never votes for a query with its own id.
    group : str or False, optional
        A column whose groups stay on one side of every split. By default a repeated identifier is
        looked for, and False turns that off.
    time : str or False, optional
        A column by which every split fits on earlier rows and scores later ones. By default a date
        along which outcomes cluster is looked for, and False turns that off.
    where : str, optional
        A condition on one row, such as "age >= 18". Only the rows that meet it are used, also of a
        `test` table, and they keep their numbers. New rows are predicted whether or not they do.
    recipe : Recipe, optional
        How columns become coordinates.
    k : int or several, optional
        The number of neighbors. By default, a range is tried that widens while larger values win.
    distance : str or several, optional
        "euclidean" (the default), "manhattan", "chebyshev", "minkowski", "cosine" or "gower".
    p : float, optional
        The power of the "minkowski" distance.
    weights : str or several, optional
        How a neighbor's vote depends on its distance: "uniform" (the default), "distance",
        "triangular", "epanechnikov", "gaussian", "exponential" or "optimal".
    learn : str or several, optional
        How the distance is learned from the target, inside each resample: "none" (the default),
        "weights", "curves", "score" or "full".
    ties : {"share", "all"}, default "share"
        Rows tied with the k-th neighbor share the places that are left in the vote. Under "all",
        which is caret's rule, each of them takes a whole place.
    smooth : bool, optional
        Whether shares of the vote are calibrated, so that no probability is 0 or 1. By default
        they are, unless the weights are "uniform" or "distance".
    balance : Balance, optional
        Class weights, row weights, the cost of each mistake, and the decision threshold.
    select : {"best", "one-se"}, default "best"
        "one-se" takes the largest k whose score is within a standard error of the best.
    score : str or function, optional
        What tuning optimises. By default "kappa" for classes, "cost" where there are costs, and
        "rmse" for a number. A function takes the arrays (actual, predicted) and returns a number,
        as scikit-learn's metrics do. Whether higher or lower is better is found by trying it.
    resampling : CV, Bootstrap, LeaveOneOut, splitter, list or None, default CV(folds=10)
        How settings are compared. A scikit-learn splitter serves too, as does a list of
        (fit_rows, held_out_rows) that number the training rows. None needs a single setting.
    tune_rows : int, optional
        Score only this many of the held-out rows, which saves time on a large table.
    test : float or table, default 0.2
        A share of the rows to hold out, a table that never joins the model, or 0 for no test.
    task : {"classification", "regression"}, optional
        By default it is inferred from the target's values.
    positive : label, optional
        The class that sensitivity and the curves are about. By default it is 1, true or yes, or
        else the rarer class.
    audit : bool, default True
        Whether to check for columns that give the target away.
    auto : bool, optional
        Whether to make the best model that nearwise can: a blend of learned spaces. That is the
        default, unless `k`, `distance`, `weights` or `learn` is given or the resampling is
        leave-one-out, which ask for plain kNN. True still tunes around whatever is given.
    seed : int, default 0
        Decides the test split and the resamples.
    reading : ReadOptions, optional
        Overrides for how files are read.
    executor : callable, optional
        Runs the resamples. `nearwise.cluster.train` passes its own.

    Returns
    -------
    Model
        Print it for a summary of what was done, how good it is, and what to watch.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"height": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=[1, 3, 5])
    >>> model.predict({"height": 50.0})["prediction"].item()
    'large'
    """
    options = TrainOptions(
        id=id,
        group=group,
        time=time,
        where=where,
        recipe=recipe,
        k=k,
        distance=distance,
        p=p,
        weights=weights,
        learn=learn,
        ties=ties,
        smooth=smooth,
        balance=balance,
        select=select,
        score=score,
        resampling=resampling,
        tune_rows=tune_rows,
        test=test,
        task=task,
        positive=positive,
        audit=audit,
        auto=auto,
        seed=seed,
        reading=reading,
    )
    return train_with(data, target, options, executor)


def train_with(
    table: TableLike, target: str, options: TrainOptions, executor: Executor = run_here
) -> Model:
    frame, rules = table_and_rules(table, options.reading, target)
    data = dataset_for(frame, target, options)
    score = choose_score(options.score, data.outcome, data.extra_scores)
    split = split_rows(data, options, rules)
    selection = select(split, options, score, executor)
    with progress.task("Testing and fitting"):
        # One after another, so that two indexes of a large table are never held at once.
        plain = plain_rival(split, selection, options)
        predictor = fit_calibrated(split.training, selection, options)
        at_random = functools.partial(_test_at_random, data, options, score, executor)
        assessment = assess(predictor, plain, split, selection, options, score, at_random)
        if split.is_held_out:
            del predictor
            predictor = fit_calibrated(data, selection, options)
    predictor = replace(predictor, reading_rules=_kept_rules(rules, predictor, options.where))

    holdout, audit = assessment.holdout, None
    findings = [*assessment.findings, *_findings(split, options, selection, holdout)]
    if options.audit:
        usual = choose_score(None, data.outcome) if SCORES[score].is_template else score
        audit = audit_training(_without_costs(split.training), selection.plain, usual, options.seed)
        findings += audit.findings
    tuning = selection.tuning
    record = Record(
        source=public_name(table),
        call=as_call(table, target, options),
        command=as_command(table, target, options),
        recipe=data.plan.recipe,
        roles=dict(data.plan.roles),
        group=data.split_group,
        time=data.split_time,
        seed=options.seed,
        table_rows=len(frame),
        training_rows=len(split.training),
        test_rows=holdout.n if holdout else 0,
        fitted_rows=len(data),
        refitted=split.is_held_out,
        score=score,
        select=options.select,
        resampling=None if selection.resamples is None else selection.resamples.description,
        pooled=tuning is not None and tuning.pooled,
        chosen=None if tuning is None else tuning.chosen,
        auto=options.is_auto,
        coverage=assessment.coverage,
        where=options.where,
    )
    tried = pl.DataFrame({"k": [selection.setting.k]}) if tuning is None else tuning.table()
    out_of_fold = (
        None
        if tuning is None
        else out_of_fold_rows(predictor, selection.tuned_on, tuning.out_of_fold())
    )
    return Model(
        predictor,
        tried,
        holdout,
        assessment.baselines,
        ranked(findings),
        audit,
        record,
        out_of_fold,
    )


def _kept_rules(rules: ReadingRules, predictor: Predictor, where: str | None) -> ReadingRules:
    """For the columns that it reads. A largest value that it may not hold becomes a power of 2."""
    rules = rules.only([*predictor.rows.columns, *predictor.derivation.inputs])
    held = predictor.rows.columns if where is None else []
    rounded = {
        name: replace(notation, largest=2.0 ** min(math.ceil(math.log2(notation.largest)), 1023))
        for name, notation in rules.notations.items()
        if notation.largest and name not in held
    }
    return replace(rules, notations=rules.notations | rounded)


def _without_costs(data: Dataset) -> Dataset:
    """Whether a column gives the target away does not depend on what a mistake costs."""
    if not data.extra_scores:
        return data
    return replace(data, balance=replace(data.balance, costs=None), custom_score=None)


def _test_at_random(
    data: Dataset, options: TrainOptions, score: str, executor: Executor
) -> Evaluation:
    """What the whole run would have shown, had nothing been guessed about the split."""
    if not isinstance(options.resampling, CV | Bootstrap | LeaveOneOut | None):
        options = replace(options, resampling=DEFAULT_CV)  # it numbers the other split's rows
    options = replace(
        options, tune_rows=options.tune_rows or _QUICK_TUNING_ROWS, auto=options.is_auto
    )
    split = split_rows(data.with_random_split(), options, NO_RULES)
    assert split.test is not None
    return evaluate(select(split, options, score, executor).fit(split.training), split.test)


def dataset_for(frame: pl.DataFrame, target: str, options: TrainOptions) -> Dataset:
    data = Dataset.of(
        frame,
        target,
        id=options.id,
        group=options.group,
        time=options.time,
        test=options.test,
        where=options.where,
        recipe=options.recipe,
        balance=options.balance,
        task=options.task,
        positive=options.positive,
        adapt_recipe=auto_recipe if options.is_auto else None,
    )
    return data.scored_by(options.score) if callable(options.score) else data


def _findings(
    split: TrainTestSplit, options: TrainOptions, selection: Selection, holdout: Evaluation | None
) -> Iterator[Finding]:
    tuning, resamples = selection.tuning, selection.resamples
    data = _renumbered(split.whole)
    yield from check_rows_and_scores(data, holdout, tuning)
    yield from training_findings.about_rows(split.whole)
    yield from training_findings.about_classes(selection.tuned_on, holdout, resamples)
    if tuning is not None and resamples is not None:
        yield from training_findings.about_tuning(tuning, options.grid, resamples.fewest_fitted)
    is_blend = selection.setting.metric.learn == BLEND
    yield from (f for f in split.whole.plan.findings if not (is_blend and f.code in _ONLY_IF_PLAIN))


def _renumbered(data: Dataset) -> Dataset:
    """With blanks for the rows that `where` left out, so that a finding names the right row."""
    if data.matched is None:
        return data
    places = pl.repeat(None, int(data.matched[-1]) + 1, dtype=pl.Int64, eager=True)
    places.scatter(data.matched, np.arange(len(data.matched)))
    frame = data.frame.select(pl.all().gather(places))
    return replace(data, frame=frame, rows=data.source_rows, matched=None)
