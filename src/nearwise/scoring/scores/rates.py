"""Rates of one class against the rest.

Each function gives a value for every class. The score is that of the positive class, or else their
mean. Precision and F1 are 0, not undefined, when none of a class's rows is found: to skip such a
resample would flatter the setting.
"""

from functools import partial

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.score import Score


def sensitivity(counts: ClassCounts) -> Floats:
    return counts.true_positives / counts.actual


def specificity(counts: ClassCounts) -> Floats:
    return counts.true_negatives / (counts.n - counts.actual)


def precision(counts: ClassCounts) -> Floats:
    return np.fmax(counts.true_positives / counts.predicted, 0.0)


def f1(counts: ClassCounts) -> Floats:
    return 2 * counts.true_positives / (counts.actual + counts.predicted)


SENSITIVITY = Score(
    name="sensitivity",
    needs="labels",
    function=partial(ClassCounts.average, rate=sensitivity),
    higher_is_better=True,
    bounds=(0, 1),
    label="sensitivity",
    meaning="Of the rows in the class, the share that the model found. Also called recall.",
    sklearn_names=("recall",),
    order=70,
)
SPECIFICITY = Score(
    name="specificity",
    needs="labels",
    function=partial(ClassCounts.average, rate=specificity, needs_rows=False),
    higher_is_better=True,
    bounds=(0, 1),
    label="specificity",
    meaning="Of the rows outside the class, the share that the model kept out of it.",
    order=80,
)
F1 = Score(
    name="f1",
    needs="labels",
    function=partial(ClassCounts.average, rate=f1),
    higher_is_better=True,
    bounds=(0, 1),
    label="F1",
    meaning="Sensitivity and precision in one number, which is high only when both are.",
    sklearn_names=("f1",),
    tunes_threshold=True,
    order=90,
)
PRECISION = Score(
    name="precision",
    needs="labels",
    function=partial(ClassCounts.average, rate=precision),
    higher_is_better=True,
    bounds=(0, 1),
    label="precision",
    meaning="Of the rows predicted to be in the class, the share that are.",
    sklearn_names=("precision",),
    order=100,
)
