"""Predictions to scores: in bulk for tuning, and as an evaluation for people.

Each score is defined once, on a small summary of the rows, and both uses build that summary:

    margins    three counts per class        accuracy, kappa, balanced accuracy, sensitivity,
                                             specificity, F1
    kernels    rows by distinct probability  ROC AUC, PR AUC
    classes    the true class's probability  log loss
    moments    centred sums                  RMSE, MAE, both R²

`score_classes` and `score_numbers` summarise one resample for all settings at once. The tallies
merge summaries batch by batch, so their memory does not grow with the rows, and end in an
`Evaluation`. That holds only finished figures and thinned curves, which keeps a model file small.

An undefined score is NaN in bulk, and None with a reason in an evaluation. It is never 0.
"""

from nearwise.scoring.catalog import SCORES, STATISTICS, Score, Task, score_names
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.scoring.classes import score_classes
from nearwise.scoring.evaluation import Evaluation
from nearwise.scoring.labels import MOST_CLASSES, choose_positive, sorted_labels
from nearwise.scoring.matrix import Confusion, confusion
from nearwise.scoring.moments import score_numbers
from nearwise.scoring.number_evaluation import NumberEvaluation
from nearwise.scoring.tallies import ClassTally, NumberTally, evaluation_from_state

__all__ = [
    "MOST_CLASSES",
    "SCORES",
    "STATISTICS",
    "ClassEvaluation",
    "ClassTally",
    "Confusion",
    "Evaluation",
    "NumberEvaluation",
    "NumberTally",
    "Score",
    "Task",
    "choose_positive",
    "confusion",
    "evaluation_from_state",
    "score_classes",
    "score_names",
    "score_numbers",
    "sorted_labels",
]
