"""A vote that can be differentiated: every row votes, with weight exp(-distance).

This is the loss of neighborhood components analysis, on distances rather than their squares. A
batch is a sample of the rows; its first few are predicted from all the others.
"""

import numpy as np

from nearwise.arrays import Ints, Singles
from nearwise.learning.vector_math import exp
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import scratch, vector_kernel
from nearwise.search.simd.values import SINGLE, Pointer, Value

_SOFTENING = 0.01  # added to squared distances, whose root is otherwise too steep at 0
_BARRED = 1e9
_LEAST_SHARE = 0.01  # bounds the pull of a row that no neighbor agrees with


def loss_gradient(points: Singles, targets: Singles, units: Ints | None, queries: int) -> Singles:
    """The gradient, by each of `points`, of the loss on the first `queries` of them.

    The loss is the log loss for 0/1 columns of classes, and half the log of the mean squared error
    for one column of numbers. Rows of one unit (copies, or a group) never vote for each other.
    """
    are_classes, asked = targets.shape[1] > 1, points[:queries]
    outcomes = (targets.argmax(axis=1) if are_classes else targets[:, 0]).astype(np.float32)
    codes = (np.arange(len(points)) if units is None else units).astype(np.int32)
    pulls, lengths = asked @ points.T, np.einsum("ij,ij->i", points, points)
    errors = np.empty(queries, np.float32)
    _find_pulls(pulls, lengths, outcomes, codes, are_classes, errors)
    gradient: Singles = (np.ones(queries, np.float32) @ pulls)[:, None] * points - pulls.T @ asked
    gradient[:queries] += (pulls @ np.ones_like(lengths))[:, None] * asked - pulls @ points
    gradient /= queries if are_classes else float(errors @ errors) + 1e-6 * queries
    return gradient


@vector_kernel
def _find_pulls(
    pulls: Pointer,
    lengths: Pointer,
    outcomes: Pointer,
    units: Pointer,
    are_classes: Value,
    errors: Pointer,
) -> None:
    """Replace each product of a query and a point by the gradient by their difference, per unit.

    For classes, a voter's outcome is 1 if it has the query's class, and otherwise 0.
    """
    (queries, n), lanes = pulls.shape, pulls.lanes
    weights = scratch(SINGLE, n)
    with loop(0, queries) as query:
        row, least = pulls + query * n, Var(pulls.full(_BARRED))
        with vector_loop(n, lanes) as at:
            squares = row[at].fma(-2.0, lengths[at] + (lengths[query] + _SOFTENING))
            votes = at[1] & ~units[at].equals(units[query].to(units.element))
            row[at] = distances = squares.max(_SOFTENING / 2).call("sqrt").where(votes, _BARRED)
            least.set(distances.min(least))

        def votes_of(at: tuple[Value, Value]) -> Value:
            agrees = outcomes.full(1).where(outcomes[at].equals(outcomes[query]), 0.0)
            return agrees.where(are_classes, outcomes[at])

        nearest, totals, sums = least.reduce(Value.min), Var(pulls.full(0)), Var(pulls.full(0))
        with vector_loop(n, lanes) as at:
            weights[at] = own = exp(pulls.full(nearest) - row[at]).where(at[1], 0.0)
            totals.add(own)
            sums.set(own.fma(votes_of(at), sums))
        total = totals.reduce(Value.__add__)
        predicted = sums.reduce(Value.__add__) / total
        errors[query] = error = predicted - outcomes[query]
        by_vote = (error.like(-1.0) / (predicted + _LEAST_SHARE)).where(are_classes, error) / total
        with vector_loop(n, lanes) as at:
            row[at] = (pulls.full(predicted) - votes_of(at)) * by_vote * weights[at] / row[at]
