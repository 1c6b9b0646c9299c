"""Ridge and logistic regression, in numpy: the libraries that have them are slow to import."""

import math
from collections.abc import Callable

import numpy as np

from nearwise.arrays import Floats
from nearwise.learning.ensemble.learner import softmax
from nearwise.voting import Voters

_STEPS = 60
_PENALTY = 1.0  # on the squared coefficients, as scikit-learn has by default


def fit_linear(features: Floats, rows: Voters) -> Callable[[Floats], Floats]:
    """A function from features to a number, or to each class's probability."""
    center = np.average(features, axis=0, weights=rows.weights)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    terms = np.column_stack([features - center, np.ones(len(rows))])
    weighted = terms.T * weights
    penalties = np.append(np.full(len(center), _PENALTY), 1e-6)
    if rows.n_classes:
        found = _logistic(
            terms, weighted, penalties, rows.outcomes[:, None] == np.arange(rows.width)
        )
    else:
        found = np.linalg.solve(weighted @ terms + np.diag(penalties), weighted @ rows.outcomes)

    def predict(new: Floats) -> Floats:
        scores = (new - center) @ found[:-1] + found[-1]
        return softmax(scores) if rows.n_classes else np.asarray(scores)

    return predict


def _logistic(terms: Floats, weighted: Floats, penalties: Floats, indicators: Floats) -> Floats:
    """By Böhning's bound on the curvature, which needs one inverse, with Nesterov's momentum."""
    inverse = np.linalg.inv(weighted @ terms / 2 + np.diag(penalties))
    found = ahead = np.zeros((terms.shape[1], indicators.shape[1]))
    pace = 1.0
    for _ in range(_STEPS):
        gradient = weighted @ (softmax(terms @ ahead) - indicators) + penalties[:, None] * ahead
        last, found = found, ahead - inverse @ gradient
        last_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
        ahead = found + (last_pace - 1) / pace * (found - last)
    return found
