"""Cosine distance: 1 - the cosine of the angle between two rows."""

import math

import numpy as np

from nearwise.arrays import Flags, Floats
from nearwise.search.chunking import map_row_chunks
from nearwise.search.metrics.base import TreeMetric
from nearwise.search.metrics.euclidean import Euclidean
from nearwise.search.metrics.sums import LANES, reduce_gaps
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import vector_kernel
from nearwise.search.simd.values import DOUBLE, Pointer, Value, constant


class Cosine(TreeMetric):
    """Rows are scaled to length 1, where the straight line ranks them as the angle does.

    They gain a last column, 1 for a zero vector and else 0, which sets it at right angles to all.
    """

    name, reversible = "cosine", False
    squared, estimate_cost = True, 1
    given_types, screened_by, added_columns = (np.float32,), "gaps", 1
    estimate = Euclidean.estimate

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        return cls(points.shape[1] + 1)

    def prepare(self, rows: Floats) -> Floats:
        units = np.empty((len(rows), self.width))
        map_row_chunks(lambda chunk: _normalise(rows[chunk], units[chunk]), *rows.shape)
        return units

    def prepare_row(self, row: Pointer, out: Pointer) -> None:
        _normalise_row(row, out, self.width - 1)

    def screen_key(self, distance: Value, query: Pointer, unit: Value) -> Value:
        return distance * unit * unit

    def measure(self, a: Pointer, b: Pointer) -> Value:
        """Half the squared chord: 1 - cos, but exactly 0 between a row and its copy."""
        distance = reduce_gaps(a, b, self.width, lambda gap: gap * gap) * 0.5
        return distance.min(2).where(a[self.width - 1].equals(b[self.width - 1]), 1)

    def radius_length(self, radius: float) -> float:
        return math.sqrt(2 * radius)


@vector_kernel
def _normalise(rows: Pointer, units: Pointer) -> None:
    width = rows.shape[1]
    with loop(0, rows.shape[0]) as number:
        _normalise_row(rows + number * width, units + number * (width + 1), width)


def _normalise_row(row: Pointer, unit: Pointer, width: Value) -> None:
    """Dividing by the largest first keeps squares in range, and makes exact multiples equal."""
    sizes, squares = Var(row.full(0, 2 * LANES)), Var(unit.full(0, LANES))
    with vector_loop(width, 2 * LANES) as (first, inside):
        sizes.set(abs(row[first, inside]).max(sizes))
    largest = sizes.reduce(Value.max)
    with vector_loop(width, LANES) as (first, inside):
        unit[first, inside] = shrunk = row[first, inside].to(DOUBLE) / largest.where(largest > 0, 1)
        squares.add(shrunk * shrunk)
    factor = constant(1.0) / squares.reduce(Value.__add__).max(1).call("sqrt")
    with vector_loop(width, LANES) as (first, inside):
        unit[first, inside] *= factor
    unit[width] = constant(0.0).where(largest > 0, 1)
