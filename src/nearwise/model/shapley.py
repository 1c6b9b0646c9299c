"""Shapley values: a fair division of the gap between a query's prediction and other rows'.

Start from a background row, and give it the query's values one column at a time. Each step moves
the prediction, and the steps add up to the whole gap. A column's Shapley value is its step,
averaged over the orders of the columns and over the background rows.
"""

import math
from collections.abc import Callable

import numpy as np

from nearwise.arrays import Flags, Floats, Ints

# For each of some background rows, the prediction once the flagged columns are the query's.
Predict = Callable[[Ints, Flags], Floats]


def shapley_values(
    predict: Predict, starts: Floats, end: float, n_columns: int, budget: int, seed: int
) -> tuple[Floats, Floats]:
    """The values, and their standard errors, which are 0 if `budget` predictions make them exact.

    `starts` are the background rows' predictions and `end` is the query's. The values add up to
    the gap in any case.
    """
    if len(starts) * (2**n_columns - 2) <= budget:
        return _over_all_subsets(predict, starts, end, n_columns), np.zeros(n_columns)
    pairs = max(1, budget // (2 * len(starts) * (n_columns - 1)))
    return _over_sampled_orders(predict, starts, end, n_columns, pairs, seed)


def _over_all_subsets(predict: Predict, starts: Floats, end: float, n_columns: int) -> Floats:
    codes, bits = np.arange(2**n_columns), 1 << np.arange(n_columns)
    subsets = (codes[:, None] & bits) > 0
    rows = np.tile(np.arange(len(starts)), len(codes) - 2)
    between = predict(rows, np.repeat(subsets[1:-1], len(starts), axis=0)) if len(rows) else rows
    worth = np.hstack([starts.mean(), between.reshape(-1, len(starts)).mean(axis=1), end])
    # The share of all orders in which just these columns come before a given other one.
    shares = [1 / (n_columns * math.comb(n_columns - 1, size)) for size in range(n_columns)]
    chances = np.append(shares, 0)[subsets.sum(axis=1)]
    return np.asarray(chances @ (worth[codes[:, None] | bits] - worth[:, None]))


def _over_sampled_orders(
    predict: Predict, starts: Floats, end: float, n_columns: int, pairs: int, seed: int
) -> tuple[Floats, Floats]:
    """Each order is also taken backwards, which is exact for interactions of two columns."""
    forward = np.random.default_rng([seed, 10]).permuted(
        np.tile(np.arange(n_columns), (pairs * len(starts), 1)), axis=1
    )
    turns = np.vstack([forward, n_columns - 1 - forward])  # at which each column is swapped
    rows = np.arange(len(turns)) % len(starts)
    swapped = turns[:, None, :] < np.arange(1, n_columns)[:, None]
    between = predict(np.repeat(rows, n_columns - 1), swapped.reshape(-1, n_columns))
    paths = np.column_stack([starts[rows], between.reshape(len(rows), -1), np.full(len(rows), end)])
    steps = np.take_along_axis(np.diff(paths), turns, axis=1).reshape(2, -1, n_columns).mean(axis=0)
    return steps.mean(axis=0), steps.std(axis=0, ddof=1) / math.sqrt(len(steps))
