"""What effects and reasons share. Both ask the model about rows with some values swapped."""

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import collected_warnings
from nearwise.model.predictor import Predictor
from nearwise.tables import read_as

# At worst a prediction reads every coordinate of every row. This many take a fraction of a second.
_MOST_WORK = 4e9
_MOST_CELLS = 1_500_000  # of the rows that are made up, each of which must be encoded
_SEARCHED_BY_A_BLEND = 16  # about how many coordinates its spaces keep, however wide the table


def affordable_rows(predictor: Predictor, most: int) -> int:
    """How many predictions to spend. It depends on no clock, so that results repeat."""
    width = predictor.recipe.width
    searched = min(width, _SEARCHED_BY_A_BLEND) if predictor.is_blend else width
    return int(min(most, _MOST_WORK / (len(predictor.rows) * searched), _MOST_CELLS / width))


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
