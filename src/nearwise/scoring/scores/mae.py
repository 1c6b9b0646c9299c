"""The mean absolute error."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.score import Score


def absolute_error(actual: Floats, predicted: Floats) -> Floats:
    return np.abs(predicted - actual)


MAE = Score(
    name="mae",
    needs="numbers",
    per_row=absolute_error,
    higher_is_better=False,
    bounds=(0, np.inf),
    label="MAE",
    meaning="The average miss, in the target's units.",
    sklearn_names=("neg_mean_absolute_error",),
    in_target_units=True,
    order=20,
)
