"""The scores of every setting, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, check_choice
from nearwise.formatting import listing, quoted
from nearwise.scoring import SCORES, Score
from nearwise.tuning.grid import Setting
from nearwise.tuning.outcome import CLASSIFICATION, Outcome
from nearwise.tuning.predictions import HeldOut, Scores, join_rows, join_scores

SELECTIONS = ("best", "one-se")
_SAME_SCORE = 1e-12


@dataclass(frozen=True, eq=False)
class Tuning:
    """What the loop found. Each array of scores has the settings along its last axis."""

    settings: list[Setting]
    means: Scores
    errors: Scores
    by_resample: Scores | None  # None where the predictions were pooled, and scored once
    held_out: list[list[HeldOut]]  # for each range of k that was tried, a run of rows at a time
    score: str
    select: str
    n_eligible: int | None = None  # the settings after these are only for comparison

    @property
    def pooled(self) -> bool:
        return self.by_resample is None

    def joined(self, other: "Tuning") -> "Tuning":
        return replace(
            self,
            settings=self.settings + other.settings,
            means=join_scores([self.means, other.means]),
            errors=join_scores([self.errors, other.errors]),
            by_resample=self.by_resample
            and join_scores([self.by_resample, other.by_resample or {}]),
            held_out=self.held_out + other.held_out,
        )

    def beside(self, other: "Tuning") -> "Tuning":
        """With other settings to compare with, which cannot be chosen."""
        return replace(self.joined(other), n_eligible=self.n_eligible or len(self.settings))

    @cached_property
    def chosen(self) -> int:
        """The position of the setting to use."""
        eligible = np.arange(len(self.settings)) < (self.n_eligible or len(self.settings))
        best = self._best_of(eligible)
        if self.select == "best":
            return best
        margin = np.nan_to_num(self.errors[self.score][best])
        near = eligible & (self.merits >= self.merits[best] - margin)
        return self._best_of(near & (self._ks == self._ks[near].max()))

    @property
    def setting(self) -> Setting:
        return self.settings[self.chosen]

    def out_of_fold(self, position: int | None = None) -> HeldOut:
        """The held-out predictions of one setting, by default the chosen one.

        They come from one pass over the rows, or over a sample of a very large table.
        """
        position = self.chosen if position is None else position
        for parts in self.held_out:
            if position < (n_settings := len(parts[0].winners)):
                return join_rows([part.of_setting(position) for part in parts])
            position -= n_settings
        raise IndexError("there is no such setting")

    @property
    def still_improving(self) -> bool:
        """Whether the largest values of k lead by enough to be worth going further."""
        top = self._ks >= 0.7 * self._ks.max()
        if top.all():
            return True
        best = self._best_of(top)
        margin = 0.1 * np.nan_to_num(self.errors[self.score][best]) + _SAME_SCORE
        return bool(self.merits[best] > self.merits[~top].max() + margin)

    def table(self) -> pl.DataFrame:
        """A row per setting: k, whatever else was tuned, and each score with its error."""
        rows = [setting.as_row() for setting in self.settings]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        tuned = {name: v for name, v in columns.items() if name == "k" or len(set(v)) > 1}
        scores = [
            pl.Series(name + suffix, values[name], nan_to_null=True)
            for name in self.means
            for suffix, values in (("", self.means), ("_se", self.errors))
        ]
        settings = [pl.Series(name, values, strict=False) for name, values in tuned.items()]
        return pl.DataFrame([*settings, *scores])

    @cached_property
    def merits(self) -> Floats:
        """Each setting's score, with its sign turned if need be so that higher is better."""
        values = self.means[self.score]
        if np.isnan(values).all():
            raise NearwiseError(
                f"{self.score} is undefined on these held-out rows at every k, as they vary too "
                "little. Tune by another score (--score), or add rows."
            )
        is_loss = self.score in SCORES and not SCORES[self.score].higher_is_better
        return np.nan_to_num(-values if is_loss else values, nan=-np.inf)

    @cached_property
    def _ks(self) -> Floats:
        return np.array([setting.k for setting in self.settings], np.float64)

    def _best_of(self, allowed: Flags) -> int:
        """Settings that score the same resolve to the larger k."""
        best = self.merits[allowed].max()
        level = allowed & (self.merits >= best - _SAME_SCORE * abs(best))
        return max(map(int, np.flatnonzero(level)), key=self._preference)

    def _preference(self, position: int) -> tuple[float, ...]:
        setting = self.settings[position]
        if setting.threshold is None:
            return (setting.k,)
        # A score such as the AUC is the same at every threshold.
        return setting.k, self.means["kappa"][position], -abs(setting.threshold - 0.5)


def choose_score(score: object, outcome: Outcome, extra: Sequence[Score] = ()) -> str:
    """The name of the score to tune by. `extra` has the cost, and then the user's function."""
    if extra and (score is None or callable(score)):
        return extra[-1].name
    if score is None:
        return "kappa" if outcome.task == CLASSIFICATION else "rmse"
    known = {name: s for name, s in SCORES.items() if not s.is_template} | {
        s.name: s for s in extra
    }
    if score == "cost" and "cost" not in known and outcome.labels:
        raise NearwiseError(
            "The score cost needs the cost of each mistake. Give "
            "balance=nw.Balance(costs={...}) (--costs LABEL=COST)."
        )
    score = check_choice("score", score, known)
    if known[score].task != outcome.task:
        fitting = [name for name, each in known.items() if each.task == outcome.task]
        raise NearwiseError(
            f"Predicting {quoted(outcome.target.column)} is {outcome.task}, which {score} does not "
            f"score. Choose from {listing(fitting, limit=12, last='or')}, or set task (--task)."
        )
    return score
