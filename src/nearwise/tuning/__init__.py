"""Resamples, and the one loop that scores settings over them.

    outcome      the target: its task, its labels, its values as arrays
    problem      the labelled rows of a table, with all that a resample needs of them
    copies       which rows are copies of each other
    partition    what a split must respect: strata, blocks that stay together, time
    splitting    the test split
    resamples    CV, Bootstrap, LeaveOneOut and the user's own
    grid         the settings to try
    spaces       the coordinates that a resample learns from its fitted rows
    candidates   one search shared by all resamples, with a proof for each row
    predictions  held-out votes, and their scores
    polls        a resample's neighbors, from the shared search or a fresh one
    trial        one resample: fit, search, vote, score
    loop         all resamples: score, average, widen the range of k
    results      the table of scores, and the choice among settings

The loop is handed the function that learns a space and the executor that runs the trials, so it
knows nothing of learned distances or of clusters.
"""

from nearwise.tuning.grid import Grid, Metric, Setting
from nearwise.tuning.loop import Executor, run_here, tune
from nearwise.tuning.outcome import CLASSIFICATION, REGRESSION, Outcome, check_numbers
from nearwise.tuning.predictions import Predictions
from nearwise.tuning.problem import Problem, make_voters, pose_problem
from nearwise.tuning.resamples import (
    CV,
    TEN_FOLDS,
    Bootstrap,
    LeaveOneOut,
    Resamples,
    draw_resamples,
)
from nearwise.tuning.results import SELECTIONS, Tuning, choose_score
from nearwise.tuning.spaces import FitSpace, RecipeSpace, Space, fit_recipe_space, index_for
from nearwise.tuning.splitting import hold_out, split

__all__ = [
    "CLASSIFICATION",
    "CV",
    "REGRESSION",
    "SELECTIONS",
    "TEN_FOLDS",
    "Bootstrap",
    "Executor",
    "FitSpace",
    "Grid",
    "LeaveOneOut",
    "Metric",
    "Outcome",
    "Predictions",
    "Problem",
    "RecipeSpace",
    "Resamples",
    "Setting",
    "Space",
    "Tuning",
    "check_numbers",
    "choose_score",
    "draw_resamples",
    "fit_recipe_space",
    "hold_out",
    "index_for",
    "make_voters",
    "pose_problem",
    "run_here",
    "split",
    "tune",
]
