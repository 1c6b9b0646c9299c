"""Predictions to scores."""

from nearwise.scoring.catalog import SCORES, STATISTICS, Score, Task, score_names
from nearwise.scoring.classes import score_classes
from nearwise.scoring.labels import choose_positive, sorted_labels
from nearwise.scoring.moments import score_numbers

__all__ = [
    "SCORES",
    "STATISTICS",
    "Score",
    "Task",
    "choose_positive",
    "score_classes",
    "score_names",
    "score_numbers",
    "sorted_labels",
]
