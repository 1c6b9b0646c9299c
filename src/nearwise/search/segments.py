"""An index's rows, as a few runs that are searched apart, so that adding rows rebuilds little."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.arrays import Flags
from nearwise.search.filtering import FilteredSearcher
from nearwise.search.metrics import TreeMetric
from nearwise.search.metrics.base import is_single
from nearwise.search.metrics.distance import Distance
from nearwise.search.searcher import Searcher, TreeSearcher
from nearwise.search.sparse_rows import SparseRows


class Space(NamedTuple):
    """What all the segments of an index share."""

    distance: Distance
    categorical: Flags  # for each column


class Segment:
    """Consecutive rows, with a fitted distance and a searcher of their own."""

    def __init__(self, space: Space, rows: Any, is_prepared: bool = False) -> None:
        """It takes the rows over, and may overwrite them unless they can be searched as given."""
        is_dense = is_prepared and not isinstance(rows, SparseRows)
        fitted = np.empty((0, len(space.categorical))) if is_dense else rows
        self.metric = metric = space.distance.fit(fitted, space.categorical)
        self.n_rows, self.is_single = len(rows), is_single(rows)
        kind: Any = TreeSearcher if isinstance(metric, TreeMetric) else Searcher
        points = rows if is_prepared or self.is_single else metric.prepare(rows)
        self.searcher: Searcher = kind(metric, points)
        self._last_filter: FilteredSearcher | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_last_filter": None}

    @property
    def is_prepared(self) -> bool:
        """Whether `rows` gives prepared rows, since the given ones cannot be had back."""
        return not (self.is_single or self.metric.reversible)

    def rows(self) -> Any:
        """Rows that make a segment with the same answers."""
        stored = self.searcher.rows()
        return stored if self.is_single or self.is_prepared else self.metric.restore(stored)

    def filtered(self, allowed: Flags) -> FilteredSearcher:
        """The last mask's searcher is kept, so that asking again builds on what it has built."""
        last = self._last_filter
        if last is None or not np.array_equal(last.allowed, allowed):
            last = self._last_filter = FilteredSearcher(self.searcher, allowed.copy())
        return last


def joined(space: Space, segments: Sequence[Segment]) -> Segment:
    is_prepared = any(each.is_prepared for each in segments)
    parts = [each.metric.widened(each.rows()) if is_prepared else each.rows() for each in segments]
    stack: Any = SparseRows.stack if isinstance(parts[0], SparseRows) else np.vstack
    return Segment(space, stack(parts), is_prepared)


def appended(space: Space, segments: Sequence[Segment], new: Segment) -> tuple[Segment, ...]:
    """Each segment stays over twice the size of the next, so a row is copied about log n times."""
    kept, size = len(segments), new.n_rows
    while kept and (segments[kept - 1].n_rows <= 2 * size or space.distance.kind.learns_scales):
        kept -= 1
        size += segments[kept].n_rows
    last = new if kept == len(segments) else joined(space, [*segments[kept:], new])
    return *segments[:kept], last
