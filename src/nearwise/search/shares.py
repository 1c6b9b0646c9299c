"""How much of a distance each column accounts for."""

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.search.distances import Distance
from nearwise.search.index import Index
from nearwise.search.inputs import as_points, as_queries
from nearwise.search.metrics import Gower
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.spaces import Space, space_for


def column_shares(query: ArrayLike, points: ArrayLike, distance: Index | Distance | str) -> Floats:
    """Points x columns: each column's share of the distance from the query to each point.

    A point's shares add up to 1, or are all 0 where no column differs. They are shares of the sum
    under the root: of squares for Euclidean and cosine. Chebyshev's go to the largest gaps.
    `query` is one row, or a row for each point. Gower needs the index, which knows the ranges.
    """
    named = distance.distance if isinstance(distance, Index) else Distance.parse(distance)
    missing = named.name == "gower"
    if missing and not isinstance(distance, Index):
        raise NearwiseError("Shares of a gower distance need the columns' ranges. Give the Index.")
    rows = as_points(points, missing=missing)
    space = distance.space if isinstance(distance, Index) else space_for(named, rows, None)
    rows, asked = (as_queries(each, space.width, missing=missing) for each in (rows, query))
    if len(asked) not in (1, len(rows)):
        raise NearwiseError(
            f"Give one query, or one for each point, not {len(asked):,} for {len(rows):,}."
        )
    terms = _terms(space, space.prepare(asked), space.prepare(rows), named.power or 2)
    totals = terms.sum(axis=1, keepdims=True)
    return terms / np.where(totals > 0, totals, 1)


def _terms(space: Space, asked: Floats, rows: Floats, power: float) -> Floats:
    gaps = np.abs(rows / 2 - asked / 2)[:, : space.width]  # halves cannot overflow
    if isinstance(space.metric, Gower):
        ranges = space.metric.ranges
        return np.nan_to_num(
            np.where(ranges > 0, gaps, np.sign(gaps) / 2) / np.where(ranges > 0, ranges, 1)
        )
    largest = gaps.max(axis=1, keepdims=True)
    relative: Floats = gaps / np.where(largest > 0, largest, 1)
    return np.where(relative >= 1 - TIE_TOLERANCE, 1.0, 0.0) if power == np.inf else relative**power
