"""The coordinates in which the tree works: centered, scaled, perhaps rotated, and rounded."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.search.axes import multiply, principal_axes, product
from nearwise.search.compiling import (
    DOUBLE,
    Fields,
    Pointer,
    Value,
    loop,
    scratch,
    vector_kernel,
    vector_loop,
    when,
)
from nearwise.search.metrics import Gower, Metric, is_squared
from nearwise.search.pieces import over_rows

# float32, or float64 for data that float32 cannot tell apart.
Reals: TypeAlias = NDArray[np.floating[Any]]

# What a point has for a missing value. Only Gower has any, and its other coordinates are 0 or more.
MISSING = -1.0

# A product with a query's nonzero coordinates alone costs this much more for each.
SPARSE_COST = 1.75

_STEPS = np.arange(512) * 0.6180339887498949 % 1  # the golden ratio keeps step with no pattern
_BLOCK = 16
_BOXED = 12


class Frame(NamedTuple):
    """Coordinates are the rotated axes, then the plain columns unless the axes span them."""

    center: Floats
    scales: Floats
    axes: Floats  # columns x rotated axes
    bound: float  # values are clipped to this, so that no sum of squares overflows
    size: int  # coordinates in all
    boxed: int  # the leading ones that the tree splits and bounds
    lead: int  # the leading ones on which a leaf may be dropped; 0 for none


def plain_frame(metric: Metric, points: Floats, real: type) -> Frame:
    """The center is a median, which no outlier moves, and which leaves most 0/1 columns at 0."""
    width, bound = metric.width, 1e15 if real is np.float32 else 1e150
    if isinstance(metric, Gower):
        center = np.where(metric.ranges > 0, np.fmin.reduce(points), 0)
        scales = 1 / np.where(metric.ranges > 0, metric.ranges, 1)
        return Frame(center, scales, np.empty((width, 0)), bound, width, width, 0)
    sample = _sample(points, 33)
    # Without a center, float64 coordinates are exact.
    center = np.sort(sample, axis=0)[len(sample) // 2] if real is np.float32 else np.zeros(width)
    scales, lead = np.full(width, _unit_scale(sample, center)), width // 4 * (width >= 16)
    return Frame(center, scales, np.empty((width, 0)), bound, width, width, lead)


def fitted_frame(metric: Metric, points: Floats, real: type) -> Frame:
    """Rotated to the principal axes where the distance allows it and they gather the spread."""
    frame, width = plain_frame(metric, points, real), metric.width
    if not is_squared(metric) or real is not np.float32 or width <= 4:
        return frame
    sample = _tamed_sample(frame, points)
    sparse = SPARSE_COST * np.count_nonzero(sample) < sample.size
    count = width if width <= (24 if sparse else 40) else 16 if sparse or width < 96 else 32
    sample -= sample.mean(axis=0)
    axes = principal_axes(sample[: len(sample) * 3 // 4 + 1], count)
    if axes is None:
        return frame
    unseen = sample[len(sample) * 3 // 4 :]
    if count < width and not sparse and _share_along(axes, unseen) < 1.25 * count / width:
        return frame._replace(boxed=_BOXED)
    size, lead = count + width * (count < width), min(count, width // 3) * (width >= 16)
    return frame._replace(axes=axes, size=size, boxed=min(count, _BOXED), lead=lead)


def _share_along(axes: Floats, unseen: Floats) -> float:
    """Rows that the axes were fitted to would flatter them."""
    return float(np.square(product(unseen, axes)).sum() / (np.square(unseen).sum() + 1e-300))


def _sample(points: Floats, size: int) -> Floats:
    if len(points) <= size:
        return points.copy()
    return points.take((_STEPS[:size] * len(points)).astype(np.int64), axis=0)


def _unit_scale(sample: Floats, center: Floats) -> float:
    """The power of two that brings a typical row's size near 1."""
    sizes = np.sort(np.abs(sample / 2 - center / 2).max(axis=1))
    _, exponent = math.frexp(sizes[len(sizes) // 2] or sizes[-1])
    return math.ldexp(1, min(max(-exponent, -1000), 1000))


def _tamed_sample(frame: Frame, points: Floats) -> Floats:
    """Far rows are drawn in, or they would claim the axes for themselves."""
    sample = _sample(points, min(len(_STEPS), 128 + len(points) // 32))
    with np.errstate(over="ignore"):
        sample -= frame.center
        sample *= frame.scales
    return sample.clip(-16, 16, out=sample)


def coordinates(frame: Frame, points: Floats, real: type, size: int) -> Reals:
    """The first `size` coordinates of every point."""
    out: Reals = np.empty((len(points), size), real)
    if size < frame.axes.shape[1]:
        frame = frame._replace(axes=frame.axes[:, :size].copy())
    over_rows(lambda part: _coordinates(frame, points[part], out[part]), *points.shape)
    return out


@vector_kernel
def _coordinates(frame: Fields, points: Pointer, out: Pointer) -> None:
    projector, width = Projector(frame, MISSING), points.shape[1]
    projector.fill(out, out.shape[0], out.shape[1], lambda number: points + number * width)


class Projector:
    """Emits the step from rows to coordinates, within another kernel."""

    def __init__(self, frame: Fields, missing: float) -> None:
        self.frame, self.missing = frame, missing
        self.block = scratch(DOUBLE, _BLOCK, frame.axes.shape[0])  # rows that await rotation

    def fill(self, out: Pointer, n: Value, size: Value, row_of: Callable[[Value], Pointer]) -> None:
        """Make `out` the first `size` coordinates of `n` rows."""
        frame, (width, rotated) = self.frame, self.frame.axes.shape
        with loop(0, n, _BLOCK) as start:
            count = (n - start).min(_BLOCK)
            with loop(start, start + count) as number:
                row, ahead = row_of(number), row_of((number + 8).min(n - 1))
                plain, kept = out + number * size + rotated, self.block + (number - start) * width
                with vector_loop(width.where(rotated > 0, size), row.lanes) as (first, inside):
                    (ahead + first).prefetch()
                    shifted = _shifted(frame, row, first, inside, self.missing)
                    with when(size > rotated):
                        (plain + first).store_where(inside, shifted)
                    with when(rotated > 0):
                        (kept + first).store_where(inside, shifted)
            multiply(self.block, count, frame.axes, out + start * size, size)


def _shifted(frame: Fields, row: Pointer, first: Value, inside: Value, missing: float) -> Value:
    value, center, scale = (
        (of + first).load_where(inside) for of in (row, frame.center, frame.scales)
    )
    moved = (value * 0.5 - center * 0.5) * (scale * 2)  # halves cannot overflow
    return moved.min(frame.bound).max(frame.bound * -1).where(value.equals(value), missing)
