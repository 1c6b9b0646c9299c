"""Predictions to scores: in bulk for tuning, and as an evaluation for people.

Each score is defined once, by a `Score` in a file of `scores/`. It is either a mean over rows, or a
function of a small summary of them:

    labels         ClassCounts   three counts for each class
    probabilities  RankedCounts  the rows in and out of a class at each distinct probability
    numbers        Moments       centred sums of squares

`bulk` summarises one resample for all settings at once. `tallies` merges summaries batch by batch,
so its memory does not grow with the rows, and ends in an `Evaluation`. That holds only finished
figures and thinned curves, which keeps a model file small.

`jackknife` turns a score's `replicates`, each with some rows left out, into its interval.
`differences` does the same for the gap between two sets of predictions, and `significance` has the
tests. All of them treat rows that are not independent as one unit.

An undefined score is NaN in bulk, and None with a reason in an evaluation. It is never 0.
"""

from nearwise.scoring.bulk import score_classes, score_numbers
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.scoring.confusion_matrix import STATISTICS, Confusion, confusion
from nearwise.scoring.confusion_text import legend
from nearwise.scoring.differences import ScoreDifference, class_difference, number_difference
from nearwise.scoring.evaluation import Evaluation
from nearwise.scoring.labels import MOST_CLASSES, choose_positive, sorted_labels
from nearwise.scoring.number_evaluation import NumberEvaluation
from nearwise.scoring.registry import SCORES, or_none, scores_for
from nearwise.scoring.score import Score, Task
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
    "ScoreDifference",
    "Task",
    "choose_positive",
    "class_difference",
    "confusion",
    "evaluation_from_state",
    "legend",
    "number_difference",
    "or_none",
    "score_classes",
    "score_numbers",
    "scores_for",
    "sorted_labels",
]
