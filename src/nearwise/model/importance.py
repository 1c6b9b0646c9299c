"""How much a model's predictions suffer when a column's values are shuffled.

The model's own rows are predicted as resampling would predict them: by the voters of the other
folds, and by the learners that did not see the row's fold.
"""

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.model.predictor import Predictor
from nearwise.model.variations import affordable_rows
from nearwise.runtime import progress

_MOST_PREDICTIONS, _FEWEST_ROWS, _MOST_ROWS = 30_000, 100, 4000
_EFFORT = 10  # times the predictions that one query's reasons may take
_FEWEST_PREDICTIONS = 1000  # for each column, so a small table is shuffled several times


def permutation_importance(predictor: Predictor, seed: int) -> pl.DataFrame:
    """A row for each used column, the most important first."""
    rng, columns = np.random.default_rng([seed, 7]), list(predictor.recipe.schema)
    count = min(max(_budget(predictor) // len(columns), _FEWEST_ROWS), _MOST_ROWS)
    positions, weights = _sample(predictor, count, rng)
    repeats = max(1, min(count, _FEWEST_PREDICTIONS) // len(positions))
    repeated, sources = np.tile(positions, repeats), np.array(predictor.recipe.sources, object)
    coordinates = predictor.own_coordinates(repeated)

    def losses(coordinates: Floats) -> Floats:
        errors = _squared_errors(
            predictor, repeated, predictor.out_of_fold_means(repeated, coordinates)
        )
        return np.asarray(errors.reshape(repeats, -1).mean(axis=0))

    before, rows = losses(coordinates), []
    others = predictor.own_coordinates(rng.integers(len(predictor.rows), size=len(repeated)))
    with progress.task("Measuring each column's importance", len(columns)) as advance:
        for column in columns:
            rises = losses(np.where(sources == column, others, coordinates)) - before
            rows.append((column, *_rise(before, rises, weights, bool(predictor.outcome.labels))))
            advance(1)
    table = pl.DataFrame(rows, ["column", "importance", "importance_se"], orient="row")
    return table.fill_nan(None).sort(
        "importance", descending=True, nulls_last=True, maintain_order=True
    )


def is_quick(predictor: Predictor) -> bool:
    """Whether it takes a few seconds at most. On a very wide table, even the fewest rows do not."""
    return _FEWEST_ROWS * len(predictor.recipe.schema) <= _budget(predictor)


def _budget(predictor: Predictor) -> int:
    return _EFFORT * affordable_rows(predictor, _MOST_PREDICTIONS // _EFFORT)


def _sample(predictor: Predictor, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Rows, and weights that sum to 1. A rare class has most of the error, so it gets more rows."""
    n = len(predictor.rows)
    classes = predictor.actual if predictor.outcome.labels else np.zeros(n, np.int64)
    sizes = np.bincount(classes)
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    chances = np.ones(n) if n <= count else np.minimum(1, count * shares[classes] / sizes[classes])
    positions = np.flatnonzero(rng.random(n) < chances)
    return positions, 1 / chances[positions] / (1 / chances[positions]).sum()


def _squared_errors(predictor: Predictor, positions: Ints, means: Floats) -> Floats:
    outcome, actual = predictor.outcome, predictor.actual[positions]
    if not outcome.labels:
        return np.asarray(np.nan_to_num(np.square(outcome.in_own_units(means) - actual)))
    errors = predictor.probabilities(means) - (actual[:, None] == np.arange(len(outcome.labels)))
    # For two classes, the Brier score counts only one of the two equal errors.
    squares: Floats = np.square(errors).sum(axis=1) / (2 if len(outcome.labels) == 2 else 1)
    return np.nan_to_num(squares)


def _rise(before: Floats, rises: Floats, weights: Floats, is_brier: bool) -> tuple[float, float]:
    """In the Brier score or the RMSE, and its standard error over the rows."""
    rise = float(weights @ rises)
    error = float(np.linalg.norm(weights * (rises - rise)))
    if is_brier:
        return rise, error
    mean = float(weights @ before)
    old, new = np.sqrt(mean), np.sqrt(max(mean + rise, 0))
    return float(new - old), float(error / (2 * new)) if new else 0.0
