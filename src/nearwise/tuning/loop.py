"""The one loop that scores settings over resamples."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime import progress
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import chunks, parallel_map, thread_count
from nearwise.tuning.candidates import Candidates, candidates_needed
from nearwise.tuning.grid import Grid, Metric
from nearwise.tuning.predictions import Predictions, Scores, join_rows
from nearwise.tuning.problem import Problem
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.results import Tuning
from nearwise.tuning.spaces import FitSpace, fit_recipe_space
from nearwise.tuning.trial import TrialResult, Trials

# Runs every trial, in order of number, and reports each one that ends.
Executor = Callable[[Trials, progress.Advance], list[TrialResult]]

_FEWEST_ROWS_TO_SCORE = 5
_SAMPLED_ROWS = 4000
_MOST_SAMPLED_SHARES = 10_000_000
_JACKKNIFE_GROUPS = 10
# On more rows than this, a pilot on a few settles the range of k, so that all are searched once.
_MOST_ROWS_TO_SEARCH_AGAIN, _PILOT_ROWS = 100_000, 8000
_SHORTCUT = (
    "To tune on a sample of the held-out rows instead, stop it and add tune_rows=20000 "
    "(--tune-rows 20000). The model still holds every row."
)
_MOST_CELLS_SIDE_BY_SIDE = 4_000_000


def run_here(trials: Trials, advance: progress.Advance) -> list[TrialResult]:
    """Resamples side by side; or, where each takes much memory, in turn on a threaded search."""
    numbers = range(len(trials.resamples))
    cells = len(trials.problem) * len(trials.problem.prepared.columns)
    if cells > _MOST_CELLS_SIDE_BY_SIDE or len(numbers) < thread_count():
        return trials.run(numbers, advance)
    parts = chunks(len(numbers), min(trials.in_step, len(numbers) // thread_count()))
    results = parallel_map(lambda part: trials.run(numbers[part], advance), parts)
    return [result for part in results for result in part]


def tune(
    problem: Problem,
    resamples: Resamples,
    grid: Grid,
    score: str,
    select: str = "best",
    *,
    fit_space: FitSpace = fit_recipe_space,
    executor: Executor = run_here,
) -> Tuning:
    """Score every setting on every resample, and choose by `score`."""

    def scored(ks: tuple[int, ...]) -> Tuning:
        trials = _plan_trials(problem, resamples, replace(grid, ks=ks), fit_space)
        with progress.task(f"Trying k from {ks[0]} to {ks[-1]}", len(resamples)) as advance:
            results = executor(trials, progress.forewarning(advance, len(resamples), _SHORTCUT))
        return _summarise(trials, results, score, select)

    first, *wider = grid.k_ranges(_fewest_seats(problem, resamples), resamples.most_held_out)
    if wider and resamples.n_held_out > _MOST_ROWS_TO_SEARCH_AGAIN:
        pilot = resamples.only([len(resamples) - 1]).thinned(_PILOT_ROWS, np.random.default_rng(0))
        tried = tune(problem, pilot, grid, score, fit_space=fit_space).settings
        reach = max(setting.k for setting in tried)
        return scored(tuple(k for ks in (first, *wider) for k in ks if k <= reach))
    tuning = scored(first)
    for ks in wider:
        if not tuning.still_improving:
            break
        tuning = tuning.joined(scored(ks))
    return tuning


def scores_of_guessing(problem: Problem, resamples: Resamples) -> Scores:
    """Of always giving a resample's commonest fitted class, or its mean, scored as a model is."""
    if _must_pool(problem, resamples):
        # A guess moves away from the very rows that it leaves out, which pooling would count.
        return _guess(problem, *[np.arange(len(problem))] * 2).scores(problem, ())
    guesses = (_guess(problem, *resamples[number]) for number in range(len(resamples)))
    return _mean_and_deviation([guess.scores(problem, ()) for guess in guesses])[0]


def _guess(problem: Problem, fitted: Ints, held_out: Ints) -> Predictions:
    outcome, actual = problem.outcome, problem.actual[fitted]
    if outcome.labels:
        means = np.bincount(actual, minlength=len(outcome.labels)) / len(actual)
    else:
        means = outcome.target.forward(actual.mean(keepdims=True))
    shape = (1, len(held_out))
    return Predictions(held_out, np.tile(means, (*shape, 1)), np.full(shape, means.argmax()))


