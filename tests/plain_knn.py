"""kNN written straight from its rules, one query at a time, as the answer to test against."""

import numpy as np

TOLERANCE = 1e-9


def distances_to(points, query, power=2):
    return np.linalg.norm(points - query, ord=power, axis=1)


def places(distances, k, ties="share"):
    """How much of a place each row has in the vote. A barred row is infinitely far."""
    finite = np.sort(distances[np.isfinite(distances)])
    edge = finite[min(k, len(finite)) - 1]
    nearer, votes = distances < edge * (1 - TOLERANCE), distances <= edge * (1 + TOLERANCE)
    left = min(k, len(finite)) - nearer.sum()
    return np.where(nearer, 1.0, votes * (1 if ties == "all" else left / (votes & ~nearer).sum()))


def voter_weights(distances, k, weights="uniform", ties="share"):
    """A weight for every row, 0 for those that do not vote."""
    place = places(distances, k, ties)
    edge = distances[place > 0].max()
    if weights == "uniform" or edge == 0:
        return place
    if weights == "distance":
        return (distances == 0) * place if distances.min() == 0 else place / distances
    reach = np.where(place > 0, distances, 0) / (edge * (1 + 1 / k))
    curves = {
        "triangular": 1 - reach,
        "epanechnikov": 1 - reach**2,
        "gaussian": (k + 1.0) ** -(reach**2),
    }
    return place * curves[weights]


def classify(distances, codes, n_classes, k, weights="uniform", row_weights=1.0, ties="share"):
    """The winning class code and the share of each class."""
    say = voter_weights(distances, k, weights, ties) * row_weights
    tally = np.bincount(codes, say, n_classes)
    level = np.flatnonzero(tally >= tally.max() * (1 - TOLERANCE))
    counted = np.where(say > 0, distances, 0) * places(distances, k, ties) * row_weights
    total_distance = np.bincount(codes, counted, n_classes)
    level = level[total_distance[level] <= total_distance[level].min() * (1 + TOLERANCE)]
    sizes = np.bincount(codes, minlength=n_classes)
    return level[np.argmax(sizes[level])], tally / tally.sum()


def average(distances, values, k, weights="uniform", row_weights=1.0, ties="share"):
    say = voter_weights(distances, k, weights, ties) * row_weights
    return np.average(values, axis=0, weights=say)


def standardised(fitted, others):
    """Both tables after filling and scaling by the fitted rows alone."""
    medians = np.nanmedian(fitted, axis=0)
    fitted, others = (np.where(np.isnan(part), medians, part) for part in (fitted, others))
    mean, deviation = fitted.mean(0), fitted.std(0, ddof=1)
    return (fitted - mean) / deviation, (others - mean) / deviation
