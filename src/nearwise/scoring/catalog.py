"""The scores by name: what each is for, which way is better, and how to read it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from nearwise.errors import check_choice

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Score:
    """`label` is the name that people see, and `meaning` one line on how to read the score."""

    name: str
    task: Task
    higher_is_better: bool
    label: str
    meaning: str


# fmt: off
_ALL = (
    Score("accuracy", "classification", True, "accuracy",
          "The share of rows predicted right. It flatters when one class is very common."),
    Score("kappa", "classification", True, "kappa",
          "Accuracy with lucky guesses taken out: 0 is guessing, 1 is perfect."),
    Score("balanced_accuracy", "classification", True, "balanced accuracy",
          "The share predicted right in each class, averaged so that rare classes count fully."),
    Score("roc_auc", "classification", True, "ROC AUC",
          "The chance that a row of the class ranks above one outside it: 0.5 is guessing."),
    Score("pr_auc", "classification", True, "PR AUC",
          "Precision averaged over every cut-off. Guessing scores the class's share of the rows."),
    Score("log_loss", "classification", False, "log loss",
          "A penalty for giving the true class a low probability: 0 is perfect, lower is better."),
    Score("sensitivity", "classification", True, "sensitivity",
          "Of the rows in the class, the share that the model found. Also called recall."),
    Score("specificity", "classification", True, "specificity",
          "Of the rows outside the class, the share that the model kept out of it."),
    Score("f1", "classification", True, "F1",
          "Sensitivity and precision in one number, which is high only when both are."),
    Score("rmse", "regression", False, "RMSE",
          "The typical miss, in the target's units, with large misses counting extra."),
    Score("mae", "regression", False, "MAE",
          "The average miss, in the target's units."),
    Score("r2", "regression", True, "R²",
          "The share of the target's variation explained: 1 is perfect, 0 is its mean."),
    Score("r2_corr", "regression", True, "R² (correlation)",
          "The squared correlation of predicted and actual. It overlooks a steady bias."),
)
# fmt: on

SCORES: dict[str, Score] = {score.name: score for score in _ALL}

# How to read the figures of a confusion matrix, under the keys of `overall` and `by_class`.
STATISTICS: dict[str, str] = {
    "accuracy": SCORES["accuracy"].meaning,
    "kappa": SCORES["kappa"].meaning,
    "accuracy_lower": "The low end of the exact 95% interval for accuracy.",
    "accuracy_upper": "The high end of the exact 95% interval for accuracy.",
    "no_information_rate": "The accuracy of always naming the most common class of these rows.",
    "accuracy_p_value": "The chance of so high an accuracy if the truth is no better than that.",
    "mcnemar_p_value": "Small when classes are mistaken one way more often than the other way.",
    "sensitivity": SCORES["sensitivity"].meaning,
    "specificity": SCORES["specificity"].meaning,
    "ppv": "Of the rows predicted to be in the class, the share that are. Also called precision.",
    "npv": "Of the rows predicted to be outside the class, the share that are.",
    "f1": SCORES["f1"].meaning,
    "prevalence": "The share of all rows that are in the class.",
    "detection_rate": "The share of all rows that are in the class and were found.",
    "detection_prevalence": "The share of all rows that were predicted to be in the class.",
    "balanced_accuracy": "The mean of the class's sensitivity and specificity.",
}

_NAMES = {task: [s.name for s in _ALL if s.task == task] for task in {s.task for s in _ALL}}


def score_names(task: Task, names: Iterable[str] | None = None) -> list[str]:
    """Every score of the task, or `names` once they are known to be among them."""
    if names is None:
        return list(_NAMES[task])
    return [check_choice(f"The score for {task}", name, _NAMES[task]) for name in names]


def or_none(value: float | None) -> float | None:
    """A figure as results hold it: None, not NaN, where it is undefined."""
    return float(value) if value is not None and math.isfinite(value) else None
