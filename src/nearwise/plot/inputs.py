"""Checks of what a plot was passed. A model stands for its test results or its audit."""

from typing import TypeVar

from nearwise.checks import Audit
from nearwise.errors import NearwiseError
from nearwise.model import Model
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


def audit(result: object, plot: str) -> Audit:
    if not isinstance(result, Model):
        return check_type(result, Audit, plot, "a model or an audit")
    if result.audit is None:
        raise NearwiseError(
            f"nw.plot.{plot} draws the audit, and this model was trained with audit=False. "
            "Pass nw.audit(data, target), or train with the audit."
        )
    return result.audit
