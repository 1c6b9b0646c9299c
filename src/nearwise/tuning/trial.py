"""One resample: learn its coordinates, find its held-out rows' neighbors, vote and score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.runtime.progress import Advance, ignore
from nearwise.runtime.threads import chunks
from nearwise.tuning.candidates import Candidates
from nearwise.tuning.grid import Grid, Metric
from nearwise.tuning.polls import Fold, Poll, fresh_polls, shared_polls, vote
from nearwise.tuning.predictions import Predictions, Scores, join_scores, join_votes
from nearwise.tuning.problem import Problem
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.spaces import FitSpace

_MOST_SHARES_AT_ONCE = 16_000_000
_MOST_IN_STEP, _MOST_CELLS_IN_STEP = 13, 400_000


class TrialResult(NamedTuple):
    scores: Scores | None
    kept: Predictions | None


@dataclass(frozen=True, eq=False)
class Trials:
    """All that is needed to run any one resample. It pickles, so it can go to another machine.

    Where `pooled`, a trial gives back all its predictions unscored. Otherwise it scores them,
    and the first `sampled_trials` also give back those for the `sampled` rows.
    """

    problem: Problem
    resamples: Resamples
    grid: Grid
    fit_space: FitSpace
    shared: Mapping[Metric, Candidates]
    pooled: bool
    sampled: Flags
    sampled_trials: int

    @property
    def in_step(self) -> int:
        """How many trials are best run together.

        Small ones spend their time in Python. Taking several through each stage in turn keeps
        that stage's code in the processor's caches, which saves about a quarter.
        """
        if len(self.shared) < len(self.grid.metrics):
            return 1
        cells = max(candidates.coordinates.size for candidates in self.shared.values())
        return max(1, min(_MOST_IN_STEP, _MOST_CELLS_IN_STEP // cells))

    def run(self, numbers: range, advance: Advance = ignore) -> list[TrialResult]:
        """`advance` is told of each share of a trial that is done."""
        results: list[TrialResult] = []
        for part in chunks(len(numbers), self.in_step):
            together = numbers[part]
            folds = [self._fold(*self.resamples[number]) for number in together]
            by_block = [
                list(map(self.result, together, blocks))
                for blocks in self._predictions(folds, advance)
            ]
            results += map(_joined, zip(*by_block, strict=True))
        return results

    def votes(self, number: int, part: slice) -> Predictions:
        """For some of a trial's held-out rows, so that several machines can share one trial."""
        fitted, held_out = self.resamples[number]
        blocks = self._predictions([self._fold(fitted, held_out[part])], ignore)
        return join_votes([block for [block] in blocks])

    def result(self, number: int, votes: Predictions) -> TrialResult:
        """From votes on all of the trial's held-out rows."""
        if self.pooled:
            return TrialResult(None, votes)
        kept = None
        if number < self.sampled_trials:
            kept = votes.of_rows(self.sampled[votes.positions])
        return TrialResult(votes.scores(self.problem, self.grid.thresholds), kept)

    def _fold(self, fitted: Ints, held_out: Ints) -> Fold:
        problem = self.problem
        voters = problem.balance.weigh(problem.voters.take(fitted), problem.outcome.labels)
        ids = None if problem.repeated_ids is None else problem.repeated_ids[held_out]
        own_rows = voters.most_rows_with_one_of(ids)
        if own_rows == len(voters):
            raise NearwiseError(
                f"All the rows of a resample have the same {quoted(problem.id)}, and a row "
                "never votes for its own id. Name another column as id (--id)."
            )
        k = self.grid.ks[-1]
        return Fold(fitted, held_out, voters, ids, k, min(k + own_rows, len(fitted)))

    def _predictions(self, folds: Sequence[Fold], advance: Advance) -> Iterator[list[Predictions]]:
        """In the grid's order, a few values of k at a time where all would fill the memory."""
        ks, shares = self.grid.ks, sum(len(fold.held_out) * fold.voters.width for fold in folds)
        for metric in self.grid.metrics:
            polled = list(zip(folds, self._polls(metric, folds, advance), strict=True))
            for weights in self.grid.weights:
                for part in chunks(len(ks), max(1, _MOST_SHARES_AT_ONCE // shares)):
                    yield [vote(fold, polls, ks[part], weights) for fold, polls in polled]

    def _polls(self, metric: Metric, folds: Sequence[Fold], advance: Advance) -> list[list[Poll]]:
        """From the shared search where it is proven, and from a fresh one for the other rows."""
        rows = self.problem.rows
        spaces = [self.fit_space(self.problem, fold.fitted, metric) for fold in folds]
        if metric in self.shared:
            begun = shared_polls(self.shared[metric], rows, folds, spaces)
        else:
            begun = [([], np.arange(len(fold.held_out))) for fold in folds]
        for fold, space, (polls, unproven) in zip(folds, spaces, begun, strict=True):
            share = 1 / len(fold.held_out) / len(self.grid.metrics)
            if polls:
                advance(polls[0].settled * share)
            for poll in fresh_polls(metric.distance, rows, fold, space, unproven):
                polls.append(poll)
                advance(poll.settled * share)
        return [polls for polls, _ in begun]


def _joined(blocks: Sequence[TrialResult]) -> TrialResult:
    scores = [block.scores for block in blocks if block.scores is not None]
    kept = [block.kept for block in blocks if block.kept is not None]
    return TrialResult(join_scores(scores) if scores else None, join_votes(kept) if kept else None)
