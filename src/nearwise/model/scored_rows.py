"""A row for each scored row: which it was, the truth, and what was predicted."""

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.model.predicting import prediction_columns
from nearwise.model.predictor import Predicted, Predictor
from nearwise.tables import match_columns
from nearwise.tuning import Dataset, HeldOut

# With many classes on many rows, the probabilities would dwarf the rest of the model.
_MANY_CLASSES, _MOST_PROBABILITIES = 20, 2_000_000


def scored_rows(
    predictor: Predictor, rows: pl.DataFrame, numbers: Ints, answers: Predicted, time: str | None
) -> pl.DataFrame:
    """`row`, any id and time, `actual`, `prediction` and `p_<label>`."""
    actual = rows[predictor.outcome.target.column].alias("actual")
    if len(predictor.outcome.labels) > _MANY_CLASSES and answers.means.size > _MOST_PROBABILITIES:
        predictions = predictor.outcome.label_series[answers.predicted].to_frame()
    else:
        predictions = prediction_columns(predictor, answers)
    taken = {"row", "actual", *predictions.columns}
    named = [
        rows[name].alias(f"{name}_" if name in taken else name)
        for name in dict.fromkeys([predictor.id, time])
        if name is not None and name in rows.columns
    ]
    table = pl.DataFrame([pl.Series("row", numbers, pl.Int64), *named, actual, *predictions])
    if answers.answered.all() and not actual.has_nulls():
        return table
    return table.filter(pl.Series(answers.answered) & actual.is_not_null())


def out_of_fold_rows(predictor: Predictor, data: Dataset, held_out: HeldOut) -> pl.DataFrame:
    """Of a row that several resamples held out, the first prediction."""
    positions, first = np.unique(held_out.rows, return_index=True)
    means, outcome, time = held_out.means[0, first], predictor.outcome, kept_time(data)
    predicted = held_out.winners[0, first] if outcome.labels else outcome.in_own_units(means)
    answers = Predicted(~np.isnan(means[:, 0]), predicted, means, np.zeros(len(means)))
    names = {outcome.target.column, data.id, time}
    rows = pl.DataFrame([column for column in data.frame if column.name in names])
    return scored_rows(
        predictor, rows[data.rows[positions]], data.source_rows[positions], answers, time
    )


def kept_time(data: Dataset) -> str | None:
    """The time column, unless it was dropped or left out: a model holds nothing of those."""
    time, plan = data.split_time, data.plan
    if time is None or time in plan.schema:
        return time
    dropped = match_columns(data.frame.columns, plan.recipe.drop, "drop")
    return time if plan.roles[time] == "reserved" and time not in dropped else None


def class_codes(predictor: Predictor, labels: pl.Series) -> Ints:
    """A label that the model never saw has the code after the last."""
    known = predictor.outcome.label_series
    codes = labels.cast(known.dtype, strict=False).replace_strict(
        known, range(len(known)), default=len(known), return_dtype=pl.Int64
    )
    return codes.to_numpy(writable=True)
