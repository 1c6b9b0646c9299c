"""The rules for a `leak` finding: columns that predict the target too well to be believed.

The rules run in turn, each on the columns that the earlier ones have not flagged. They go by the
*skill*, which is kappa for classes and R² for a number.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from nearwise.checks.ablation import Ablation
from nearwise.checks.linear_pairs import find_linear_pair
from nearwise.checks.outliers import find_odd_cells
from nearwise.checks.pure_subsets import PureSubset
from nearwise.checks.screening import LUCK, UnivariateScreen
from nearwise.checks.wording import drop_options, named, scored
from nearwise.findings import Finding
from nearwise.formatting import decimal, percent, quoted
from nearwise.tuning import Dataset

ColumnGroups = Mapping[str, Sequence[str]]  # the columns of each row of the importance table

FEWEST_AUDITED_ROWS = 20
_NEAR_PERFECT = 0.99  # a skill that needs no further evidence
_MONOTONE = 0.995  # likewise, a rank correlation
# A column dominates if it has this skill alone, and the skill falls this far without it.
_DOMINANT_SKILL = 0.9
_DOMINANT_DROP = 0.2
# On many rows, a lower kappa will do if the fall is greater. An R² of 0.8 is too common for that.
_STRONG_KAPPA = 0.8
_STRONG_DROP = 0.4
_MANY_ROWS = 300
_STANDARD_ERRORS = 2
# Honest measures of one thing, such as a diamond's weight and width, also cover for each other.
# So to be flagged together, columns must do better, and be copies or be seen on many rows.
_DOMINANT_TOGETHER = {"kappa": 0.9, "r2": 0.95}
_NOISY_COPY = 0.85  # the share of rows that agree, which unlike kappa suits classes of any size
# The score depends on a pure subset if the other columns leave this much of it unexplained.
_LEAST_UNEXPLAINED = 0.15
_MOST_SUBSETS = 3  # each has a finding of its own, and any others share one


class LeakRules:
    """`groups` have been scored by the ablation, and `candidates` did well in screening."""

    def __init__(
        self,
        screen: UnivariateScreen,
        ablation: Ablation,
        groups: ColumnGroups,
        candidates: Sequence[str],
    ) -> None:
        self.screen, self.ablation, self.groups = screen, ablation, groups
        self.candidates = candidates
        self.score, self.target = ablation.skill_score, quoted(screen.data.outcome.target.column)
        self.alone = {column: screen.alone(column) for column in candidates}
        for name, columns in groups.items() if _has_enough_rows(ablation.data) else ():
            as_used = ablation.using(columns)[self.score]
            self.alone[name] = float(np.fmax(self.alone.get(name, 0), as_used))
        self.flagged: set[str] = set()

    def findings(self, subsets: Sequence[PureSubset]) -> Iterator[Finding]:
        yield from self._pure_blanks([subset for subset in subsets if subset.of_blanks])
        if _has_enough_rows(self.screen.data):
            yield from self._near_perfect()
            yield from self._monotone()
            yield from self._linear_pair()
            yield from self._dominant()
            yield from self._pure_values([subset for subset in subsets if not subset.of_blanks])
            yield from self._noisy_copies()
            yield from self._strong()

    def _pure_blanks(self, subsets: list[PureSubset]) -> Iterator[Finding]:
        """Blanks that add nothing to the score are still named, but not as a leak."""
        leaks: list[list[PureSubset]] = []
        harmless: list[list[PureSubset]] = []
        for alike in _grouped(subsets):
            unexplained = self._unexplained(alike[0], subsets)
            (leaks if unexplained >= _LEAST_UNEXPLAINED else harmless).append(alike)
        yield from self._subset_findings(leaks)
        if harmless:
            first, others = harmless[0], _columns_of(itertools.chain(*harmless[1:]))
            yield Finding(
                "informative_missing",
                (*_columns_of(first), *others),
                f"The blanks in {named(_columns_of(first))} go with {self.target}: "
                f"{self._subset_text(first[0], named([first[0].column]))}. "
                + f"So do those in {named(others)}. "
                * bool(others)
                + "Other columns predict those rows too, so the score does not depend on the "
                "blanks. Check that they will mean the same when you predict.",
            )

    def _pure_values(self, subsets: list[PureSubset]) -> Iterator[Finding]:
        subsets = [subset for subset in subsets if subset.column not in self.flagged]
        leaks = [
            alike
            for alike in _grouped(subsets)[: 2 * _MOST_SUBSETS]
            if (unexplained := self._unexplained(alike[0], subsets)) >= _LEAST_UNEXPLAINED
            and unexplained * alike[0].gain >= alike[0].least_gain
        ]
        yield from self._subset_findings(leaks)

    def _unexplained(self, subset: PureSubset, all_subsets: list[PureSubset]) -> float:
        """1 if the other columns know nothing of the subset's outcome, and 0 if they know it all.

        All the columns with such a subset are left out, or two leaks would excuse each other.
        """
        sample, left_out = self.ablation.data, self.flagged.union(_columns_of(all_subsets))
        rows, shares = self.ablation.neighbor_shares(subset.outcome.holds(sample), left_out)
        inside = np.isin(sample.rows[rows], self.screen.data.rows[subset.rows])
        if not inside.any():
            return 1.0
        purity = subset.matching / subset.size
        return float(min(1, (purity - shares[inside].mean()) / (purity - subset.base_rate)))

    def _subset_findings(self, leaks: list[list[PureSubset]]) -> Iterator[Finding]:
        for alike in leaks[:_MOST_SUBSETS]:
            subject = named([alike[0].column]) if alike[1:] else "it"
            evidence = f"gives away {self.target}: {self._subset_text(alike[0], subject)}"
            yield self._flag(_columns_of(alike), evidence)
        if others := _columns_of(itertools.chain(*leaks[_MOST_SUBSETS:])):
            yield self._flag(others, f"gives away {self.target} in some rows")

    def _subset_text(self, subset: PureSubset, subject: str) -> str:
        share = "all" if subset.matching == subset.size else f"{subset.matching:,} of the"
        return (
            f"in {share} {subset.size:,} rows checked where {subject} {subset.condition}, "
            f"{self.target} is {subset.outcome.text}"
        )

    def _near_perfect(self) -> Iterator[Finding]:
        if names := self._reaching(_NEAR_PERFECT):
            yield self._flag(names, f"all but gives away {self.target}: {self._alone_text(names)}")

    def _monotone(self) -> Iterator[Finding]:
        """Neighbors miss a skewed target's extremes, and a trend's future, even from its copy."""
        if self.screen.data.outcome.labels:
            return
        rho = {c: self.screen.rank_correlation(c) for c in self.candidates if c not in self.flagged}
        if names := [column for column in rho if abs(rho[column]) >= _MONOTONE]:
            least = decimal(min((rho[name] for name in names), key=abs))
            yield self._flag(
                names,
                f"moves in step with {self.target}: the correlation of their ranks is {least}",
            )

    def _linear_pair(self) -> Iterator[Finding]:
        """The time column may be one of the two, as an admission date would be."""
        data = self.screen.data
        used = [c for c in self.screen.associations if c not in self.flagged]
        table = data.frame[data.rows, list(dict.fromkeys([*used, *filter(None, [data.time])]))]
        target = data.frame[data.outcome.target.column].gather(data.rows)
        if (pair := find_linear_pair(table, target)) is None:
            return
        both = sorted((pair.first, pair.second), key=data.frame.columns.index)
        droppable = [column for column in both if column in used]
        self.flagged.update(droppable)
        options = " or ".join(drop_options([column], data.frame.columns) for column in droppable)
        yield Finding(
            "leak",
            tuple(both),
            f"Together, {named(both)} give away {self.target}: it follows from their "
            f"{pair.relation}, with {scored('r2', pair.r2)}. Will both be known when you predict? "
            f"If not, drop the one that will not: {options}",
        )

    def _dominant(self) -> Iterator[Finding]:
        yield from self._each_dominant(_DOMINANT_SKILL, _DOMINANT_DROP)
        names = self._reaching(_DOMINANT_TOGETHER[self.score])
        if len(self.screen.data) < _MANY_ROWS:
            names = self._copies_among(names)
        if len(names) > 1 and self._drop_without(names) >= _DOMINANT_DROP:
            yield self._flag(names, f"can carry the model: {self._alone_text(names)}")

    def _strong(self) -> Iterator[Finding]:
        if self.score == "kappa" and len(self.screen.data) >= _MANY_ROWS:
            yield from self._each_dominant(_STRONG_KAPPA, _STRONG_DROP)

    def _each_dominant(self, skill: float, drop: float) -> Iterator[Finding]:
        for name in self._reaching(skill):
            if (
                name in self._reaching(skill)
                and self._lower_bound(self.alone[name]) >= skill
                and self._drop_without([name]) >= drop
                and not self._has_missing_code(name)
            ):
                yield self._flag([name], f"carries the model: {self._alone_text([name])}")

    def _lower_bound(self, skill: float) -> float:
        """On a small table, an honest column reaches a high kappa by a few lucky rows."""
        if self.score != "kappa" or len(self.screen.data) >= _MANY_ROWS:
            return skill
        return skill - _STANDARD_ERRORS * math.sqrt((1 - skill**2) / len(self.screen.data))

    def _has_missing_code(self, name: str) -> bool:
        """The model cannot use such a column yet, and another finding says how to mend that."""
        data = self.screen.data
        cells = find_odd_cells(data, self._columns([name]), np.arange(len(data.frame)))
        return any(each.are_codes for each in cells)

    def _noisy_copies(self) -> Iterator[Finding]:
        rows = "each class's rows" if self.screen.data.outcome.labels else "the rows"
        for column in self.screen.associations:
            agreement = 0 if column in self.flagged else self.screen.agreement(column)
            if agreement >= _NOISY_COPY:
                self.alone.setdefault(column, self.screen.alone(column))
                if self._drop_without([column]) >= _DOMINANT_DROP:
                    yield self._flag(
                        [column],
                        f"looks like a noisy copy of {self.target}: it matches in at least "
                        f"{percent(math.floor(100 * agreement) / 100, 0)} of {rows}",
                    )

    def _reaching(self, skill: float) -> list[str]:
        """The unflagged names with this skill alone, but for a group whose column has it too."""
        names = [
            name
            for name, alone in self.alone.items()
            if alone >= skill and self.flagged.isdisjoint(self._columns([name]))
        ]
        return [n for n in names if not set(self._columns([n])).intersection(names) - {n}]

    def _drop_without(self, names: list[str]) -> float:
        """How far the other columns fall short. With no others there is no comparison."""
        left_out = self.flagged.union(self._columns(names))
        if len(left_out) == len(self.ablation.columns):
            return 0.0
        with_them = [self.alone[name] for name in names]
        with_them.append(self.ablation.without(self.flagged)[self.score])
        # Noise columns can drag a model below its best column, which is no fault of these.
        without = [s for n, s in self.alone.items() if left_out.isdisjoint(self._columns([n]))]
        without.append(self.ablation.without(left_out)[self.score])
        return float(np.fmax.reduce(with_them) - np.fmax.reduce(without))

    def _copies_among(self, names: list[str]) -> list[str]:
        pairs = itertools.combinations([name for name in names if name in self.screen.encoded], 2)
        copies = [pair for pair in pairs if self.screen.are_copies(*pair)]
        return [name for name in names if any(name in pair for pair in copies)]

    def _columns(self, names: Sequence[str]) -> list[str]:
        return [column for name in names for column in self.groups.get(name, [name])]

    def _alone_text(self, names: list[str]) -> str:
        skills = {round(self.alone[name], 2) for name in names}
        return f"alone it scores {scored(self.score, min(skills))}" + " or more" * (len(skills) > 1)

    def _flag(self, names: list[str], evidence: str) -> Finding:
        columns, ablation = self._columns(names), self.ablation
        self.flagged.update(columns)
        each, it, this = ("Each of ", "them", "these") if len(names) > 1 else ("", "it", "this")
        full, without = ablation.without(())[self.score], ablation.without(columns)[self.score]
        return Finding(
            "leak",
            tuple(columns),
            f"{each}{named(names)} {evidence}. A quick plain kNN scores "
            f"{scored(self.score, full)} with "
            f"{it} and {decimal(without, 2)} without. Will {this} be known when you predict? "
            f"If not, drop {it}: {drop_options(names, ablation.data.frame.columns)}",
        )


def _grouped(subsets: list[PureSubset]) -> list[list[PureSubset]]:
    """Subsets of the same rows belong in one finding, as do columns that are blank together."""
    groups: list[list[PureSubset]] = []
    for subset in subsets:
        if alike := next((group for group in groups if group[0].overlaps(subset)), None):
            alike.append(subset)
        else:
            groups.append([subset])
    return groups


def _columns_of(subsets: Iterable[PureSubset]) -> list[str]:
    return [subset.column for subset in subsets]


def _has_enough_rows(data: Dataset) -> bool:
    """Whether the outcomes can fall in so many ways that no column will sort them by chance."""
    if len(data) < FEWEST_AUDITED_ROWS:
        return False
    counts = np.unique(data.actual, return_counts=True)[1]
    ways = math.lgamma(len(data) + 1) - sum(math.lgamma(n + 1) for n in counts[counts > 1])
    return ways > math.log(len(data.prepared.columns) / LUCK)
