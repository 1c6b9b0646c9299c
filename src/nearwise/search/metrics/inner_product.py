"""The inner product, negated so that the row with the largest one is the nearest."""

import math

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.search.chunking import map_row_chunks
from nearwise.search.metrics.base import TreeMetric
from nearwise.search.metrics.euclidean import Euclidean
from nearwise.search.metrics.sums import LANES
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import vector_kernel
from nearwise.search.simd.values import DOUBLE, Pointer, Value, constant

_LARGEST = 1e140  # so that no sum of products overflows
_SQUARED_LENGTH = 1.25  # of every prepared point
_EXPONENT_UNIT = 4096  # keeps a query's last column small beside the others


class InnerProduct(TreeMetric):
    """A Euclidean search in two more columns. Its one parameter is the points' exponent.

    Rows are scaled by powers of two to lengths below 1. The first new column brings all points to
    one length and is 0 in a query, so the nearer a point, the larger its product. The second is 0
    in a point, and in a query holds the exponent that undoes the scaling.
    """

    name, serves_tables, signed = "inner_product", False, True
    squared, estimate_cost = True, 1
    # A product is at most 1 and a squared distance at least 1/4, so this much covers its ties.
    estimate_error = 8 * TIE_TOLERANCE
    given_types, screened_by, added_columns = (np.float32,), "products", 2
    estimate = Euclidean.estimate

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> TreeMetric:
        exponent = _largest_exponent if points.dtype == np.float32 else _length_exponents
        exponents = map_row_chunks(lambda part: np.max(exponent(points[part])), *points.shape)
        return cls(points.shape[1] + 2, np.array([max(exponents)], np.float64))

    def prepare(self, rows: Floats) -> Floats:
        points = np.zeros((len(rows), self.width))
        scaled = np.ldexp(rows, -int(self.parameters[0]), out=points[:, :-2])
        points[:, -2] = np.sqrt(_SQUARED_LENGTH - np.square(scaled, out=rows).sum(axis=1))
        return points

    def prepare_row(self, row: Pointer, out: Pointer) -> None:
        factor = (self.parameters[0] * -1).call("exp2")
        with vector_loop(self.width - 2, LANES) as (first, inside):
            out[first, inside] = row[first, inside].to(DOUBLE) * factor

    def prepare_queries(self, rows: Floats) -> Floats:
        queries, exponents = np.zeros((len(rows), self.width)), _length_exponents(rows)
        np.ldexp(rows, -exponents[:, None], out=queries[:, :-2])
        queries[:, -1] = (exponents + self.parameters[0]) / _EXPONENT_UNIT
        return queries

    def restore(self, points: Floats) -> Floats:
        return np.ldexp(points[:, :-2], int(self.parameters[0]))

    def as_queries(self, points: Floats) -> Floats:
        return self.prepare_queries(self.restore(points))

    def measure(self, a: Pointer, b: Pointer) -> Value:
        total = Var(a.full(0, LANES))
        with vector_loop(self.width - 2, LANES) as (first, inside):
            total.add(a[first, inside] * b[first, inside])
        return constant(0.0) - total.reduce(Value.__add__) * self._scale(a)

    def screen_key(self, distance: Value, query: Pointer, unit: Value) -> Value:
        return distance / self._scale(query) * unit

    def _scale(self, query: Pointer) -> Value:
        return (query[self.width - 1] * _EXPONENT_UNIT).call("exp2")

    def radius_length(self, radius: float) -> float:
        return math.inf  # it differs by query, so a radius rules no point out


def _largest_exponent(rows: Floats) -> int:
    """Of `_length_exponents`, for float32 rows, whose squares float64 always holds."""
    _largest_square(rows, square := np.zeros(1))
    return math.frexp(max(math.sqrt(square[0]), 1e-300))[1]


@vector_kernel
def _largest_square(rows: Pointer, out: Pointer) -> None:
    width = rows.shape[1]
    with loop(0, rows.shape[0]) as row:
        total = Var(out.full(0, 2 * LANES))
        with vector_loop(width, 2 * LANES) as (first, inside):
            values = rows[row * width + first, inside].to(DOUBLE)
            total.set(values.fma(values, total))
        out[0] = total.reduce(Value.__add__).max(out[0])


def _length_exponents(rows: Floats) -> Ints:
    """For each row, the power of two just above its length."""
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    if largest.max(initial=0) > _LARGEST:
        raise NearwiseError(
            f"A value of size {largest.max():g} is too large for inner products, whose limit is "
            f"{_LARGEST:g}. Rescale the rows."
        )
    rough = np.frexp(np.maximum(largest, 1e-300))[1]
    shrunk = rows * np.ldexp(1.0, -rough)[:, None]
    exponents: Ints = rough + np.frexp(np.sqrt(np.square(shrunk, out=shrunk).sum(axis=1)))[1]
    return exponents
