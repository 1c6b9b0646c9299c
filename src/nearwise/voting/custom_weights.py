"""Weights from the user's own function of the distances."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.search import TIE_TOLERANCE, Neighbors

# From the distances of the k nearest rows, queries x k, to weights of the same shape.
WeightFunction = Callable[[Floats], ArrayLike]


def weights_from(function: WeightFunction, neighbors: Neighbors, counts: Floats, k: int) -> Floats:
    """The weight of one row at each entry. Tied rows take the mean weight of their ranks."""
    starts, points, distances = neighbors
    opens_tie = np.ones(len(points), np.bool_)
    opens_tie[1:] = distances[1:] > distances[:-1] * (1 + TIE_TOLERANCE)
    opens_tie[starts[:-1][np.diff(starts) > 0]] = True
    tie_of_entry = np.cumsum(opens_tie) - 1

    sizes = np.minimum(counts[points], k).astype(np.int64)
    filled = np.concatenate([[0], np.cumsum(sizes)])
    rank = filled[:-1] - np.repeat(filled[starts[:-1]], np.diff(starts))
    entry_of_place = np.repeat(np.arange(len(points)), np.clip(k - rank, 0, sizes))
    weights = _checked_weights(function, distances[entry_of_place].reshape(-1, k))

    ties = tie_of_entry[entry_of_place]
    places = np.bincount(ties, minlength=len(points))
    shared = np.bincount(ties, weights.ravel(), len(points)) / np.maximum(places, 1)
    return np.asarray(shared[tie_of_entry], np.float64)


def _checked_weights(function: WeightFunction, distances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        weights = np.asarray(function(distances), np.float64)
    if weights.shape != distances.shape:
        raise NearwiseError(
            f"The weights function was given distances of shape {distances.shape} and returned "
            f"shape {weights.shape}. Have it return a weight for each distance."
        )
    if not ((weights >= 0).all() and weights.any(axis=1).all()):
        raise NearwiseError(
            "The weights function gave a negative or missing weight, or zero weights to all of a "
            "row's neighbors. Have it return numbers of 0 or more, some of them above 0."
        )
    # As under distance weights, rows of infinite weight share the whole vote.
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
