"""Which columns are too good to be true, and the findings that say so.

The tests run in turn, each on the columns that the earlier ones left unaccused: a telling blank
(`gaps`), a column that gives the target away, and one that carries the model.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from nearwise.checks.ablation import Ablation
from nearwise.checks.pure_subsets import Gap
from nearwise.checks.screening import Screen
from nearwise.checks.wording import drop_options, named, scored
from nearwise.findings import Finding
from nearwise.formatting import decimal, quoted
from nearwise.tuning import Dataset

Units = Mapping[str, Sequence[str]]  # the columns of each row of the importance table

_GIVES_AWAY = 0.99
_SAME_ORDER = 0.995
_CARRIES = 0.9
_LOSS = 0.2
# Honest measures of one thing, such as a diamond's weight and width, also cover for each other.
# So to be accused together, columns must do better, and be copies or be seen on many rows.
_CARRY_TOGETHER = {"kappa": 0.9, "r2": 0.95}
_MANY_ROWS = 300
_LUCK = 1e-6
FEWEST_AUDITED_ROWS = 20
_MOST_GAPS_TOLD = 3


def find_leaks(
    screen: Screen, ablation: Ablation, units: Units, suspects: Sequence[str], gaps: Sequence[Gap]
) -> list[Finding]:
    """`units` have been measured alone, and `suspects` are columns whose keys look close."""
    return list(_Inquiry(screen, ablation, units, suspects).findings(gaps))


class _Inquiry:
    def __init__(
        self, screen: Screen, ablation: Ablation, units: Units, suspects: Sequence[str]
    ) -> None:
        self.screen, self.ablation, self.suspects = screen, ablation, suspects
        self.score, self.target = ablation.skill_score, quoted(screen.data.outcome.target.column)
        self.units = units
        self.alone = {column: screen.alone(column) for column in suspects}
        for name, columns in units.items() if _beyond_luck(ablation.data) else ():
            as_used = ablation.using(columns)[self.score]
            self.alone[name] = float(np.fmax(self.alone.get(name, 0), as_used))
        self.accused: set[str] = set()

    def findings(self, gaps: Sequence[Gap]) -> Iterator[Finding]:
        yield from self._by_blanks(gaps)
        if _beyond_luck(self.screen.data):
            yield from self._giving_away()
            yield from self._in_the_same_order()
            yield from self._carrying()

    def _by_blanks(self, gaps: Sequence[Gap]) -> Iterator[Finding]:
        for gap in gaps[:_MOST_GAPS_TOLD]:
            yield self._accuse([gap.column], f"gives away {self.target}: {self._told(gap)}")
        if others := [gap.column for gap in gaps[_MOST_GAPS_TOLD:]]:
            yield self._accuse(others, f"gives away {self.target} by being blank or filled in")

    def _told(self, gap: Gap) -> str:
        share = "all" if gap.agreeing == gap.rows else f"{gap.agreeing:,} of the"
        state = "blank" if gap.blank else "filled in"
        return (
            f"in {share} {gap.rows:,} rows checked where it is {state}, "
            f"{self.target} is {gap.outcome}"
        )

    def _giving_away(self) -> Iterator[Finding]:
        if names := self._reaching(_GIVES_AWAY):
            yield self._accuse(names, f"all but gives away {self.target}: {self._alone(names)}")

    def _in_the_same_order(self) -> Iterator[Finding]:
        """Neighbors miss a skewed target's extremes, and a trend's future, even from its copy."""
        if self.screen.data.outcome.labels:
            return
        links = {c: self.screen.rank_correlation(c) for c in self.suspects if c not in self.accused}
        if names := [column for column, link in links.items() if abs(link) >= _SAME_ORDER]:
            link = decimal(min((links[name] for name in names), key=abs))
            yield self._accuse(
                names, f"moves in step with {self.target}: the correlation of their ranks is {link}"
            )

    def _carrying(self) -> Iterator[Finding]:
        for name in self._reaching(_CARRIES):
            if name in self._reaching(_CARRIES) and self._is_missed([name]):
                yield self._accuse([name], f"carries the model: {self._alone([name])}")
        names = self._reaching(_CARRY_TOGETHER[self.score])
        if len(self.screen.data) < _MANY_ROWS:
            names = self._copies_among(names)
        if len(names) > 1 and self._is_missed(names):
            yield self._accuse(names, f"can carry the model: {self._alone(names)}")

    def _reaching(self, skill: float) -> list[str]:
        """Columns first. A group is passed over once one of its columns is enough."""
        names = [
            name
            for name, alone in self.alone.items()
            if alone >= skill and self.accused.isdisjoint(self._columns([name]))
        ]
        return [n for n in names if not set(self._columns([n])).intersection(names) - {n}]

    def _is_missed(self, names: list[str]) -> bool:
        """Whether the other columns fall far short. With no others there is no comparison."""
        left_out = self.accused.union(self._columns(names))
        if len(left_out) == len(self.ablation.columns):
            return False
        with_them = [self.alone[name] for name in names]
        with_them.append(self.ablation.without(self.accused)[self.score])
        # Noise columns can drag a model below its best column, which is no fault of these.
        without = [s for n, s in self.alone.items() if left_out.isdisjoint(self._columns([n]))]
        without.append(self.ablation.without(left_out)[self.score])
        return bool(np.fmax.reduce(with_them) - np.fmax.reduce(without) >= _LOSS)

    def _copies_among(self, names: list[str]) -> list[str]:
        pairs = itertools.combinations([name for name in names if name in self.screen.keys], 2)
        copies = [pair for pair in pairs if self.screen.are_copies(*pair)]
        return [name for name in names if any(name in pair for pair in copies)]

    def _columns(self, names: Sequence[str]) -> list[str]:
        return [column for name in names for column in self.units.get(name, [name])]

    def _alone(self, names: list[str]) -> str:
        skills = {round(self.alone[name], 2) for name in names}
        return f"alone it scores {scored(self.score, min(skills))}" + " or more" * (len(skills) > 1)

    def _accuse(self, names: list[str], evidence: str) -> Finding:
        columns, ablation = self._columns(names), self.ablation
        self.accused.update(columns)
        each, it, this = ("Each of ", "them", "these") if len(names) > 1 else ("", "it", "this")
        full, without = ablation.without(())[self.score], ablation.without(columns)[self.score]
        return Finding(
            "leak",
            tuple(columns),
            f"{each}{named(names)} {evidence}. The model scores {scored(self.score, full)} with "
            f"{it} and {decimal(without, 2)} without. Will {this} be known when you predict? "
            f"If not, drop {it}: {drop_options(names, ablation.data.frame.columns)}",
        )


def _beyond_luck(data: Dataset) -> bool:
    """Whether the outcomes can fall in so many ways that no column will sort them by chance."""
    if len(data) < FEWEST_AUDITED_ROWS:
        return False
    counts = np.unique(data.actual, return_counts=True)[1]
    ways = math.lgamma(len(data) + 1) - sum(math.lgamma(n + 1) for n in counts[counts > 1])
    return ways > math.log(len(data.prepared.columns) / _LUCK)
