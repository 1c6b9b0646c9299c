"""A vote's sums, with a lane for each class or output. These emit parts of the vote's kernel."""

import contextlib
from collections.abc import Iterator

import numpy as np

from nearwise.search import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, scratch
from nearwise.search.simd.values import DOUBLE, Pointer, Value, constant

SETTLED_BY = ("most votes", "smaller total distance", "more common class", "first label")
MOST_VOTES, _NEARER, _COMMONER, _FIRST = range(len(SETTLED_BY))

NO_WINNER = -1


class Tally:
    """The sums are written a whole vector at a time.

    To read a vector just after one of its numbers was written would stall the processor.
    """

    def __init__(self, width: Value, sums: Pointer, total: Var) -> None:
        self.width, self.sums, self.total = width, sums, total

    @classmethod
    def new(cls, width: Value) -> "Tally":
        """Like `scratch`, call it outside any loop or branch."""
        return cls(width, scratch(DOUBLE, width + 8), Var(0.0))

    def where(self, condition: Value, otherwise: "Tally") -> "Tally":
        """This tally or the other, to read."""
        sums = self.sums.where(condition, otherwise.sums)
        return Tally(self.width, sums, Var(self.total.where(condition, otherwise.total)))

    @contextlib.contextmanager
    def _vectors(self) -> Iterator[tuple[Value, Value, Value]]:
        """Each vector's first column, the lanes in use, and its sums."""
        with vector_loop(self.width, self.sums.lanes) as (first, inside):
            yield first, inside, (self.sums + first).load()

    def clear(self) -> None:
        self.total.set(0)
        with loop(0, self.width, self.sums.lanes) as first:
            self.sums[first] = self.sums.full(0)

    def copy_to(self, other: "Tally") -> None:
        other.total.set(self.total)
        with self._vectors() as (first, _, sums):
            other.sums[first] = sums

    def add(self, totals: Struct, point: Value, weight: Value) -> None:
        """Add the rows of one of the `PointTotals`, each with this weight."""
        lanes = self.sums.lanes
        with loop(totals.starts[point], totals.starts[point + 1]) as cell:
            column, amount = totals.columns[cell], weight * totals.amounts[cell]
            first = column & -lanes
            is_own = (constant(1) << (column - first)).to_mask(lanes)
            self.sums[first] = (self.sums + first).load() + amount.broadcast(lanes).where(is_own, 0)
        self.total.add(weight * totals.weights[point])

    def write_means(self, out: Pointer) -> None:
        with self._vectors() as (first, inside, sums):
            out[first, inside] = sums / self.total

    def leader(self, class_weights: Pointer) -> tuple[Value, Value, Value]:
        """The most weighted votes, the first class that is level with that, and how many are."""
        most, leader, level = Var(self.sums.full(0)), Var(0), Var(0)
        with self._vectors() as (first, inside, sums):
            most.set((sums * class_weights[first, inside]).max(most))
        top = most.reduce(Value.max)
        with self._vectors() as (first, inside, sums):
            is_level = sums * class_weights[first, inside] >= top * (1 - TIE_TOLERANCE)
            bits = (is_level & inside).to_bits()
            leader.set((first + bits.lowest_bit()).where(level.equals(0), leader))
            level.add(bits.call("ctpop"))
        return top, leader.where(level > 0, NO_WINNER), level.now()

    def settle(self, most: Value, distances: "Tally", rule: Struct) -> tuple[Value, Value]:
        """The winner among the classes that are level, and its position in SETTLED_BY."""
        least, sizes = Var(np.inf), rule.class_sizes

        def summed_distance(label: Value) -> Value:
            weight: Value = rule.class_weights[label]
            is_level = self.sums[label] * weight >= most * (1 - TIE_TOLERANCE)
            return (distances.sums[label] * weight).where(is_level, np.nan)

        with loop(0, self.width) as label:
            least.set(summed_distance(label).min(least))
        winner, reason, largest = Var(NO_WINNER), Var(_NEARER), Var(-1.0)
        with (
            loop(0, self.width) as label,
            when(summed_distance(label) <= least + abs(least) * TIE_TOLERANCE),
        ):
            with when(winner >= 0):
                commoner = constant(_COMMONER).where(sizes[label] > largest, reason.max(_COMMONER))
                reason.set(constant(_FIRST).where(sizes[label].equals(largest), commoner))
            winner.set(label.where(sizes[label] > largest, winner))
            largest.set(sizes[label].max(largest))
        return winner.now(), reason.now()
