"""The options of `train`, as one value."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from nearwise.errors import NearwiseError, check_choice, check_count
from nearwise.features import Recipe
from nearwise.formatting import quoted
from nearwise.learning import with_learning
from nearwise.learning.blending import BLEND
from nearwise.scoring.scores.custom import ScoreFunction
from nearwise.tables import ReadOptions, TableLike
from nearwise.tuning import DEFAULT_CV, SELECTIONS, ParameterGrid, Setting
from nearwise.voting import Balance

_GROUPS = {"recipe": Recipe, "balance": Balance, "reading": ReadOptions}


@dataclass(frozen=True, eq=False)
class TrainOptions:
    """Checked as far as they can be without the table. `train` describes each of them."""

    id: str | None = None
    group: str | Literal[False] | None = None
    time: str | Literal[False] | None = None
    where: str | None = None
    recipe: Recipe | None = None
    k: int | Iterable[int] | None = None
    distance: str | Iterable[str] | None = None
    p: float | None = None
    weights: str | Iterable[str] | None = None
    learn: str | Iterable[str] | None = None
    ties: str = "share"
    smooth: bool | None = None
    balance: Balance | None = None
    select: str = "best"
    score: str | ScoreFunction | None = None
    resampling: Any = field(default=DEFAULT_CV)
    tune_rows: int | None = None
    test: float | TableLike = 0.2
    task: str | None = None
    positive: Any = None
    audit: bool = True
    auto: bool | None = None
    seed: int = 0
    reading: ReadOptions | None = None

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, Iterator) and name != "test":  # it could be read only once
                object.__setattr__(self, name, list(value))
            if not isinstance(value, _GROUPS.get(name, object) | None):
                kind = _GROUPS[name].__name__
                raise NearwiseError(f"{name} must be nw.{kind}(...), not {quoted(value)}.")
        object.__setattr__(self, "seed", check_count("seed", self.seed, least=0))
        check_choice("select", self.select, SELECTIONS)
        if self.tune_rows is not None:
            check_count("tune_rows", self.tune_rows, least=20)
        self._check_combinations()

    def _check_combinations(self) -> None:
        if self.auto and self.resampling is None:
            raise NearwiseError(
                "auto (--auto) chooses by resampling. Allow resampling, or leave auto out and "
                "give learn (--learn) with a single k."
            )
        if (self._moves_cutoff or self.resampling is None) and self.smooth:
            raise NearwiseError(
                "smooth (--smooth) is learned by resampling, and a threshold applies to the plain "
                "share of the vote. Use it with resampling and without a threshold or costs."
            )

    @property
    def _moves_cutoff(self) -> bool:
        return bool(self.grid.thresholds or (self.balance and self.balance.costs))

    @property
    def is_auto(self) -> bool:
        """To set k, the distance or the weights, or to leave one out, is to ask for plain kNN."""
        if self.auto is not None:
            return bool(self.auto)
        is_textbook = self.resampling is None or type(self.resampling).__name__ == "LeaveOneOut"
        given = (self.k, self.distance, self.weights, self.learn)
        return not is_textbook and all(value is None for value in given)

    @cached_property
    def grid(self) -> ParameterGrid:
        """The settings that were asked for, with plain kNN's in place of any that were not."""
        grid = ParameterGrid.of(
            self.k,
            "euclidean" if self.distance is None else self.distance,
            "uniform" if self.weights is None else self.weights,
            self.balance.thresholds if self.balance else (),
            self.p,
            self.ties,
        )
        return with_learning(grid, "none" if self.learn is None else self.learn)

    def smooths(self, setting: Setting) -> bool:
        """Whether the shares of this setting's vote are smoothed into probabilities."""
        if self.smooth is not None:
            return self.smooth
        if self._moves_cutoff:  # the decision is made on the shares, so they are what is shown
            return False
        if self.is_auto:  # a blend's shares are calibrated already
            return setting.metric.learn != BLEND
        return setting.weights not in ("uniform", "distance") and setting.threshold is None

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults, by name."""
        changed = {}
        for option in dataclasses.fields(self):
            value = getattr(self, option.name)
            default = _GROUPS[option.name]() if option.name in _GROUPS and value else option.default
            if type(value) is not type(default) or value != default:
                changed[option.name] = value
        if self.is_auto and self.resampling is not DEFAULT_CV:
            changed["resampling"] = (
                self.resampling
            )  # auto picks its folds, so even ten are a choice
        return changed
