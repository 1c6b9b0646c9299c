"""kNN written straight from its rules, one query at a time, as the answer to test against."""

import numpy as np

TOLERANCE = 1e-9


def distances_to(points, query, power=2):
    return np.linalg.norm(points - query, ord=power, axis=1)


def voter_weights(distances, k, weights="uniform"):
    """A weight for every row, 0 for those that do not vote. A barred row is infinitely far."""
    finite = np.sort(distances[np.isfinite(distances)])
    edge = finite[min(k, len(finite)) - 1]
    votes = distances <= edge * (1 + TOLERANCE)
    if weights == "uniform" or edge == 0:
        return votes * 1.0
    if weights == "distance":
        return (distances == 0) * 1.0 if finite[0] == 0 else votes / distances
    reach = np.where(votes, distances, 0) / (edge * (1 + 1 / k))
    curves = {
        "triangular": 1 - reach,
        "epanechnikov": 1 - reach**2,
        "gaussian": (k + 1.0) ** -(reach**2),
    }
    return votes * curves[weights]


def classify(distances, codes, n_classes, k, weights="uniform", row_weights=1.0):
    """The winning class code and the share of each class."""
    say = voter_weights(distances, k, weights) * row_weights
    tally = np.bincount(codes, say, n_classes)
    level = np.flatnonzero(tally >= tally.max() * (1 - TOLERANCE))
    spread = np.bincount(codes, np.where(say > 0, distances, 0) * row_weights, n_classes)
    level = level[spread[level] <= spread[level].min() * (1 + TOLERANCE)]
    sizes = np.bincount(codes, minlength=n_classes)
    return level[np.argmax(sizes[level])], tally / tally.sum()


def average(distances, values, k, weights="uniform", row_weights=1.0):
    return np.average(values, axis=0, weights=voter_weights(distances, k, weights) * row_weights)


def standardised(fitted, others):
    """Both tables after filling and scaling by the fitted rows alone."""
    medians = np.nanmedian(fitted, axis=0)
    fitted, others = (np.where(np.isnan(part), medians, part) for part in (fitted, others))
    mean, deviation = fitted.mean(0), fitted.std(0, ddof=1)
    return (fitted - mean) / deviation, (others - mean) / deviation
