"""Queries too far from every training row, and outcomes too far from every other."""

import math
from collections.abc import Callable

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search import Index

_SAMPLED_POINTS = 1000
_MARGIN = 1.5
_WILD = 3  # times the range of the other outcomes


def far_distance(index: Index, coordinates_of: Callable[[Ints], Floats]) -> float:
    """Half as far again as 99% of the distinct training rows lie from the next one."""
    if index.n_points < 2:
        return math.inf
    points = np.unique(np.linspace(0, index.n_points - 1, _SAMPLED_POINTS).astype(np.int64))
    copies = np.diff(index.member_starts)[points]
    coordinates = coordinates_of(index.members[index.member_starts[points]])
    gaps = []
    for count in np.unique(copies):  # one row more than a point's own reaches the next point
        found = index.neighbors(coordinates[copies == count], count + 1)
        gaps.append(found.distances[found.starts[1:] - 1])
    return _MARGIN * float(np.quantile(np.concatenate(gaps), 0.99, method="higher"))


def without_wild_values(outcomes: Floats) -> Floats:
    """The few that lie far beyond all the rest, as mistyped ones do, take the nearest value."""
    ordered = np.sort(outcomes, axis=None)
    cut = min(1 + len(ordered) // 1000, (len(ordered) - 1) // 2)
    low, high = ordered[cut], ordered[-1 - cut]
    tamed = np.clip(outcomes, low, high)
    return np.where(np.abs(outcomes - tamed) > (_WILD * (high - low) or np.inf), tamed, outcomes)
