"""Hamming and Jaccard distance, on columns of 0 and 1 that are packed 64 to a word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Flags, Floats, Ints
from nearwise.search.chunking import aligned
from nearwise.search.metrics.base import DistanceMetric
from nearwise.search.metrics.gower import Gower
from nearwise.search.simd.control_flow import Var, loop
from nearwise.search.simd.kernels import vector_kernel
from nearwise.search.simd.values import DOUBLE, Pointer, Value

_BLOCK = 32  # points whose words lie side by side


class _BitMetric(DistanceMetric):
    row_format, serves_tables, table_cells = "bits", False, 2**19

    def __init__(self, width: int) -> None:
        self.width, self.words = width, (width + 63) // 64

    def _packed(self, *planes: Flags) -> Any:
        packed = np.zeros((len(planes[0]), len(planes), 8 * self.words), np.uint8)
        for number, flags in enumerate(planes):
            packed[:, number, : (self.width + 7) // 8] = np.packbits(flags, axis=1)
        return packed.view(np.int64).reshape(len(packed), len(planes) * self.words)

    def restore(self, points: Any) -> Flags:
        return np.unpackbits(points.view(np.uint8), axis=1, count=self.width).view(bool)

    def arrange(self, points: Any) -> tuple[Ints, int]:
        """Blocks x words x points, and the number of points."""
        n = len(points)
        padded = np.pad(points, ((0, -n % _BLOCK), (0, 0))).reshape(-1, _BLOCK, self.words)
        blocks = aligned((len(padded), self.words, _BLOCK), np.int64)
        blocks[:] = padded.transpose(0, 2, 1)
        return blocks, n


class Hamming(_BitMetric):
    """The share of the columns that differ."""

    name = "hamming"

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> DistanceMetric:
        if points.dtype == bool or ((points == 0) | (points == 1)).all():
            return cls(points.shape[1])
        return Gower.fit(points, np.ones_like(categorical), p)  # the same, for any values

    def prepare(self, rows: NDArray[Any]) -> Any:
        return self._packed(rows.astype(bool, copy=False))

    def prepare_queries(self, rows: NDArray[Any]) -> Any:
        """A query's second half marks its values other than 0 and 1, which match no point."""
        return self._packed(rows == 1, (rows != 0) & (rows != 1))

    def as_queries(self, points: Any) -> Any:
        return np.hstack([points, np.zeros_like(points)])

    def pairwise(self, queries: Any, points: Any) -> Floats:
        blocks, n = points
        _hamming_table(queries, blocks, self.width, table := np.empty((len(queries), n)))
        return table


class Jaccard(_BitMetric):
    """Of the columns that are nonzero in either row, the share that are so in only one."""

    name = "jaccard"

    @classmethod
    def fit(cls, points: Floats, categorical: Flags, p: float | None) -> DistanceMetric:
        return cls(points.shape[1])

    def prepare(self, rows: NDArray[Any]) -> Any:
        return self._packed(rows.astype(bool, copy=False))

    def pairwise(self, queries: Any, points: Any) -> Floats:
        blocks, n = points
        _jaccard_table(queries, blocks, table := np.empty((len(queries), n)))
        return table


@vector_kernel
def _hamming_table(queries: Pointer, blocks: Pointer, width: Value, table: Pointer) -> None:
    _fill_table(queries, blocks, table, width)


@vector_kernel
def _jaccard_table(queries: Pointer, blocks: Pointer, table: Pointer) -> None:
    _fill_table(queries, blocks, table, None)


def _fill_table(queries: Pointer, blocks: Pointer, table: Pointer, width: Value | None) -> None:
    """The bits that differ over `width` or, without it, over the bits set in either row."""
    words, n = blocks.shape[1], table.shape[1]
    with loop(0, n, _BLOCK) as first, loop(0, queries.shape[0]) as number:
        query = queries + number * queries.shape[1]
        differing, either = (Var(blocks.full(0, _BLOCK)) for _ in range(2))
        with loop(0, words) as word:
            bits = (blocks + first * words + word * _BLOCK).load(_BLOCK)
            if width is None:
                differing.add((bits ^ query[word]).call("ctpop"))
                either.add((bits | query[word]).call("ctpop"))
            else:
                differing.add(((bits ^ query[word]) | query[words + word]).call("ctpop"))
        shares = differing.to(DOUBLE) / (either.max(1) if width is None else width)
        table[number * n + first, first.arange(_BLOCK) < n] = shares
