"""The Matthews correlation coefficient, for any number of classes."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.score import Score


def mcc(counts: ClassCounts) -> Floats:
    if len(counts.present) < 2:
        return counts.undefined()
    spread = np.sqrt(_unlike_pairs(counts.predicted) * _unlike_pairs(counts.actual))
    covariance = (counts.correct - counts.correct_by_chance) * counts.n
    # Always naming one class scores 0, as in scikit-learn. To skip that would flatter a setting.
    return np.where(spread, covariance / spread, 0.0)


def _unlike_pairs(sizes: Floats) -> Floats:
    """The pairs of rows that differ in class: exactly 0 if all are of one, whatever the weights."""
    pairs: Floats = np.add.reduce(sizes * (np.add.reduce(sizes) - sizes))
    return pairs


MCC = Score(
    name="mcc",
    needs="labels",
    function=mcc,
    higher_is_better=True,
    bounds=(-1, 1),
    label="MCC",
    meaning="The correlation of predicted and actual classes: 0 is guessing, 1 is perfect.",
    sklearn_names=("matthews_corrcoef",),
    tunes_threshold=True,
)
