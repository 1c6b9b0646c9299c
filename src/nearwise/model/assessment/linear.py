"""Ridge and logistic regression, in numpy: the libraries that have them are slow to import."""

import math
from collections.abc import Callable

import numpy as np

from nearwise.arrays import Floats
from nearwise.learning.ensemble.learner import softmax
from nearwise.runtime.threads import chunks
from nearwise.voting import Voters

_STEPS = 60
_CELLS_IN_CACHE = 150_000
_PENALTY = 1.0  # on the squared coefficients, as scikit-learn has by default


def fit_linear(features: Floats, rows: Voters) -> Callable[[Floats], Floats]:
    """A function from features to a number, or to each class's probability."""
    center = np.average(features, axis=0, weights=rows.weights)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    terms = np.column_stack([features - center, np.ones(len(rows))])
    weighted = terms.T * weights
    products, penalties = weighted @ terms, np.append(np.full(len(center), _PENALTY), 1e-6)
    if rows.n_classes:
        found = _logistic(terms, weights, products, penalties, rows).T
    else:
        found = np.linalg.solve(products + np.diag(penalties), weighted @ rows.outcomes)

    def predict(new: Floats) -> Floats:
        scores = (new - center) @ found[:-1] + found[-1]
        return softmax(scores) if rows.n_classes else np.asarray(scores)

    return predict


def _logistic(
    terms: Floats, weights: Floats, products: Floats, penalties: Floats, rows: Voters
) -> Floats:
    """Classes x terms, by Böhning's bound on the curvature, with Nesterov's momentum.

    The bound needs only one inverse. Each step reads the terms twice, so they are kept as float32,
    in blocks that stay in the cache.
    """
    inverse = np.linalg.inv(products / 2 + np.diag(penalties))
    parts = chunks(len(terms), max(_CELLS_IN_CACHE // terms.shape[1], 1))
    blocks = [terms[part].T.astype(np.float32, order="C") for part in parts]
    indicators = rows.outcomes == np.arange(rows.width)[:, None]
    found = ahead = np.zeros((rows.width, terms.shape[1]))
    pace = 1.0
    for _ in range(_STEPS):
        gradient, now = penalties * ahead, ahead.astype(np.float32)
        for part, block in zip(parts, blocks, strict=True):
            errors = softmax(now @ block, axis=0) - indicators[:, part]
            gradient += (errors * weights[part]).astype(np.float32) @ block.T
        last, found = found, ahead - gradient @ inverse
        last_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
        ahead = found + (last_pace - 1) / pace * (found - last)
    return found
