"""What each method of search takes to build and to run. This chooses a method, never an answer.

The figures are rough nanoseconds on two cores, fitted to the times of a few hundred random shapes.
They leave out the measuring of the neighbors, which is the same for every method.
"""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nearwise.arrays import Floats
from nearwise.search.brute.scan import is_screened
from nearwise.search.brute.screen import TILE
from nearwise.search.kdtree.projection import SPARSE_COST
from nearwise.search.metrics import TreeMetric

Method: TypeAlias = Literal["scan", "flat", "screen", "tree"]

_BUILD_OVERHEAD = 130_000  # the Python around any build
LEAST_RUN = 4_000  # what any other method needs of Python, beyond what a scan does


class Cost(NamedTuple):
    build: float
    run: float


def scan_cost(metric: TreeMetric, n: int, n_queries: int, k: int) -> float:
    width: int = metric.width
    if n_queries > 1 and is_screened(metric, n, k):
        tiled = n_queries + -n_queries % TILE
        return n * (0.18 * width + tiled * (0.4 + 0.02 * width)) + n_queries * (50 + 12 * k)
    return n_queries * n * (2 + 0.17 * width * metric.measure_cost)


def least_build(n: int, width: int) -> float:
    """No build takes less."""
    return _BUILD_OVERHEAD + n * (8 + 0.28 * width)


def method_costs(
    metric: TreeMetric, n: int, queries: Floats, k: int, has_layout: bool
) -> dict[Method, Cost]:
    """For every method but the scan."""
    width, n_queries = int(metric.width), len(queries)
    used = float(width * metric.estimate_cost)
    if metric.squared and n_queries > 1:
        used = min(used, SPARSE_COST * np.count_nonzero(queries[:4]) / len(queries[:4]))
    # However few the queries, each call reads all of the points from memory.
    in_float32 = n * (0.04 * width + n_queries * (0.05 + 0.0073 * used))
    in_bytes = n * (0.015 * width + n_queries * (0.056 + 0.0015 * width))
    # Among points in no order, a query's limit must shrink again each time that they double.
    selecting, doublings = n_queries * (30 + 3 * k), math.log2(2 + n / 32)
    # A tree that prunes still visits the leaves around a query, which are much of a small table.
    visited = min(1.0, 0.1 + min(width, 16) * (64 + 4 * k) / n)
    copying = _BUILD_OVERHEAD + n * (8 + 0.6 * width)
    splitting = copying if has_layout else n * (25 + 0.7 * width + 1.5 * min(width, 24))
    return {
        "flat": Cost(copying, LEAST_RUN + in_float32 + selecting * doublings),
        "screen": Cost(
            1.2 * _BUILD_OVERHEAD + n * (10 + 0.28 * width),
            LEAST_RUN + in_bytes + 1.8 * selecting * doublings,
        ),
        "tree": Cost(
            copying + splitting + 5000 * min(width, 500),
            LEAST_RUN + visited * in_float32 + selecting * max(2, 0.8 * visited * doublings),
        ),
    }
