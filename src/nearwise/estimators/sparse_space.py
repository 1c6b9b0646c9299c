"""Sparse rows in the tuning loop, which searches each resample of them afresh."""

from dataclasses import dataclass
from typing import Any

from nearwise.arrays import Ints
from nearwise.search import Distance
from nearwise.tuning import ArraySpace


@dataclass(frozen=True, eq=False)
class SparseSpace(ArraySpace):
    """Its points are a CSR matrix."""

    def coordinates(self, rows: Ints) -> Any:
        return self.points[rows]


class SparseDistance(Distance):
    """It declares no power, since the loop's shared search needs both that and dense rows."""

    @property
    def power(self) -> None:
        return None
