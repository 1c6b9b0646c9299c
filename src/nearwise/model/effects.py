"""What a column does: the mean prediction when every row is given each of its values in turn.

This is partial dependence. The rows are the model's own, predicted without their folds: each would
otherwise stay its own nearest neighbor whatever value it was given, and flatten the effect.
"""

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.model.predictor import Predictor
from nearwise.model.variations import (
    affordable_rows,
    as_predictions,
    encode_quietly,
    representative_rows,
)
from nearwise.tables import find_column

_MOST_VALUES = 20
_TAIL = 0.025  # of the rows at each end, where too few lie to say what the model does
_FEWEST_ROWS_WITH_A_LEVEL = 5
_MOST_PREDICTIONS, _FEWEST_ROWS, _MOST_ROWS = 8000, 50, 400


def effect_of(predictor: Predictor, column: str, seed: int) -> pl.DataFrame:
    """Each `value`, the `rows` at or near it, and the mean `prediction` or `p_<label>`."""
    column = find_column(list(predictor.recipe.schema), column, "column")
    grid = _supported_values(predictor, column)
    count = affordable_rows(predictor, _MOST_PREDICTIONS) // len(grid)
    positions = representative_rows(predictor, min(max(count, _FEWEST_ROWS), _MOST_ROWS), seed)
    repeated = np.tile(positions, len(grid))
    values = grid["value"].gather(np.repeat(np.arange(len(grid)), len(positions)))
    if values.dtype.is_temporal():
        values = _dates_around(predictor.rows[column], grid, len(positions), seed)
    varied = _with_values(predictor, predictor.rows[repeated], values.alias(column))
    votes = predictor.out_of_fold_means(repeated, encode_quietly(predictor, varied))
    predictions = as_predictions(predictor, votes)
    means = np.ma.masked_invalid(predictions.reshape(len(grid), len(positions), -1)).mean(axis=1)
    names = [f"p_{label}" for label in predictor.outcome.labels] or ["prediction"]
    return grid.hstack(pl.DataFrame(means.filled(np.nan), names, orient="row").fill_nan(None))


def is_ordered(predictor: Predictor, column: str) -> bool:
    """Whether the model takes the column's values as points on a line, and not as levels."""
    dtype, recipe = predictor.rows[column].dtype, predictor.recipe
    kinds = {
        kind for name, kind in zip(recipe.sources, recipe.kinds, strict=True) if name == column
    }
    return dtype.is_temporal() or (dtype.is_numeric() and kinds != {"level"})


def _supported_values(predictor: Predictor, column: str) -> pl.DataFrame:
    """Values that training rows have, with a missing one last if it is common enough."""
    values = predictor.rows[column].alias("value")
    enough = min(_FEWEST_ROWS_WITH_A_LEVEL, len(values) // 10)
    if is_ordered(predictor, column):
        grid = _quantiles(values.drop_nulls().sort())
    else:
        counts = values.drop_nulls().value_counts(name="rows").filter(pl.col("rows") >= enough)
        grid = counts.sort("rows", "value", descending=[True, False]).head(_MOST_VALUES)
    grid = grid.cast({"rows": pl.Int64})
    if values.null_count() >= max(enough, 1):
        grid = grid.vstack(pl.DataFrame([(None, values.null_count())], grid.schema, orient="row"))
    if grid.is_empty():
        raise NearwiseError(
            f"No value of {quoted(column)} is in {enough} rows or more, so it has no effect to "
            "show. For its worth as a whole, see model.importance."
        )
    return grid


def _quantiles(ordered: pl.Series) -> pl.DataFrame:
    """All of a few values, or else an even spread of them. A row counts for the nearest."""
    grid = ordered.unique(maintain_order=True)
    if len(grid) > _MOST_VALUES:
        # Where nearly all rows have one value, the spread is over the others.
        source = ordered if len(_spread(ordered)) > 2 else grid
        grid = pl.concat([_spread(source), _spread(ordered)]).unique().sort()
    points, numbers = (each.to_physical().cast(pl.Float64).to_numpy() for each in (grid, ordered))
    nearest = np.searchsorted(points[:-1] + np.diff(points) / 2, numbers)
    return pl.DataFrame({"value": grid, "rows": np.bincount(nearest, minlength=len(grid))})


def _spread(ordered: pl.Series) -> pl.Series:
    places = np.linspace(_TAIL, 1 - _TAIL, _MOST_VALUES) * (len(ordered) - 1)
    return ordered.gather(places.round().astype(np.int64)).unique(maintain_order=True)


def _with_values(predictor: Predictor, rows: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """A derived column follows, where the model holds all that it is made from."""
    rows, changed = rows.with_columns(values), {values.name}
    for name, formula in predictor.derivation.formulas.items():
        if changed.intersection(formula.columns) and set(formula.columns) <= set(rows.columns):
            rows = rows.with_columns(formula.evaluate(rows).alias(name))
            changed.add(name)
    return rows


def _dates_around(dates: pl.Series, grid: pl.DataFrame, count: int, seed: int) -> pl.Series:
    """`count` of the dates that each value stands for. One date would show only its weekday."""
    sizes = grid["rows"].to_numpy()[:, None]
    shares = (np.random.default_rng([seed, 12]).permutation(count) + 0.5) / count
    places = sizes.cumsum(axis=0) - sizes + (shares * sizes).astype(np.int64)
    return dates.sort(nulls_last=True).gather(places.ravel())
