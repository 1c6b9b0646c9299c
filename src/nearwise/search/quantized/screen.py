"""Builds an 8-bit screen, and hands queries to its kernel in batches, over the threads."""

import math

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import thread_count
from nearwise.search.chunking import aligned, map_chunks
from nearwise.search.kdtree.projection import SPARSE_COST, median, sample_rows, unit_scale
from nearwise.search.metrics import TreeMetric
from nearwise.search.quantized.rounding import BLOCK, TERMS, RoundedPoints, round_points
from nearwise.search.quantized.scan import TILE, screen_batch
from nearwise.search.ranking import Cutoff
from nearwise.search.results import EMPTY, ZERO, Deliver, PartialNeighbors, empty_partial
from nearwise.search.simd.byte_products import INSTRUCTION

_IS_QUICK = bool(INSTRUCTION)  # the portable form is slower than float32
_LEAST_COLUMNS = 16  # on fewer, a tree prunes so much that it is the quicker
_MOST_WORK = 0.8  # as a share of float32's, which skips the zeros of its queries
_MOST_COLUMNS = 20_000  # keeps the sums within 32 bits
_LEAST_POINTS, _LEAST_CELLS = 512, 2**16  # on less, it saves too little to be worth compiling
_UNITS = 2.0**-100, 2.0**100  # beyond these, a distance may have lost digits to underflow
_MEASURE_COST = 48  # screening this many points in float32 takes as long as measuring one
_BATCH, _BATCH_BYTES = 64 * TILE, 2**18  # queries that share each block; theirs must stay in cache
_BATCH_WORK = 2e11  # multiplications: a fraction of a second
_BATCH_ENTRIES = 2**19
_ROUNDED_CELLS = 2**22  # by a thread at a time: whole huge pages, which no other has to clear


def can_screen(metric: TreeMetric, points: Floats) -> bool:
    """Whether a screen would be quicker than a flat float32 copy."""
    if len(points) < _LEAST_POINTS or points.size < _LEAST_CELLS:
        return False
    if not (_IS_QUICK and metric.screened_by and _LEAST_COLUMNS <= metric.width <= _MOST_COLUMNS):
        return False
    sample = points[:: len(points) // 16]
    used = min(metric.width, SPARSE_COST * np.count_nonzero(sample) / len(sample))
    # The instructions for one query and a vector of points: the products, and then the bounds.
    return bool(metric.width / 4 + 9 <= _MOST_WORK * (used + 8))


class QuantizedScreen:
    def __init__(self, metric: TreeMetric, points: Floats) -> None:
        self.metric, self.points = metric, points
        self._answered = self._refused = 0
        width = metric.width - metric.added_columns * (metric.screened_by == "products")
        sample, blocks = sample_rows(metric, points, 33)[:, :width], math.ceil(len(points) / BLOCK)
        center = median(sample).copy()
        self._rounded = rounded = RoundedPoints(
            aligned((blocks, math.ceil(width / 4) + 1, BLOCK), np.int32),
            aligned((blocks, TERMS, BLOCK), np.float32),
            center,
            min(max(unit_scale(sample, center), _UNITS[0]), _UNITS[1]),
        )
        size = min(_ROUNDED_CELLS // (BLOCK * width), blocks // (2 * thread_count())) + 1
        map_chunks(
            lambda own: round_points(metric, points, rounded, own.start, own.stop), blocks, size
        )

    @staticmethod
    def serves(cutoff: Cutoff, n_points: int) -> bool:
        """With more neighbors than this, measuring them would take most of the time."""
        return cutoff.radius == np.inf and cutoff.k * 32 <= n_points

    @property
    def pays(self) -> bool:
        """False once a quarter of the queries have given up, since those are searched twice."""
        return 3 * self._refused <= self._answered + 16

    def search(self, queries: Floats, cutoff: Cutoff, deliver: Deliver) -> Ints:
        """Deliver what can be answered, from any thread. Give the queries that gave up."""

        def answer(batch: slice) -> Ints:
            chosen = np.arange(batch.start, batch.stop)
            if not self.pays:
                return chosen
            deliver(part := self._screen(queries[batch], chosen, cutoff))
            left: Ints = chosen[part.lengths < 0]
            self._answered += len(chosen) - len(left)
            self._refused += len(left)
            return left

        size = self._batch_size(len(queries), cutoff.k)
        return np.concatenate([EMPTY, *map_chunks(answer, len(queries), size)])

    def search_one(self, query: Floats, cutoff: Cutoff) -> tuple[Ints, Floats] | None:
        part = self._screen(query, ZERO, cutoff)
        self._answered += len(part.points) > 0
        return part[2:] if len(part.points) else None

    def _screen(self, queries: Floats, chosen: Ints, cutoff: Cutoff) -> PartialNeighbors:
        capacity = _capacity(cutoff.k)
        budget = len(self.points) // _MEASURE_COST + 4 * cutoff.k
        part = empty_partial(chosen, len(chosen) * (2 * cutoff.k + 64) + capacity)
        own = self.metric, self.points, self._rounded
        return part.cut(screen_batch(*own, queries, cutoff, capacity, budget, *part[1:]))

    def _batch_size(self, queries: int, k: int) -> int:
        """Whole tiles, short enough for Ctrl-C, and such that the threads end together."""
        limits = _BATCH_BYTES // self.metric.width, _BATCH_ENTRIES // _capacity(k)
        most = max(1, min(_BATCH, int(_BATCH_WORK / self.points.size), *limits))
        threads = thread_count()
        size = math.ceil(queries / (math.ceil(queries / (most * threads)) * threads))
        return size + -size % TILE if size > TILE else size


def _capacity(k: int) -> int:
    return 8 * k + 400
