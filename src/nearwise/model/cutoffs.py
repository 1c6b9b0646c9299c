"""What each cut-off on the positive class's probability would have done to some scored rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Floats
from nearwise.model.predicting import check_threshold, positive_of_two
from nearwise.model.predictor import Predictor
from nearwise.model.scored_rows import class_codes
from nearwise.tuning.grid import several
from nearwise.voting import Balance
from nearwise.voting.balance import THRESHOLD_TOLERANCE, costs_by_class

_RARE = 0.05  # a class with less of the rows than this has its best cut-off near 0 or 1


def threshold_table(
    predictor: Predictor,
    scored: pl.DataFrame,
    cutoffs: float | Iterable[float] | None,
    costs: Mapping[Any, float] | None,
) -> pl.DataFrame:
    positive, labels = positive_of_two(predictor), predictor.outcome.labels
    balance = predictor.balance if costs is None else Balance(costs=costs)
    given = costs_by_class(balance.costs, labels)
    by_class = np.ones(2) if given is None else given
    is_positive = class_codes(predictor, scored["actual"]) == positive
    probabilities = scored[f"p_{labels[positive]}"].to_numpy()
    if cutoffs is None:
        cuts = _usual_cutoffs(is_positive.mean(), predictor.threshold)
    else:
        cuts = np.unique([check_threshold(cut) for cut in several("cutoffs", cutoffs)])

    def reaching(values: Floats) -> Any:
        return len(values) - np.searchsorted(np.sort(values), cuts - THRESHOLD_TOLERANCE)

    found, false_alarms = map(reaching, (probabilities[is_positive], probabilities[~is_positive]))
    n, positives = len(scored), is_positive.sum()
    missed, flagged = positives - found, found + false_alarms
    with np.errstate(invalid="ignore"):
        columns = {
            "threshold": cuts,
            "flagged": flagged / n,
            "true_positives": found,
            "false_positives": false_alarms,
            "false_negatives": missed,
            "true_negatives": n - positives - false_alarms,
            "precision": found / flagged,
            "recall": found / positives,
            "lift": found / flagged * n / positives,
            "cost": (missed * by_class[positive] + false_alarms * by_class[1 - positive]) / n,
        }
    return pl.DataFrame(columns, nan_to_null=True)


def _usual_cutoffs(positive_share: float, own: float | None) -> Floats:
    thousandths = np.arange(1001)
    near_an_end = (thousandths if positive_share < 0.5 else 1000 - thousandths) < 1000 * _RARE
    is_rare = min(positive_share, 1 - positive_share) < _RARE
    cuts: Floats = thousandths[(thousandths % 10 == 0) | (is_rare & near_an_end)] / 1000
    if own is None or np.abs(cuts - own).min() < THRESHOLD_TOLERANCE:
        return cuts
    return np.sort(np.append(cuts, own))
