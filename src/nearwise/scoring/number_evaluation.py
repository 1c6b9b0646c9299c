"""The evaluation of predicted numbers."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from nearwise.arrays import State
from nearwise.formatting import number, p_value, percent
from nearwise.scoring import confusion_text
from nearwise.scoring.evaluation import TOO_FEW_UNITS, Evaluation
from nearwise.scoring.score import Task
from nearwise.scoring.significance import t_test_p_value
from nearwise.views import Block, Section, plain


@dataclass(frozen=True, repr=False, eq=False)
class NumberEvaluation(Evaluation):
    """An `Evaluation` of predicted numbers.

    Attributes
    ----------
    guess : float
        What guessing always says: the mean of the training rows.
    sample : polars.DataFrame
        `actual` and `predicted` for up to 2,000 rows, to plot.
    """

    task: ClassVar[Task] = "regression"
    _HEADLINE = ("rmse", "mae", "r2")
    guess: float
    sample: pl.DataFrame

    @property
    def verdict(self) -> str:
        """The comparison with guessing, in words."""
        model, guessing, r2 = self.scores["rmse"], self.baseline["rmse"], self.scores["r2"]
        if model is None or guessing is None:
            return "These rows cannot show whether the model beats guessing the mean."
        if model >= guessing:
            return "The model is no better than guessing the mean: its RMSE is not lower."
        if self.guessing_p_value is None:
            return TOO_FEW_UNITS
        change = f"RMSE is {percent(1 - model / guessing)} lower"
        p = p_value(self.guessing_p_value)
        if self.beats_guessing:
            return f"The model beats guessing the mean: its {change} ({p})."
        if r2 is not None and r2 <= 0:
            return (
                f"Its {change} than guessing the mean, but that could be luck: it does no better "
                "than these rows' own mean would."
            )
        return f"Its {change} than guessing the mean, but that could be luck ({p})."

    def headline(self, score: str | None = None) -> list[Block]:
        return [self._score_grid(self._HEADLINE, score), self.verdict]

    def without_rows(self) -> "NumberEvaluation":
        return replace(self, sample=self.sample.clear(), predictions=None, has_rows=False)

    def sections(self) -> list[Section]:
        note = f"Guessing always says {number(self.guess)}, the mean in training."
        legend = confusion_text.legend(self._meanings())
        segments = self._segments_sections(self._HEADLINE)
        return [self._scores_section(note), *segments, *self._findings_sections(), legend]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"guess": self.guess, "sample": plain(self.sample)}

    def to_state(self) -> State:
        return super().to_state() | {
            "guess": self.guess,
            "sample": self.sample.to_numpy(order="c"),
        }

    @classmethod
    def from_state(cls, state: State) -> "NumberEvaluation":
        actual, predicted = np.asarray(state["sample"], np.float64).reshape(-1, 2).T

        def t_test() -> float:
            mean, squares = map(float, state["gain"])
            return t_test_p_value(mean, squares, int(state["n"]))

        return cls(
            **cls._fields_from_state(state, t_test),
            guess=float(state["guess"]),
            sample=pl.DataFrame({"actual": actual, "predicted": predicted}),
        )
