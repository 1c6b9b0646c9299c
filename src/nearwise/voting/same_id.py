"""A row never votes for a query with its own id, though its point may hold others that do."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Flags, Floats, Ints
from nearwise.search import Neighbors
from nearwise.voting.point_totals import PointTotals, totals_by_point, with_changes
from nearwise.voting.voters import NO_ID, Voters, concatenated_ranges

_DOMINANT_SHARE = 0.999


class SameIdRows:
    """Takes the rows with a query's id out of the totals of its neighbors.

    Subtracting them costs the same however many rows share their point. But where they are nearly
    all of a total, that would leave only rounding error, so there the other rows are added up
    afresh. Few ids can dominate any one point, which keeps the work linear.
    """

    def __init__(self, voters: Voters, point_of_row: Ints, totals: PointTotals) -> None:
        self._voters, self._point_of_row, self._totals = voters, point_of_row, totals

    def totals_without(self, neighbors: Neighbors, ids: Ints) -> tuple[PointTotals, Ints]:
        """Totals less the rows that have each query's id, and each entry's place among them.

        An entry with such rows gets a total of its own. The others share their points' totals, or
        copy them if the entries are the fewer.
        """
        id_of_entry, n_points = np.repeat(ids, np.diff(neighbors.starts)), len(self._totals.counts)
        entries, rows = self._own_rows_by_entry(neighbors.points, id_of_entry)
        changed, entries = np.unique(entries, return_inverse=True)
        if len(neighbors.points) < n_points:
            plain, places = neighbors.points, np.arange(len(neighbors.points))
        else:
            plain, places = np.arange(n_points), neighbors.points.copy()
        places[changed] = len(plain) + np.arange(len(changed))
        points = np.concatenate([plain, neighbors.points[changed]])
        barred = np.concatenate([np.full(len(plain), NO_ID), id_of_entry[changed]])
        return self._less_rows(points, barred, len(plain) + entries, rows), places

    def _less_rows(self, points: Ints, id_of_entry: Ints, entries: Ints, rows: Ints) -> PointTotals:
        voters = self._voters
        afresh = self._dominated(points, entries, rows)
        subtracted = ~afresh[entries]
        resummed, members = self._members(points, np.flatnonzero(afresh))
        assert voters.ids is not None
        added = voters.ids[members] != id_of_entry[resummed]
        signs = np.repeat([-1.0, 1.0], [subtracted.sum(), added.sum()])
        changed = _signed(voters.take(np.concatenate([rows[subtracted], members[added]])), signs)
        changed_entries = np.concatenate([entries[subtracted], resummed[added]])
        changes = totals_by_point(changed, changed_entries, len(points))
        return with_changes(self._totals, points, ~afresh, changes, voters.width)

    def rows_left(self, neighbors: Neighbors, ids: Ints) -> Floats:
        """How many places each query's neighbors fill without the rows that have its id."""
        query_of_entry = np.repeat(np.arange(len(ids)), np.diff(neighbors.starts))
        entries, rows = self._own_rows_by_entry(neighbors.points, ids[query_of_entry])
        counts = self._voters.counts
        own = np.bincount(
            query_of_entry[entries], None if counts is None else counts[rows], len(ids)
        )
        held = np.bincount(query_of_entry, self._totals.counts[neighbors.points], len(ids))
        return np.asarray(held - own, np.float64)

    def _own_rows_by_entry(self, points: Ints, ids: Ints) -> tuple[Ints, Ints]:
        """Every pair of an entry and a row of its point that has its id."""
        order, keys, low, high = self._by_point_and_id
        (entries,) = ((low[points] <= ids) & (ids <= high[points]) & (ids != NO_ID)).nonzero()
        wanted = _key(points[entries], ids[entries])
        first, stop = (keys.searchsorted(wanted, side) for side in ("left", "right"))
        return np.repeat(entries, stop - first), order[concatenated_ranges(first, stop - first)]

    @cached_property
    def _by_point_and_id(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The rows in that order, their keys, and each point's least and greatest id."""
        ids, n_points = self._voters.ids, len(self._totals.counts)
        assert ids is not None
        low, high = np.full(n_points, ids.max()), np.full(n_points, NO_ID)
        np.minimum.at(low, self._point_of_row, ids)
        np.maximum.at(high, self._point_of_row, ids)
        keys = _key(self._point_of_row, ids)
        order = np.argsort(keys, kind="stable")
        return order, keys[order], low, high

    def _dominated(self, points: Ints, entries: Ints, rows: Ints) -> Flags:
        dominated = np.zeros(len(points), np.bool_)
        for of_row, of_point in self._sizes:
            own = np.bincount(entries, of_row[rows], len(points))
            dominated |= own > _DOMINANT_SHARE * of_point[points]
        return dominated

    @cached_property
    def _sizes(self) -> list[tuple[Floats, NDArray[Any]]]:
        """Of all that is added up, the size in each row and in each point."""
        voters = self._voters
        sizes = [each for each in (voters.weights, voters.counts) if each is not None]
        if not voters.n_classes:
            sizes += list(np.abs(voters.contributions()[1]).reshape(len(voters), -1).T)
        n_points = len(self._totals.counts)
        return [(size, np.bincount(self._point_of_row, size, n_points)) for size in sizes]

    def _members(self, points: Ints, entries: Ints) -> tuple[Ints, Ints]:
        """Every pair of one of `entries` and a row of its point."""
        order, keys, *_ = self._by_point_and_id
        first, stop = (keys.searchsorted(_key(points[entries] + step, NO_ID)) for step in (0, 1))
        return np.repeat(entries, stop - first), order[concatenated_ranges(first, stop - first)]


def _key(points: Ints, ids: Ints | int) -> Ints:
    return (points << 32) + (ids - NO_ID)


def _signed(voters: Voters, signs: Floats) -> Voters:
    weights, counts = (
        signs if of is None else signs * of for of in (voters.weights, voters.counts)
    )
    return replace(voters, weights=weights, counts=counts)
