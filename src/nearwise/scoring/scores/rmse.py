"""The root of the mean squared error."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.moments import Moments
from nearwise.scoring.score import Score


def rmse(moments: Moments) -> Floats:
    return np.sqrt(moments.squared_error / moments.actual.n)


RMSE = Score(
    name="rmse",
    needs="numbers",
    function=rmse,
    higher_is_better=False,
    bounds=(0, np.inf),
    label="RMSE",
    meaning="The typical miss, in the target's units, with large misses counting extra.",
    sklearn_names=("neg_root_mean_squared_error",),
    in_target_units=True,
    order=10,
)
