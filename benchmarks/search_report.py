"""The search benchmark's results, as Markdown."""

import statistics
from typing import NamedTuple

from search_timing import HOPELESS

from nearwise.runtime.threads import thread_count


class Outcome(NamedTuple):
    group: str
    cells: list[str]  # data, shape, queries, k
    distance: str
    seconds: float
    share_of_peak: float | None
    peers: dict[str, float]  # those that ran in full and agree
    estimates: dict[str, float]  # those that were only probed
    differing: list[str]

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.get)

    @property
    def queries(self) -> int:
        return int(self.cells[2].replace(",", ""))

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest] / self.seconds


HEADER = [
    "data", "rows x columns", "queries", "k", "nearwise, ms", "fastest peer, ms", "ratio",
    "share of peak", "other peers, ms",
]  # fmt: skip


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def cells(outcome: Outcome) -> list[str]:
    (data, *shape), share = outcome.cells, outcome.share_of_peak
    fastest, *others = [
        f"{name} {mark}{milliseconds(times[name])}"
        for mark, times in [("", outcome.peers), ("~", outcome.estimates)]
        for name in sorted(times, key=times.get)
    ]
    return [
        data if outcome.distance == "euclidean" else f"{outcome.distance}, {data}",
        *shape,
        milliseconds(outcome.seconds),
        fastest,
        f"{outcome.ratio:.{1 + (outcome.ratio < 1.2)}f}",
        f"{share:.0%}" if share else "",
        ", ".join(others + [f"{name} differs" for name in outcome.differing]),
    ]


def summary(title: str, outcomes: list[Outcome]) -> list[str]:
    ratios = [outcome.ratio for outcome in outcomes]
    large = [outcome.ratio for outcome in outcomes if outcome.queries >= 1000]
    return [
        title,
        str(len(ratios)),
        f"{statistics.geometric_mean(ratios):.2f}",
        f"{min(ratios):.2f}",
        f"{min(large):.2f}" if large else "",
    ]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def print_report(outcomes: list[Outcome]) -> None:
    """No mean mixes distances, or the cases that guided tuning with those that did not."""
    print(f"Build plus query on {thread_count()} threads. ~ marks an estimate: a probe put that")
    print(f"peer over {HOPELESS} times the fastest. Other peers agree unless marked.\n")
    for group in dict.fromkeys(outcome.group for outcome in outcomes):
        print(f"### {group}\n")
        print_table(HEADER, [cells(outcome) for outcome in outcomes if outcome.group == group])
    kinds: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        kinds.setdefault(outcome.distance + ", unseen" * (outcome.group == "unseen"), []).append(
            outcome
        )
    print_table(
        ["distance", "cases", "geometric mean", "lowest", "lowest from 1,000 queries"],
        [*(summary(*kind) for kind in kinds.items()), ["target", "", "6", "1", "2"]],
    )
