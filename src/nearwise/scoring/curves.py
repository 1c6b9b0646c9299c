"""What an evaluation keeps of the rankings: exact areas, and few enough points to draw and save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Ints, State
from nearwise.scoring.ranking import Ranking
from nearwise.scoring.scores.auc import pr_auc, roc_auc
from nearwise.scoring.significance import delong_interval

_POINTS_IN_ALL = 4000
_POINTS_PER_CLASS = (12, 400)
_CALIBRATION_BINS = 10
_COLUMNS = {
    "areas": ("auc", "lower", "upper", "pr_auc", "error_bound"),
    "points": ("threshold", "false_positive_rate", "true_positive_rate", "precision"),
    "bins": ("probability", "observed", "n"),
}

Columns = dict[str, Any]


@dataclass(frozen=True)
class Curves:
    """Three tables, each with the class's code in `class`."""

    areas: pl.DataFrame
    points: pl.DataFrame
    bins: pl.DataFrame

    @classmethod
    def of(cls, rankings: Mapping[int, Ranking]) -> "Curves":
        limit = int(np.clip(_POINTS_IN_ALL // len(rankings), *_POINTS_PER_CLASS))
        joined = [ranking.with_ties_joined() for ranking in rankings.values()]
        codes = list(rankings)
        return cls(
            _stacked(codes, [_areas(ranking) for ranking in joined]),
            _stacked(codes, [_points(ranking, limit) for ranking in joined]),
            _stacked(codes, [_bins(ranking) for ranking in joined]),
        )

    def roc(self) -> pl.DataFrame:
        """Each curve starts at the origin, where the threshold is above every row."""
        origins = self.points.select("class").unique(maintain_order=True)
        origins = origins.with_columns(false_positive_rate=0.0, true_positive_rate=0.0)
        points = self.points.drop("precision")
        both = pl.concat([origins, points], how="diagonal").select(points.columns)
        return both.sort("class", maintain_order=True)

    def precision_recall(self) -> pl.DataFrame:
        recall = pl.col("true_positive_rate").alias("recall")
        return self.points.select("class", "threshold", recall, "precision")

    def without_rows(self) -> "Curves":
        """A step of a curve gives away a row's probability and class, as does a bin of one row."""
        return replace(self, points=self.points.clear(), bins=self.bins.filter(pl.col("n") > 1))

    def to_state(self) -> State:
        return {
            name: {column.name: column.to_numpy() for column in getattr(self, name).iter_columns()}
            for name in _COLUMNS
        }

    @classmethod
    def from_state(cls, state: State, classes: int) -> "Curves":
        return cls(*(_restored(state[name], names, classes) for name, names in _COLUMNS.items()))


def _restored(state: State, names: Sequence[str], classes: int) -> pl.DataFrame:
    codes = np.asarray(state["class"], np.int64)
    columns = {name: np.asarray(state[name], int if name == "n" else float) for name in names}
    if codes.ndim != 1 or any(column.shape != codes.shape for column in columns.values()):
        raise ValueError("a curve's columns differ in length")
    if ((codes < 0) | (codes >= classes)).any():
        raise ValueError("a curve is of no known class")
    return pl.DataFrame({"class": codes, **columns}, nan_to_null=True)


def _stacked(codes: Sequence[int], parts: Sequence[Columns]) -> pl.DataFrame:
    lengths = [len(next(iter(part.values()))) for part in parts]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pl.DataFrame({"class": np.repeat(codes, lengths), **columns}, nan_to_null=True)


def _areas(ranking: Ranking) -> Columns:
    counts = ranking.counts()
    auc, average_precision = roc_auc(counts)[0], pr_auc(counts)[0]
    lower, upper = delong_interval(auc, ranking.positives, ranking.negatives)
    return {
        "auc": [auc],
        "lower": [lower],
        "upper": [upper],
        "pr_auc": [average_precision],
        "error_bound": [ranking.error_bound()],
    }


def _points(ranking: Ranking, limit: int) -> Columns:
    """Points of the true curves, evenly spaced along the ROC curve if there are too many."""
    found, false_alarms = ranking.positives.cumsum(), ranking.negatives.cumsum()
    kept: Ints = np.arange(len(found) if found[-1] and false_alarms[-1] else 0)
    if len(kept) > limit:
        along = found / found[-1] + false_alarms / false_alarms[-1]
        kept = np.unique(np.searchsorted(along, np.linspace(0, 2, limit)))
    return {
        "threshold": ranking.lowest[kept],
        "false_positive_rate": false_alarms[kept] / false_alarms[-1],
        "true_positive_rate": found[kept] / found[-1],
        "precision": found[kept] / (found + false_alarms)[kept],
    }


def _bins(ranking: Ranking) -> Columns:
    """The mean probability and the share truly in the class, by tenths of probability."""
    rows, middle = ranking.positives + ranking.negatives, (ranking.lowest + ranking.highest) / 2
    # Vote shares such as 3/10 lie on the edges, where rounding must not pick their bin.
    bins = np.minimum(middle * _CALIBRATION_BINS + 1e-9, _CALIBRATION_BINS - 1).astype(np.int64)
    n, expected, found = (np.bincount(bins, w) for w in (rows, rows * middle, ranking.positives))
    used = n > 0
    return {
        "probability": expected[used] / n[used],
        "observed": found[used] / n[used],
        "n": n[used].astype(np.int64),
    }
