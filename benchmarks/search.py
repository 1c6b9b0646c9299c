"""Exact search, build plus query, side by side with other libraries. Prints a Markdown table.

make bench-search                      every case
make bench-search CASES="core adult"   those with one of these words in their name
"""

import argparse
import statistics
import sys

import numpy as np
from search_cases import Case, all_cases
from search_peers import ABSENT, NEARWISE, PEERS
from search_timing import HOPELESS, Timing, best_run, matrix_product_peak, time_peers

from nearwise.runtime.threads import thread_count

COLUMNS = [
    "data",
    "rows x columns",
    "queries",
    "k",
    "distance",
    "nearwise",
    "fastest peer",
    "ratio",
    "share of peak",
    "other peers",
]

# Peers that work in float32, or by dot products, round more than nearwise does.
TOLERANCES = {peer.name: 1e-3 if peer.dtype is np.float32 else 1e-6 for peer in PEERS}


def disagreeing(ours: Timing, peers: dict[str, Timing], points: np.ndarray) -> list[str]:
    """Squared distances are compared, since tied rows may come in any order."""
    mine = ours.distances**2
    scale = mine.mean() + 0.01 * np.nanvar(points[:1000], axis=0).sum()
    return [
        name
        for name, timing in peers.items()
        if timing.distances is not None
        and not np.allclose(timing.distances**2, mine, TOLERANCES[name], TOLERANCES[name] * scale)
    ]


def share_of_peak(case: Case, points, queries, seconds: float, peak: float) -> str:
    """Only where little can be pruned, so that the work is that of a matrix product."""
    if case.data != "gaussian" or points.shape[1] < 16 or len(queries) < 1000:
        return ""
    return f"{2 * points.size * len(queries) / seconds / peak:.0%}"


def described(name: str, timing: Timing) -> str:
    return f"{name} {'~' * (timing.distances is None)}{timing.seconds:.3g}"


def print_row(cells) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def run(case: Case, peak: float) -> tuple[float, list[str]]:
    """Print a case's row. Give its ratio, and the peers whose answers differ."""
    points, queries = case.make()
    ours, peers = best_run(NEARWISE, case, points, queries), time_peers(case, points, queries)
    fastest, *others = sorted(
        peers, key=lambda name: (peers[name].distances is None, peers[name].seconds)
    )
    ratio = peers[fastest].seconds / ours.seconds
    shape = f"{len(points):,} x {points.shape[1]}", f"{len(queries):,}", str(case.k)
    result = f"{ours.seconds:.3g}", described(fastest, peers[fastest]), f"{ratio:.1f}"
    share = share_of_peak(case, points, queries, ours.seconds, peak)
    rest = ", ".join(described(name, peers[name]) for name in others)
    print_row([case.data, *shape, case.distance, *result, share, rest])
    return ratio, [f"{name} on {case.name}" for name in disagreeing(ours, peers, points)]


def print_summary(ratios: dict[Case, float]) -> None:
    print(f"\n~ marks an estimate: a probe put that peer over {HOPELESS} times the fastest.\n")
    for group in [*dict.fromkeys(case.group for case in ratios), "all"]:
        own = [ratio for case, ratio in ratios.items() if group in (case.group, "all")]
        mean = statistics.geometric_mean(own)
        print(f"- {group} ({len(own)}): geometric mean {mean:.1f}x, lowest {min(own):.2f}x")
    if ABSENT:
        print(f"- Not installed: {', '.join(ABSENT)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run only cases with one of these in their name")
    words = parser.parse_args().words or [""]
    cases = [case for case in all_cases() if any(word in case.name for word in words)]
    if not cases:
        parser.error("no such case. Choose from:\n" + "\n".join(case.name for case in all_cases()))
    peak = matrix_product_peak()
    print(f"Seconds on {thread_count()} threads. Matrix-product peak: {peak / 1e9:.0f} GFLOP/s.\n")
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    results = {case: run(case, peak) for case in cases}
    print_summary({case: ratio for case, (ratio, _) in results.items()})
    if differing := [each for _, names in results.values() for each in names]:
        sys.exit(f"Answers differ: {'; '.join(differing)}")
    print("- The distances of every peer that ran in full agree with those of nearwise.")


if __name__ == "__main__":
    main()
