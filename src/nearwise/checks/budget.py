"""How much to measure. Work is estimated from the table's shape, never read from a clock."""

from dataclasses import dataclass

import numpy as np

from nearwise.tuning import Dataset

# Seconds on one core, fitted to timings. They need only be right within a factor of two.
_PER_FOLD = 2e-3
_PER_ROW = 2e-6
_PER_NEIGHBOR = 1.8e-7
_PER_CELL = 3e-8
_PER_PAIR_AND_COORDINATE = 1e-10

_FEWEST_COLUMNS = 4  # rows are given up until this many columns can be measured
_FEWEST_ROWS = 200
_SCREENED_ROWS = (500, 20_000)


@dataclass(frozen=True)
class Budget:
    """Rows are given up first, down to `enough_rows`, and only then columns."""

    seconds: float
    folds: int
    most_rows: int
    enough_rows: int
    candidates: int  # how many columns may be resampled after screening
    screened_cells: int

    @classmethod
    def within_train(cls, rows: int) -> "Budget":
        return cls(min(0.14 + rows / 20_000, 0.7), 2, 3000, 600, 6, 1_000_000)

    @classmethod
    def on_request(cls) -> "Budget":
        return cls(30.0, 10, 10_000, 2000, 30, 20_000_000)

    def screened_rows(self, columns: int) -> int:
        return int(np.clip(self.screened_cells // columns, *_SCREENED_ROWS))

    def affordable_shape(self, rows: int, width: int, columns: int, k: int) -> tuple[int, int]:
        """How many of these rows and columns to measure, where they make `width` coordinates."""

        def affordable(rows: int) -> int:
            each = self._seconds(rows, width, k) + self._seconds(rows, width / columns, k)
            return int(self.seconds / each)

        rows = min(rows, self.most_rows)
        for wanted, floor in ((columns, self.enough_rows), (_FEWEST_COLUMNS, _FEWEST_ROWS)):
            while rows > floor and affordable(rows) < min(wanted, columns):
                rows = max(floor, int(rows * 0.009) * 100)
        return rows, min(columns, max(1, affordable(rows)))

    def _seconds(self, rows: int, width: float, k: int) -> float:
        each_fold = _PER_FOLD + rows * width * _PER_CELL
        each_row = _PER_ROW + k * _PER_NEIGHBOR
        each_row += rows * width * _PER_PAIR_AND_COORDINATE
        return self.folds * each_fold + rows * each_row


def sample_of(data: Dataset, rows: int, rng: np.random.Generator) -> Dataset:
    """At most so many rows, in random order, with each class in its share."""
    shuffled = rng.permutation(len(data))
    if rows >= len(data):
        return data.take(shuffled)
    by_stratum = shuffled[np.argsort(data.partition.strata[shuffled], kind="stable")]
    evenly = np.linspace(0, len(data) - 1, rows).astype(np.int64)
    return data.take(rng.permutation(by_stratum[evenly]))
