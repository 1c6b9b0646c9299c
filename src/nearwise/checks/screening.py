"""Univariate screening: how well each column predicts the target by itself.

The model's own coordinates can hide a leak: a median fills the blanks, lumping merges the levels,
and outliers squeeze the rest. So each column is encoded here as one number per row. A number gets
its rank, a category gets an arbitrary code, and a blank is put far from both. As all tied rows
vote, nearest neighbors on that encoding are a look-up table.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.checks.ablation import best_skill
from nearwise.features import Target
from nearwise.search import Distance
from nearwise.tuning import ArraySpace, Dataset, Metric, Outcome, Resamples
from nearwise.voting import Balance

LUCK = 1e-6  # how often a table may get a finding from its sampling noise alone
FEW_VALUES = 10  # a column with more distinct numbers is a measurement
_MOST_LEVELS = 50
_FEWEST_ROWS_TO_AGREE = 20  # in each class, for its agreement with a column to mean anything
_LEAST_ASSOCIATION_OF_A_COPY = 0.05
_COPY = 0.99  # the rank correlation of two columns that are one
_MANY_COORDINATES = ("text", "keywords", "vector")  # roles that one number cannot stand for
_PLAIN = Metric(Distance.parse("euclidean"))


class UnivariateScreen:
    """The used and the dropped columns, encoded, on a sample that is in random order."""

    def __init__(self, data: Dataset, resamples: Resamples, rng: np.random.Generator) -> None:
        self.data, self.resamples = data, resamples
        used, roles = data.prepared.columns, data.plan.roles
        self.values = data.frame[data.rows, [*used, *data.plan.dropped]]
        self.encoded = encode_columns(self.values, rng)
        self.texts = [c for c in used if any(role in roles[c] for role in _MANY_COORDINATES)]
        self.associations = self.rank_columns([c for c in used if c not in self.texts], data)
        self._alone: dict[str, float] = {}

    def rank_columns(self, columns: Sequence[str], data: Dataset) -> dict[str, float]:
        """Each column's association with the outcome of `data`, the highest first."""
        classes = bool(data.outcome.labels)
        outcome = data.actual if classes else ranks(data.actual)
        found = {column: association(self.encoded[column], outcome, classes) for column in columns}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def level_codes(self, column: str) -> Ints:
        """A small whole number for each value. Tied ranks are halves, so they are doubled."""
        encoded = self.encoded[column]
        return np.asarray(2 * (encoded - encoded.min()), np.int64)

    def agreement(self, column: str) -> float:
        """The share of rows in which the column repeats the target, or 0 if it plainly does not."""
        if self.associations[column] < _LEAST_ASSOCIATION_OF_A_COPY:
            return 0.0
        return (self._class_agreement if self.data.outcome.labels else self._equal_share)(column)

    def _equal_share(self, column: str) -> float:
        """The target's median is left out, as two amounts that are mostly 0 would agree there."""
        values, actual = self.values[column], self.data.actual
        varied = actual != np.median(actual)
        if not values.dtype.is_numeric() or varied.sum() < _FEWEST_ROWS_TO_AGREE:
            return 0.0
        return float((values.cast(pl.Float64).to_numpy() == actual)[varied].mean())

    def _class_agreement(self, column: str) -> float:
        """The lowest recall of any class, where each class has a value of its own."""
        actual, classes = self.data.actual, len(self.data.outcome.labels)
        codes = self.level_codes(column)
        by_class = [np.bincount(codes[actual == code]) for code in range(classes)]
        if min(counts.sum() for counts in by_class) < _FEWEST_ROWS_TO_AGREE:
            return 0.0
        if len({counts.argmax() for counts in by_class}) < classes:
            return 0.0
        return float(min(counts.max() / counts.sum() for counts in by_class))

    def alone(self, column: str) -> float:
        """The resampled skill with which the encoded column predicts the target."""
        if column not in self._alone:
            self._alone[column] = self.skill(self.encoded[column], self.data)
        return self._alone[column]

    def skill(self, codes: Floats, data: Dataset) -> float:
        if np.ptp(codes) == 0:
            return 0.0
        unweighted = replace(data, balance=Balance())
        return best_skill(unweighted, self.resamples, _PLAIN, ArraySpace(codes[:, None]).fit)

    def rank_correlation(self, column: str) -> float:
        """With a numeric target, where the column has a number; 0 for a category."""
        present = self.values[column].is_not_null().to_numpy()
        if not is_measurement(self.values[column]) or present.mean() < 0.5:
            return 0.0
        pair = self.encoded[column][present], ranks(self.data.actual[present])
        return float(np.corrcoef(*pair)[0, 1]) if min(map(np.ptp, pair)) > 0 else 0.0

    def are_copies(self, first: str, second: str) -> bool:
        """Whether two columns are one, but for its scale or the names of its levels."""
        encoded = np.array([self.encoded[first], self.encoded[second]])
        if is_measurement(self.values[first]) or is_measurement(self.values[second]):
            return bool(abs(np.corrcoef(encoded)[0, 1]) >= _COPY)
        return all(
            len(np.unique(codes)) == np.unique(encoded, axis=1).shape[1] for codes in encoded
        )


