"""Exact search, build plus query, side by side with other libraries. Prints Markdown tables.

make bench-search                      every case
make bench-search CASES="core adult"   those with one of these words in their name
make bench-search CASES="--record run.json --seconds 40"   a slice: repeat it until all are done
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from search_cases import Case, all_cases
from search_peers import ABSENT, INSTALLED, NEARWISE, Peer
from search_report import Outcome, print_report
from search_timing import Timing, best_run, matrix_product_peak, second_turn, time_peers, timed

from nearwise.search import Distance


def agrees(peer: Peer, theirs: Timing, ours: Timing, points: np.ndarray) -> bool:
    """Distances are compared, since tied rows may come in any order.

    Peers that work in float32, or by dot products, round their squares more than nearwise does.
    """
    if theirs.distances is None:
        return True
    mine, tolerance = ours.distances**2, 1e-3 if peer.dtype is np.float32 else 1e-6
    scale = mine.mean() + 0.01 * np.nanvar(points[:1000], axis=0).sum()
    return np.allclose(theirs.distances**2, mine, tolerance, tolerance * scale)


def share_of_peak(case: Case, points, queries, seconds: float) -> float | None:
    """Only where little can be pruned, so that the work is that of a matrix product."""
    if case.data != "gaussian" or points.shape[1] < 16 or len(queries) < 1000:
        return None
    return 2 * points.size * len(queries) / seconds / matrix_product_peak()


def warm_up(case: Case, points, queries) -> None:
    """Compile or load the kernels of whichever methods this case calls for."""
    NEARWISE.build(points, Distance.parse(case.distance), case.k)(queries)


def run(case: Case, peers: list[Peer]) -> Outcome:
    points, queries = case.make()
    warm_up(case, points, queries)
    ours = best_run(NEARWISE, case, points, queries)
    timings = time_peers(
        peers, case, points, queries, lambda peer, timing: agrees(peer, timing, ours, points)
    )
    # A machine's speed drifts, so the two that make the ratio each get a second turn.
    fastest = min(
        (peer for peer in peers if peer.name in timings and timings[peer.name].counts),
        key=lambda peer: timings[peer.name].seconds,
    )
    ours = second_turn(NEARWISE, ours, case, points, queries)
    timings[fastest.name] = second_turn(fastest, timings[fastest.name], case, points, queries)
    return Outcome(
        case.group,
        [case.data, f"{len(points):,} x {points.shape[1]}", f"{len(queries):,}", str(case.k)],
        case.distance,
        ours.seconds,
        share_of_peak(case, points, queries, ours.seconds),
        {name: each.seconds for name, each in timings.items() if each.counts},
        {name: each.seconds for name, each in timings.items() if each.distances is None},
        [name for name, each in timings.items() if not each.agrees],
    )


def run_all(cases: list[Case], peers: list[Peer], record: Path | None, seconds: float) -> list:
    """The outcomes of the cases that are on record, or that start within the seconds."""
    done = json.loads(record.read_text()) if record and record.exists() else {}
    stop = time.monotonic() + seconds
    for case in cases:
        if case.name not in done and time.monotonic() < stop:
            seconds, outcome = timed(run, case, peers)
            done[case.name] = outcome
            print(f"{case.name}: {outcome.ratio:.2f}x, in {seconds:.0f} s", file=sys.stderr)
            if record:
                record.write_text(json.dumps(done))
    return [Outcome(*done[case.name]) for case in cases if case.name in done]


def named(words: list[str], things: list) -> list:
    chosen = [thing for thing in things if any(word in thing.name for word in words or [""])]
    return chosen or sys.exit("Choose from:\n" + "\n".join(thing.name for thing in things))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run only cases with one of these in their name")
    parser.add_argument("--peers", nargs="+", help="likewise for the peers")
    parser.add_argument("--record", type=Path, help="keep results here, and skip those it has")
    parser.add_argument("--seconds", type=float, default=np.inf, help="start no case after this")
    options = parser.parse_args()
    peers = named(options.peers, INSTALLED)
    cases = [
        case
        for case in named(options.words, all_cases())
        if any(peer.measures(case.distance) for peer in peers)
    ]
    outcomes = run_all(cases, peers, options.record, options.seconds)
    if len(outcomes) < len(cases):
        print(f"{len(outcomes)} of {len(cases)} cases are done. Run it again to go on.")
        return
    print_report(outcomes)
    if ABSENT:
        print(f"Not installed: {', '.join(ABSENT)}.")
    exact = {peer.name for peer in peers if peer.exact}
    if any(exact.intersection(outcome.differing) for outcome in outcomes):
        sys.exit("An exact peer's answers differ from those of nearwise.")


if __name__ == "__main__":
    main()
