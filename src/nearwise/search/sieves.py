"""A tree with its frame and margins: hands queries to the walk, in pieces, over the threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import chunks, spread, thread_count
from nearwise.search.answers import Part
from nearwise.search.frames import MISSING, Frame, coordinates, fitted_frame, plain_frame
from nearwise.search.groups import SPILL, new_group
from nearwise.search.layouts import Layout, grown
from nearwise.search.margins import Margins, margins_for, radius_estimate
from nearwise.search.merging import Points, grouped_order
from nearwise.search.metrics import Metric, effort
from nearwise.search.ranking import Wanted, new_lists
from nearwise.search.trees import Tree, find_homes, planted
from nearwise.search.walking import BLURRED, CROWDED, Job, walk

Deliver = Callable[[Part], None]

_PIECE_WORK = 1e10  # multiplications: a fraction of a second, even if nothing is pruned
_PIECE_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Sieve:
    metric: Metric
    points: Points
    frame: Frame
    layout: Layout
    tree: Tree
    height: int
    margins: Margins

    @classmethod
    def flat(cls, metric: Metric, points: Points, real: type) -> Self:
        """The points in their own order: no pruning, but it costs little more than a copy."""
        frame = plain_frame(metric, points.values, real, boxed=False)
        layout = grown(np.empty((len(points.values), 0), real))
        return cls._planted(metric, points, frame, layout, real)

    @classmethod
    def branched(cls, metric: Metric, points: Points, real: type, layout: Layout | None) -> Self:
        frame = fitted_frame(metric, points.values, real)
        layout = layout or grown(coordinates(frame, points.values, real, frame.boxed, MISSING))
        return cls._planted(metric, points, frame, layout, real)

    @classmethod
    def _planted(
        cls, metric: Metric, points: Points, frame: Frame, layout: Layout, real: type
    ) -> Self:
        tree, height = planted(frame, points.values, layout, real)
        return cls(metric, points, frame, layout, tree, height, margins_for(metric, frame, real))

    def search(self, queries: Floats, wanted: Wanted, deliver: Deliver) -> Ints:
        """Deliver what can be answered, from any thread. Give the queries that need more digits."""
        located = coordinates(
            self.frame, queries, self.tree.leaves.dtype.type, self.frame.size, np.nan
        )
        nearest = min(wanted.k, len(self.points.values) + 1)
        counted = nearest if wanted.radius == np.inf else 1
        homes = np.empty(len(queries), np.int64)
        fewest = int(counted * 1.5)
        spread(
            lambda part: find_homes(self.tree, located[part], fewest, homes[part]),
            chunks(len(queries), 2**14),
        )
        waiting, blurred = grouped_order(homes), []
        room, share = 4 * counted + 400, 2 * counted + 64
        radius = radius_estimate(self.metric, self.margins, wanted.radius)
        while len(waiting):
            room = min(room, 2 * len(self.points.values)) + SPILL
            slots = max(1, min(256, 2**17 // self.frame.size, _PIECE_ENTRIES // room))
            size = self._piece_size(len(waiting), share)
            patience = 4

            def answer(
                part: slice, waiting=waiting, slots=slots, room=room, share=share, patience=patience
            ) -> Ints:
                chosen = waiting[part]
                group = new_group(self.tree, self.height, min(slots, len(chosen)), room)
                entries = len(chosen) * share + room
                lists, lengths = new_lists(entries, room), np.empty(len(chosen), np.int64)
                rows = np.empty(group.slots * self.frame.size, located.dtype)
                job = Job(
                    self.points.values,
                    self.points.counts,
                    queries,
                    located,
                    chosen,
                    homes,
                    lengths,
                    rows,
                    nearest,
                    radius,
                    entries,
                    patience,
                )
                filled = walk(self.metric, self.tree, self.margins, job, wanted, group, lists)
                deliver(Part(chosen, lengths, lists.points[:filled], lists.distances[:filled]))
                return lengths

            lengths = np.concatenate(spread(answer, chunks(len(waiting), size)))
            blurred.append(waiting[lengths == BLURRED])
            waiting = waiting[lengths == CROWDED]
            room = share = 8 * room
        return np.concatenate(blurred)

    def _piece_size(self, queries: int, share: int) -> int:
        work = self.tree.leaves.nbytes / 4 * effort(self.metric)
        most = max(1, min(4096, int(_PIECE_WORK / work), _PIECE_ENTRIES // share))
        if thread_count() == 1 or queries * (work + 1e5) < 2e7:
            return most
        rounds = max(
            -(-queries // (most * thread_count())), min(4, queries // (256 * thread_count()))
        )
        return -(-queries // (rounds * thread_count()))
