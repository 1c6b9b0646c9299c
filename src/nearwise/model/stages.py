"""The stages of training, in order: split the rows, choose a setting, test it, refit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import polars as pl

from nearwise import expressions
from nearwise.learning import Blend, SpaceLearner
from nearwise.learning.auto import AUTO_CV, can_blend, fit_auto, single_space_grid
from nearwise.model.assessment.rows import TestSet
from nearwise.model.options import TrainOptions
from nearwise.model.predictor import Predictor
from nearwise.tables import ReadingRules, schema_of
from nearwise.tuning import (
    DEFAULT_CV,
    Dataset,
    Executor,
    ParameterGrid,
    Resamples,
    Setting,
    Tuning,
    check_numbers,
    draw_resamples,
    hold_out,
)
from nearwise.tuning.anova import ranks_of
from nearwise.tuning.copies import first_seen_codes

_CALIBRATION_ROWS = 4000  # more would only make the model file larger


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """The training rows, and the test: rows held out of the same table, or another table."""

    whole: Dataset
    training: Dataset
    test: TestSet | None = None

    @property
    def is_held_out(self) -> bool:
        return self.training is not self.whole


@dataclass(frozen=True, eq=False)
class Selection:
    """The setting to use and, unless it was given, how it was found.

    `fit` makes its predictor from the training rows, or from more. `tuned_on` are the rows that
    `resamples` number, and `plain` is the setting that plain kNN would have.
    """

    setting: Setting
    fit: Callable[[Dataset], Predictor]
    tuned_on: Dataset
    plain: Setting
    resamples: Resamples | None = None
    tuning: Tuning | None = None


def split_rows(data: Dataset, options: TrainOptions, rules: ReadingRules) -> TrainTestSplit:
    if not isinstance(options.test, Real | None):  # read now, so that a wrong path fails early
        return TrainTestSplit(data, data, _test_table(data, options, rules))
    training, held_out = hold_out(data.partition, options.test, options.seed)
    if not len(held_out):
        return TrainTestSplit(data, data)
    return TrainTestSplit(data, data.take(training), TestSet.held_out(data.take(held_out)))


def _test_table(data: Dataset, options: TrainOptions, rules: ReadingRules) -> TestSet:
    target, named = data.outcome.target, {data.id, data.split_group, data.split_time}
    optional = [name for name in data.frame.columns if name in named - data.plan.schema.keys()]
    schema = data.plan.schema | schema_of(data.frame, [target.column, *optional])
    if options.where is not None:
        tested = expressions.parse(options.where, data.frame.schema, "where").columns
        schema, optional = schema | schema_of(data.frame, tested), [*{*optional}.difference(tested)]
    frame = data.derivation.read(options.test, schema, options.reading, optional, rules=rules)
    numbers, outcomes = np.arange(len(frame)), frame[target.column]
    if options.where is not None:
        matches = expressions.matching_rows(frame, options.where)
        outcomes = pl.select(pl.when(matches).then(outcomes).alias(target.column)).to_series()
        frame, numbers = frame.filter(matches), numbers[matches.to_numpy()]
    check_numbers(outcomes, target)
    group, time = (
        name if name in frame.columns else None for name in (data.split_group, data.split_time)
    )
    partition = replace(
        data.partition,
        strata=np.zeros(len(frame), np.int64),
        blocks=None if group is None else first_seen_codes(frame[group]),
        times=None if time is None else ranks_of(frame[time]),
        grouped=group is not None,
        fallback=None,
    )
    test = TestSet.of_table(frame, data.outcome, partition.scoring_units if len(frame) else None)
    return replace(test, rows=numbers)


def select(
    split: TrainTestSplit, options: TrainOptions, score: str, executor: Executor
) -> Selection:
    training = split.training
    if options.is_auto and can_blend(options.grid, options.changed(), training):
        return _select_blend(split, options, score, executor)
    resamples = tuning = None
    if options.resampling is None:
        setting = options.grid.only_setting(len(training))
    else:
        resamples, grid = _resamples(training, options), options.grid
        if options.is_auto:
            rows = resamples.fewest_fitted
            grid = single_space_grid(grid, options.changed(), training, rows, score)
        learner = SpaceLearner(training, options.seed)
        tuning = training.tune(resamples, grid, score, options.select, learner, executor)
        setting = tuning.setting

    def fit(data: Dataset) -> Predictor:
        return fit_one_space(data, setting, options.seed)

    plain = setting._replace(metric=setting.metric._replace(learn=None))
    return Selection(setting, fit, training, plain, resamples, tuning)


def _resamples(training: Dataset, options: TrainOptions) -> Resamples:
    rng = np.random.default_rng([options.seed, 1])  # a stream apart from the test split's
    is_open = options.is_auto and options.resampling is DEFAULT_CV
    scheme = AUTO_CV if is_open else options.resampling
    resamples = draw_resamples(
        scheme, training.partition, training.actual, rng, max(options.grid.ks, default=1)
    )
    return resamples if options.tune_rows is None else resamples.thinned(options.tune_rows, rng)


def fit_one_space(data: Dataset, setting: Setting, seed: int) -> Predictor:
    space = SpaceLearner(data, seed)(np.arange(len(data)), setting.metric)
    coordinates = space.encoded.coordinates(np.arange(len(data)))
    blend = Blend.of_one_space(space.embedding, setting).indexed(coordinates, space.categorical)
    folds = np.random.default_rng([seed, 8]).permutation(data.partition.n_units) % AUTO_CV.folds
    return Predictor.of(
        data, space.encoded.recipe, setting, blend, folds[data.partition.unit_of_row]
    )


def _select_blend(
    split: TrainTestSplit, options: TrainOptions, score: str, executor: Executor
) -> Selection:
    learned, resamples, tuning = fit_auto(
        split.training,
        options.grid if options.weights is not None else replace(options.grid, weights=()),
        score,
        resampling=options.resampling,
        scored_rows=options.tune_rows,
        is_final=not split.is_held_out,
        seed=options.seed,
    )
    sample = learned.spaces.data
    plain = sample.tune(resamples, ParameterGrid.of(ties=options.ties), score, executor=executor)

    def fit(data: Dataset) -> Predictor:
        final = learned if data is split.training else learned.refitted(data)
        blend, folds = final.with_voters(data)
        setting = blend.setting._replace(threshold=tuning.setting.threshold, ties=options.ties)
        return Predictor.of(data, final.recipe, setting, blend, folds)

    return Selection(tuning.setting, fit, sample, plain.setting, resamples, tuning.beside(plain))


def fit_calibrated(data: Dataset, selection: Selection, options: TrainOptions) -> Predictor:
    """The chosen predictor, with what the held-out predictions say about how far to trust it."""
    predictor = selection.fit(data)
    if selection.tuning is None:
        return predictor
    held_out = selection.tuning.out_of_fold()
    some = np.random.default_rng(1).permutation(len(held_out.rows))[:_CALIBRATION_ROWS]
    actual, smooth = selection.tuned_on.actual[held_out.rows], options.smooths(selection.setting)
    return predictor.calibrated(actual[some], held_out.means[0, some], smooth)
