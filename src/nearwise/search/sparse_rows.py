"""Rows that are mostly zeros, with as much of an array's interface as the search uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i has the entries from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseRows":
        """A copy, with its entries by column and none of them 0."""
        rows = matrix.tocsr().astype(np.float64, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
        return cls(starts, columns, np.ascontiguousarray(rows.data), int(rows.shape[1]))

    @classmethod
    def from_dense(cls, rows: Floats) -> "SparseRows":
        numbers, columns = rows.nonzero()
        starts = numbers.searchsorted(np.arange(len(rows) + 1))
        return cls(starts, columns.copy(), rows[numbers, columns], rows.shape[1])

    @classmethod
    def stack(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        columns = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(lengths.cumsum(), columns, values, parts[0].width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Ints) -> "SparseRows":
        firsts = self.starts[rows]
        lengths = self.starts[rows + 1] - firsts
        starts = np.append(0, lengths.cumsum())
        entries = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        return SparseRows(starts, self.columns[entries], self.values[entries], self.width)

    def take(self, rows: Ints, axis: int) -> "SparseRows":
        return self[rows]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def reduce(self, combine: np.ufunc, entries: NDArray[Any]) -> NDArray[Any]:
        """Each row's entries combined into one value, which is 0 for an empty row."""
        result, filled = np.zeros(len(self), entries.dtype), np.flatnonzero(np.diff(self.starts))
        result[filled] = combine.reduceat(entries, self.starts[filled])
        return result
