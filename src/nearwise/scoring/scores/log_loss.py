"""Log loss, or cross-entropy."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.score import Score

_CLIP = float(np.finfo(np.float64).eps)  # as in scikit-learn, so that a sure miss costs 36


def log_loss(of_actual: Floats, probabilities: Floats) -> Floats:
    clipped: Floats = np.maximum(of_actual, _CLIP)  # the rest is done in place, which is faster
    np.log(np.minimum(clipped, 1 - _CLIP, out=clipped), out=clipped)
    return np.negative(clipped, out=clipped)


LOG_LOSS = Score(
    name="log_loss",
    needs="probabilities",
    per_row=log_loss,
    higher_is_better=False,
    bounds=(0, np.inf),
    label="log loss",
    meaning="A penalty for giving the true class a low probability: 0 is perfect, lower is better.",
    sklearn_names=("neg_log_loss",),
    order=60,
)
