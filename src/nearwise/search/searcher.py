"""Chooses how to search, and builds no more than the queries so far have paid for.

There are four methods, each dearer to prepare and cheaper to ask: a scan, a flat float32 copy, an
8-bit screen and a tree. The one that is used is the cheapest to build and run, where all the time
spent on earlier queries counts toward a build. So a stream of small calls ends on the quickest.
"""

from typing import Any

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.brute.scan import scan, scan_batch, scan_one
from nearwise.search.brute.table import scan_table
from nearwise.search.chunking import map_chunks
from nearwise.search.costs import LEAST_RUN, Method, least_build, method_costs, scan_cost
from nearwise.search.duplicates import (
    DistinctRows,
    has_crowded_points,
    may_have_duplicates,
    merge_duplicates,
    unmerged,
)
from nearwise.search.kdtree.layout import TreeLayout
from nearwise.search.kdtree.projection import (
    Projection,
    pca_projection,
    plain_projection,
    unpruned_share,
)
from nearwise.search.kdtree.tree import KDTree
from nearwise.search.metrics import DistanceMetric, TreeMetric
from nearwise.search.quantized.screen import QuantizedScreen, can_screen
from nearwise.search.ranking import Cutoff
from nearwise.search.results import Deliver

_IMPRECISE_SCANS = 64  # queries that are scanned before a float64 tree is worth compiling
_WIDEST_FOR_FLOAT32 = 20_000


