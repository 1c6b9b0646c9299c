"""The order of class labels, and which of them is positive."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, suggestion
from nearwise.formatting import quoted

_AFFIRMATIVE = ("1", "true", "yes")
MOST_CLASSES = 2000  # a confusion matrix grows with the square, and a sort key holds 2,048
MOST_MODEL_CLASSES = 50_000  # where shares and the confusion matrix are sparse


def sorted_labels(series: pl.Series) -> list[Any]:
    """The distinct values in their own type, ascending; ordered levels keep their order."""
    return series.drop_nulls().unique().sort().to_list()


def check_class_count(classes: int, limit: int = MOST_CLASSES) -> None:
    if classes > limit:
        raise NearwiseError(
            f"There are {classes:,} different labels, and at most {limit:,} classes can be "
            "scored. Check that this is the column of classes; for amounts, use regression."
        )


def choose_positive(
    labels: Sequence[Any], counts: Sequence[float] | Ints | Floats, positive: object = None
) -> int | None:
    """The place in `labels` of the class that sensitivity and the curves are about.

    Unless one is asked for, it is 1, true or yes, else the rarer class, else the later label.
    Only a pair of classes has one by default.
    """
    if positive is not None:
        return _find_label(labels, positive)
    if len(labels) != 2:
        return None
    affirmative = [i for i, label in enumerate(labels) if _spelling(label) in _AFFIRMATIVE]
    if len(affirmative) == 1:
        return affirmative[0]
    return 0 if counts[0] < counts[1] else 1


def _find_label(labels: Sequence[Any], wanted: object) -> int:
    """An equal label, else the only one spelled alike: a command line gives nothing but text."""
    equal = [i for i, label in enumerate(labels) if label == wanted]
    found = equal or [i for i, label in enumerate(labels) if _spelling(wanted) in _spellings(label)]
    if len(found) != 1:
        raise NearwiseError(
            f"positive (--positive) is {quoted(wanted)}, which is not one of the classes. "
            + suggestion(wanted, map(str, labels))
        )
    return found[0]


def _spellings(label: object) -> list[str]:
    if isinstance(label, bool):  # a column of yes and no may have been read as booleans
        return ["true", "yes", "1"] if label else ["false", "no", "0"]
    return [_spelling(label)]


def _spelling(label: object) -> str:
    """Text that is the same for 1, 1.0 and "1.0", and for True and " TRUE"."""
    text = str(label).strip().casefold()
    whole, _, fraction = text.partition(".")
    is_number = isinstance(label, Real) or whole.lstrip("-").isdigit()
    return whole if is_number and not fraction.strip("0") else text
