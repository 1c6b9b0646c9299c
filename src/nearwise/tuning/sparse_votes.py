"""A resample's votes among thousands of classes, counted for a few queries at a time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearwise.arrays import Ints
from nearwise.runtime.threads import chunks
from nearwise.scoring.shares import SparseShares, check_room_for_votes
from nearwise.search import Neighbors
from nearwise.tuning.neighbors import Fold, QueryBatch
from nearwise.voting import WeightFunction

# Queries that vote together each get a share for all of each other's classes, so the work grows
# with the square of their number. This many shares cost about as much as the calls around them.
_SHARES_AT_ONCE = 100_000


def sparse_votes(
    fold: Fold,
    batches: Sequence[QueryBatch],
    ks: Sequence[int],
    weights: str | WeightFunction,
    ties: str,
) -> tuple[Any, Ints]:
    """The shares and winners, by k and held-out row. A query's last batch counts."""
    shares: list[Any] = []
    winners, places, done = [], np.empty(len(fold.held_out), np.int64), 0
    at_once = max(1, math.isqrt(_SHARES_AT_ONCE // (len(ks) * fold.depth)))
    for queries, (starts, points, distances), counter in batches:
        places[queries], done = done + np.arange(len(queries)), done + len(queries)
        for part in chunks(len(queries), at_once):
            own = starts[part.start : part.stop + 1]
            near = Neighbors(own - own[0], points[own[0] : own[-1]], distances[own[0] : own[-1]])
            ids = fold.ids_of(queries[part])
            classes, votes = counter.vote_on_listed_classes(near, ks, weights, ids, ties)
            shares.append(SparseShares.of(votes.means, classes, fold.voters.width))
            check_room_for_votes(len(ks) * len(places), shares[-1].values.shape[-1])
            winners.append(classes[votes.winners])
    return np.hstack(shares)[:, places], np.hstack(winners)[:, places]
