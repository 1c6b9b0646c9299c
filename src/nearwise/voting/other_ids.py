"""Finds each query's nearest rows among those that do not have its id.

Most ids have few rows near their queries, so a slightly deeper search is enough. Where an id has
many, or they cluster, its queries search among the other rows instead.
"""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search import Index, Neighbors
from nearwise.search.results import PartialNeighbors, concatenate_lists
from nearwise.voting.same_id import SameIdRows
from nearwise.voting.voters import Voters

_SPARE_NEIGHBORS = 8  # beyond k, in case a few have the query's own id
_GROUPS = 16  # the most masks in one round of searches
_MASK_OVERHEAD = 5_000  # a mask costs about as much as this many neighbors, and one for each row


def neighbors_of_other_ids(
    index: Index, voters: Voters, same_id: SameIdRows, queries: Floats, k: int, ids: Ints
) -> Neighbors:
    """A list starts with the nearest point of any id, and has k rows of other ids and all ties."""
    own_rows = voters.rows_with(ids)
    is_common = own_rows * _GROUPS > index.n_rows
    short, depth = np.flatnonzero(~is_common), k + _SPARE_NEIGHBORS
    answers = [(short[:0], _no_neighbors(0))]
    while len(short):
        depth = min(depth, k + int(own_rows[short].max()), index.n_rows)
        answers.append((short, found := index.neighbors(queries[short], depth)))
        lacks = (depth < k + own_rows[short]) & (depth < index.n_rows)
        if lacks.any():
            lacks &= same_id.rows_left(found, ids[short]) < k
        short, depth = short[lacks], 4 * depth
        masks = min(len(np.unique(ids[short])), _GROUPS)
        if len(short) * depth > masks * (index.n_rows + _MASK_OVERHEAD):
            break
    for some in np.flatnonzero(is_common), short:
        if len(some):
            masked = _by_masks(index, voters, queries[some], k, ids[some])
            answers.append((some, _led_by(index.neighbors(queries[some], 1), masked)))
    return _joined(answers, len(queries))


def _by_masks(index: Index, voters: Voters, queries: Floats, k: int, ids: Ints) -> Neighbors:
    """A mask for each id would be too many, so ids are numbered and masked a digit at a time.

    Every other id differs from a query's in some digit, so the rounds together miss no row.
    """
    assert voters.ids is not None
    distinct, numbers = np.unique(ids, return_inverse=True)
    places = distinct.searchsorted(voters.ids).clip(max=len(distinct) - 1)
    is_asked, unit = distinct[places] == voters.ids, 1
    rounds: list[Neighbors] = []
    while not rounds or unit < len(distinct):
        row_digits = np.where(is_asked, places // unit % _GROUPS, -1)
        rounds.append(_among_other_groups(index, row_digits, queries, k, numbers // unit % _GROUPS))
        unit *= _GROUPS
    return rounds[0] if len(rounds) == 1 else _union(rounds)


def _among_other_groups(
    index: Index, row_groups: Ints, queries: Floats, k: int, groups: Ints
) -> Neighbors:
    answers = []
    for group in np.unique(groups):
        others, own = row_groups != group, np.flatnonzero(groups == group)
        depth = min(k, int(np.count_nonzero(others)))
        found = index.neighbors(queries[own], depth, others) if depth else _no_neighbors(len(own))
        answers.append((own, found))
    return _joined(answers, len(queries))


def _union(rounds: list[Neighbors]) -> Neighbors:
    """Each query's points from all of the rounds, once each and nearest first."""
    n = len(rounds[0].starts) - 1
    queries = np.concatenate([np.repeat(np.arange(n), np.diff(each.starts)) for each in rounds])
    points = np.concatenate([each.points for each in rounds])
    distances = np.concatenate([each.distances for each in rounds])
    _, once = np.unique(queries << 32 | points, return_index=True)
    order = once[np.lexsort((distances[once], queries[once]))]
    return Neighbors(queries[order].searchsorted(np.arange(n + 1)), points[order], distances[order])


def _led_by(nearest: Neighbors, found: Neighbors) -> Neighbors:
    """`found`, with the first point of `nearest` put in front of each list that lacks it."""
    firsts, heads = nearest.starts[:-1], found.starts[:-1]
    is_empty = heads == found.starts[1:]
    lacks = is_empty | (np.append(found.points, -1)[heads] != nearest.points[firsts])
    points = np.insert(found.points, heads[lacks], nearest.points[firsts[lacks]])
    distances = np.insert(found.distances, heads[lacks], nearest.distances[firsts[lacks]])
    return Neighbors(found.starts + np.append(0, lacks.cumsum()), points, distances)


def _no_neighbors(n_queries: int) -> Neighbors:
    return Neighbors(np.zeros(n_queries + 1, np.int64), np.empty(0, np.int64), np.empty(0))


def _joined(answers: list[tuple[Ints, Neighbors]], n_queries: int) -> Neighbors:
    """Each answer has some of the queries, ascending, and their lists. A query's last one holds."""
    if len(answers[-1][0]) == n_queries:
        return answers[-1][1]
    parts = []
    is_answered = np.zeros(n_queries, bool)
    for queries, found in reversed(answers):
        new, lengths = ~is_answered[queries], np.diff(found.starts)
        entries = found[1:] if new.all() else [each[np.repeat(new, lengths)] for each in found[1:]]
        parts.append(PartialNeighbors(queries[new], lengths[new], *entries))
        is_answered[queries] = True
    return concatenate_lists(parts, n_queries)
