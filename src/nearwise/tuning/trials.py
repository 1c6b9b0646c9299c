"""One resample: learn its coordinates, find its held-out rows' neighbors, vote and score."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Ints
from nearwise.errors import NearwiseError
from nearwise.runtime.progress import Advance, ignore
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.scoring.shares import MOST_DENSE_CLASSES
from nearwise.tuning.grid import Metric, ParameterGrid
from nearwise.tuning.neighbors import Fold, QueryBatch, from_fresh_search, from_shared_search
from nearwise.tuning.predictions import HeldOut, Scorer, Scores, join_scores, join_settings
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.shared_search import SharedSearch
from nearwise.tuning.spaces import FitSpace
from nearwise.tuning.sparse_votes import sparse_votes
from nearwise.voting import Voters, Votes, WeightFunction, apply_threshold, reweighted

_MOST_SHARES_AT_ONCE = 16_000_000
_LARGEST_BATCH, _MOST_CELLS_IN_A_BATCH = 25, 500_000


class TrialResult(NamedTuple):
    scores: Scores | None
    kept: HeldOut | None


@dataclass(frozen=True, eq=False)
class Trials:
    """All that is needed to run any one resample. It pickles, so it can go to another machine.

    Where `pooled`, a trial gives back all its predictions unscored. Otherwise it scores them,
    and the first `kept_trials` also give back those for the `kept_rows`.
    """

    voters: Voters
    resamples: Resamples
    grid: ParameterGrid
    fit_space: FitSpace
    scorer: Scorer
    weigh_classes: Callable[[Voters], Voters] | None
    shared: Mapping[Metric, SharedSearch]
    pooled: bool
    kept_rows: Flags
    kept_trials: int
    cells: int  # of the coordinates of all rows, roughly

    @property
    def batch_size(self) -> int:
        """How many trials are best run together.

        Small ones spend their time in Python. Taking several through each stage in turn keeps
        that stage's code in the processor's caches, which saves about a quarter.
        """
        if len(self.shared) < len(self.grid.metrics):
            return 1
        cells = max(search.coordinates.size for search in self.shared.values())
        return max(1, min(_LARGEST_BATCH, _MOST_CELLS_IN_A_BATCH // cells))

    @property
    def neighbors_in_each(self) -> float:
        """A measure of the work that a trial's kernels do. Infinite unless the table is small."""
        neighbors = self.resamples.most_held_out * self.grid.ks[-1]
        return neighbors if self.batch_size >= _LARGEST_BATCH // 2 else math.inf

    def run(self, numbers: range, advance: Advance = ignore) -> list[TrialResult]:
        """`advance` is told of each share of a trial that is done."""
        results: list[TrialResult] = []
        for part in chunks(len(numbers), self.batch_size):
            together = numbers[part]
            folds = [self._fold(*self.resamples[number]) for number in together]
            by_block = [self.results(together, each) for each in self._predictions(folds, advance)]
            results += map(_joined, zip(*by_block, strict=True))
        return results

    def predict(self, number: int, part: slice) -> HeldOut:
        """For some of a trial's held-out rows, so that several machines can share one trial."""
        fitted, held_out = self.resamples[number]
        blocks = self._predictions([self._fold(fitted, held_out[part])], ignore)
        return join_settings([block for [block] in blocks])

    def results(self, numbers: Sequence[int], predictions: list[HeldOut]) -> list[TrialResult]:
        """From the predictions for all of each trial's held-out rows."""
        if self.pooled:
            return [TrialResult(None, each) for each in predictions]
        kept = [
            each.of_rows(self.kept_rows[each.rows]) if number < self.kept_trials else None
            for number, each in zip(numbers, predictions, strict=True)
        ]
        return list(map(TrialResult, self.scorer.score_each(predictions), kept))

    def _fold(self, fitted: Ints, held_out: Ints) -> Fold:
        voters = self.voters.take(fitted)
        if self.weigh_classes is not None:
            voters = self.weigh_classes(voters)
        ids = None if self.voters.ids is None else self.voters.ids[held_out]
        if voters.most_rows_with_one_of(ids) == len(voters):
            raise NearwiseError(
                "All the rows of a resample have the same id, and a row never votes for its own "
                "id. Name another column as id (--id)."
            )
        return Fold(fitted, held_out, voters, ids, self.grid.ks[-1])

    def _predictions(self, folds: Sequence[Fold], advance: Advance) -> Iterator[list[HeldOut]]:
        """In the grid's order, a few values of k at a time where all would fill the memory."""
        ks, rows = self.grid.ks, sum(len(fold.held_out) for fold in folds)
        shares = rows * values_per_vote(self.voters, ks[-1])
        for metric in self.grid.metrics:
            searched = list(zip(folds, self._search(metric, folds, advance), strict=True))
            for weights in self.grid.weights:
                for part in chunks(len(ks), max(1, _MOST_SHARES_AT_ONCE // shares)):
                    yield self._votes(searched, ks[part], weights)

    def _search(
        self, metric: Metric, folds: Sequence[Fold], advance: Advance
    ) -> list[list[QueryBatch]]:
        """From the shared search where it is proven, and from a fresh one for the other rows."""
        spaces = [self.fit_space(fold.fitted, metric) for fold in folds]
        if metric in self.shared:
            begun = from_shared_search(self.shared[metric], folds, spaces)
        else:
            begun = [([], np.arange(len(fold.held_out))) for fold in folds]
        for fold, space, (batches, unproven) in zip(folds, spaces, begun, strict=True):
            share = 1 / len(fold.held_out) / len(self.grid.metrics)
            if batches:
                advance((len(fold.held_out) - len(unproven)) * share)
            for batch in from_fresh_search(metric.distance, fold, space, unproven):
                batches.append(batch)
                advance(len(batch.queries) * share)
        return [batches for batches, _ in begun]

    def _votes(
        self,
        searched: list[tuple[Fold, list[QueryBatch]]],
        ks: Sequence[int],
        weights: str | WeightFunction,
    ) -> list[HeldOut]:
        return parallel_map(lambda each: self._vote(*each, ks, weights), searched)

    def _vote(
        self,
        fold: Fold,
        batches: Sequence[QueryBatch],
        ks: Sequence[int],
        weights: str | WeightFunction,
    ) -> HeldOut:
        """Where two batches have the same query, the later one counts."""
        if fold.voters.n_classes > MOST_DENSE_CLASSES:
            return HeldOut(fold.held_out, *sparse_votes(fold, batches, ks, weights, self.grid.ties))

        def votes_of(batch: QueryBatch) -> Votes:
            ids = fold.ids_of(batch.queries)
            return batch.counter.vote(batch.neighbors, ks, weights, ids, self.grid.ties)

        if len(batches) == 1:
            means, winners = votes_of(batches[0])[:2]
        else:
            shape = (len(ks), len(fold.held_out))
            means, winners = np.empty((*shape, fold.voters.width)), np.empty(shape, np.int64)
            for batch in batches:
                means[:, batch.queries], winners[:, batch.queries] = votes_of(batch)[:2]
        if not self.grid.thresholds or (positive := self.scorer.positive) is None:
            return HeldOut(fold.held_out, means, winners)
        shares = reweighted(means, fold.voters.class_weights)
        by_cut = [apply_threshold(shares, positive, cut) for cut in self.grid.thresholds]
        winners = np.stack(by_cut, axis=1, dtype=np.int8, casting="unsafe")
        return HeldOut(fold.held_out, means, winners.reshape(-1, len(fold.held_out)))


def values_per_vote(voters: Voters, k: int) -> int:
    """About how many numbers' worth of memory one row's vote takes, with its sorting if sparse."""
    return 4 * k if voters.n_classes > MOST_DENSE_CLASSES else voters.width


def _joined(blocks: Sequence[TrialResult]) -> TrialResult:
    scores = [block.scores for block in blocks if block.scores is not None]
    kept = [block.kept for block in blocks if block.kept is not None]
    return TrialResult(
        join_scores(scores) if scores else None, join_settings(kept) if kept else None
    )
