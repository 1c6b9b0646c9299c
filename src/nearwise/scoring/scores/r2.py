"""R², as scikit-learn defines it and as caret does."""

import numpy as np

from nearwise.arrays import Floats
from nearwise.scoring.moments import Moments
from nearwise.scoring.score import Score


def r2(moments: Moments) -> Floats:
    return 1 - moments.squared_error / _total_squares(moments)


def r2_corr(moments: Moments) -> Floats:
    squares = np.where(moments.predicted.varies, moments.predicted.squares, np.nan)
    correlation: Floats = moments.cross / np.sqrt(_total_squares(moments)) / np.sqrt(squares)
    return np.minimum(correlation**2, 1.0)


def _total_squares(moments: Moments) -> Floats:
    squares = moments.actual.squares
    return np.where((squares > 0) & (squares < np.inf), squares, np.nan)


R2 = Score(
    name="r2",
    needs="numbers",
    function=r2,
    higher_is_better=True,
    bounds=(-np.inf, 1),
    label="R²",
    meaning="The share of the target's variation explained: 1 is perfect, 0 is its mean.",
    sklearn_names=("r2",),
    order=30,
)
R2_CORR = Score(
    name="r2_corr",
    needs="numbers",
    function=r2_corr,
    higher_is_better=True,
    bounds=(0, 1),
    label="R² (correlation)",
    meaning="The squared correlation of predicted and actual. It overlooks a steady bias.",
    order=40,
)
