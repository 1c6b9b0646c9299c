"""Giving a rare class, or an important row, a fair say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import quoted
from nearwise.voting.voters import Voters

_TUNED_THRESHOLDS = (0.02, *(step / 20 for step in range(1, 20)), 0.98)


@dataclass(frozen=True)
class Balance:
    """Weights for the vote, and the share of it that the positive class needs.

    classes: "balanced" gives every class the same total weight; a dict gives weights by label.
    rows: a column of row weights. Rows of weight 0 are left out.
    threshold: predict the positive class from this share of the vote up; "tune" finds the share
        by resampling, together with k.
    """

    classes: str | Mapping[Any, float] | None = None
    rows: str | None = None
    threshold: str | float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.classes, Mapping):
            valid = all(_is_between(weight, 0, math.inf) for weight in self.classes.values())
        else:
            valid = self.classes in (None, "balanced")
        if not valid:
            raise NearwiseError(
                "Class weights must be 'balanced' or a weight above 0 for each label, "
                f"not {quoted(self.classes)}."
            )
        if self.threshold not in (None, "tune") and not _is_between(self.threshold, 0, 1):
            raise NearwiseError(
                "threshold must be 'tune' or a share between 0 and 1, "
                f"not {quoted(self.threshold)}."
            )

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The thresholds to try. With none, the class with most votes wins."""
        if self.threshold is None:
            return ()
        return _TUNED_THRESHOLDS if self.threshold == "tune" else (float(self.threshold),)

    def to_state(self) -> State:
        classes = self.classes
        if isinstance(classes, Mapping):
            classes = {str(label): float(weight) for label, weight in classes.items()}
        return {"classes": classes, "rows": self.rows, "threshold": self.threshold}

    def weigh(self, voters: Voters, labels: Sequence[Any]) -> Voters:
        """The voters with their class weights applied, learned from these voters alone."""
        if self.classes is None:
            return voters
        if isinstance(self.classes, Mapping):
            by_class = _weights_by_label(self.classes, labels)
        else:
            totals = np.bincount(voters.outcomes, voters.weights, voters.n_classes)
            by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        weights = by_class[voters.outcomes]
        return replace(voters, weights=weights * (1 if voters.weights is None else voters.weights))


def apply_threshold(shares: Floats, positive: int, threshold: float) -> Ints:
    """The winners of two-class votes. A share that is the threshold but for rounding meets it."""
    return np.where(shares[..., positive] >= threshold - 1e-12, positive, 1 - positive)


def _weights_by_label(given: Mapping[Any, float], labels: Sequence[Any]) -> Floats:
    # A command line and a model file give labels as text.
    codes = {key: code for code, label in enumerate(labels) for key in (str(label), label)}
    weights = np.ones(len(labels))
    for label, weight in given.items():
        if label not in codes:
            raise NearwiseError(
                f"There is a class weight for {quoted(label)}, which is not a label. "
                + suggestion(label, map(str, labels))
            )
        weights[codes[label]] = weight
    return weights


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high
