"""The areas under the ROC and precision-recall curves. Each needs rows in and out of the class."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel
from nearwise.scoring.counts import RankedCounts
from nearwise.scoring.score import Score


def roc_auc(ranked: RankedCounts) -> Floats:
    """The share of (positive, negative) pairs that are in the right order. A tie counts half."""
    return ranked.average(_roc_areas)


def pr_auc(ranked: RankedCounts) -> Floats:
    """Average precision: the precision at each positive row's threshold, without interpolation."""
    return ranked.average(_precision_areas)


@kernel
def _roc_areas(positives: Floats, negatives: Floats, bounds: Ints, areas: Floats) -> None:
    for curve in range(len(areas)):
        found = false_alarms = pairs = 0.0
        for i in range(bounds[curve], bounds[curve + 1]):
            pairs += negatives[i] * (found + positives[i] / 2)
            found, false_alarms = found + positives[i], false_alarms + negatives[i]
        areas[curve] = pairs / (found * false_alarms) if found and false_alarms else np.nan


@kernel
def _precision_areas(positives: Floats, negatives: Floats, bounds: Ints, areas: Floats) -> None:
    for curve in range(len(areas)):
        found = false_alarms = total = 0.0
        for i in range(bounds[curve], bounds[curve + 1]):
            found, false_alarms = found + positives[i], false_alarms + negatives[i]
            total += positives[i] * found / (found + false_alarms)
        areas[curve] = total / found if found and false_alarms else np.nan


ROC_AUC = Score(
    name="roc_auc",
    needs="probabilities",
    function=roc_auc,
    higher_is_better=True,
    bounds=(0, 1),
    label="ROC AUC",
    meaning="The chance that a row of the class ranks above one outside it: 0.5 is guessing.",
    sklearn_names=("roc_auc", "roc_auc_ovr"),
    order=40,
)
PR_AUC = Score(
    name="pr_auc",
    needs="probabilities",
    function=pr_auc,
    higher_is_better=True,
    bounds=(0, 1),
    label="PR AUC",
    meaning="Precision averaged over every cut-off. Guessing scores the class's share of the rows.",
    sklearn_names=("average_precision",),
    order=50,
)
