"""Principal axes, found and applied without BLAS, whose threads would not obey `set_threads`."""

import math

import numpy as np

from nearwise.arrays import Floats
from nearwise.runtime.compiling import kernel
from nearwise.search.simd.kernels import vector_kernel
from nearwise.search.simd.routines import matmul
from nearwise.search.simd.values import Pointer

# The most by which a product of two axes may differ from 0 or 1. The error bounds allow for it.
SKEW = 1e-12

_ROUNDS = 3


def principal_axes(sample: Floats, count: int) -> Floats | None:
    """Orthonormal columns that roughly follow the greatest variance, greatest first.

    They come from a few rounds of subspace iteration: rough axes cost speed, never exactness.
    """
    squares = np.einsum("ij,ij->j", sample, sample)
    axes = np.zeros((len(squares), count))
    axes[np.argsort(-squares)[:count], np.arange(count)] = 1
    ridge = 1e-9 * squares.sum() + 1e-100  # keeps the axes apart where the sample has no variance
    for _ in range(_ROUNDS):
        along = product(sample, axes)
        axes = ridge * axes
        axes += product(along.T, sample).T
        _orthonormalise(axes, np.empty(count))
    axes = axes.take(np.argsort(-np.einsum("ij,ij->j", along, along)), axis=1)
    return axes if np.abs(product(axes.T, axes) - np.eye(count)).max() <= SKEW else None


def product(left: Floats, right: Floats) -> Floats:
    out = np.empty((len(left), right.shape[1]))
    _product(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


@vector_kernel
def _product(left: Pointer, right: Pointer, out: Pointer) -> None:
    matmul(left, left.shape[0], right, out, out.shape[1])


@kernel
def _orthonormalise(axes: Floats, overlaps: Floats) -> None:
    """Gram-Schmidt on the columns. The second pass removes what rounding left of the first."""
    width, count = axes.shape
    for step in range(2 * count):
        own = step % count
        for later in range(own, count):
            overlaps[later] = 0
        for row in range(width):
            for later in range(own, count):
                overlaps[later] += axes[row, own] * axes[row, later]
        shrink = 1 / math.sqrt(overlaps[own])
        for row in range(width):
            axes[row, own] *= shrink
            factor = axes[row, own] * shrink
            for later in range(own + 1, count):
                axes[row, later] -= factor * overlaps[later]
