"""The Brier score."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.score import Score
from nearwise.scoring.shares import SparseShares


def brier(of_actual: Floats, probabilities: Floats) -> Floats:
    """Squared errors summed over the classes. Of two, which err alike, it is usual to count one."""
    if probabilities.shape[-1] == 2:
        misses = 1 - of_actual
        return np.square(misses, out=misses)
    if isinstance(probabilities, SparseShares):
        return probabilities.total(np.square) - 2 * of_actual + 1
    squares: Floats = np.einsum("...c,...c->...", probabilities, probabilities)
    return squares - 2 * of_actual + 1


BRIER = Score(
    name="brier",
    needs="probabilities",
    per_row=brier,
    higher_is_better=False,
    bounds=(0, np.inf),
    label="Brier score",
    meaning="The mean squared error of the probabilities: 0 is perfect, lower is better.",
    sklearn_names=("neg_brier_score",),
)
