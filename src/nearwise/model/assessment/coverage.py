"""How often the intervals and label sets hold the truth on the test rows."""

import math
from collections.abc import Iterator

import numpy as np

from nearwise.errors import NearwiseError
from nearwise.findings import Finding
from nearwise.formatting import percent, quoted
from nearwise.model.assessment.rows import TestSet
from nearwise.model.predictor import Predicted, Predictor

LEVEL = 0.9
_STANDARD_ERRORS = 2.5
_LEAST_SHORTFALL = 0.03


def covered(predictor: Predictor, predicted: Predicted, test: TestSet) -> np.ndarray | None:
    """For each test row, 1 if it is covered at LEVEL, 0 if not, and NaN if it cannot be told."""
    conformal, outcome = predictor.conformal, predictor.outcome
    if conformal is None:
        return None
    try:
        if outcome.labels:
            holds = conformal.holds(predicted.means, predicted.predicted, test.actual, LEVEL)
            known = test.actual >= 0
        else:
            lower, upper = map(
                outcome.target.backward, conformal.interval(predicted.means[:, 0], LEVEL)
            )
            holds, known = (lower <= test.actual) & (test.actual <= upper), ~np.isnan(test.actual)
    except NearwiseError:  # too few rows to vouch for that level
        return None
    return (
        np.where(known & predicted.answered, holds, np.nan)
        if (known & predicted.answered).any()
        else None
    )


def about_coverage(predictor: Predictor, holds: np.ndarray, test: TestSet) -> Iterator[Finding]:
    """Where it falls short by more than luck, over all the rows or for some class."""
    labels, calibration = predictor.outcome.labels, predictor.conformal
    assert calibration is not None
    parts = {"the test rows": (holds, len(calibration.misses))}
    for code, label in enumerate(labels):
        calibrated_on = int(np.count_nonzero(calibration.classes == code))
        parts[f"the test rows of class {quoted(label)}"] = holds[test.actual == code], calibrated_on
    errors = _STANDARD_ERRORS + math.log(len(parts)) / 3  # more classes are more chances
    for name, (own, calibrated_on) in parts.items():
        if not (n := np.count_nonzero(~np.isnan(own))):
            continue
        luck = errors * math.sqrt(LEVEL * (1 - LEVEL) * (1 / n + 1 / max(calibrated_on, 1)))
        if (share := float(np.nanmean(own))) < LEVEL - max(luck, _LEAST_SHORTFALL):
            yield Finding(
                "low_coverage",
                (),
                f"The {percent(LEVEL, 0)} {'label sets' if labels else 'intervals'} hold the truth "
                f"for only {percent(share, 0)} of {name}, so those rows differ from the ones that "
                "it was tuned on. Ask for a higher level (--level) than you need.",
            )
            return
