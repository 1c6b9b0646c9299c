"""Every classification score for many settings at once."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.scoring.catalog import score_names
from nearwise.scoring.kernels import key_areas, pack_keys
from nearwise.scoring.labels import check_class_count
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
    check_class_count(probabilities.shape[2])
    actual, predicted = _for_kernel(actual, np.int64), _for_kernel(predicted, np.int64)
    margins = Margins.count(actual, predicted, probabilities.shape[2])
    scores = margins.scores(positive)
    if "roc_auc" in wanted or "pr_auc" in wanted:
        classes = margins.scored(positive)
        areas = _areas(actual, probabilities, classes, margins.actual[classes])
        scores["roc_auc"], scores["pr_auc"] = class_mean(areas[0]), class_mean(areas[1])
    if "log_loss" in wanted:
        total = np.add.reduce(surprise(of_actual(actual, probabilities)), axis=1)
        scores["log_loss"] = total / (margins.n or np.nan)
    return {name: scores[name] for name in wanted}


def of_actual(actual: Ints, probabilities: Floats) -> Floats:
    """The probability that each row's own class was given."""
    *settings, rows, classes = probabilities.shape
    flat = probabilities.reshape(*settings, rows * classes)
    given: Floats = flat.take(np.arange(0, rows * classes, classes) + actual, axis=-1)
    return given


def surprise(probabilities: Floats) -> Floats:
    """Each row's log loss. Clipping as scikit-learn does makes a sure miss cost 36."""
    clipped: Floats = np.maximum(probabilities, _CLIP)
    np.negative(np.log(np.minimum(clipped, 1 - _CLIP, out=clipped), out=clipped), out=clipped)
    return clipped


def _check_shapes(actual: Ints, predicted: Ints, probabilities: Floats) -> None:
    """The kernels check no bounds."""
    if predicted.shape != probabilities.shape[:-1] or predicted.shape[1:] != actual.shape:
        raise ValueError(
            f"Shapes {actual.shape}, {predicted.shape} and {probabilities.shape} are not "
            "(rows,), (settings, rows) and (settings, rows, classes)."
        )


def _areas(actual: Ints, probabilities: Floats, classes: Ints, sizes: Floats) -> Floats:
    """ROC AUC and average precision: (2, settings, classes)."""
    settings, rows = len(probabilities), len(actual)
    keys, ends = np.empty((settings, rows * len(classes)), np.int64), np.empty(settings, np.int64)
    probabilities = _for_kernel(probabilities, np.float64)
    width = pack_keys(actual, probabilities, _for_kernel(classes, np.int64), keys, ends)
    keys[:, :width].sort()
    areas = np.empty((2, settings, len(classes)))
    key_areas(keys, ends, sizes, np.empty((rows + 1, 3)), areas)
    return areas


def _for_kernel(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A read-only or strided array would be compiled for separately."""
    return np.array(array, dtype, copy=None if array.flags.writeable else True, order="C")
