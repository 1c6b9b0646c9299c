"""Telling when the rows to predict or evaluate are ones that the model holds."""

import math

import numpy as np
import polars as pl

from nearwise.tuning.copies import copies_arise_by_chance, row_fingerprints


class HeldRows:
    """The model's rows in some of their columns, which new rows are matched against."""

    def __init__(self, held: pl.DataFrame) -> None:
        self._held, self._fingerprints = held, row_fingerprints(held)
        self._sorted = np.sort(self._fingerprints.to_numpy())

    def count(self, rows: pl.DataFrame) -> np.ndarray:
        """The number of rows, the number that match, and a checksum. Counts can be added up."""
        new = np.sort(row_fingerprints(rows[self._held.columns]).to_numpy())
        places = np.searchsorted(self._sorted, new) % len(self._sorted)
        return np.array([len(new), (self._sorted[places] == new).sum(), new.sum()], np.uint64)

    def is_beyond_chance(self, counts: np.ndarray) -> bool:
        rows, matches, checksum = map(int, counts)
        if not matches:
            return False
        is_same_table = checksum == int(self._sorted.sum())
        if is_same_table or not copies_arise_by_chance(self._held, self._fingerprints):
            return True
        # A new row matches by chance about as often as a held row has a twin.
        rate = int(self._fingerprints.is_duplicated().sum()) / len(self._held)
        error = math.sqrt(rate * (1 - rate) * (1 / rows + 1 / len(self._held)))
        return matches / rows > rate + 4 * error
