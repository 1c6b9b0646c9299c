"""The stages of training, in order: split the rows, choose a setting, test it, refit."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import polars as pl

from nearwise.learning import SpaceLearner, auto_grid, auto_resampling
from nearwise.model.evaluating import evaluate_held_out, evaluate_table
from nearwise.model.options import TrainOptions
from nearwise.model.predictor import Predictor
from nearwise.runtime import progress
from nearwise.scoring import Evaluation
from nearwise.tables import ReadingRules, read_as, schema_of
from nearwise.tuning import (
    DEFAULT_CV,
    Dataset,
    Executor,
    Resamples,
    Setting,
    Tuning,
    draw_resamples,
    hold_out,
)

_CALIBRATION_ROWS = 4000  # more would only make the model file larger


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """The training rows, and the test: rows held out of the same table, or another table."""

    whole: Dataset
    training: Dataset
    held_out: Dataset | None = None
    table: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    """The setting to use and, unless it was given, how it was found."""

    setting: Setting
    resamples: Resamples | None = None
    tuning: Tuning | None = None


def split_rows(data: Dataset, options: TrainOptions, rules: ReadingRules) -> TrainTestSplit:
    if not isinstance(options.test, Real | None):  # read now, so that a wrong path fails early
        optional = [] if data.id is None else [data.id]
        schema = data.plan.schema | schema_of(data.frame, [data.outcome.target.column, *optional])
        table = read_as(options.test, schema, options.reading, optional, rules=rules)
        return TrainTestSplit(data, data, table=table)
    training, held_out = hold_out(data.partition, options.test, options.seed)
    if not len(held_out):
        return TrainTestSplit(data, data)
    return TrainTestSplit(data, data.take(training), data.take(held_out))


def select_setting(
    training: Dataset, options: TrainOptions, score: str, executor: Executor
) -> Selection:
    if options.resampling is None:
        return Selection(options.grid.only_setting(len(training)))
    rng = np.random.default_rng([options.seed, 1])  # a stream apart from the test split's
    scheme, grid = options.resampling, options.grid
    if options.auto and scheme is DEFAULT_CV:
        scheme = auto_resampling(len(training))
    resamples = draw_resamples(scheme, training.partition, training.actual, rng)
    if options.tune_rows is not None:
        resamples = resamples.thinned(options.tune_rows, rng)
    if options.auto:
        grid = auto_grid(grid, options.changed(), training, resamples.fewest_fitted, score)
    learner = SpaceLearner(training, options.seed)
    tuning = training.tune(resamples, grid, score, options.select, learner, executor)
    return Selection(tuning.setting, resamples, tuning)


def score_and_refit(
    split: TrainTestSplit, options: TrainOptions, selection: Selection, rules: ReadingRules
) -> tuple[Predictor, Evaluation | None]:
    def fitted_on(data: Dataset) -> Predictor:
        space = SpaceLearner(data, options.seed)(np.arange(len(data)), selection.setting.metric)
        predictor = Predictor.fit(data, space, selection.setting)
        if selection.tuning is None:
            return predictor
        held_out = selection.tuning.out_of_fold()
        some = np.random.default_rng(1).permutation(len(held_out.rows))[:_CALIBRATION_ROWS]
        actual, smooth = split.training.actual[held_out.rows], options.smooths(selection.setting)
        return predictor.calibrated(actual[some], held_out.means[0, some], smooth)

    holdout = None
    with progress.task("Testing and fitting"):
        if split.held_out is not None:
            holdout = evaluate_held_out(fitted_on(split.training), split.held_out)
        predictor = fitted_on(split.whole)
    predictor = replace(predictor, reading_rules=rules.only(predictor.rows.columns))
    if split.table is not None:
        holdout = evaluate_table(predictor, split.table)
    return predictor, holdout
