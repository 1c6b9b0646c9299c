"""Time build plus query, and leave out peers that a probe shows to be hopeless."""

import functools
import time
from dataclasses import dataclass, replace

import numpy as np
from search_cases import Case
from search_peers import Peer

from nearwise.search import Distance

HOPELESS = 1.7  # times the fastest peer's seconds
PROBE_QUERIES = 128
REPEAT_SECONDS = 0.15
MOST_REPEATS = 100
SETTLE_SECONDS = 0.1  # the last library's threads spin for a while before they sleep


@dataclass(frozen=True)
class Timing:
    seconds: float
    distances: np.ndarray | None  # None where the seconds are a probe's estimate
    agrees: bool = True

    @property
    def counts(self) -> bool:
        return self.distances is not None and self.agrees


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def best_run(peer: Peer, case: Case, points, queries) -> Timing:
    """The quickest of the runs that start within `REPEAT_SECONDS`.

    Everyone is given the same float64 arrays, so a peer that needs float32 pays to convert them.
    """
    distance, runs = Distance.parse(case.distance), []

    def build_and_query():
        search = peer.build(points.astype(peer.dtype, copy=False), distance, case.k)
        return search(queries.astype(peer.dtype, copy=False))

    time.sleep(SETTLE_SECONDS)
    while sum(runs) < REPEAT_SECONDS and len(runs) < MOST_REPEATS:
        seconds, (distances, _) = timed(build_and_query)
        runs.append(seconds)
    return Timing(min(runs), distances.reshape(len(queries), case.k))


def second_turn(peer: Peer, first: Timing, case: Case, points, queries) -> Timing:
    return replace(first, seconds=min(first.seconds, best_run(peer, case, points, queries).seconds))


def probe(peer: Peer, case: Case, points, queries, give_up: float) -> float:
    """Estimated seconds, from a tenth of the points and, if that leaves hope, from all."""
    distance, few = Distance.parse(case.distance), queries[:PROBE_QUERIES].astype(peer.dtype)
    peer.build(points[:256].astype(peer.dtype), distance, case.k)(few[:1])  # imports and set-up
    for share in (10, 1):
        part = points[: max(len(points) // share, 256)].astype(peer.dtype)
        building, search = timed(peer.build, part, distance, case.k)
        if building * share > give_up:
            return building * share
        fixed, _ = timed(search, few[:1])
        asking, _ = timed(search, few)
        if asking < 0.05:  # short enough for one stall to mislead
            asking = min(asking, timed(search, few)[0])
        estimate = building * share + fixed + max(asking - fixed, 0) * len(queries) / len(few)
        if estimate > give_up:
            break
    return estimate


def time_peers(peers: list[Peer], case: Case, points, queries, agrees) -> dict[str, Timing]:
    """Peers run in the order of their probes. Only a full run that agrees can rule another out."""
    able = [
        each for each in peers if each.measures(case.distance) and points.shape[1] <= each.widest
    ]
    if len(queries) > PROBE_QUERIES and points.shape[1] <= 4:  # likely winners first
        able.sort(key=lambda peer: "tree" not in peer.name.lower())
    estimates: dict[Peer, float] = {}
    cut_short = set()
    for peer in able:
        rivals = [seconds for rival, seconds in estimates.items() if rival.exact]
        estimates[peer] = probe(peer, case, points, queries, _patience(rivals))
        if estimates[peer] > _patience(rivals):
            cut_short.add(peer)
    timings: dict[str, Timing] = {}
    for peer in sorted(able, key=estimates.get):
        patience = _patience(timing.seconds for timing in timings.values() if timing.counts)
        if peer in cut_short and estimates[peer] <= patience:  # it may be far too low
            estimates[peer] = probe(peer, case, points, queries, patience)
        if estimates[peer] > patience:
            timings[peer.name] = Timing(estimates[peer], None)
        else:
            timing = best_run(peer, case, points, queries)
            timings[peer.name] = replace(timing, agrees=agrees(peer, timing))
    return timings


def _patience(rivals) -> float:
    return max(HOPELESS * min(rivals, default=np.inf), 0.03)


@functools.cache
def matrix_product_peak() -> float:
    """Floating-point operations a second in a large float32 matrix product."""
    square = np.ones((3000, 3000), np.float32)
    return 2 * 3000**3 / min(timed(np.matmul, square, square)[0] for _ in range(3))
