"""What sample and class weights mean for a vote.

Whole-number sample weights are counts: a row of weight 3 is three rows, and fills three of the k
places. Any others are importances, which scale a row's vote and leave k counting rows. Were they
counts too, multiplying them all by 1,000 would quietly turn every k into 1.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, warn
from nearwise.estimators.inputs import as_refusal
from nearwise.formatting import counted
from nearwise.voting import Balance, Voters

_LARGEST_COUNT = 2.0**31  # more than any k, and small enough for sums to stay exact


class RowWeights(NamedTuple):
    """`rows` are those of weight above 0. The other fields follow them."""

    rows: Ints
    weights: Floats | None = None
    counts: Floats | None = None

    @classmethod
    def of(cls, sample_weight: Any, n_rows: int) -> "RowWeights":
        if sample_weight is None:
            return cls(np.arange(n_rows))
        given = _checked(sample_weight, n_rows)
        rows = np.flatnonzero(given)
        weights = given[rows]
        are_counts = (weights == np.rint(weights)).all()
        # Dividing by a power of 2 rounds nothing, and keeps sums from overflowing.
        shrunk = np.ldexp(weights, -np.frexp(weights.max())[1])
        return cls(rows, shrunk, np.minimum(weights, _LARGEST_COUNT) if are_counts else None)

    def kept(self, values: Any) -> Any:
        return values if len(self.rows) == values.shape[0] else values[self.rows]

    def voters(self, outcomes: NDArray[Any], n_classes: int = 0) -> Voters:
        """A voter's id is its row, so that it can be left out of its own vote."""
        return Voters(self.kept(outcomes), n_classes, self.weights, self.counts, self.rows)

    def warn_if_one_row_decides(self, k: int) -> None:
        if self.counts is not None and 1 < k <= np.median(self.counts):
            warn(
                "Whole-number sample weights count as repeated rows, and most of these fill all "
                f"{k:,} places of a vote alone. If they are importances, divide them by their mean."
            )


def balances(class_weight: Any, labels: Sequence[Sequence[Any]]) -> list[Balance]:
    """For each output, given its labels. A list has the class weights of each output in turn."""
    given = class_weight if isinstance(class_weight, list) else [class_weight] * len(labels)
    if len(given) != len(labels):
        raise NearwiseError(
            f"class_weight is a list of {len(given):,}, and y has "
            f"{counted(len(labels), 'output')}. Give a dict for each output."
        )
    return [Balance(_for_labels(*pair)) for pair in zip(given, labels, strict=True)]


def _for_labels(weights: Any, labels: Sequence[Any]) -> Any:
    """Where every label has a weight, one to spare is no typo: a fold may lack a rare class."""
    if isinstance(weights, Mapping) and all(label in weights for label in labels):
        return {label: weights[label] for label in labels}
    return weights


def _checked(sample_weight: Any, n_rows: int) -> Floats:
    with as_refusal():
        weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise NearwiseError(
            f"sample_weight has shape {weights.shape}, and X has {counted(n_rows, 'row')}. "
            "Give one weight for each row."
        )
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise NearwiseError(
            f"sample_weight is {weights[bad[0]]:g} in row {bad[0]:,}. "
            "Give every row a finite weight of 0 or more."
        )
    if not weights.any():
        raise NearwiseError("Every sample weight is zero. Give some row a weight above zero.")
    return weights
