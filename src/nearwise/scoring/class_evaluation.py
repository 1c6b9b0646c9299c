"""The evaluation of predicted classes and their probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from nearwise.arrays import State
from nearwise.formatting import decimal, number, p_value, quoted
from nearwise.scoring import confusion_text
from nearwise.scoring.confusion_matrix import STATISTICS, Confusion
from nearwise.scoring.curves import Curves
from nearwise.scoring.evaluation import TOO_FEW_UNITS, Evaluation
from nearwise.scoring.score import Task
from nearwise.scoring.significance import agreement_p_value
from nearwise.views import Block, Section, TextTable, plain

_HEADLINE_CLASSES = 3


@dataclass(frozen=True, repr=False, eq=False)
class ClassEvaluation(Evaluation):
    """An `Evaluation` of predicted classes and their probabilities.

    The tables of probabilities cover the positive one of two classes, and otherwise each class
    against the rest.

    Attributes
    ----------
    confusion : Confusion
        The confusion matrix and its statistics.
    """

    task: ClassVar[Task] = "classification"
    _HEADLINE = ("accuracy", "kappa", "roc_auc")
    confusion: Confusion
    curves: Curves
    guess_code: int
    blanket_code: int | None = None

    @property
    def positive(self) -> Any:
        """The label of the positive class, or None."""
        return self.confusion.positive

    @property
    def guess(self) -> Any:
        """The label that guessing always names."""
        return self.confusion.labels[self.guess_code]

    @property
    def blanket_rule(self) -> Any:
        """Under costs, the label that is cheapest to predict for every row. Otherwise None."""
        return None if self.blanket_code is None else self.confusion.labels[self.blanket_code]

    @property
    def _shown_scores(self) -> list[str]:
        return ["cost"] * ("cost" in self.scores) + list(self._HEADLINE)

    @cached_property
    def auc(self) -> pl.DataFrame:
        """Each `class` with its `auc`, DeLong's `lower` and `upper`, `pr_auc` and `error_bound`."""
        return self._labelled(self.curves.areas)

    @cached_property
    def roc(self) -> pl.DataFrame:
        """The ROC curves: `class`, `threshold`, `false_positive_rate`, `true_positive_rate`."""
        return self._labelled(self.curves.roc())

    @cached_property
    def precision_recall(self) -> pl.DataFrame:
        """The precision-recall curves: `class`, `threshold`, `recall` and `precision`."""
        return self._labelled(self.curves.precision_recall())

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """By `class` and tenth of probability: the mean `probability`, `observed` share and `n`."""
        return self._labelled(self.curves.bins)

    def _labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(self.confusion.label_series.gather(table["class"]))

    @property
    def verdict(self) -> str:
        """The comparison with guessing, in words."""
        if len(self.confusion.class_counts.present) < 2:
            return "These rows are all of one class, so they cannot show that it beats guessing."
        if self.guessing_p_value is None:
            return TOO_FEW_UNITS
        if self.blanket_code is not None:
            return self._cost_verdict()
        word, p = self.confusion.kappa_word, p_value(self.guessing_p_value)
        if not self.beats_guessing:
            ranks = ", though its probabilities rank rows better than chance" * self._ranks_well()
            return f"Its predictions are not clearly better than guessing ({p}){ranks}."
        if (self.scores["accuracy"] or 0) <= (self.baseline["accuracy"] or 0):
            return (
                f"The model tells the classes apart better than guessing does ({p}), but always "
                f"naming {quoted(self.guess)} is at least as accurate. Its kappa is {word}."
            )
        return f"The model is clearly better than guessing ({p}). Its kappa is {word}."

    def _cost_verdict(self) -> str:
        """Costs give up accuracy on purpose, so they alone decide whether the model is of use."""
        ours, blanket = self.scores["cost"] or 0, self.baseline["cost"] or 0
        said = (
            f"Its mistakes cost {number(ours)} per row, against {number(blanket)} for the best "
            f"blanket rule, which is always to say {quoted(self.blanket_rule)}."
        )
        if ours >= blanket:
            return f"{said} So it saves nothing."
        interval = self.intervals["cost"]
        is_clear = self.beats_guessing and interval is not None and interval[1] < blanket
        return said if is_clear else f"{said} The saving could be luck."

    def _ranks_well(self) -> bool:
        interval = self.intervals["roc_auc"]
        return interval is not None and interval[0] > 0.5

    def headline(self, score: str | None = None) -> list[Block]:
        blocks: list[Block] = [self._score_grid(self._shown_scores, score)]
        blocks.append(self.verdict)
        labels, matrix = self.confusion.labels, self.confusion.matrix
        if len(labels) <= _HEADLINE_CLASSES and (
            grid := confusion_text.matrix_grid(labels, matrix)
        ):
            blocks.append(grid)
        return blocks

    def without_rows(self) -> "ClassEvaluation":
        return replace(self, curves=self.curves.without_rows(), predictions=None, has_rows=False)

    def sections(self) -> list[Section]:
        about = (
            "means over the classes, each against the rest"
            if self.positive is None
            else f"for the positive class, {quoted(self.positive)}"
        )
        note = (
            f"Guessing always names {quoted(self.guess)}, the most common class in training. "
            f"Scores of one class, such as sensitivity and the AUCs, are {about}."
        )
        if self.blanket_code is not None:
            note += " The cost under guessing is that of the best blanket rule."
        columns = {label: STATISTICS[name] for name, label in confusion_text.CLASS_COLUMNS.items()}
        return [
            self._scores_section(note),
            *self._segments_sections(self._shown_scores),
            *self._findings_sections(),
            *self.confusion.details(),
            Section("Area under the ROC curve", self._auc_blocks()),
            confusion_text.legend(self._meanings() | columns),
        ]

    def _auc_blocks(self) -> list[Block]:
        shown, blocks = confusion_text.weakest(self.auc, "auc", "auc")
        rows = [
            [confusion_text.short(label), decimal(auc), _interval(lower, upper), decimal(precision)]
            for label, auc, lower, upper, precision, _ in shown.rows()
        ]
        blocks.append(TextTable(["class", "ROC AUC", "95% interval (DeLong)", "PR AUC"], rows))
        if shown["lower"].has_nulls():
            blocks.append("An AUC needs a row in the class and one outside; an interval, two each.")
        if bound := max(self.auc["error_bound"]):
            blocks.append(
                "So many probabilities differ that close ones were counted as ties. That moves no "
                f"ROC AUC by more than {bound:.1e}."
            )
        return blocks

    def to_dict(self) -> dict[str, Any]:
        names: tuple[str, ...] = (
            "positive",
            "guess",
            "confusion",
            "auc",
            "roc",
            "precision_recall",
            "calibration",
        )
        names = (*names, "blanket_rule")
        return super().to_dict() | {name: plain(getattr(self, name)) for name in names}

    def to_state(self) -> State:
        return super().to_state() | {
            "confusion": self.confusion.to_state(),
            "curves": self.curves.to_state(),
            "guess": self.guess_code,
            "blanket": self.blanket_code,
        }

    @classmethod
    def from_state(cls, state: State) -> "ClassEvaluation":
        confusion = Confusion.from_state(state["confusion"])
        classes, blanket = len(confusion.labels), state.get("blanket")
        return cls(
            **cls._fields_from_state(state, lambda: agreement_p_value(confusion.matrix)),
            confusion=confusion,
            curves=Curves.from_state(state["curves"], classes),
            guess_code=range(classes).index(state["guess"]),
            blanket_code=None if blanket is None else range(classes).index(blanket),
        )


def _interval(lower: float | None, upper: float | None) -> str:
    return decimal(None) if lower is None else f"{decimal(lower)} to {decimal(upper)}"
