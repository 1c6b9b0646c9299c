"""The coordinates in which the tree works: centered, scaled, perhaps rotated, and rounded."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.search.chunking import map_row_chunks
from nearwise.search.kdtree.pca import principal_axes, product
from nearwise.search.metrics import TreeMetric
from nearwise.search.simd.control_flow import loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, scratch, vector_kernel
from nearwise.search.simd.routines import matmul
from nearwise.search.simd.values import DOUBLE, Pointer, Value

# float32, or float64 for data that float32 cannot tell apart.
Reals: TypeAlias = NDArray[np.floating[Any]]

# What a point has for a missing value. A distance that allows those scales the rest to 0 or more.
MISSING = -1.0

# A product with a query's nonzero coordinates alone costs this much more for each.
SPARSE_COST = 1.75

_STEPS = np.arange(512) * 0.6180339887498949 % 1  # the golden ratio follows no pattern of the rows
_PROBES = 32  # the sampled rows that stand for queries
_BLOCK = 16  # rows that are rotated at once
_MOST_BOXED = 12  # a box on more axes costs more to test than it prunes


class Projection(NamedTuple):
    """Coordinates are the rotated axes, then the plain columns unless the axes span them."""

    center: Floats
    scales: Floats
    axes: Floats  # columns x rotated axes
    clip: float  # values are clipped to this, so that no sum of squares overflows
    size: int  # coordinates in all
    n_boxed: int  # the leading ones that the tree splits and bounds
    n_leading: int  # the leading ones on which a leaf may be dropped; 0 for none


def plain_projection(metric: TreeMetric, points: Floats, real: type) -> Projection:
    """The center is a median, which no outlier moves, and which leaves most 0/1 columns at 0."""
    width, clip = metric.width, 1e15 if real is np.float32 else 1e150
    if metric.scales_columns:
        center, scales = metric.column_scaling(points)
        return Projection(center, scales, np.empty((width, 0)), clip, width, width, 0)
    sample = sample_rows(metric, points, 33)
    # Without a center, float64 coordinates are exact.
    center = median(sample) if real is np.float32 else np.zeros(width)
    scales, n_leading = np.full(width, unit_scale(sample, center)), width // 4 * (width >= 16)
    return Projection(center, scales, np.empty((width, 0)), clip, width, width, n_leading)


def pca_projection(metric: TreeMetric, points: Floats, real: type) -> Projection:
    """Rotated to the principal axes where the distance allows it and they hold the variance."""
    projection, width = plain_projection(metric, points, real), metric.width
    if not metric.squared or real is not np.float32 or width <= 4:
        return projection
    sample = clipped_sample(metric, projection, points)
    sparse = SPARSE_COST * np.count_nonzero(sample) < sample.size
    # Rotating costs `count` multiplications a column, so wide rows get only their first axes.
    count = width if width <= (24 if sparse else 40) else 16 if sparse or width < 96 else 32
    sample -= sample.mean(axis=0)
    axes = principal_axes(sample[: len(sample) * 3 // 4 + 1], count)
    if axes is None:
        return projection
    held_out = sample[len(sample) * 3 // 4 :]
    if count < width and not sparse and _explained_variance(axes, held_out) < 1.25 * count / width:
        return projection._replace(n_boxed=_MOST_BOXED)
    size, n_leading = count + width * (count < width), min(count, width // 3) * (width >= 16)
    return projection._replace(
        axes=axes, size=size, n_boxed=min(count, _MOST_BOXED), n_leading=n_leading
    )


def unpruned_share(metric: TreeMetric, projection: Projection, points: Floats) -> float:
    """Roughly, the share of the points that a tree's leading axes fail to rule out for a query.

    It is judged within a sample, whose nearest row stands for the k-th nearest of all.
    """
    if not projection.axes.shape[1]:
        return 1.0
    sample = clipped_sample(metric, projection, points)
    leading = product(sample, projection.axes[:, : projection.n_leading])
    nearest = _squared_gaps(sample).min(axis=0)
    return float(np.median((_squared_gaps(leading) <= nearest).mean(axis=0)))


def _squared_gaps(sample: Floats) -> Floats:
    """Rows x queries, where the last rows of the sample are the queries."""
    squares, rows = np.einsum("ij,ij->i", sample, sample), len(sample) - _PROBES
    products = product(sample[:rows], sample[rows:].T)
    return squares[:rows, None] + squares[rows:] - 2 * products  # type: ignore[no-any-return]


def _explained_variance(axes: Floats, held_out: Floats) -> float:
    """Judged on held-out rows, since those that the axes were fitted to would overstate it."""
    return float(np.square(product(held_out, axes)).sum() / (np.square(held_out).sum() + 1e-300))


def sample_rows(metric: TreeMetric, points: Floats, size: int) -> Floats:
    if len(points) <= size:
        return metric.widened(points.copy())
    return metric.widened(points.take((_STEPS[:size] * len(points)).astype(np.int64), axis=0))


def median(sample: Floats) -> Floats:
    return np.sort(sample, axis=0)[len(sample) // 2]  # type: ignore[no-any-return]


def unit_scale(sample: Floats, center: Floats) -> float:
    """The power of two that brings a typical row's size near 1."""
    sizes = np.sort(np.abs(sample / 2 - center / 2).max(axis=1))
    _, exponent = math.frexp(sizes[len(sizes) // 2] or sizes[-1])
    return math.ldexp(1, min(max(-exponent, -1000), 1000))


def clipped_sample(metric: TreeMetric, projection: Projection, points: Floats) -> Floats:
    """Outliers are clipped, or they would decide the axes."""
    sample = sample_rows(metric, points, min(len(_STEPS), 128 + len(points) // 32))
    with np.errstate(over="ignore"):
        sample -= projection.center
        sample *= projection.scales
    return sample.clip(-16, 16, out=sample)


def coordinates(
    metric: TreeMetric, projection: Projection, points: Floats, real: type, size: int
) -> Reals:
    """The first `size` coordinates of every point."""
    out: Reals = np.empty((len(points), size), real)
    if size < projection.axes.shape[1]:
        projection = projection._replace(axes=projection.axes[:, :size].copy())

    def fill(part: slice) -> None:
        rows = metric.widened(points[part]) if metric.added_columns else points[part]
        _coordinates(projection, rows, out[part])

    map_row_chunks(fill, *points.shape)
    return out


@vector_kernel
def _coordinates(projection: Struct, points: Pointer, out: Pointer) -> None:
    projector, width = Projector(projection, MISSING), points.shape[1]
    projector.fill(out, out.shape[0], out.shape[1], lambda number: points + number * width)


class Projector:
    """Emits the step from rows to coordinates, within another kernel."""

    def __init__(self, projection: Struct, missing: float) -> None:
        self.projection, self.missing = projection, missing
        self.block = scratch(DOUBLE, _BLOCK, projection.axes.shape[0])  # rows that await rotation

    def fill(self, out: Pointer, n: Value, size: Value, row_of: Callable[[Value], Pointer]) -> None:
        """Make `out` the first `size` coordinates of `n` rows."""
        projection, (width, rotated) = self.projection, self.projection.axes.shape
        with loop(0, n, _BLOCK) as start:
            count = (n - start).min(_BLOCK)
            with loop(start, start + count) as number:
                row, ahead = row_of(number), row_of((number + 8).min(n - 1))
                plain, kept = out + number * size + rotated, self.block + (number - start) * width
                with vector_loop(width.where(rotated > 0, size), kept.lanes) as (first, inside):
                    (ahead + first).prefetch()
                    shifted = _shifted(projection, row, first, inside, self.missing)
                    with when(size > rotated):
                        plain[first, inside] = shifted
                    with when(rotated > 0):
                        kept[first, inside] = shifted
            matmul(self.block, count, projection.axes, out + start * size, size)


def _shifted(
    projection: Struct, row: Pointer, first: Value, inside: Value, missing: float
) -> Value:
    value, center, scale = (of[first, inside] for of in (row, projection.center, projection.scales))
    moved = (value.to(DOUBLE) * 0.5 - center * 0.5) * (scale * 2)  # halves cannot overflow
    return moved.min(projection.clip).max(projection.clip * -1).where(value.equals(value), missing)
