"""Chooses how to search, and builds no more than the queries so far have paid for.

There are three ways, each dearer to prepare and cheaper to ask: a scan, a flat sieve and a tree.
Costs are in rough processor cycles. They choose the way, and never change the answer.
"""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.answers import Part
from nearwise.search.frames import SPARSE_COST
from nearwise.search.layouts import Layout
from nearwise.search.merging import Points, may_repeat, merged, unmerged
from nearwise.search.metrics import Metric, effort, is_squared
from nearwise.search.pieces import in_pieces
from nearwise.search.ranking import Wanted
from nearwise.search.scanning import scan, scan_batch, scan_cost, scan_one
from nearwise.search.sieves import Deliver, Sieve

_WALK_START = 20_000  # what a walk needs of Python beyond what a scan does
_BLURRED_SCANS = 64  # queries that are scanned before a float64 tree is worth compiling
_WIDEST_FOR_FLOAT32 = 20_000


class Engine:
    """Threads share it without locks, so a fork can leave none held.

    Each part is built aside and published whole; at worst two threads build the same part.
    """

    def __init__(self, metric: Metric, rows: Floats | Points) -> None:
        self.metric = metric
        self.layout: Layout | None = None
        self._real = np.float32 if metric.width <= _WIDEST_FOR_FLOAT32 else np.float64
        self._held = rows
        self._flat: Sieve | None = None
        self._tree: Sieve | None = None
        self._precise: Sieve | None = None
        self._spent_scanning = self._spent_flat = 0.0
        self._blurred = 0

    def __reduce__(self) -> tuple[object, ...]:
        """Sieves are left behind: they are large, and aligned for this process."""
        return Engine, (self.metric, self._held), {"layout": self.layout}

    def points(self) -> Points:
        held = self._held
        if not isinstance(held, Points):
            held = self._held = merged(held)
        return held

    def points_or_rows(self, queries: Floats) -> Points:
        """For a search whose answer is rows. Merging pays only for a tree, or for many copies."""
        held = self._held
        if isinstance(held, Points):
            return held
        n = len(held)
        if self._scan_is_cheaper(n, scan_cost(self.metric, n, len(queries))):
            return unmerged(held)
        is_flat = self._flat_is_cheaper(n, self._flat_cost(n, queries))
        return unmerged(held) if is_flat and not may_repeat(held) else self.points()

    def tree(self) -> Sieve:
        if self._tree is None:
            self._tree = Sieve.branched(self.metric, self.points().values, self._real, self.layout)
            self.layout, self._flat = self._tree.layout, None
        return self._tree

    def search(
        self, points: Points, queries: Floats, k: int, radius: float, deliver: Deliver
    ) -> None:
        """Deliver every query's list, in parts, from any thread."""
        wanted = Wanted(k, radius, points.counts)
        if (sieve := self._way(points, queries)) is None:
            self._scan(points, queries, np.arange(len(queries)), wanted, deliver)
        elif len(blurred := sieve.search(queries, wanted, deliver)):
            if len(points.members):
                blurred = self._left_by_float64(queries, blurred, wanted, deliver)
            self._scan(points, queries, blurred, wanted, deliver)

    def search_one(self, points: Points, query: Floats, k: int) -> tuple[Ints, Floats] | None:
        """A lone query's list, without the Python that shares out many. None if it needs more."""
        wanted = Wanted(k, np.inf, points.counts)
        if (sieve := self._way(points, query)) is None:
            return scan_one(self.metric, points.values, query, wanted)
        return sieve.search_one(query, wanted)

    def _way(self, points: Points, queries: Floats) -> Sieve | None:
        """The sieve for these queries, or None for a scan. A tree holds only merged points."""
        n, is_merged = len(points.values), len(points.members) > 0
        if self._scan_is_cheaper(n, cost := scan_cost(self.metric, n, len(queries))):
            self._spent_scanning += cost
            return None
        if is_merged and self._tree:
            return self._tree
        if not self._flat_is_cheaper(n, cost := self._flat_cost(n, queries)) and is_merged:
            return self.tree()
        self._spent_flat += cost
        if (flat := self._flat) is None or flat.points is not points.values:
            flat = self._flat = Sieve.flat(self.metric, points.values, self._real)
        return flat

    def _scan_is_cheaper(self, n: int, cost: float) -> bool:
        if cost <= _WALK_START:
            return True
        built = self._flat is not None or self._tree is not None
        preparing = 1_000_000 + n * (40 + 6 * self.metric.width)
        return not built and self._spent_scanning + cost <= preparing

    def _flat_cost(self, n: int, queries: Floats) -> float:
        width, used = self.metric.width, float(self.metric.width * effort(self.metric))
        if is_squared(self.metric):
            used = min(used, SPARSE_COST * np.count_nonzero(queries[:4]) / len(queries[:4]))
        # However few the queries, each call reads all of the points from memory.
        return n * max(len(queries) * (used + 8) / 32, width)

    def _flat_is_cheaper(self, n: int, cost: float) -> bool:
        tree_cost = 500_000 + 10_000 * self.metric.width + n * (120 + 8 * self.metric.width)
        return self.layout is None and self._spent_flat + cost < tree_cost

    def _left_by_float64(
        self, queries: Floats, blurred: Ints, wanted: Wanted, deliver: Deliver
    ) -> Ints:
        """Answer queries whose candidates float32 could not tell apart. Give those left to scan."""
        self._blurred += len(blurred)
        if self._blurred <= _BLURRED_SCANS or self._real is np.float64:
            return blurred
        if self._precise is None:
            self._precise = Sieve.branched(self.metric, self.points().values, np.float64, None)

        def renumbered(part: Part) -> None:
            deliver(part._replace(queries=blurred[part.queries]))

        return blurred[self._precise.search(queries[blurred], wanted, renumbered)]

    def _scan(
        self, points: Points, queries: Floats, chosen: Ints, wanted: Wanted, deliver: Deliver
    ) -> None:
        in_pieces(
            lambda part: deliver(scan(self.metric, points.values, queries, chosen[part], wanted)),
            len(chosen),
            scan_batch(self.metric, points.values),
        )
