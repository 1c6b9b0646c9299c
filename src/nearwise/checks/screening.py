"""Each column seen at its most telling, whatever the recipe makes of it.

The model's own coordinates can hide a leak: a median fills the blanks, lumping merges the levels,
and outliers squeeze the rest. So a column is read here as one *key* per row. A number's key is its
rank, a category's is an arbitrary code, and a blank's is far from both. As all tied rows vote,
nearest neighbors on a key are a look-up table.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.checks.ablation import best_skill
from nearwise.features import Target
from nearwise.search import Distance
from nearwise.tuning import ArraySpace, Dataset, Metric, Outcome, Resamples
from nearwise.voting import Balance

SUSPECT = 0.7  # the closeness that earns a second look; a skill of 0.9 shows as about 0.8
_MOST_LEVELS = 50
_FEW_VALUES = 10
_COPY = 0.99
_PLAIN = Metric(Distance.parse("euclidean"))


class Screen:
    """The keys of the used and the dropped columns, on a sample that is in random order."""

    def __init__(self, data: Dataset, resamples: Resamples, rng: np.random.Generator) -> None:
        self.data, self.resamples = data, resamples
        columns = [*data.prepared.columns, *data.plan.dropped]
        self.values = data.frame[data.rows, columns]
        self.keys = keys_of(self.values, rng)
        self._looked_up: dict[str, float] = {}

    def leads(self, columns: Sequence[str], asked: Dataset | None = None) -> dict[str, float]:
        """Each column's closeness to the target, or to the outcome of `asked`, highest first."""
        asked = self.data if asked is None else asked
        classes = bool(asked.outcome.labels)
        outcome = asked.actual if classes else ranks(asked.actual)
        found = {column: closeness(self.keys[column], outcome, classes) for column in columns}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def alone(self, column: str) -> float:
        """The resampled skill with which the column's key predicts the target."""
        if column not in self._looked_up:
            self._looked_up[column] = self.skill(self.keys[column], self.data)
        return self._looked_up[column]

    def skill(self, key: Floats, asked: Dataset) -> float:
        if np.ptp(key) == 0:
            return 0.0
        unweighted = replace(asked, balance=Balance())
        return best_skill(unweighted, self.resamples, _PLAIN, ArraySpace(key[:, None]).fit)

    def rank_correlation(self, column: str) -> float:
        """With a numeric target, where the column has a number; 0 for a category."""
        present = self.values[column].is_not_null().to_numpy()
        if not is_measurement(self.values[column]) or present.mean() < 0.5:
            return 0.0
        pair = self.keys[column][present], ranks(self.data.actual[present])
        return float(np.corrcoef(*pair)[0, 1]) if min(map(np.ptp, pair)) > 0 else 0.0

    def are_copies(self, first: str, second: str) -> bool:
        """Whether two columns are one, but for its scale or the names of its levels."""
        keys = np.array([self.keys[first], self.keys[second]])
        if is_measurement(self.values[first]) or is_measurement(self.values[second]):
            return bool(abs(np.corrcoef(keys)[0, 1]) >= _COPY)
        return all(len(np.unique(key)) == np.unique(keys, axis=1).shape[1] for key in keys)


def closeness(key: Floats, outcome: NDArray[Any], classes: bool) -> float:
    """How much less the outcome differs between rows adjacent by key than between any two.

    It is 0 for no link and 1 for a perfect one, of any shape, and costs one sort. It ignores
    groups and time, so it only chooses which columns to resample.
    """
    ordered = outcome[np.argsort(key, kind="stable")]
    if classes:
        adjacent = (ordered[1:] != ordered[:-1]).mean()
        at_random = 1 - ((np.bincount(outcome) / len(outcome)) ** 2).sum()
    else:
        adjacent, at_random = (np.diff(ordered) ** 2).mean(), 2 * outcome.var()
    return float(1 - adjacent / at_random) if at_random > 0 else 0.0


def keys_of(frame: pl.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
    """In one query, as a query for each column would take seconds on a wide table."""
    ranked = frame.select(
        pl.exclude(pl.String).to_physical().rank().fill_null(-len(frame)),
        pl.col(pl.String).rank("dense").fill_null(0),
    )
    keys = {}
    for series in ranked:
        key = series.to_numpy()
        if series.dtype.is_integer():
            key = rng.permutation(int(key.max()) + 1)[key]
        keys[series.name] = key.astype(np.float64)
    return keys


def key_of(series: pl.Series) -> Floats:
    return keys_of(series.to_frame(), np.random.default_rng(0))[series.name]


def ranks(values: NDArray[Any]) -> Floats:
    return pl.Series(values).rank().to_numpy()


def is_measurement(series: pl.Series) -> bool:
    ordered = series.dtype.is_numeric() or series.dtype.is_temporal()
    return ordered and series.n_unique() > _FEW_VALUES


def asking_for(column: str, data: Dataset) -> Dataset:
    """The same rows with this column as their outcome: its ranks, or its commonest levels."""
    series = data.frame[column].gather(data.rows)
    key = key_of(series)
    if is_measurement(data.frame[column]):
        outcome, actual = Outcome(Target(column, None)), key.copy()
    else:
        _, codes, counts = np.unique(key, return_inverse=True, return_counts=True)
        actual = np.argsort(np.argsort(-counts, kind="stable"))[codes].clip(max=_MOST_LEVELS)
        outcome = Outcome(Target(column, None), tuple(range(max(2, actual.max() + 1))))
    return replace(data, outcome=outcome, actual=actual, balance=Balance())
