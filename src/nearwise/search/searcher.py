"""Chooses how to search, and builds no more than the queries so far have paid for.

There are three methods, each dearer to prepare and cheaper to ask: a scan, a flat float32 copy and
a tree. For wide rows an 8-bit screen takes the place of the copy, and of a tree that would prune
little. Costs are in rough processor cycles. They choose the method, and never change the answer.
"""

from typing import Any

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.search.brute.scan import scan, scan_batch, scan_cost, scan_one
from nearwise.search.brute.table import scan_table
from nearwise.search.chunking import map_chunks
from nearwise.search.duplicates import DistinctRows, may_have_duplicates, merge_duplicates, unmerged
from nearwise.search.kdtree.layout import TreeLayout
from nearwise.search.kdtree.projection import (
    SPARSE_COST,
    Projection,
    pca_projection,
    plain_projection,
    unpruned_share,
)
from nearwise.search.kdtree.tree import KDTree
from nearwise.search.metrics import DistanceMetric, TreeMetric
from nearwise.search.quantized.screen import QuantizedScreen, can_screen, screen_cost
from nearwise.search.ranking import Cutoff
from nearwise.search.results import Deliver

_TRAVERSAL_OVERHEAD = 20_000  # what a tree needs of Python beyond what a scan does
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

    def points_or_rows(self, queries: Floats) -> DistinctRows:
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
    """Scans at first, and builds a flat copy or a tree once that costs less."""

    metric: TreeMetric

    # What has been built so far.
    _flat: KDTree | None = None
    _tree: KDTree | None = None
    _float64_tree: KDTree | None = None
    _screen: QuantizedScreen | None = None
    _rotation: Projection | None = None
    # What has been learned of the points, and spent on queries.
    _may_screen, _seem_distinct = True, False
    _tree_prunes: bool | None = None
    _spent_scanning = _spent_flat = 0.0
    _imprecise = 0

    @property
    def _real(self) -> type:
        return np.float32 if self.metric.width <= _WIDEST_FOR_FLOAT32 else np.float64

    def points_or_rows(self, queries: Floats) -> DistinctRows:
        rows = self._rows
        if isinstance(rows, DistinctRows):
            return rows
        n = len(rows)
        if self._scan_is_cheaper(n, scan_cost(self.metric, n, len(queries))):
            return unmerged(rows)
        return self._unmerged_if_distinct()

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
        if (projection := self._rotation) is None:
            projection = self._rotation = pca_projection(self.metric, points, self._real)
        return projection

    def search(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        if not (screen := self._may_screen and self._choose_screen(points.values, queries, cutoff)):
            self._search_unscreened(points, queries, cutoff, deliver)
        elif len(left := screen.search(queries, cutoff, deliver)):
            if not screen.pays:
                self._may_screen, self._screen = False, None
            self._search_unscreened(points, queries[left], cutoff, _renumbering(deliver, left))

    def _search_unscreened(
        self, points: DistinctRows, queries: Floats, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        if (tree := self._choose(points, queries)) is None:
            self._scan(points.values, queries, np.arange(len(queries)), cutoff, deliver)
        elif len(imprecise := tree.search(queries, cutoff, deliver)):
            imprecise = self._search_in_float64(points.values, queries, imprecise, cutoff, deliver)
            self._scan(points.values, queries, imprecise, cutoff, deliver)

    def search_one(self, points: DistinctRows, query: Floats, k: int) -> tuple[Ints, Floats] | None:
        cutoff = Cutoff(k, np.inf, points.counts)
        if self._may_screen and (screen := self._choose_screen(points.values, query, cutoff)):
            return screen.search_one(query, cutoff)
        if (tree := self._choose(points, query)) is None:
            return scan_one(self.metric, points.values, query, cutoff)
        return tree.search_one(query, cutoff)

    def _scan(
        self, points: Floats, queries: Floats, chosen: Ints, cutoff: Cutoff, deliver: Deliver
    ) -> None:
        map_chunks(
            lambda chunk: deliver(scan(self.metric, points, queries, chosen[chunk], cutoff)),
            len(chosen),
            scan_batch(self.metric, points),
        )

    def _choose_screen(
        self, points: Floats, queries: Floats, cutoff: Cutoff
    ) -> QuantizedScreen | None:
        if not (self._screens(points, queries) and QuantizedScreen.serves(cutoff, len(points))):
            return None
        n, width = len(points), self.metric.width
        if self._screen is None:
            cost, rounding = scan_cost(self.metric, n, len(queries)), n * (200 + 3 * width)
            if self._spent_scanning + cost <= rounding and self._scan_is_cheaper(n, cost):
                return None
        self._spent_flat += screen_cost(self.metric, n, len(queries))
        return self._screen_of(points)

    def _screens(self, points: Floats, queries: Floats) -> bool:
        """Whether the screen would answer these queries sooner than a flat copy or a tree."""
        if not (len(queries) and self._is_screenable(points)):
            return False
        if self._tree_prunes is False:
            return True
        cost = screen_cost(self.metric, len(points), len(queries))
        return self._flat_is_cheaper(len(points), cost) or not self._prunes(points)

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

    def _choose(self, points: DistinctRows, queries: Floats) -> KDTree | None:
        """The tree for these queries, or None for a scan."""
        n = len(points.values)
        if self._scan_is_cheaper(n, cost := scan_cost(self.metric, n, len(queries))):
            self._spent_scanning += cost
            return None
        if self._tree or not self._flat_is_cheaper(n, cost := self._flat_cost(n, queries)):
            return self.tree(points)
        self._spent_flat += cost
        if (flat := self._flat) is None or flat.points is not points.values:
            flat = self._flat = KDTree.flat(self.metric, points.values, self._real)
        return flat

    def _scan_is_cheaper(self, n: int, cost: float) -> bool:
        if cost <= _TRAVERSAL_OVERHEAD:
            return True
        built = self._flat is not None or self._tree is not None
        preparing: int = 1_000_000 + n * (40 + 6 * self.metric.width)
        return not built and self._spent_scanning + cost <= preparing

    def _flat_cost(self, n: int, queries: Floats) -> float:
        width, used = int(self.metric.width), float(self.metric.width * self.metric.estimate_cost)
        if self.metric.squared:
            used = min(used, SPARSE_COST * np.count_nonzero(queries[:4]) / len(queries[:4]))
        # However few the queries, each call reads all of the points from memory.
        return n * max(len(queries) * (used + 8) / 32, width)

    def _flat_is_cheaper(self, n: int, cost: float) -> bool:
        tree_cost: int = 500_000 + 10_000 * self.metric.width + n * (120 + 8 * self.metric.width)
        return not (self.layout or self._tree) and self._spent_flat + cost < tree_cost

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
