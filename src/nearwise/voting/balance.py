"""Class weights, row weights, costs and the decision threshold."""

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
THRESHOLD_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Balance:
    """How to weigh rows and classes, and when to predict the positive class.

    Class weights, costs and the threshold change which class is predicted. They leave the
    probabilities as they are.

    Parameters
    ----------
    classes : "balanced" or dict, optional
        "balanced" gives every class the same total weight, so that a rare class is not always
        outvoted. A dict gives a weight by label, and any other label has a weight of 1.
    rows : str, optional
        The name of a column of row weights. Rows of weight 0 are left out.
    threshold : float or "tune", optional
        For two classes, the share of the vote from which the positive class is predicted. "tune"
        chooses it by resampling. With class weights, it is a share of the weighted vote.
    costs : dict, optional
        By label, the cost of getting a row of that class wrong. Any other label costs 1. The model
        predicts the class with the least expected cost, and is tuned and judged by the cost per
        row. Costs settle the decision, so they cannot go with `classes` or `threshold`.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [1.0, 2.1, 3.3, 4.6, 6.0], "y": ["no", "no", "no", "no", "yes"]}
    >>> balance = nw.Balance(threshold=0.3)
    >>> model = nw.train(table, "y", k=3, balance=balance, resampling=None, test=0)
    >>> model.predict({"x": 5.0})["prediction"].item()
    'yes'
    """

    classes: str | Mapping[Any, float] | None = None
    rows: str | None = None
    threshold: str | float | None = None
    costs: Mapping[Any, float] | None = None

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
        if self.costs is not None:
            self._check_costs()

    def _check_costs(self) -> None:
        given = list(self.costs.values()) if isinstance(self.costs, Mapping) else []
        if not given or not all(_is_between(cost, 0, math.inf) for cost in given):
            raise NearwiseError(
                "costs (--costs) must give labels the cost of getting such a row wrong, each above "
                f"0, as in {{'bad': 10, 'good': 1}}; not {quoted(self.costs)}."
            )
        if self.classes is not None or self.threshold is not None:
            raise NearwiseError(
                "costs (--costs) already decide which class is predicted, so leave out classes and "
                "threshold. To try another cut-off, give threshold to predict or evaluate."
            )

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The thresholds to try. With none, the class with most votes wins."""
        if self.threshold is None:
            return ()
        return _TUNED_THRESHOLDS if self.threshold == "tune" else (float(self.threshold),)

    def to_state(self) -> State:
        return {
            name: {str(k): float(v) for k, v in value.items()}
            if isinstance(value, Mapping)
            else value
            for name, value in vars(self).items()
        }

    def weigh(self, voters: Voters, labels: Sequence[Any]) -> Voters:
        """The voters with class weights, which are learned from these voters alone."""
        if self.costs is not None:
            # To predict a class risks the cost of every other, so the cheapest is the one whose
            # probability times its cost is greatest.
            return replace(voters, class_weights=costs_by_class(self.costs, labels))
        if self.classes is None:
            return voters
        if isinstance(self.classes, Mapping):
            by_class = _by_label(self.classes, labels, "class weight")
        else:
            totals = np.bincount(voters.outcomes, voters.weights, voters.n_classes)
            by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        return replace(voters, class_weights=by_class)


def costs_by_class(costs: Mapping[Any, float] | None, labels: Sequence[Any]) -> Floats | None:
    return None if costs is None else _by_label(costs, labels, "cost")


def reweighted(shares: Floats, class_weights: Floats | None) -> Floats:
    """Each class's share of the vote once the class weights are applied."""
    if class_weights is None:
        return shares
    weighted = shares * class_weights
    weighted /= weighted.sum(axis=-1, keepdims=True)
    return weighted


def apply_threshold(shares: Floats, positive: int, threshold: float) -> Ints:
    """The winners of two-class votes. A share that is the threshold but for rounding meets it."""
    return np.where(
        shares[..., positive] >= threshold - THRESHOLD_TOLERANCE, positive, 1 - positive
    )


def _by_label(given: Mapping[Any, float], labels: Sequence[Any], what: str) -> Floats:
    # A command line and a model file give labels as text.
    codes = {key: code for code, label in enumerate(labels) for key in (str(label), label)}
    weights = np.ones(len(labels))
    for label, weight in given.items():
        if label not in codes:
            raise NearwiseError(
                f"There is a {what} for {quoted(label)}, which is not a label. "
                + suggestion(label, map(str, labels))
            )
        weights[codes[label]] = weight
    return weights


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high
