"""The kinds of array that pass between packages."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
# Learning needs only a few digits, and float32 matrix products run twice as fast.
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

# What an object gives the model file: nested dicts and lists of JSON values and numpy arrays.
State: TypeAlias = dict[str, Any]

# How a distance needs a table's columns. "numeric": all are filled in and scaled, and a category is
# 0/1 columns. "mixed": numbers keep their units and blanks, and a category is one column of codes.
Encoding = Literal["numeric", "mixed"]


def for_kernel(values: ArrayLike, dtype: type) -> NDArray[Any]:
    """In C order and writable, since any other array would be compiled for separately."""
    array: NDArray[Any] = np.asarray(values, dtype, order="C")
    return array if array.flags.writeable else array.copy()