def association(encoded: Floats, outcome: NDArray[Any], classes: bool) -> float:
    """How much less the outcome differs between rows adjacent in a column than between any two.

    It is 0 for no association and 1 for a perfect one, of any shape, and costs one sort. It ignores
    groups and time, so it only chooses which columns to resample.
    """
    ordered = outcome[np.argsort(encoded, kind="stable")]
    if classes:
        adjacent = (ordered[1:] != ordered[:-1]).mean()
        at_random = 1 - ((np.bincount(outcome) / len(outcome)) ** 2).sum()
    else:
        adjacent, at_random = (np.diff(ordered) ** 2).mean(), 2 * outcome.var()
    return float(1 - adjacent / at_random) if at_random > 0 else 0.0


def encode_columns(frame: pl.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
    """In one query, as a query for each column would take seconds on a wide table."""
    vectors = [series for series in frame if series.dtype == pl.List]
    names = (c.hash().cast(pl.String).set(c.is_null(), None) for c in vectors)
    ranked = frame.with_columns(names).select(
        pl.exclude(pl.String).to_physical().rank().fill_null(-len(frame)),
        pl.col(pl.String).rank("dense").fill_null(0),
    )
    encoded = {}
    for series in ranked:
        codes = series.to_numpy()
        if series.dtype.is_integer():
            codes = rng.permutation(int(codes.max()) + 1)[codes]
        encoded[series.name] = codes.astype(np.float64)
    return encoded


def encode_column(series: pl.Series) -> Floats:
    return encode_columns(series.to_frame(), np.random.default_rng(0))[series.name]


def ranks(values: NDArray[Any]) -> Floats:
    return pl.Series(values).rank().to_numpy()


def is_measurement(series: pl.Series) -> bool:
    ordered = series.dtype.is_numeric() or series.dtype.is_temporal()
    return ordered and series.n_unique() > FEW_VALUES


def with_target(column: str, data: Dataset) -> Dataset:
    """The same rows with this column as their outcome: its ranks, or its commonest levels."""
    series = data.frame[column].gather(data.rows)
    codes = encode_column(series)
    if is_measurement(data.frame[column]):
        outcome, actual = Outcome(Target(column, None)), codes.copy()
    else:
        _, levels, counts = np.unique(codes, return_inverse=True, return_counts=True)
        actual = np.argsort(np.argsort(-counts, kind="stable"))[levels].clip(max=_MOST_LEVELS)
        outcome = Outcome(Target(column, None), tuple(range(max(2, actual.max() + 1))))
    return replace(data, outcome=outcome, actual=actual, balance=Balance())
