"""The coordinates in which the tree works: centered, scaled, perhaps rotated, and rounded."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import chunks, spread
from nearwise.search.axes import multiply, principal_axes
from nearwise.search.metrics import Cosine, Euclidean, Gower, Metric
from nearwise.search.vectors import Value, at, emitted, loop, raw

# float32, or float64 for data that float32 cannot tell apart.
Reals: TypeAlias = NDArray[np.floating[Any]]

# What a point has for a missing value. Only Gower has any, and its other coordinates are 0 or more.
MISSING = -1.0

_SAMPLE = 512
_BLOCK = 16


class Frame(NamedTuple):
    """Coordinates are the rotated axes, then the plain columns unless the axes span them."""

    center: Floats
    scales: Floats
    axes: Floats  # columns x rotated axes
    bound: float  # values are clipped to this, so that no sum of squares overflows
    size: int  # coordinates in all
    boxed: int  # the leading ones that the tree splits and bounds
    lead: int  # the leading ones on which a leaf may be dropped; 0 for none


def plain_frame(metric: Metric, points: Floats, real: type, *, boxed: bool = True) -> Frame:
    width = metric.width
    if isinstance(metric, Gower):
        center = np.where(metric.ranges > 0, np.fmin.reduce(points), 0)
        scales, lead = 1 / np.where(metric.ranges > 0, metric.ranges, 1), 0
    else:
        sample = _sample(points, 33)
        # Without a center, float64 coordinates are exact.
        center = (
            np.sort(sample, axis=0)[len(sample) // 2] if real is np.float32 else np.zeros(width)
        )
        scales, lead = np.full(width, _unit_scale(sample, center)), width // 4 * (width >= 16)
    bound = 1e15 if real is np.float32 else 1e150
    return Frame(center, scales, np.empty((width, 0)), bound, width, width * boxed, lead)


def fitted_frame(metric: Metric, points: Floats, real: type) -> Frame:
    """Rotated to the principal axes where the distance allows it and they gather the spread."""
    frame, width = plain_frame(metric, points, real), metric.width
    if not isinstance(metric, Euclidean | Cosine) or real is not np.float32 or width < 4:
        return frame
    count = width if width <= 32 else min(width, 32)
    found = principal_axes(_tamed_sample(frame, points), count)
    if found is None:
        return frame
    axes, _ = found
    size = count if count == width else count + width
    lead = min(count, 32, width // 3) * (width >= 16)
    return frame._replace(axes=axes, size=size, boxed=min(count, 16), lead=lead)


def _sample(points: Floats, size: int) -> Floats:
    """Rows at golden-ratio steps, which fall in step with no pattern in the data."""
    if len(points) <= size:
        return points
    return points[(np.arange(size) * 0.6180339887498949 % 1 * len(points)).astype(np.int64)]


def _unit_scale(sample: Floats, center: Floats) -> float:
    """The power of two that brings a typical row's size near 1."""
    sizes = np.sort(np.abs(sample / 2 - center / 2).max(axis=1))
    _, exponent = math.frexp(sizes[len(sizes) // 2] or sizes[-1])
    return math.ldexp(1, min(max(-exponent, -1000), 1000))


def _tamed_sample(frame: Frame, points: Floats) -> Floats:
    """Far rows are drawn in, or they would claim the axes for themselves."""
    with np.errstate(over="ignore"):
        sample = ((_sample(points, _SAMPLE) - frame.center) * frame.scales).clip(-16, 16)
    return sample - sample.mean(axis=0)  # type: ignore[no-any-return]


def coordinates(frame: Frame, rows: Floats, real: type, size: int, missing: float) -> Reals:
    """The first `size` coordinates of every row."""
    out: Reals = np.empty((len(rows), size), real)
    spread(
        lambda part: project(frame, rows, np.arange(part.start, part.stop), missing, out[part]),
        chunks(len(rows), 2**18 // (rows.shape[1] + 8) + 1),
    )
    return out


def project(frame: Frame, rows: Floats, chosen: Ints, missing: float, out: Reals) -> None:
    axes = frame.axes
    if out.shape[1] < axes.shape[1]:
        axes = np.ascontiguousarray(axes[:, : out.shape[1]])
    block = np.empty((_BLOCK, rows.shape[1]))
    _project(frame.center, frame.scales, axes, frame.bound, rows, chosen, missing, block, out)


@kernel
def _project(
    center: Floats,
    scales: Floats,
    axes: Floats,
    bound: float,
    rows: Floats,
    chosen: Ints,
    missing: float,
    block: Floats,
    out: Reals,
) -> None:
    width, rotated, size = rows.shape[1], axes.shape[1], out.shape[1]
    for first in range(0, len(chosen), _BLOCK):
        count = _BLOCK if first + _BLOCK < len(chosen) else len(chosen) - first
        into = at(raw(out), first * size)
        for step in range(count):
            row = at(raw(rows), chosen[first + step] * width)
            if size > rotated:
                plain = at(into, step * size + rotated)
                _shift(row, raw(center), raw(scales), bound, missing, width, plain)
            if rotated:
                shifted = at(raw(block), step * width)
                _shift(row, raw(center), raw(scales), bound, missing, width, shifted)
        multiply(raw(block), raw(axes), into, count, width, rotated, size)


@emitted()
def _shift(
    row: Value, center: Value, scales: Value, bound: Value, missing: Value, width: Value, out: Value
) -> None:
    lanes = row.register_lanes
    with loop(0, width, lanes) as column:
        inside = column.lane_numbers(lanes) < width
        value, middle, scale = ((of + column).load_where(inside, 0) for of in (row, center, scales))
        moved = (value * 0.5 - middle * 0.5) * (scale * 2)  # halves cannot overflow
        clipped = moved.min(bound).max(bound * -1)
        (out + column).store_where(inside, clipped.where(value.equals(value), missing))
