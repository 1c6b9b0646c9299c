"""The share of rows predicted right, overall and with each class counting equally."""

from nearwise.arrays import Floats
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.score import Score


def accuracy(counts: ClassCounts) -> Floats:
    return counts.correct / counts.n


def balanced_accuracy(counts: ClassCounts) -> Floats:
    if len(counts.present) < 2:
        return counts.undefined()
    return counts.macro_average(counts.true_positives / counts.actual)


ACCURACY = Score(
    name="accuracy",
    needs="labels",
    function=accuracy,
    higher_is_better=True,
    bounds=(0, 1),
    label="accuracy",
    meaning="The share of rows predicted right. It flatters when one class is very common.",
    sklearn_names=("accuracy",),
    order=10,
)
BALANCED_ACCURACY = Score(
    name="balanced_accuracy",
    needs="labels",
    function=balanced_accuracy,
    higher_is_better=True,
    bounds=(0, 1),
    label="balanced accuracy",
    meaning="The share predicted right in each class, averaged so that rare classes count fully.",
    sklearn_names=("balanced_accuracy",),
    tunes_threshold=True,
    order=30,
)
