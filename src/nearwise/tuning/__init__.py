"""Resamples, and the one loop that scores settings over them.

The loop works on arrays. It is given the voters (outcomes and weights), the resamples, a grid of
settings, a function that fits a space, and a scorer. It gives back scores by resample and
out-of-fold predictions. It knows nothing of tables, of learned distances or of clusters.

    loop           `tune`: run every resample, average the scores, widen the range of k
    trials         one resample: fit a space, search, vote and score
    neighbors      a resample's neighbors, from the shared search or from a fresh one
    shared_search  one search for all resamples, with a proof for each row
    grid           the settings to try
    spaces         what the loop needs of a resample's coordinates
    predictions    held-out predictions, and the scorer
    results        the table of scores, and the choice among settings
    guessing       the scores of always giving the commonest class or the mean

The other modules turn a table into those arrays.

    dataset        the labelled rows of a table, and the role of each column
    outcome        the target: its task, its labels and its values
    copies         which rows are copies of each other
    near_copies    which test rows have near twins, from the distances to their neighbors
    dependence     a repeated identifier, or a date along which outcomes cluster
    anova          the measure of that clustering
    split_guesses  the partition that follows from them, and what to tell the user
    partition      what a split must respect: strata, rows that stay together, and time
    splitting      the test split
    resamples      CV, Bootstrap, LeaveOneOut and the user's own
"""

from nearwise.tuning.dataset import Dataset, RecipeSpace, make_voters
from nearwise.tuning.grid import Metric, ParameterGrid, Setting
from nearwise.tuning.loop import Executor, run_here, tune
from nearwise.tuning.near_copies import TWIN_NEIGHBORS, count_near_twins
from nearwise.tuning.outcome import CLASSIFICATION, REGRESSION, Outcome, check_numbers
from nearwise.tuning.predictions import HeldOut, Scorer, Scores
from nearwise.tuning.resamples import (
    CV,
    DEFAULT_CV,
    Bootstrap,
    LeaveOneOut,
    Resamples,
    draw_resamples,
)
from nearwise.tuning.results import SELECTIONS, Tuning, choose_score
from nearwise.tuning.spaces import ArraySpace, FitSpace, Space, index_for
from nearwise.tuning.split_guesses import SplitGuess
from nearwise.tuning.splitting import hold_out, split

__all__ = [
    "CLASSIFICATION",
    "CV",
    "DEFAULT_CV",
    "REGRESSION",
    "SELECTIONS",
    "TWIN_NEIGHBORS",
    "ArraySpace",
    "Bootstrap",
    "Dataset",
    "Executor",
    "FitSpace",
    "HeldOut",
    "LeaveOneOut",
    "Metric",
    "Outcome",
    "ParameterGrid",
    "RecipeSpace",
    "Resamples",
    "Scorer",
    "Scores",
    "Setting",
    "Space",
    "SplitGuess",
    "Tuning",
    "check_numbers",
    "choose_score",
    "count_near_twins",
    "draw_resamples",
    "hold_out",
    "index_for",
    "make_voters",
    "run_here",
    "split",
    "tune",
]
