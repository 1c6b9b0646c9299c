"""How much of a column's variation lies between groups of rows: one-way analysis of variance."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Ints


class Anova(NamedTuple):
    """The ratio of the variance between groups to that within, and their degrees of freedom."""

    ratio: float
    between: float
    within: float

    @property
    def correlation(self) -> float:
        """The share of the variation that the groups explain, beyond what any groups would."""
        explained = (self.ratio - 1) * self.between
        return explained / (self.ratio * self.between + self.within)

    @property
    def p_value(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self.between, self.within, self.ratio))


NO_EVIDENCE = Anova(1.0, 1.0, 1.0)


def anova(values: Ints, groups: Ints, ordered: bool) -> Anova:
    """`values` are ranks if `ordered`. Otherwise they are levels, each taken as a 0/1 column."""
    groups = np.unique(groups, return_inverse=True)[1]
    sizes, n = np.bincount(groups), len(groups)
    if ordered:
        centred = values - values.mean()
        total, columns = float((centred**2).sum()), 1
        between = float((np.bincount(groups, centred) ** 2 / sizes).sum())
    else:
        shares = np.bincount(values) / n
        cells, counts = np.unique(values * len(sizes) + groups, return_counts=True)
        alike = float((shares**2).sum())
        total = n * (1 - alike)
        between = float((counts**2 / sizes[cells % len(sizes)]).sum()) - n * alike
        # Satterthwaite's count of the columns, in which a rare level counts for little.
        squares = alike - 2 * float((shares**3).sum()) + alike**2
        columns = max(int((1 - alike) ** 2 / squares), 1) if squares > 0 else 1
    if total <= 0 or not 1 < len(sizes) < n:
        return NO_EVIDENCE
    within = max(total - between, 1e-12 * total)
    ratio = max(between, 0) / (len(sizes) - 1) / (within / (n - len(sizes)))
    return Anova(ratio, (len(sizes) - 1) * columns, (n - len(sizes)) * columns)


def ranks_of(column: pl.Series) -> Ints:
    """Codes in the column's order, with 0 for a blank. Ranks are not swayed by a wild value."""
    return column.rank("min").fill_null(0).to_numpy().astype(np.int64)


def periods(times: Ints, count: int) -> Ints:
    """Cut the rows into about `count` runs of equal length. Equal times stay together."""
    distinct, sizes = np.unique(times, return_inverse=True, return_counts=True)[1:]
    middles = np.cumsum(sizes) - sizes / 2
    runs: Ints = (middles * count / len(times)).astype(np.int64)[distinct]
    return runs
