"""What a score declares about itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from nearwise.arrays import Floats

Task = Literal["classification", "regression"]
Needs = Literal["labels", "probabilities", "numbers"]


@dataclass(frozen=True, kw_only=True)
class Score:
    """A measure of how good predictions are.

    A score has either a `function` or a `per_row`. Neither sees row weights or batches, so every
    score can be weighted, and can be worked out for a table that does not fit in memory.

    Attributes
    ----------
    name : str
        What `score=` takes, and the key in results.
    needs : {"labels", "probabilities", "numbers"}
        The kind of prediction that it judges.
    higher_is_better : bool
        Its direction.
    label, meaning : str
        The name that people see, and one line on how to read the score.
    function : callable, optional
        From a summary of the rows to a value for each setting, with NaN where it is undefined.
        The summary is `ClassCounts` for labels, `RankedCounts` for probabilities and `Moments`
        for numbers.
    per_row : callable, optional
        For a score that is a mean over rows: each row's term, of shape (settings, rows). For
        numbers it is given `actual` and `predicted`. For probabilities it is given the one that
        each row's own class got, and then those of all classes, along a last axis.
    of_rows : callable, optional
        For a function of the user's: from one setting's actual values, predictions and
        probabilities to a value. It needs all the rows at once, and ignores row weights.
    is_template : bool
        Whether it lacks a formula until the user gives costs or a function. A completed copy is
        then passed around as an `extra` score, while the name finds this one's label and direction.
    sklearn_names : tuple of str
        scikit-learn's scorers that mean the same. One that starts with "neg_" is its negative.
    bounds : (float, float)
        The least and the most that it can be, which its interval stays within.
    in_target_units : bool
        Whether it is an amount of the target, rather than a number near 0 to 1.
    tunes_threshold : bool
        Whether a probability cut-off other than a half is worth searching for under this score.
    order : int
        Its place in tables of scores, lowest first.
    """

    name: str
    needs: Needs
    higher_is_better: bool
    label: str
    meaning: str
    function: Callable[[Any], Floats] | None = None
    per_row: Callable[[Floats, Floats], Floats] | None = None
    of_rows: Callable[[Any, Any, Floats | None], float] | None = None
    is_template: bool = False
    sklearn_names: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    in_target_units: bool = False
    tunes_threshold: bool = False
    order: int = 1000

    def __post_init__(self) -> None:
        if (self.function is None) == (self.per_row is None) and not self.is_template:
            raise TypeError(f"The score {self.name} needs a function or a per_row, and not both.")
        if self.per_row and self.needs == "labels":
            raise TypeError(f"The score {self.name} is of labels, so it needs a function.")

    @property
    def task(self) -> Task:
        """Whether it is for classification or regression."""
        return "regression" if self.needs == "numbers" else "classification"
