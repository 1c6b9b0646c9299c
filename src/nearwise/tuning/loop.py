"""The one loop that scores settings over resamples."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearwise.runtime import progress
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import chunks, one_thread, parallel_map, thread_count
from nearwise.tuning.grid import Metric, ParameterGrid, Setting
from nearwise.tuning.predictions import (
    HeldOut,
    Scorer,
    Scores,
    join_rows,
    mean_and_deviation,
    stack_scores,
)
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.results import Tuning
from nearwise.tuning.shared_search import SharedSearch, candidates_needed
from nearwise.tuning.spaces import FitSpace
from nearwise.tuning.trials import TrialResult, Trials, values_per_vote
from nearwise.voting import Voters

# Runs every trial, in order of number, and reports each one that ends.
Executor = Callable[[Trials, progress.Advance], list[TrialResult]]

# Out-of-fold predictions are kept for every setting. Past this many values, it is for a sample.
_MOST_KEPT_VALUES = 10_000_000
_JACKKNIFE_GROUPS = 10
# On more rows than this, a pilot on a few settles the range of k, so that all are searched once.
_MOST_ROWS_TO_SEARCH_AGAIN, _PILOT_ROWS = 100_000, 8000
_MOST_CELLS_SIDE_BY_SIDE = 4_000_000
# Threads lose time in passing the GIL to and fro. With few neighbors in a resample they gain only
# on its search and its vote, and with fewer still on nothing.
_LEAST_SIDE_BY_SIDE, _LEAST_FOR_THREADS = 5000, 1500
_SHORTCUT = (
    "To tune on a sample of the held-out rows instead, stop it and add tune_rows=20000 "
    "(--tune-rows 20000). The model still holds every row."
)


def run_here(trials: Trials, advance: progress.Advance) -> list[TrialResult]:
    """Resamples side by side; or, if they are small or take much memory, a stage at a time."""
    numbers = range(len(trials.resamples))
    if trials.neighbors_in_each < _LEAST_FOR_THREADS:
        with one_thread():
            return trials.run(numbers, advance)
    is_small = trials.neighbors_in_each < _LEAST_SIDE_BY_SIDE
    if is_small or trials.cells > _MOST_CELLS_SIDE_BY_SIDE or len(numbers) < thread_count():
        return trials.run(numbers, advance)
    parts = chunks(len(numbers), min(trials.batch_size, len(numbers) // thread_count()))
    results = parallel_map(lambda part: trials.run(numbers[part], advance), parts)
    return [result for part in results for result in part]


def tune(
    voters: Voters,
    resamples: Resamples,
    grid: ParameterGrid,
    fit_space: FitSpace,
    scorer: Scorer,
    score: str,
    *,
    select: str = "best",
    weigh_classes: Callable[[Voters], Voters] | None = None,
    n_columns: int = 1,
    executor: Executor = run_here,
) -> Tuning:
    """Score every setting of the grid on every resample.

    Args:
        voters: Every row's outcome, and any weight and id.
        resamples: Pairs of fitted and held-out rows.
        grid: The settings to try. With no values of k, the range widens while larger ones win.
        fit_space: Learns the coordinates of all rows from a resample's fitted rows.
        scorer: Scores the predictions for a resample's held-out rows.
        score: The name of the score that chooses among the settings.
        select: "best", or "one-se" for the largest k within a standard error of the best.
        weigh_classes: Learns class weights from a resample's fitted rows.
        n_columns: About how many coordinates a row has. It decides only how threads are used.
        executor: Runs the resamples.
    """
    voters = voters.without_unique_ids()

    def run(resamples: Resamples, ks: tuple[int, ...]) -> Tuning:
        tried = replace(grid, ks=ks)
        trials = _plan(voters, resamples, tried, fit_space, scorer, weigh_classes, n_columns)
        with progress.task(f"Trying k from {ks[0]} to {ks[-1]}", len(resamples)) as advance:
            results = executor(trials, progress.forewarning(advance, len(resamples), _SHORTCUT))
        return _summarise(trials, results, score, select)

    def widening(resamples: Resamples) -> Tuning:
        tuning = run(resamples, ranges[0])
        for ks in ranges[1:]:
            if not tuning.still_improving:
                break
            tuning = tuning.joined(run(resamples, ks))
        return tuning

    ranges = grid.k_ranges(_fewest_voters(voters, resamples), resamples.most_held_out)
    if len(ranges) == 1 or resamples.n_held_out <= _MOST_ROWS_TO_SEARCH_AGAIN:
        return widening(resamples)
    pilot = resamples.only([len(resamples) - 1]).thinned(_PILOT_ROWS, np.random.default_rng(0))
    return run(resamples, tuple(sorted({setting.k for setting in widening(pilot).settings})))


def predict_held_out(
    voters: Voters,
    resamples: Resamples,
    grid: ParameterGrid,
    fit_space: FitSpace,
    executor: Executor = run_here,
) -> HeldOut:
    """The loop without scores: every setting's vote on each resample's held-out rows in turn."""
    trials = _plan(voters, resamples, grid, fit_space, Scorer(voters.outcomes), None, 1)
    with progress.task("Trying the vote", len(resamples)) as advance:
        results = executor(replace(trials, pooled=True), advance)
    return join_rows([result.kept for result in results if result.kept is not None])


def score_held_out(
    predictions: HeldOut, resamples: Resamples, settings: list[Setting], scorer: Scorer, score: str
) -> Tuning:
    """Score predictions for each resample's held-out rows in turn, as the loop would."""
    ends = np.cumsum([0, *map(len, resamples.held_out)])
    if all(map(scorer.can_score, resamples.held_out)):
        parts = [predictions.of_rows(np.arange(*span)) for span in itertools.pairwise(ends)]
        by_resample = stack_scores(scorer.score_each(parts))
        means, errors = _averaged(by_resample, resamples)
    else:
        by_resample, (means, errors) = None, _pooled_scores(predictions, resamples, scorer)
    kept = predictions.of_rows(np.arange(ends[_one_pass(resamples)]))
    return Tuning(settings, means, errors, by_resample, [[kept]], score, "best")


