"""A function of the user's as a score."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import printable
from nearwise.scoring.score import Score

ScoreFunction = Callable[[Any, Any], float]

# Our own name for a second parameter that wants probabilities, and then scikit-learn's.
_PROBABILITY_PARAMETERS = {"probabilities", "y_score", "y_prob", "y_proba"}
_FORM = "It must take (actual, predicted), as scikit-learn's metrics do, and return one number."

CUSTOM_SCORE = Score(
    name="custom_score",
    needs="labels",
    is_template=True,
    higher_is_better=True,
    in_target_units=True,
    label="your score",
    meaning="The function that was given as score. Higher is better.",
    tunes_threshold=True,
)
CUSTOM_LOSS = replace(
    CUSTOM_SCORE,
    name="custom_loss",
    higher_is_better=False,
    label="your loss",
    meaning="The function that was given as score. Lower is better.",
)


@dataclass(frozen=True, eq=False)
class _Call:
    """Gives the function labels in place of codes. With no labels, the target is a number."""

    function: ScoreFunction
    labels: NDArray[Any]
    positive: int | None
    wants_probabilities: bool

    def __call__(
        self, actual: NDArray[Any], predicted: NDArray[Any], probabilities: Floats | None
    ) -> float:
        try:
            return float(self.function(*self._arguments(actual, predicted, probabilities)))
        except Exception as error:
            raise NearwiseError(
                f"The function given as score failed: {printable(repr(error), 200)}. {_FORM}"
            ) from error

    def _arguments(
        self, actual: NDArray[Any], predicted: NDArray[Any], probabilities: Floats | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Copies, so that the function may change them."""
        if probabilities is None:
            return actual.copy(), predicted.copy()
        if not self.wants_probabilities:
            return self.labels[actual], self.labels[predicted]
        if len(self.labels) == 2:
            return actual == self.positive, probabilities[:, self.positive].copy()
        return self.labels[actual], probabilities.copy()


def custom_score(
    function: ScoreFunction, actual: NDArray[Any], labels: NDArray[Any], positive: int | None
) -> Score:
    """Its direction is found by trying it on perfect predictions of `actual`, and on poor ones."""
    call = _Call(function, labels, positive, _wants_probabilities(function))
    order, poor = np.argsort(actual, kind="stable"), np.empty_like(actual)
    poor[order] = np.roll(actual[order], max(1, len(actual) // 3))

    def value(predicted: NDArray[Any]) -> float:
        certain = (predicted[:, None] == np.arange(len(labels))) * 1.0 if len(labels) else None
        with np.errstate(all="ignore"):
            return call(actual, predicted, certain)

    best, worse = value(actual), value(poor)
    if not (best > worse or best < worse):
        raise NearwiseError(
            f"The function given as score returns {best:g} for perfect predictions and {worse:g} "
            f"for poor ones, so it cannot tell them apart. {_FORM}"
        )
    return replace(CUSTOM_SCORE if best > worse else CUSTOM_LOSS, of_rows=call)


def _wants_probabilities(function: ScoreFunction) -> bool:
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:  # some compiled functions have no signature
        return False
    return not _PROBABILITY_PARAMETERS.isdisjoint(names[1:2])
