"""Near copies that no column gives away, found by a gap in the distances to a row's neighbors.

Among scattered points of dimension d, j * d * log(r[j+1] / r[j]) is a standard exponential, where
r[j] is the distance to the j-th neighbor. A row with j near twins has a far larger gap after them.
"""

import numpy as np

from nearwise.arrays import Floats, Ints

TWIN_NEIGHBORS = 40  # how many neighbors to search for; sets of up to about this size are seen
_SURPRISE = 10  # scattered points show such a gap at one place in 20,000
_LEAST_RATIO = 2  # in many dimensions, a gap can be surprising and yet too small to matter
# Any table has a few rows in small clusters, such as those of a rare category.
_LEAST_SHARE = 0.1
_FEWEST_ROWS = 5
_STANDARD_ERRORS = 3
_MOST_MISSES = 0.5  # of the other neighbors. Rows that merely share a category gain less.


@np.errstate(divide="ignore", invalid="ignore")
def count_near_twins(distances: Floats, agrees: Floats) -> Ints:
    """For each test row, how many of its nearest training rows are near twins of it.

    Both arrays are (test rows, neighbors), nearest first. `agrees` is higher the more a neighbor's
    outcome is like the test row's: whether the classes are equal, or minus the absolute difference.

    The counts are all 0 unless many rows have twins, and the twins' outcomes agree clearly better
    than those of the next neighbors. Rows at distance 0 alone are ties, not near twins.
    """
    none = np.zeros(len(distances), np.int64)
    if distances.shape[1] < 3:
        return none
    gaps = np.log(distances[:, 1:] / distances[:, :-1])
    gaps[~np.isfinite(gaps)] = 0
    scaled = gaps * np.arange(1, distances.shape[1])
    if not scaled.any():
        return none
    typical = np.median(scaled[scaled > 0]) / np.log(2)  # 1 / d, from the exponential's median
    is_gap = (scaled > _SURPRISE * typical) & (gaps > np.log(_LEAST_RATIO))
    twins: Ints = np.where(is_gap.any(axis=1), (gaps * is_gap).argmax(axis=1) + 1, 0)
    rows = np.flatnonzero(twins)
    if len(rows) < max(_FEWEST_ROWS, _LEAST_SHARE * len(twins)):
        return none
    if not _agree_better(np.asarray(agrees, np.float64)[rows], twins[rows]):
        return none
    # In a crowded place twins leave no gap, but they are as close as those that do.
    radius = np.median(np.sqrt(distances[rows, twins[rows] - 1] * distances[rows, twins[rows]]))
    counts: Ints = (distances <= radius).sum(axis=1)
    return counts


def _agree_better(agrees: Floats, twins: Ints) -> bool:
    """Whether the twins miss the outcome by clearly less than the other neighbors do."""
    is_twin = np.arange(agrees.shape[1]) < twins[:, None]
    misses = agrees.max() - agrees
    near, far = (misses.mean(axis=1, where=which) for which in (is_twin, ~is_twin))
    gains = far - near
    is_clear = gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(is_clear and near.mean() < _MOST_MISSES * far.mean())
