"""How much of a distance each column accounts for."""

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.search.index import Index
from nearwise.search.metrics.distance import Distance


def column_shares(query: ArrayLike, points: ArrayLike, distance: Index | Distance | str) -> Floats:
    """Points x columns: each column's share of the distance from the query to each point.

    A point's shares add up to 1, or are all 0 where no column differs. They are shares of the sum
    under the root: of squares for Euclidean and cosine. Chebyshev's go to the largest gaps.
    `query` is one row, or a row for each point. A distance on mixed columns needs the index.
    """
    if not isinstance(distance, Index) and Distance.parse(distance).encoding == "mixed":
        raise NearwiseError(
            f"Shares of a {distance} distance need the columns' kinds and ranges. Give the Index."
        )
    index = distance if isinstance(distance, Index) else Index(points, distance)
    queries, rows = index._prepared(query), index._prepared(points)
    if len(queries) not in (1, len(rows)):
        raise NearwiseError(
            f"Give one query, or one for each point, not {len(queries):,} for {len(rows):,}."
        )
    terms = index._metric.column_terms(np.broadcast_to(queries, rows.shape), rows)
    totals = terms[:, : index.n_columns].sum(axis=1, keepdims=True)
    return terms[:, : index.n_columns] / np.where(totals > 0, totals, 1)
