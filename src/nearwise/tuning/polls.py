"""The neighbors of a resample's held-out rows: from the shared search, or from a fresh one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Ints
from nearwise.runtime.threads import chunks
from nearwise.search import Distance, Neighbors
from nearwise.tuning.candidates import Candidates
from nearwise.tuning.predictions import Predictions
from nearwise.tuning.spaces import Space, index_for
from nearwise.voting import Electorate, Voters, Votes

_QUERIES_BETWEEN_REPORTS = 16_384


class Fold(NamedTuple):
    """A resample, ready to be searched for the largest k."""

    fitted: Ints
    held_out: Ints
    voters: Voters
    ids: Ints | None  # of the held-out rows
    k: int
    depth: int  # enough for k rows of other ids, wherever a query's own rows lie

    def ids_of(self, queries: Ints) -> Ints | None:
        return None if self.ids is None else self.ids[queries]


class Poll(NamedTuple):
    """Some of a fold's held-out rows, with their neighbors and the voters behind those."""

    queries: Ints
    neighbors: Neighbors
    electorate: Electorate
    settled: int  # how many of the queries no later poll overrules


def shared_polls(
    candidates: Candidates, rows: Ints, folds: Sequence[Fold], spaces: Sequence[Space]
) -> list[tuple[list[Poll], Ints]]:
    """For each fold, any poll from the shared search, and the queries that it does not prove."""
    placed = [space.coordinates(rows) for space in spaces]
    electorates = [
        Electorate(fold.voters, candidates.point_of_row.take(fold.fitted), *points.shape)
        for fold, points in zip(folds, placed, strict=True)
    ]
    found = [
        candidates.reranked(points, fold.held_out, electorate.seats, fold.depth)
        for fold, points, electorate in zip(folds, placed, electorates, strict=True)
    ]
    unproven = [
        candidates.unproven(near, points, space.recipe, fold.fitted, fold.held_out)
        for fold, points, space, near in zip(folds, placed, spaces, found, strict=True)
    ]
    sizes = (len(fold.held_out) for fold in folds)
    return [
        ([Poll(np.arange(size), near, electorate, size - len(left))] * (len(left) < size), left)
        for size, near, electorate, left in zip(sizes, found, electorates, unproven, strict=True)
    ]


def fresh_polls(
    distance: Distance, rows: Ints, fold: Fold, space: Space, queries: Ints
) -> Iterator[Poll]:
    if not len(queries):
        return
    index = index_for(space.coordinates(rows[fold.fitted]), space.recipe, distance)
    electorate = Electorate(fold.voters, index.point_of_row, index.n_points, index.n_columns)
    for part in chunks(len(queries), _QUERIES_BETWEEN_REPORTS):
        some = queries[part]
        asked = space.coordinates(rows[fold.held_out[some]])
        found = electorate.neighbors(index, asked, fold.k, fold.ids_of(some))
        yield Poll(some, found, electorate, len(some))


def vote(fold: Fold, polls: Sequence[Poll], ks: Sequence[int], weights: str) -> Predictions:
    """Where two polls have the same query, the later one counts."""

    def votes_of(poll: Poll) -> Votes:
        return poll.electorate.vote(poll.neighbors, ks, weights, fold.ids_of(poll.queries))

    if len(polls) == 1:
        return Predictions(fold.held_out, *votes_of(polls[0])[:2])
    shape = (len(ks), len(fold.held_out))
    means, winners = np.empty((*shape, fold.voters.width)), np.empty(shape, np.int64)
    for poll in polls:
        means[:, poll.queries], winners[:, poll.queries] = votes_of(poll)[:2]
    return Predictions(fold.held_out, means, winners)
