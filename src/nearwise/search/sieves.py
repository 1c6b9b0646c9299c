"""A tree with its frame and margins: hands queries to the walk, in pieces, over the threads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import chunks, spread, thread_count
from nearwise.search.answers import Part
from nearwise.search.frames import MISSING, Frame, coordinates, fitted_frame, plain_frame
from nearwise.search.groups import SPILL, new_workspace
from nearwise.search.layouts import Layout, grown
from nearwise.search.margins import Margins, margins_for, radius_estimate
from nearwise.search.merging import grouped_order
from nearwise.search.metrics import Metric, effort
from nearwise.search.ranking import Wanted, new_lists
from nearwise.search.trees import Tree, find_homes, planted
from nearwise.search.walking import BLURRED, CROWDED, Job, walk

Deliver = Callable[[Part], None]

_PIECE_WORK = 1e10  # multiplications: a fraction of a second, even if nothing is pruned
_PIECE_ENTRIES = 2**20
_GROUP = 256  # queries that share each leaf while it is in cache
_GROUP_CELLS = 2**17  # their coordinates must stay in cache too


@dataclass(frozen=True, eq=False)
class Sieve:
    metric: Metric
    points: Floats
    frame: Frame
    layout: Layout
    tree: Tree
    height: int
    margins: Margins

    @classmethod
    def flat(cls, metric: Metric, points: Floats, real: type) -> Self:
        """The points in their own order: no pruning, but it costs little more than a copy."""
        frame = plain_frame(metric, points, real)._replace(boxed=0)
        layout = grown(np.empty((len(points), 0), real))
        return cls._planted(metric, points, frame, layout, real)

    @classmethod
    def branched(cls, metric: Metric, points: Floats, real: type, layout: Layout | None) -> Self:
        frame = fitted_frame(metric, points, real)
        layout = layout or grown(coordinates(frame, points, real, frame.boxed, MISSING))
        return cls._planted(metric, points, frame, layout, real)

    @classmethod
    def _planted(
        cls, metric: Metric, points: Floats, frame: Frame, layout: Layout, real: type
    ) -> Self:
        tree, height = planted(frame, points, layout, real)
        return cls(metric, points, frame, layout, tree, height, margins_for(metric, frame, real))

    def search(self, queries: Floats, wanted: Wanted, deliver: Deliver) -> Ints:
        """Deliver what can be answered, from any thread. Give the queries that need more digits."""
        job = self._job(queries, wanted)
        expected = job.nearest if wanted.radius == np.inf else 1
        room, share, blurred = 4 * expected + 400, 2 * expected + 64, job.chosen[:0]
        while True:
            lengths = self._attempt(job, wanted, room, share, deliver)
            if lengths.min() >= 0:
                return blurred
            blurred = np.concatenate([blurred, job.chosen[lengths == BLURRED]])
            job = job._replace(chosen=job.chosen[lengths == CROWDED])
            if not len(job.chosen):
                return blurred
            room = share = 8 * room

    def _job(self, queries: Floats, wanted: Wanted) -> Job:
        located = coordinates(
            self.frame, queries, self.tree.leaves.dtype.type, self.frame.size, np.nan
        )
        nearest, homes = min(wanted.k, len(self.points) + 1), np.empty(len(queries), np.int64)
        fewest = nearest * 3 // 2 if wanted.radius == np.inf else 1
        spread(
            lambda part: find_homes(self.tree, located[part], fewest, homes[part]),
            chunks(len(queries), 2**14),
        )
        radius = radius_estimate(self.metric, self.margins, wanted.radius)
        return Job(self.points, queries, located, homes, grouped_order(homes), nearest, radius)

    def _attempt(self, job: Job, wanted: Wanted, room: int, share: int, deliver: Deliver) -> Ints:
        """Walk with `room` for each query's candidates, and lists of `share` entries on average."""
        room, share = min(room, 2 * len(self.points)) + SPILL, min(share, len(self.points))
        slots = max(1, min(_GROUP, _GROUP_CELLS // self.frame.size, _PIECE_ENTRIES // room))
        lengths = np.empty(len(job.chosen), np.int64)

        def answer(part: slice) -> None:
            piece = job._replace(chosen=job.chosen[part])
            space = new_workspace(self.tree, self.height, min(slots, len(piece.chosen)), room)
            lists = new_lists(len(piece.chosen) * share + room, room)
            filled = walk(
                self.metric, self.tree, self.margins, piece, wanted, space, lists, lengths[part]
            )
            deliver(
                Part(piece.chosen, lengths[part], lists.points[:filled], lists.distances[:filled])
            )

        spread(answer, chunks(len(lengths), self._piece_size(len(lengths), share)))
        return lengths

    def _piece_size(self, queries: int, share: int) -> int:
        """Short enough for Ctrl-C, and such that the threads end together."""
        work = self.tree.leaves.nbytes / 4 * effort(self.metric)
        most = max(1, min(4096, int(_PIECE_WORK / work), _PIECE_ENTRIES // share))
        if queries * (work + 1e5) < 2e7 or (threads := thread_count()) == 1:
            return most
        rounds = max(math.ceil(queries / (most * threads)), min(4, queries // (_GROUP * threads)))
        return math.ceil(queries / (rounds * threads))
