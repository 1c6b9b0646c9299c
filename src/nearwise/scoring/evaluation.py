"""How good a model's predictions were on some rows, beside guessing."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from nearwise.arrays import State
from nearwise.findings import Finding
from nearwise.formatting import counted, decimal, number
from nearwise.scoring.catalog import SCORES, Task, score_names
from nearwise.scoring.significance import LEVEL
from nearwise.views import Block, Bullet, Grid, Result, Section, plain

_IN_TARGET_UNITS = ("rmse", "mae")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """What both tasks share; each has a subclass with its own tables.

    `scores` and `baseline` (what guessing scores) hold None where a score is undefined, and
    `undefined` says why. `left_out` counts rows that lacked an actual value or a prediction.
    """

    task: ClassVar[Task]
    n: int
    left_out: int
    scores: dict[str, float | None]
    baseline: dict[str, float | None]
    undefined: dict[str, str]
    findings: list[Finding]

    @property
    @abstractmethod
    def guessing_p_value(self) -> float | None:
        """The chance of doing so well by luck; None where the rows allow no test."""

    @property
    def beats_guessing(self) -> bool:
        """Whether the model is better than guessing by more than luck, at the 5% level."""
        return self.guessing_p_value is not None and self.guessing_p_value < LEVEL

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The comparison with guessing, in words."""

    @abstractmethod
    def headline(self, score: str | None = None) -> list[Block]:
        """A few lines for a one-screen summary, which include `score`."""

    def _score_grid(self, usual: Iterable[str], extra: str | None = None) -> Grid:
        names = score_names(self.task, [*usual, extra] if extra else usual)
        rows = [
            [SCORES[name].label, _shown(name, self.scores), _shown(name, self.baseline)]
            for name in dict.fromkeys(names)
        ]
        return Grid(["score", "model", "guessing"], rows)

    def _scores_section(self, note: str) -> Section:
        blocks: list[Block] = [self._score_grid(self.scores), self.verdict, note]
        blocks += [f"No {SCORES[name].label}: {why}" for name, why in self.undefined.items()]
        if self.left_out:
            blocks.append(
                f"Left out: {counted(self.left_out, 'row')} with no actual value or no prediction."
            )
        return Section(f"Scores on {counted(self.n, 'row')}", blocks)

    def _meanings(self) -> dict[str, str]:
        return {SCORES[name].label: SCORES[name].meaning for name in self.scores}

    def _findings_sections(self) -> list[Section]:
        bullets = [Bullet(finding.message) for finding in self.findings]
        return [Section("What to watch", bullets)] if bullets else []

    def _plain(self, *names: str) -> dict[str, Any]:
        shared = ("task", "n", "left_out", "scores", "baseline", "undefined", "findings")
        return {name: plain(getattr(self, name)) for name in (*shared, *names)}

    def to_dict(self) -> dict[str, Any]:
        return self._plain("beats_guessing", "guessing_p_value", "verdict")

    def to_state(self) -> State:
        return self._plain()

    @classmethod
    def _fields_from_state(cls, state: State) -> dict[str, Any]:
        def figures(saved: State) -> dict[str, float | None]:
            names = score_names(cls.task)
            return {name: None if saved[name] is None else float(saved[name]) for name in names}

        return {
            "n": int(state["n"]),
            "left_out": int(state["left_out"]),
            "scores": figures(state["scores"]),
            "baseline": figures(state["baseline"]),
            "undefined": {SCORES[k].name: str(v) for k, v in dict(state["undefined"]).items()},
            "findings": [
                Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]
            ],
        }


def _shown(name: str, scores: dict[str, float | None]) -> str:
    return number(scores[name]) if name in _IN_TARGET_UNITS else decimal(scores[name])
