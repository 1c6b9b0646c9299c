"""One resample: learn its coordinates, find its held-out rows' neighbors, and vote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Flags, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.runtime.progress import Advance, ignore
from nearwise.runtime.threads import chunks
from nearwise.search import Neighbors
from nearwise.tuning.candidates import Candidates
from nearwise.tuning.grid import Grid, Metric
from nearwise.tuning.predictions import Predictions, Scores, join_scores, join_votes
from nearwise.tuning.problem import Problem
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.spaces import FitSpace, Space, index_for
from nearwise.voting import Electorate, Voters, Votes

_MOST_SHARES_AT_ONCE = 16_000_000
_QUERIES_BETWEEN_REPORTS = 16_384


class TrialResult(NamedTuple):
    scores: Scores | None
    kept: Predictions | None


class _Poll(NamedTuple):
    """Some of a resample's held-out rows, with their neighbors and the voters behind those."""

    queries: Ints
    neighbors: Neighbors
    electorate: Electorate
    settled: int  # how many of the queries no later poll overrules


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

    def __call__(self, number: int, advance: Advance = ignore) -> TrialResult:
        """`advance` is told of each share of the trial that is done."""
        return self.result(number, self._predictions(*self.resamples[number], advance))

    def votes(self, number: int, part: slice) -> Predictions:
        """For some of a trial's held-out rows, so that several machines can share one trial."""
        fitted, held_out = self.resamples[number]
        return join_votes(list(self._predictions(fitted, held_out[part])))

    def result(self, number: int, blocks: Iterable[Predictions]) -> TrialResult:
        """From blocks of votes in the grid's order, each for all of the trial's held-out rows."""
        held_out = self.resamples.held_out[number]
        if self.pooled:
            return TrialResult(None, join_votes(list(blocks)))
        scores, kept = [], []
        for block in blocks:
            scores.append(block.scores(self.problem, self.grid.thresholds))
            if number < self.sampled_trials:
                kept.append(block.of_rows(self.sampled[held_out]))
        return TrialResult(join_scores(scores), join_votes(kept) if kept else None)

    def _predictions(
        self, fitted: Ints, held_out: Ints, advance: Advance = ignore
    ) -> Iterator[Predictions]:
        """In the grid's order, a few values of k at a time where all would fill the memory."""
        problem, ks = self.problem, self.grid.ks
        voters = problem.balance.weigh(problem.voters.take(fitted), problem.outcome.labels)
        ids = problem.repeated_ids[held_out] if problem.repeated_ids is not None else None
        depth = ks[-1] + self._own_rows(voters, ids)
        at_once = max(1, _MOST_SHARES_AT_ONCE // (len(held_out) * voters.width))
        for metric in self.grid.metrics:
            polls = []
            for poll in self._polls(metric, voters, fitted, held_out, min(depth, len(fitted))):
                polls.append(poll)
                advance(poll.settled / len(held_out) / len(self.grid.metrics))
            for weights in self.grid.weights:
                for part in chunks(len(ks), at_once):
                    yield _vote(polls, held_out, ks[part], weights, ids)

    def _own_rows(self, voters: Voters, ids: Ints | None) -> int:
        own_rows = voters.most_rows_with_one_of(ids)
        if own_rows == len(voters):
            raise NearwiseError(
                f"All the rows of a resample have the same {quoted(self.problem.id)}, and a row "
                "never votes for its own id. Name another column as id (--id)."
            )
        return own_rows

    def _polls(
        self, metric: Metric, voters: Voters, fitted: Ints, held_out: Ints, depth: int
    ) -> Iterator[_Poll]:
        """From the shared search where it is proven, and from a fresh one for the other rows."""
        space, rows = self.fit_space(self.problem, fitted, metric), self.problem.rows
        unproven = np.arange(len(held_out))
        if metric in self.shared:
            poll, unproven = self._reuse(
                self.shared[metric], space, voters, fitted, held_out, depth
            )
            yield from [poll] if poll else []
        if not len(unproven):
            return
        index = index_for(space.coordinates(rows[fitted]), space.recipe, metric.distance)
        electorate = Electorate(voters, index.point_of_row, index.n_points, index.n_columns)
        for part in chunks(len(unproven), _QUERIES_BETWEEN_REPORTS):
            queries = unproven[part]
            found = index.neighbors(space.coordinates(rows[held_out[queries]]), depth)
            yield _Poll(queries, found, electorate, len(queries))

    def _reuse(
        self,
        candidates: Candidates,
        space: Space,
        voters: Voters,
        fitted: Ints,
        held_out: Ints,
        depth: int,
    ) -> tuple[_Poll | None, Ints]:
        """A poll from the shared search, and the queries for which it is not proven."""
        coordinates, everyone = space.coordinates(self.problem.rows), np.arange(len(held_out))
        if not candidates.still_merged(coordinates):
            return None, everyone
        electorate = Electorate(voters, candidates.point_of_row.take(fitted), *coordinates.shape)
        found = candidates.reranked(coordinates, held_out, electorate.seats, depth)
        unproven = candidates.unproven(found, coordinates, space.recipe, fitted, held_out)
        poll = _Poll(everyone, found, electorate, len(held_out) - len(unproven))
        return poll if poll.settled else None, unproven


def _vote(
    polls: list[_Poll], held_out: Ints, ks: Sequence[int], weights: str, ids: Ints | None
) -> Predictions:
    def votes_of(poll: _Poll) -> Votes:
        own_ids = None if ids is None else ids[poll.queries]
        return poll.electorate.vote(poll.neighbors, ks, weights, own_ids)

    if len(polls) == 1:
        return Predictions(held_out, *votes_of(polls[0])[:2])
    shape = (len(ks), len(held_out))
    means, winners = np.empty((*shape, polls[0].electorate.voters.width)), np.empty(shape, np.int64)
    for poll in polls:
        means[:, poll.queries], winners[:, poll.queries] = votes_of(poll)[:2]
    return Predictions(held_out, means, winners)