def _one_pass(resamples: Resamples) -> int:
    """How many resamples it takes to hold out each row about once."""
    return math.ceil(resamples.folds - 1e-9)


def _fewest_voters(voters: Voters, resamples: Resamples) -> int:
    """The largest k that every resample can fill."""
    if voters.counts is None:
        return resamples.fewest_fitted
    return int(min(voters.counts[resamples[n][0]].sum() for n in range(len(resamples))))


def _plan(
    voters: Voters,
    resamples: Resamples,
    grid: ParameterGrid,
    fit_space: FitSpace,
    scorer: Scorer,
    weigh_classes: Callable[[Voters], Voters] | None,
    n_columns: int,
) -> Trials:
    values_per_row = grid.n_votes * (
        values_per_vote(voters, grid.ks[-1]) + 1 + len(grid.thresholds) // 8
    )
    pooled = not all(map(scorer.can_score, resamples.held_out))
    if pooled:
        check_fits(
            24 * values_per_row * resamples.n_held_out,
            "Pooling the held-out predictions",
            "Use larger folds or fewer values of k.",
        )
    kept_share = _MOST_KEPT_VALUES / values_per_row / resamples.rows_in_play
    return Trials(
        voters,
        resamples,
        grid,
        fit_space,
        scorer,
        weigh_classes,
        shared=_shared_searches(voters, resamples, grid, fit_space),
        pooled=pooled,
        kept_rows=np.random.default_rng(1).random(len(voters)) < kept_share,
        kept_trials=_one_pass(resamples),
        cells=len(voters) * n_columns,
    )


def _shared_searches(
    voters: Voters, resamples: Resamples, grid: ParameterGrid, fit_space: FitSpace
) -> dict[Metric, SharedSearch]:
    count = candidates_needed(grid.ks[-1], voters.most_rows_with_one_of(voters.ids), resamples)
    every_row = np.arange(len(voters))
    return {
        metric: SharedSearch.run(fit_space(every_row, metric), every_row, metric.distance, count)
        for metric in grid.metrics
        if count is not None and metric.learn is None and metric.distance.power is not None
    }


def _summarise(trials: Trials, results: list[TrialResult], score: str, select: str) -> Tuning:
    kept = [result.kept for result in results if result.kept is not None]
    by_resample = None
    if trials.pooled:
        pooled = join_rows(kept)
        means, errors = _pooled_scores(pooled, trials.resamples, trials.scorer)
        kept = [pooled.of_rows(trials.kept_rows[pooled.rows])]
    else:
        by_resample = stack_scores([each.scores for each in results if each.scores is not None])
        means, errors = _averaged(by_resample, trials.resamples)
    return Tuning(trials.grid.settings(), means, errors, by_resample, [kept], score, select)


def _averaged(by_resample: Scores, resamples: Resamples) -> tuple[Scores, Scores]:
    means, deviations = mean_and_deviation(by_resample)
    return means, {name: sd / math.sqrt(resamples.folds) for name, sd in deviations.items()}


def _pooled_scores(pooled: HeldOut, resamples: Resamples, scorer: Scorer) -> tuple[Scores, Scores]:
    """Scores of all predictions at once, with jackknife errors: a tenth of the rows left out."""
    units = pooled.rows if resamples.units is None else resamples.units[pooled.rows]
    groups = np.unique(units, return_inverse=True)[1] % _JACKKNIFE_GROUPS
    n, scores = groups.max() + 1, scorer(pooled)
    if n < 2:
        return scores, {name: np.full_like(values, np.nan) for name, values in scores.items()}
    parts = [scorer(pooled.of_rows(groups != group)) for group in range(n)]
    _, deviations = mean_and_deviation(stack_scores(parts))
    return scores, {name: sd * (n - 1) / math.sqrt(n) for name, sd in deviations.items()}
