"""What `auto` tries. The choice itself is the resampling loop's, as for any other grid."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from nearwise.features import Recipe
from nearwise.features.plan import draft_plan
from nearwise.scoring import SCORES
from nearwise.search import Distance
from nearwise.tuning import CV, Dataset, Metric, ParameterGrid

_STYLES = (None, "score", "full")
_WEIGHTS = ("gaussian", "distance")
# A score wants a far larger k than a projection does, so the whole range is tried at once.
_KS = (1, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 115, 160, 230)
_SMALL_TABLE = 5000
_TEXT_DIMENSIONS = 192
_THRESHOLD_COUNT = 5


def using_free_text(frame: pl.DataFrame, recipe: Recipe, reserved: Collection[str]) -> Recipe:
    """The recipe, with the columns that it would leave out as free text made coordinates."""
    if pl.String not in frame.dtypes or not (
        columns := draft_plan(frame, recipe, reserved).free_text
    ):
        return recipe
    chosen = recipe.text or recipe.text_dimensions != Recipe().text_dimensions
    dimensions = recipe.text_dimensions if chosen else _TEXT_DIMENSIONS
    changes = {"text": [*recipe.text, *columns], "text_dimensions": dimensions}
    return Recipe.from_state(recipe.to_state() | changes)


def auto_resampling(rows: int) -> CV:
    """Every fold learns its own maps, and a large table needs few folds to rank them."""
    return CV(10 if rows <= 1000 else 4)


def auto_grid(
    given: ParameterGrid, fixed: Collection[str], data: Dataset, fitted_rows: int, score: str
) -> ParameterGrid:
    """`given`, widened in all but what the user `fixed`: "distance", "weights" or "learn"."""
    distances = list(dict.fromkeys(metric.distance for metric in given.metrics))
    if "distance" not in fixed and len(data) <= _SMALL_TABLE:
        distances.append(Distance.parse("manhattan"))
    styles = dict.fromkeys(m.learn for m in given.metrics) if "learn" in fixed else _STYLES
    metrics = [
        Metric(distance, style)
        for style in styles
        for distance in distances
        if style is None or distance.power is not None
    ]
    return replace(
        given,
        ks=given.ks or tuple(k for k in _KS if k <= max(1, fitted_rows // 2)),
        metrics=tuple(metrics),
        weights=given.weights if "weights" in fixed else _WEIGHTS,
        thresholds=given.thresholds or _thresholds(data, score),
    )


def _thresholds(data: Dataset, score: str) -> tuple[float, ...]:
    """From a half to the positive class's share of the rows, between which the best one lies."""
    if len(data.outcome.labels) != 2 or not SCORES[score].tunes_threshold:
        return ()
    share = float(np.average(data.actual == data.outcome.positive, 0, data.voters.weights))
    if 0.4 <= share <= 0.6 or data.balance.classes is not None:
        return ()
    rarer = np.linspace(0.5**0.5, max(min(share, 1 - share), 0.01) ** 0.5, _THRESHOLD_COUNT) ** 2
    return tuple(np.unique(np.round(rarer if share < 0.5 else 1 - rarer, 2)).tolist())
