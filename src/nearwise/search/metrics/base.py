"""What a distance declares: a little to be scanned, and more to be searched by the kd-tree."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from nearwise.arrays import Encoding, Flags, Floats
from nearwise.search.simd.control_flow import loop
from nearwise.search.simd.kernels import scratch
from nearwise.search.simd.values import DOUBLE, Operand, Pointer, Value, bytes_of

# Emits the differences along one axis: a vector for each of the estimates that are being made.
# Take them one at a time, since all at once would overflow the registers.
Gaps: TypeAlias = Callable[[Value], Iterable[Value]]
Axes: TypeAlias = tuple[Operand, Operand]  # start and stop

BOTH_FLOATS = np.float32, np.float64


class DistanceMetric:
    """A distance, fitted to the points of an index. A new one needs only `name` and `pairwise`."""

    name: ClassVar[str]
    # "mixed" rows may hold NaN for a missing value, and codes in the columns flagged categorical.
    encoding: ClassVar[Encoding] = "numeric"
    power: ClassVar[float | None] = None  # its p, if it is a Minkowski distance
    serves_tables: ClassVar[bool] = True  # it makes sense on a recipe's coordinates
    signed: ClassVar[bool] = False  # distances may be negative
    # What `prepare` is given: float64 rows; those or booleans; or `SparseRows`.
    row_format: ClassVar[Literal["floats", "bits", "sparse"]] = "floats"
    table_cells: ClassVar[int] = 2**16  # about how many distances to ask of `pairwise` at once
    # Rows of these types can be searched as they are given. Points in float32 are never prepared.
    given_types: ClassVar[tuple[type, ...]] = ()
    # `restore` undoes `prepare`. Where it cannot, `fit` must need nothing but the width.
    reversible: ClassVar[bool] = True
    learns_scales: ClassVar[bool] = False  # so new points change the distances between old ones

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> "DistanceMetric":
        """Learn from the points whatever the distance depends on, such as the columns' ranges."""
        return cls()

    def prepare(self, rows: Floats) -> Floats:
        """Points as they are measured, in C order. It may overwrite `rows`."""
        return rows

    def restore(self, points: Floats) -> Any:
        """Prepared points as they were given."""
        return points

    def widened(self, points: Floats) -> Floats:
        """Stored points as prepared ones, which they are already unless they are in float32."""
        return self.prepare(points.astype(np.float64)) if is_single(points) else points

    def prepare_queries(self, rows: Floats) -> Floats:
        return self.prepare(rows)

    def as_queries(self, points: Floats) -> Floats:
        """Prepared points as prepared queries."""
        return points

    def arrange(self, points: Floats) -> Any:
        """The prepared points as `pairwise` takes them. It is called once for many queries."""
        return points

    def batch_size(self, queries: Floats, n_points: int) -> int:
        """How many queries to give `pairwise` at once."""
        return max(1, self.table_cells // n_points)

    def pairwise(self, queries: Floats, points: Floats) -> Floats:
        """Queries x points: the distances, each at least 0. Several threads may call it at once.

        It may give `SparseRows`, in which a point with no entry is not a neighbor.
        """
        raise NotImplementedError

    def column_terms(self, queries: Floats, points: Floats) -> Floats:
        """Points x columns: what each column adds to the distance from the query in the same row.

        By default that is the distance that would be left if no other column differed.
        """
        alone, pairs = np.eye(points.shape[1], dtype=bool), zip(queries, points, strict=True)
        return np.vstack([self.pairwise(a[None], np.where(alone, b, a)) for a, b in pairs])


class _KernelArguments(NamedTuple):
    """A number and an array in Python; a `Value` and a `Pointer` while a kernel compiles."""

    width: Any  # of the prepared rows
    parameters: Any = np.empty(0)


class TreeMetric(_KernelArguments, DistanceMetric):
    """A distance in vector code, with `measure` and `estimate` in place of `pairwise`.

    It is a named tuple so that kernels can take it. They compile for each subclass on first use.
    """

    # Estimates are sums of squares, so rows may be rotated and dot products used.
    squared: ClassVar[bool] = False
    # The distance divides each column by a size of its own, which `column_scaling` gives.
    scales_columns: ClassVar[bool] = False
    estimate_error: ClassVar[float] = 0.0  # relative, beyond that of rounding
    accumulators: ClassVar[int] = 1  # the registers that one estimate occupies
    # Roughly, the multiplications per column. These choose the method, and never the answer.
    measure_cost: ClassVar[int] = 1
    estimate_cost: ClassVar[int] = 3
    # The 8-bit screen can bound it, from squared gaps or from products. It needs `screen_key`.
    screened_by: ClassVar[Literal["gaps", "products"] | None] = None
    added_columns: ClassVar[int] = 0  # by `prepare`. For float32 points these need `prepare_row`.

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> "TreeMetric":
        return cls(points.shape[1])

    def prepare_row(self, row: Pointer, out: Pointer) -> None:
        """Emit `prepare` for one row, with the same bits in all the columns that `measure` uses."""
        raise NotImplementedError

    def screen_key(self, distance: Value, query: Pointer, unit: Value) -> Value:
        """Emit a distance as half a squared gap or minus a product, with points times `unit`."""
        raise NotImplementedError

    def measure(self, a: Pointer, b: Pointer) -> Value:
        """Emit the float64 distance from a query to a point: the one routine behind all answers."""
        raise NotImplementedError

    def measure_list(
        self, query: Pointer, points: Pointer, listed: Pointer, n: Value, out: Pointer
    ) -> None:
        """Emit the distances to the first `n` listed points."""
        with loop(0, n) as entry:
            out[entry] = self.measure(query, points + listed[entry] * points.shape[1])

    def estimate(self, axes: Axes, gaps: Gaps, zeros: list[Value]) -> list[Value]:
        """Emit distances between rounded coordinates, for leaves and bounding boxes alike."""
        raise NotImplementedError

    def radius_length(self, radius: float) -> float:
        """How far apart two prepared rows lie when their distance is `radius`."""
        return radius

    def column_scaling(self, points: Floats) -> tuple[Floats, Floats]:
        """Each column's origin and factor. Only for a distance that `scales_columns`."""
        raise NotImplementedError

    def column_terms(self, queries: Floats, points: Floats) -> Floats:
        return relative_gaps(queries, points) ** (self.power or 2)


class PointReader:
    """Emits the reading of stored points. Like `scratch`, make it outside any loop or branch."""

    def __init__(self, metric: TreeMetric, points: Pointer) -> None:
        self.metric, self.points = metric, points
        is_raw = metric.added_columns and points.element != DOUBLE
        self._prepared = scratch(DOUBLE, metric.width) if is_raw else None

    def row(self, point: Value) -> Pointer:
        """A prepared point, which lasts until the next is read."""
        stored = self.points + point * self.points.shape[1]
        if self._prepared is None:
            return stored
        self.metric.prepare_row(stored, self._prepared)
        return self._prepared

    def prefetch(self, point: Value) -> None:
        width = self.points.shape[1]
        with loop(0, width, 64 // bytes_of(self.points.element)) as column:
            (self.points + point * width + column).prefetch()

    def measure_list(self, query: Pointer, listed: Pointer, n: Value, out: Pointer) -> None:
        if self._prepared is None:
            self.metric.measure_list(query, self.points, listed, n, out)
            return
        with loop(0, n) as entry:
            self.prefetch(listed[(entry + 2).min(n - 1)])
            out[entry] = self.metric.measure(query, self.row(listed[entry]))


def is_single(points: Any) -> bool:
    """Whether these are float32 points, which are stored as they were given."""
    return isinstance(points, np.ndarray) and points.dtype == np.float32


def relative_gaps(queries: Floats, points: Floats) -> Floats:
    """Each gap over the largest in its row, so that no power of it overflows."""
    gaps = np.abs(points / 2 - queries / 2)  # halves cannot overflow
    largest = gaps.max(axis=1, keepdims=True)
    relative: Floats = gaps / np.where(largest > 0, largest, 1)
    return relative