class Searcher:
    """Scans the tables of any distance.

    Threads share it without locks, so a fork can leave none held. Each part is built aside and
    published whole; at worst two threads build the same part.
    """

    def __init__(self, metric: DistanceMetric, rows: Floats | DistinctRows) -> None:
        self.metric, self._rows = metric, rows
        self.layout: TreeLayout | None = None
        self._arranged: Any = None

    def __reduce__(self) -> tuple[object, ...]:
        """Trees are left behind: they are large, and aligned for this process."""
        layout = self.known_layout()
        return type(self), (self.metric, self._rows), {"layout": layout}

    def known_layout(self) -> TreeLayout | None:
        """That of a tree over the merged points, if one was given or has been built."""
        return self.layout

    def rows(self) -> Floats:
        """Every row, in the form in which points are stored."""
        rows = self._rows
        if not isinstance(rows, DistinctRows):
            return rows
        return rows.values[rows.point_of_row] if len(rows.counts) else rows.values

    def points(self) -> DistinctRows:
        rows = self._rows
        if not isinstance(rows, DistinctRows):
            rows = self._rows = merge_duplicates(rows)
        return rows

    def points_or_rows(self, queries: Floats, k: int) -> DistinctRows:
        """For a search whose answer is rows, which need not be merged unless that saves time."""
        return self.points()

    def search(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        """Deliver every query's list, in parts, from any thread."""
        metric, n, every = self.metric, len(points.values), np.arange(len(queries))
        if self._arranged is None:
            self._arranged = metric.arrange(points.values)
        map_chunks(
            lambda part: deliver(
                scan_table(metric, self._arranged, n, queries, every[part], cutoff)
            ),
            len(queries),
            metric.batch_size(queries, n),
        )

    def search_one(self, points: DistinctRows, query: Floats, k: int) -> tuple[Ints, Floats] | None:
        """A single query's list without the overhead of `search`, or None if it needs that."""
        return None


class TreeSearcher(Searcher):
    """Scans at first, and builds a quicker method once that costs less."""

    metric: TreeMetric

    # What has been built so far.
    _flat: KDTree | None = None
    _tree: KDTree | None = None
    _float64_tree: KDTree | None = None
    _screen: QuantizedScreen | None = None
    _pca: Projection | None = None
    # What has been learned of the points, and spent on queries.
    _may_screen, _seem_distinct = True, False
    _tree_prunes: bool | None = None
    _spent = 0.0
    _imprecise = 0

    @property
    def _real(self) -> type:
        return np.float32 if self.metric.width <= _WIDEST_FOR_FLOAT32 else np.float64

    def points_or_rows(self, queries: Floats, k: int) -> DistinctRows:
        rows = self._rows
        if isinstance(rows, DistinctRows):
            return rows
        n, width = len(rows), self.metric.width
        if self._spent + scan_cost(self.metric, n, len(queries), k) > least_build(n, width):
            return self._unmerged_if_distinct()
        # They will be scanned, as a rule in less time than it takes to merge them.
        return self.points() if len(queries) > 1 and has_crowded_points(rows) else unmerged(rows)

    def _unmerged_if_distinct(self) -> DistinctRows:
        """Merging a few copies would gain nothing, and would copy borrowed or mapped rows."""
        rows = self._rows
        if isinstance(rows, DistinctRows) or (
            not self._seem_distinct and may_have_duplicates(rows)
        ):
            return self.points()
        self._seem_distinct = True
        return unmerged(rows)

    def build(self) -> TreeLayout | None:
        """Build what very many queries would call for. Give the tree's layout, if that is one."""
        values = self._unmerged_if_distinct().values
        if self._is_screenable(values) and not self._prunes(values):
            self._screen_of(values)
            return None
        return self.tree(self.points()).layout

    def known_layout(self) -> TreeLayout | None:
        tree = self._tree
        return tree.layout if tree and tree.points is self.points().values else self.layout

    def tree(self, points: DistinctRows) -> KDTree:
        if (tree := self._tree) is None or tree.points is not points.values:
            layout = self.layout if len(points.members) else None
            tree = KDTree.split(
                self.metric, points.values, self._real, self._projection(points.values), layout
            )
            self._tree, self._flat = tree, None
            if self._is_screenable(tree.points) and self._prunes(tree.points):
                self._may_screen, self._screen = False, None
        return tree

    def _projection(self, points: Floats) -> Projection:
        if (projection := self._pca) is None:
            projection = self._pca = pca_projection(self.metric, points, self._real)
        return projection

    def search(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        method = self._choose(points, queries, cutoff)
        if isinstance(method, QuantizedScreen):
            if not len(left := method.search(queries, cutoff, deliver)):
                return
            if not method.pays:
                self._may_screen, self._screen = False, None
            queries, deliver = queries[left], _renumbering(deliver, left)
            method = self._choose(points, queries, cutoff, may_screen=False)
        if method is None:
            self._scan(points.values, queries, np.arange(len(queries)), cutoff, deliver)
        elif len(imprecise := method.search(queries, cutoff, deliver)):
            imprecise = self._search_in_float64(points.values, queries, imprecise, cutoff, deliver)
            self._scan(points.values, queries, imprecise, cutoff, deliver)

    def search_one(self, points: DistinctRows, query: Floats, k: int) -> tuple[Ints, Floats] | None:
        cutoff = Cutoff(k, np.inf, points.counts)
        if (method := self._choose(points, query, cutoff)) is None:
            return scan_one(self.metric, points.values, query, cutoff)
        return method.search_one(query, cutoff)

    def _choose(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, may_screen: bool = True
    ) -> KDTree | QuantizedScreen | None:
        """What will answer these queries, built; or None for a scan."""
        values = points.values
        if scan_cost(self.metric, len(values), len(queries), cutoff.k) <= LEAST_RUN:
            return None
        may_screen = may_screen and self._may_screen and QuantizedScreen.serves(cutoff, len(values))
        if self._tree and not may_screen:
            return self.tree(points)
        if self._screen and may_screen and self._tree_prunes is False:
            return self._screen_of(values)
        costs = self._cheapest(len(values), queries, cutoff)
        method = next(each for each in costs if self._suits(each, values, may_screen))
        self._spent += costs[method]
        if method == "screen":
            return self._screen_of(values)
        if method == "flat":
            return self._flat_of(values)
        return self.tree(points) if method == "tree" else None

    def _cheapest(self, n: int, queries: Floats, cutoff: Cutoff) -> dict[Method, float]:
        """Each method's cost to run, in order of that and what is left to pay for its build."""
        scanning = scan_cost(self.metric, n, len(queries), cutoff.k)
        built = {"flat": self._flat, "screen": self._screen, "tree": self._tree}
        if self._spent + scanning <= least_build(n, self.metric.width) and not any(built.values()):
            return {"scan": scanning}
        k = cutoff.k if cutoff.radius == np.inf else 1
        costs = method_costs(self.metric, n, queries, k, self.layout is not None)
        options: list[tuple[float, Method, float]] = [(scanning, "scan", scanning)]
        for method, (build, run) in costs.items():
            unpaid = 0 if built[method] else max(build - self._spent, 0)
            options.append((unpaid + run, method, run))
        return {method: run for _, method, run in sorted(options)}

    def _suits(self, method: Method, points: Floats, may_screen: bool) -> bool:
        """The cost of a tree supposes that it prunes. Where it does not, a screen is quicker."""
        if method not in ("screen", "tree"):
            return True
        may_screen = may_screen and self._is_screenable(points)
        return may_screen if method == "screen" else not may_screen or self._prunes(points)

    def _flat_of(self, points: Floats) -> KDTree:
        if (flat := self._flat) is None or flat.points is not points:
            flat = self._flat = KDTree.flat(self.metric, points, self._real)
        return flat

    def _scan(
        self, points: Floats, queries: Floats, chosen: Ints, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        map_chunks(
            lambda chunk: scan(self.metric, points, queries, chosen[chunk], cutoff, deliver),
            len(chosen),
            scan_batch(self.metric, points, cutoff.k),
        )

    def _is_screenable(self, points: Floats) -> bool:
        if self._may_screen and self._screen is None:
            self._may_screen = can_screen(self.metric, points)
        return self._may_screen

    def _prunes(self, points: Floats) -> bool:
        if self._tree_prunes is None:
            share = unpruned_share(self.metric, self._projection(points), points)
            # The screen gains less on narrow rows. This is where the two were measured to be level.
            self._tree_prunes = share < 0.02 + 1.4 / self.metric.width
        return self._tree_prunes

    def _screen_of(self, points: Floats) -> QuantizedScreen:
        if (screen := self._screen) is None or screen.points is not points:
            screen = self._screen = QuantizedScreen(self.metric, points)
        return screen

    def _search_in_float64(
        self, points: Floats, queries: Floats, chosen: Ints, cutoff: Cutoff, deliver: Deliver
    ) -> Ints:
        """Answer queries whose candidates float32 could not tell apart. Give those left to scan."""
        self._imprecise += len(chosen)
        if self._imprecise <= _IMPRECISE_SCANS or self._real is np.float64:
            return chosen
        if (tree := self._float64_tree) is None or tree.points is not points:
            projection = plain_projection(self.metric, points, np.float64)
            tree = self._float64_tree = KDTree.split(self.metric, points, np.float64, projection)
        return chosen[tree.search(queries[chosen], cutoff, _renumbering(deliver, chosen))]


def _renumbering(deliver: Deliver, chosen: Ints) -> Deliver:
    """For a search of the chosen queries alone."""
    return lambda part: deliver(part._replace(queries=chosen[part.queries]))
