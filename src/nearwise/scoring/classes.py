"""Every classification score for many settings at once."""

from collections.abc import Iterable

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.catalog import score_names
from nearwise.scoring.kernels import rank_classes
from nearwise.scoring.margins import Margins, class_mean

_CLIP = float(np.finfo(np.float64).eps)


def score_classes(
    actual: Ints,
    predicted: Ints,
    probabilities: Floats,
    positive: int | None,
    names: Iterable[str] | None = None,
) -> dict[str, Floats]:
    """Each score, one value a setting; NaN where it is undefined.

    The shapes are (rows,), (settings, rows) and (settings, rows, classes), and class codes number
    the last axis. With no positive class, one-against-the-rest scores are means over the classes
    that have actual rows.
    """
    wanted = score_names("classification", names)
    _check_shapes(actual, predicted, probabilities)
    margins = Margins.count(actual, predicted, probabilities.shape[2])
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = margins.scores(positive)
        if "roc_auc" in wanted or "pr_auc" in wanted:
            classes = margins.scored(positive)
            areas = _areas(actual, probabilities, classes, margins.actual[classes])
            scores["roc_auc"], scores["pr_auc"] = class_mean(areas[0]), class_mean(areas[1])
        if "log_loss" in wanted:
            scores["log_loss"] = surprise(of_actual(actual, probabilities)).sum(axis=1) / margins.n
    return {name: scores[name] for name in wanted}


def of_actual(actual: Ints, probabilities: Floats) -> Floats:
    """The probability that each row's own class was given."""
    *settings, rows, classes = probabilities.shape
    flat = probabilities.reshape(*settings, rows * classes)
    given: Floats = flat.take(np.arange(rows) * classes + actual, axis=-1)
    return given


def surprise(probabilities: Floats) -> Floats:
    """Each row's log loss. Clipping as scikit-learn does makes a sure miss cost 36."""
    clipped = probabilities.clip(_CLIP, 1 - _CLIP)
    np.negative(np.log(clipped, out=clipped), out=clipped)
    return clipped


def _check_shapes(actual: Ints, predicted: Ints, probabilities: Floats) -> None:
    """The kernel checks no bounds."""
    if predicted.shape != probabilities.shape[:-1] or predicted.shape[1:] != actual.shape:
        raise ValueError(
            f"Shapes {actual.shape}, {predicted.shape} and {probabilities.shape} are not "
            "(rows,), (settings, rows) and (settings, rows, classes)."
        )


def _areas(actual: Ints, probabilities: Floats, classes: Ints, sizes: Floats) -> Floats:
    rows = len(actual)
    values = np.empty((len(classes), rows))
    areas = np.empty((2, len(probabilities), len(classes)))
    rank_classes(
        np.require(actual, np.int64, ["C", "W"]),
        np.require(probabilities, np.float64, ["C", "W"]),
        np.ascontiguousarray(classes),
        sizes,
        values,
        values.view(np.int64),
        np.empty(values.shape, np.bool_),
        np.empty(len(classes), np.int64),
        np.full(2 << rows.bit_length(), -1),
        np.empty((3, rows + 1)),
        np.empty((2, rows + 1), np.int64),
        areas,
    )
    return areas
