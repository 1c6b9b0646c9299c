"""Chooses how to search, and builds no more than the queries so far have paid for."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import spread
from nearwise.search.answers import Part
from nearwise.search.layouts import Layout
from nearwise.search.merging import Points, merged, unmerged
from nearwise.search.metrics import Metric, effort
from nearwise.search.ranking import Wanted
from nearwise.search.scanning import scan
from nearwise.search.sieves import Deliver, Sieve

_SCANS = 3  # queries that cost less to scan than a flat sieve costs to build
_FLAT_QUERIES = 200  # likewise between a flat sieve and a tree
_CALL = 16  # a pass over a flat sieve costs as much as this many queries, however few share it
_BLURRED_SCANS = 64
_TRIVIAL = 20_000  # cells that a scan covers in the time that a walk takes to start
_WIDEST_FOR_FLOAT32 = 20_000


class Engine:
    """Threads share it without locks, so a fork can leave none held.

    Each part is built aside and published whole; at worst two threads build the same part.
    """

    def __init__(self, metric: Metric, rows: Floats) -> None:
        self.metric = metric
        self.layout: Layout | None = None
        self._real = np.float32 if metric.width <= _WIDEST_FOR_FLOAT32 else np.float64
        self._held: Floats | Points = rows
        self._flat: Sieve | None = None
        self._tree: Sieve | None = None
        self._precise: Sieve | None = None
        self._asked = self._flat_cost = self._blurred = 0

    def __reduce__(self) -> tuple[object, ...]:
        """Sieves are left behind: they are large, and aligned for this process."""
        return Engine, (self.metric, self._held), {"layout": self.layout}

    def points(self) -> Points:
        held = self._held
        if not isinstance(held, Points):
            held = self._held = merged(held)
        return held

    def points_or_rows(self, n_queries: int) -> Points:
        """For a search whose answer is rows: merging them is not worth it for a scan."""
        held = self._held
        if not isinstance(held, Points) and self._scans_suffice(n_queries):
            return unmerged(held)
        return self.points()

    def tree(self) -> Sieve:
        if self._tree is None:
            self._tree = Sieve.branched(self.metric, self.points(), self._real, self.layout)
            self.layout, self._flat = self._tree.layout, None
        return self._tree

    def search(self, points: Points, queries: Floats, wanted: Wanted, deliver: Deliver) -> None:
        """Deliver every query's list, in parts, from any thread."""
        trivial = (
            len(queries) * (points.values.size * effort(self.metric) + _TRIVIAL // 2) <= _TRIVIAL
        )
        scanning = trivial or not len(queries) or self._scans_suffice(len(queries))
        self._asked += len(queries)
        if scanning or points.values is not self.points().values:
            self._scan(points, queries, np.arange(len(queries)), wanted, deliver)
        elif len(blurred := self._sieve(len(queries)).search(queries, wanted, deliver)):
            self._search_precisely(queries, blurred, wanted, deliver)

    def _scans_suffice(self, n_queries: int) -> bool:
        return self._tree is None and self._asked + n_queries <= _SCANS and effort(self.metric) < 10

    def _sieve(self, n_queries: int) -> Sieve:
        self._flat_cost += max(n_queries * effort(self.metric), _CALL)
        if self.layout is not None or self._flat_cost > _FLAT_QUERIES:
            return self.tree()
        flat = self._flat = self._flat or Sieve.flat(self.metric, self.points(), self._real)
        return flat

    def _search_precisely(
        self, queries: Floats, chosen: Ints, wanted: Wanted, deliver: Deliver
    ) -> None:
        """For queries whose candidates float32 could not tell apart."""
        self._blurred += len(chosen)
        if self._blurred > _BLURRED_SCANS and self._real is np.float32:
            if self._precise is None:
                self._precise = Sieve.branched(self.metric, self.points(), np.float64, None)
            numbers = chosen
            left = self._precise.search(
                queries[numbers],
                wanted,
                lambda part: deliver(part._replace(queries=numbers[part.queries])),
            )
            chosen = numbers[left]
        self._scan(self.points(), queries, chosen, wanted, deliver)

    def _scan(
        self, points: Points, queries: Floats, chosen: Ints, wanted: Wanted, deliver: Deliver
    ) -> None:
        def answer(query: int) -> None:
            found, distances = scan(self.metric, points, queries[query], wanted)
            deliver(Part(np.array([query]), np.array([len(found)]), found, distances))

        spread(answer, chosen.tolist())
