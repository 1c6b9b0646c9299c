"""The settings that tuning tries."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.search import Distance
from nearwise.voting import TIES, WEIGHTS

# With no k given, tuning climbs these ranges for as long as larger values keep winning.
_K_RANGES = (
    (*range(1, 22, 2), 25, 29, 35),
    (41, 49, 59, 71, 85, 101, 121),
    (145, 175, 211, 251, 301, 361, 431, 501),
)
_MOST_NEIGHBORS = 12_000_000  # for one resample at a time


class Metric(NamedTuple):
    """What decides who the neighbors are. Settings that share it share a search."""

    distance: Distance
    learn: str | None = None


class Setting(NamedTuple):
    """One combination of the parameters of a vote."""

    k: int
    metric: Metric
    weights: str = "uniform"
    threshold: float | None = None
    ties: str = "share"

    def as_row(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "distance": str(self.metric.distance),
            "learn": self.metric.learn,
            "weights": self.weights,
            "threshold": self.threshold,
            "ties": self.ties,
        }

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Setting":
        return cls(
            check_count("k", row["k"]),
            Metric(Distance.parse(row["distance"]), row["learn"]),
            check_choice("weights", row["weights"], WEIGHTS),
            None if row["threshold"] is None else float(row["threshold"]),
            check_choice("ties", row["ties"], TIES),
        )


@dataclass(frozen=True)
class ParameterGrid:
    """Every combination of these. No `ks` stands for the range that widens itself."""

    ks: tuple[int, ...]
    metrics: tuple[Metric, ...]
    weights: tuple[Any, ...] = ("uniform",)  # names, or functions of the distances
    thresholds: tuple[float, ...] = ()
    ties: str = "share"

    @classmethod
    def of(
        cls,
        k: Any = None,
        distance: Any = "euclidean",
        weights: Any = "uniform",
        thresholds: tuple[float, ...] = (),
        p: float | None = None,
        ties: str = "share",
    ) -> "ParameterGrid":
        """From the arguments of `train`, each of them one value or several."""
        ks = () if k is None else sorted(check_count("k", value) for value in several("k", k))
        distances = [
            Distance.parse(name, p if name == "minkowski" else None)
            for name in several("distance", distance)
        ]
        if p is not None and "minkowski" not in several("distance", distance):
            raise NearwiseError("p is the power of distance 'minkowski'. Set that, or leave p out.")
        schemes = [check_choice("weights", name, WEIGHTS) for name in several("weights", weights)]
        metrics, ties = tuple(map(Metric, distances)), check_choice("ties", ties, TIES)
        return cls(tuple(ks), metrics, tuple(schemes), thresholds, ties)

    @classmethod
    def of_setting(cls, setting: Setting) -> "ParameterGrid":
        thresholds = () if setting.threshold is None else (setting.threshold,)
        return cls((setting.k,), (setting.metric,), (setting.weights,), thresholds, setting.ties)

    @property
    def n_votes(self) -> int:
        """The number of settings that differ in more than their threshold."""
        return len(self.metrics) * len(self.weights) * len(self.ks)

    def settings(self) -> list[Setting]:
        """In the order that the loop scores them."""
        combinations = itertools.product(
            self.metrics, self.weights, self.ks, self.thresholds or [None]
        )
        return [Setting(k, metric, w, cut, self.ties) for metric, w, k, cut in combinations]

    def only_setting(self, fitted_rows: int) -> Setting:
        settings = self.settings()
        if len(settings) != 1:
            raise NearwiseError(
                "With no resampling there is nothing to choose a setting by. "
                "Give a single k (--k), and a single value for every other setting."
            )
        _check_k_fits(settings[0].k, fitted_rows, "there are to train on")
        return settings[0]

    def k_ranges(self, fitted_rows: int, queries: int) -> list[tuple[int, ...]]:
        """The values of k to try first, then those to widen to."""
        if self.ks:
            _check_k_fits(self.ks[-1], fitted_rows, "that the smallest resample is fitted on")
            return [self.ks]
        most = min(max(1, fitted_rows // 2), max(_K_RANGES[0][-1], _MOST_NEIGHBORS // queries))
        return [fitting for ks in _K_RANGES if (fitting := tuple(k for k in ks if k <= most))]


def _check_k_fits(k: int, rows: int, which: str) -> None:
    if k > rows:
        raise NearwiseError(
            f"k = {k:,} is more than the {rows:,} rows {which}. Use a k of at most {rows:,}."
        )


def several(option: str, value: Any) -> list[Any]:
    """An option's distinct values, whether it was given one or several."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    if not (values := list(dict.fromkeys(value))):
        raise NearwiseError(f"{option} is an empty list. Give it at least one value.")
    return values