def _fewest_seats(problem: Problem, resamples: Resamples) -> int:
    """The largest k that every resample can fill."""
    seats = problem.voters.seats
    if seats is None:
        return resamples.fewest_fitted
    return int(min(seats[resamples[number][0]].sum() for number in range(len(resamples))))


def _plan_trials(problem: Problem, resamples: Resamples, grid: Grid, fit_space: FitSpace) -> Trials:
    votes = len(grid.metrics) * len(grid.weights) * len(grid.ks)
    shares_per_row = votes * problem.voters.width
    pooled = _must_pool(problem, resamples)
    if pooled:
        check_fits(
            24 * shares_per_row * resamples.n_held_out,
            "Pooling the held-out predictions",
            "Use larger folds or fewer values of k.",
        )
    sample_size = min(_SAMPLED_ROWS, _MOST_SAMPLED_SHARES // shares_per_row)
    sampled = np.random.default_rng(1).random(len(problem)) * resamples.rows_in_play < sample_size
    shared = _shared_searches(problem, resamples, grid, fit_space)
    one_pass = math.ceil(resamples.folds - 1e-9)
    return Trials(problem, resamples, grid, fit_space, shared, pooled, sampled, one_pass)


def _must_pool(problem: Problem, resamples: Resamples) -> bool:
    return not all(_can_score(problem, held_out) for held_out in resamples.held_out)


def _can_score(problem: Problem, held_out: Ints) -> bool:
    """Whether a fold is large and varied enough for every score to mean something."""
    if len(held_out) < _FEWEST_ROWS_TO_SCORE:
        return False
    actual, positive = problem.actual[held_out], problem.outcome.positive
    varied = np.count_nonzero(actual != actual[0])
    return bool(varied and (positive is None or np.count_nonzero(actual == positive)))


def _shared_searches(
    problem: Problem, resamples: Resamples, grid: Grid, fit_space: FitSpace
) -> dict[Metric, Candidates]:
    depth = grid.ks[-1] + problem.voters.most_rows_with_one_of(problem.repeated_ids)
    count = candidates_needed(depth, resamples)
    shared = {}
    for metric in grid.metrics:
        if count is not None and metric.learn is None and metric.distance.power is not None:
            space = fit_space(problem, np.arange(len(problem)), metric)
            coordinates = space.coordinates(problem.rows)
            shared[metric] = Candidates.search(coordinates, space.recipe, metric.distance, count)
    return shared


def _summarise(trials: Trials, results: list[TrialResult], score: str, select: str) -> Tuning:
    kept = join_rows([result.kept for result in results if result.kept is not None])
    if trials.pooled:
        means, errors = _pooled_scores(trials, kept)
        kept = kept.of_rows(trials.sampled[kept.positions])
    else:
        by_resample = [result.scores for result in results if result.scores is not None]
        means, deviations = _mean_and_deviation(by_resample)
        errors = {name: sd / math.sqrt(trials.resamples.folds) for name, sd in deviations.items()}
    settings = trials.grid.settings()
    per_vote = len(trials.grid.thresholds) or 1
    samples = [(kept, position // per_vote) for position in range(len(settings))]
    return Tuning(settings, means, errors, samples, score, select, trials.pooled)


def _pooled_scores(trials: Trials, pooled: Predictions) -> tuple[Scores, Scores]:
    """Scores of all predictions at once, with jackknife errors: a tenth of the rows left out."""
    problem, thresholds = trials.problem, trials.grid.thresholds
    units = problem.partition.unit_of_row[pooled.positions]
    groups = np.unique(units, return_inverse=True)[1] % _JACKKNIFE_GROUPS
    n = groups.max() + 1
    scores = pooled.scores(problem, thresholds)
    if n < 2:
        return scores, {name: np.full_like(values, np.nan) for name, values in scores.items()}
    parts = [pooled.of_rows(groups != group).scores(problem, thresholds) for group in range(n)]
    _, deviations = _mean_and_deviation(parts)
    return scores, {name: sd * (n - 1) / math.sqrt(n) for name, sd in deviations.items()}


def _mean_and_deviation(parts: list[Scores]) -> tuple[Scores, Scores]:
    """Over the parts in which each score is defined."""
    names = list(parts[0])
    values: Floats = np.array([[part[name] for name in names] for part in parts])
    defined = np.isfinite(values).sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.nansum(values, 0) / defined
        deviations = np.sqrt(np.nansum((values - means) ** 2, 0) / np.maximum(defined - 1, 0))
    return dict(zip(names, means, strict=True)), dict(zip(names, deviations, strict=True))
