"""Confusion matrices as arrays: numpy's, or scipy's sparse ones for thousands of classes."""

from typing import Any

import numpy as np

from nearwise.arrays import Ints
from nearwise.scoring.labels import MOST_CLASSES


def matrix_of(predicted: Ints, actual: Ints, counts: Ints, classes: int) -> Any:
    """The counts, added up by predicted and actual class."""
    if classes > MOST_CLASSES:
        from scipy import sparse

        return sparse.csr_array((counts, (predicted, actual)), (classes, classes), np.int64)
    matrix = np.zeros((classes, classes), np.int64)
    np.add.at(matrix, (predicted, actual), counts)
    return matrix


def cells_of(matrix: Any) -> tuple[Ints, Ints, Ints]:
    """The predicted class, actual class and count of each cell that has rows."""
    predicted, actual = (each.astype(np.int64) for each in matrix.nonzero())
    return predicted, actual, matrix[predicted, actual]
