"""The functions of the grammar that can be undone, on arrays."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats


class InvertibleFunction(NamedTuple):
    """`excluded` describes the values that have no result. A logarithm has a `base`."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    excluded: str
    base: float | None = None


# The end of an interval can fall below what a root or an exponential gives, so those are clipped.
INVERTIBLE = {
    "log": InvertibleFunction(np.log, np.exp, "0 or less", math.e),
    "log2": InvertibleFunction(np.log2, np.exp2, "0 or less", 2),
    "log10": InvertibleFunction(np.log10, lambda y: 10.0**y, "0 or less", 10),
    "log1p": InvertibleFunction(np.log1p, np.expm1, "-1 or less"),
    "sqrt": InvertibleFunction(np.sqrt, lambda y: np.maximum(y, 0) ** 2, "below 0"),
    "exp": InvertibleFunction(np.exp, lambda y: np.log(np.maximum(y, math.ulp(0))), "too large"),
}
