"""What effects and reasons share. Both ask the model about rows with some values swapped."""

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import collected_warnings
from nearwise.model.predictor import Predictor
from nearwise.tables import read_as
from nearwise.voting import reweighted

# At worst a prediction reads every coordinate of every row. This many take a fraction of a second.
_MOST_WORK = 4e9
# Of the rows that are made up. A blend's learners read every one, several times over.
_MOST_CELLS, _MOST_CELLS_OF_A_BLEND = 1_500_000, 500_000
_MOST_SHARES = 10_000_000  # of the classes, in all the predictions together
_SEARCHED_BY_A_BLEND = 16  # about how many coordinates its spaces keep, however wide the table


def affordable_rows(predictor: Predictor, most: int) -> int:
    """How many predictions to spend. It depends on no clock, so that results repeat."""
    width = searched = predictor.recipe.width
    cells = _MOST_CELLS
    if predictor.is_blend:
        searched, cells = min(width, _SEARCHED_BY_A_BLEND), _MOST_CELLS_OF_A_BLEND
    most = min(most, _MOST_SHARES // max(len(predictor.outcome.labels), 1))
    return int(min(most, _MOST_WORK / (len(predictor.rows) * searched), cells / width))


def representative_rows(predictor: Predictor, count: int, seed: int) -> Ints:
    """The positions of at most `count` of the model's rows, spread evenly over the outcomes."""
    n, rng = len(predictor.rows), np.random.default_rng([seed, 9])
    if n <= count:
        return np.arange(n)
    shuffled = rng.permutation(n)
    by_outcome = shuffled[np.argsort(predictor.actual[shuffled], kind="stable")]
    return np.sort(by_outcome[((np.arange(count) + 0.5) * n / count).astype(np.int64)])


def encode_quietly(predictor: Predictor, rows: pl.DataFrame) -> Floats:
    """Whatever is odd about these values was said when they were first read."""
    with collected_warnings():
        return predictor.coordinates(read_as(rows, predictor.recipe.schema))


def as_predictions(predictor: Predictor, means: Floats) -> Floats:
    """From votes to what `predict` shows: each class's probability, or one number in own units."""
    if not predictor.outcome.labels:
        return predictor.outcome.in_own_units(means)[:, None]
    if predictor.reweights_shares:
        means = reweighted(means, predictor.counter.voters.class_weights)
    return predictor.probabilities(means)
