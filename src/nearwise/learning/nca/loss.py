"""A vote that can be differentiated: every row votes, with weight exp(-distance).

This is the loss of neighborhood components analysis, on distances rather than their squares. A
batch is a sample of the rows; its first few are predicted from all the others.
"""

import numpy as np

from nearwise.arrays import Ints, Singles

_SOFTENING = 0.01  # added to squared distances, whose root is otherwise too steep at 0
_NEGLIGIBLE = -30.0  # exp() of anything less is slow, and changes nothing
_BARRED = 1e9
_LEAST_SHARE = 0.01  # bounds the pull of a row that no neighbor agrees with


def loss_gradient(points: Singles, targets: Singles, units: Ints | None, queries: int) -> Singles:
    """The gradient, by each of `points`, of the loss on the first `queries` of them.

    The loss is the log loss for 0/1 columns of classes, and half the log of the mean squared error
    for one column of numbers. Rows of one unit (copies, or a group) never vote for each other.
    """
    distances = _distances(points, queries)
    if units is None:
        np.fill_diagonal(distances, _BARRED)
    else:
        distances[units[:queries, None] == units] = _BARRED
    weights = distances.min(axis=1, keepdims=True) - distances
    np.exp(np.maximum(weights, _NEGLIGIBLE, out=weights), out=weights)

    outcomes = _with_ones(targets)
    sums = weights @ outcomes
    totals = sums[:, -1:]
    predicted = sums[:, :-1] / totals
    by_prediction = _prediction_gradient(predicted, targets[:queries])
    offsets = (by_prediction * predicted).sum(axis=1, keepdims=True)
    pulls = (np.hstack([-by_prediction, offsets]) / (totals * queries)) @ outcomes.T
    pulls *= weights  # by each distance
    pulls /= distances  # by each difference of points, per unit of it
    return _point_gradient(points, pulls)


def _distances(points: Singles, queries: int) -> Singles:
    lengths = np.einsum("ij,ij->i", points, points)
    squares: Singles = (-2 * points[:queries]) @ points.T
    squares += lengths
    squares += lengths[:queries, None] + _SOFTENING
    return np.sqrt(np.maximum(squares, _SOFTENING / 2, out=squares), out=squares)


def _prediction_gradient(predicted: Singles, actual: Singles) -> Singles:
    if actual.shape[1] > 1:
        return -actual / (predicted + _LEAST_SHARE)
    errors = predicted - actual
    return errors / (float(np.square(errors).mean()) + 1e-6)


def _point_gradient(points: Singles, pulls: Singles) -> Singles:
    queries = points[: len(pulls)]
    gradient: Singles = pulls.sum(axis=0)[:, None] * points - pulls.T @ queries
    gradient[: len(pulls)] += pulls.sum(axis=1)[:, None] * queries - pulls @ points
    return gradient


def _with_ones(columns: Singles) -> Singles:
    return np.hstack([columns, np.ones((len(columns), 1), np.float32)])
