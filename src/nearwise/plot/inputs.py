"""Checks of what a plot was passed. A model stands for its test results."""

from typing import TypeVar

import polars as pl

from nearwise.errors import NearwiseError, check_count
from nearwise.model import Explanation, Model
from nearwise.scoring import Evaluation
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.scoring.number_evaluation import NumberEvaluation

Kind = TypeVar("Kind")


def check_type(result: object, kind: type[Kind], plot: str, wanted: str) -> Kind:
    if not isinstance(result, kind):
        raise NearwiseError(f"nw.plot.{plot} draws {wanted}, not {type(result).__name__}.")
    return result


def class_evaluation(result: object, plot: str) -> ClassEvaluation:
    evaluation = _evaluation(result, plot)
    if not isinstance(evaluation, ClassEvaluation):
        raise NearwiseError(
            f"nw.plot.{plot} is for classes, and this model predicts a number. "
            "Use nw.plot.predicted."
        )
    return evaluation


def number_evaluation(result: object, plot: str) -> NumberEvaluation:
    evaluation = _evaluation(result, plot)
    if not isinstance(evaluation, NumberEvaluation):
        raise NearwiseError(
            f"nw.plot.{plot} is for numbers, and this model predicts classes. "
            "Use nw.plot.confusion."
        )
    return evaluation


def _evaluation(result: object, plot: str) -> object:
    if not isinstance(result, Model | Evaluation):
        check_type(result, Model, plot, "a model or an evaluation")
    if not isinstance(result, Model):
        return result
    if result.holdout is None:
        raise NearwiseError(
            f"nw.plot.{plot} draws the test rows, and this model was trained with none. "
            "Pass model.evaluate(table), or train with test above 0."
        )
    return result.holdout


def check_has_rows(evaluation: Evaluation, plot: str) -> None:
    if not evaluation.has_rows:
        raise NearwiseError(
            f"nw.plot.{plot} draws single rows, and this evaluation holds only totals, as a model "
            "file keeps no row of a separate test table. Pass model.evaluate(table) instead."
        )


def query_position(explanation: Explanation, row: int | None) -> int:
    """Of the query numbered `row` among those explained, or else of the first."""
    numbers = explanation.votes["query"]
    row = next(iter(numbers), 0) if row is None else check_count("row", row, least=0)
    if (position := numbers.index_of(row)) is None:
        raise NearwiseError(f"This explanation has no query {row}. Its verdicts list those it has.")
    return position


def times_of(predictions: pl.DataFrame | None, time: str) -> pl.Series | None:
    """The dates or numbers in the time column of a table of predictions, if it has any."""
    if predictions is None:
        return None
    # They lie between `row` and `actual`, and a name that was taken has gained an underscore.
    named = predictions[:, 1 : predictions.get_column_index("actual")]
    found = (c for c in reversed(named.get_columns()) if c.name in (time, f"{time}_"))
    return next(
        (c for c in found if (c.dtype.is_numeric() or c.dtype.is_temporal()) and c.count()), None
    )
