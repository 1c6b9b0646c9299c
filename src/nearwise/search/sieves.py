"""A tree with its frame and margins: hands queries to the walk, in pieces, over the threads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import thread_count
from nearwise.search.answers import FIRST, NONE, Part, new_part
from nearwise.search.frames import Frame, coordinates, fitted_frame, plain_frame
from nearwise.search.groups import SPILL
from nearwise.search.layouts import Layout, grown
from nearwise.search.margins import Margins, margins_for, radius_estimate
from nearwise.search.merging import grouped_order
from nearwise.search.metrics import Metric, effort
from nearwise.search.pieces import in_pieces, over_rows
from nearwise.search.ranking import Wanted
from nearwise.search.trees import Tree, locate, planted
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
        layout = layout or grown(coordinates(frame, points, real, frame.boxed))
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
        room, share, blurred = _first_room(expected), 2 * expected + 64, NONE
        while (lengths := self._attempt(job, wanted, room, share, deliver)) is not None:
            blurred = np.concatenate([blurred, job.chosen[lengths == BLURRED]])
            job = job._replace(chosen=job.chosen[lengths == CROWDED])
            room = share = 8 * room
        return blurred

    def search_one(self, query: Floats, wanted: Wanted) -> tuple[Ints, Floats] | None:
        """A lone query's nearest points and their distances, if a first attempt finds them."""
        tree, nearest, homes = self.tree, min(wanted.k, len(self.points) + 1), np.empty(1, np.int64)
        located, room = np.empty((1, tree.size), tree.leaves.dtype), _first_room(nearest) + SPILL
        locate(tree, self.frame, query, _home_size(nearest), located, homes)
        job = Job(self.points, query, located, homes, FIRST, nearest, np.inf)
        lists = np.empty(1, np.int64), np.empty(room, np.int64), np.empty(room)
        n = walk(self.metric, tree, self.margins, job, wanted, self.height, 1, room, *lists)
        return (lists[1][:n], lists[2][:n]) if n >= 0 else None

    def _job(self, queries: Floats, wanted: Wanted) -> Job:
        tree, frame, n = self.tree, self.frame, len(queries)
        located, homes = np.empty((n, frame.size), tree.leaves.dtype), np.empty(n, np.int64)
        nearest = min(wanted.k, len(self.points) + 1)
        fewest, radius = _home_size(nearest), np.inf
        if wanted.radius < np.inf:
            fewest, radius = 1, radius_estimate(self.metric, self.margins, wanted.radius)
        over_rows(
            lambda part: locate(tree, frame, queries[part], fewest, located[part], homes[part]),
            n,
            4 * frame.size,
        )
        return Job(self.points, queries, located, homes, grouped_order(homes), nearest, radius)

    def _attempt(
        self, job: Job, wanted: Wanted, room: int, share: int, deliver: Deliver
    ) -> Ints | None:
        """Walk with `room` for each query's candidates, and lists of `share` entries on average.

        Give the lengths of the lists, unless every query was answered.
        """
        room, share = min(room, 2 * len(self.points)) + SPILL, min(share, len(self.points))
        slots = max(1, min(_GROUP, _GROUP_CELLS // self.frame.size, _PIECE_ENTRIES // room))

        def answer(piece: slice) -> tuple[Ints, bool]:
            chosen = job.chosen[piece]
            own = job if len(chosen) == len(job.chosen) else job._replace(chosen=chosen)
            sizes = self.height, min(slots, len(chosen)), room
            part = new_part(chosen, len(chosen) * share + room)
            filled = walk(self.metric, self.tree, self.margins, own, wanted, *sizes, *part[1:])
            deliver(part.cut(max(filled, ~filled)))
            return part.lengths, filled >= 0

        done = in_pieces(answer, len(job.chosen), self._piece_size(len(job.chosen), share))
        if all(whole for _, whole in done):
            return None
        return np.concatenate([lengths for lengths, _ in done])

    def _piece_size(self, queries: int, share: int) -> int:
        """Short enough for Ctrl-C, and such that the threads end together."""
        if queries <= 1:
            return 1
        work = self.tree.leaves.nbytes / 4 * effort(self.metric)
        most = max(1, min(4096, int(_PIECE_WORK / work), _PIECE_ENTRIES // share))
        if queries * (work + 1e5) < 4e7 or (threads := thread_count()) == 1:
            return most
        rounds = max(math.ceil(queries / (most * threads)), min(4, queries // (_GROUP * threads)))
        return math.ceil(queries / (rounds * threads))


def _first_room(expected: int) -> int:
    return 4 * expected + 400


def _home_size(nearest: int) -> int:
    """The fewest points in the node where a query finds its first limit."""
    return nearest * 3 // 2
