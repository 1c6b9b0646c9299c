"""How good a model's predictions were on some rows, beside guessing."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from nearwise.arrays import State
from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, number
from nearwise.scoring.jackknife import Interval
from nearwise.scoring.registry import SCORES, or_none, scores_for
from nearwise.scoring.score import Score, Task
from nearwise.scoring.significance import FEWEST_UNITS, LEVEL
from nearwise.views import Block, Bullet, Result, Section, TextTable, plain

TOO_FEW_UNITS = (
    f"With fewer than {FEWEST_UNITS} separate rows, groups or periods, this test cannot show "
    "whether the model beats guessing."
)
_INTERVAL = "Where the score on many more rows like these is likely to lie. More rows narrow it."


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How good a model's predictions were on some rows, beside guessing.

    `model.holdout` and `model.evaluate(table)` are evaluations. Print one to see it in words. One
    of classes also has `confusion`, `auc`, `roc`, `precision_recall` and `calibration`, and one
    of numbers has `sample`.

    Attributes
    ----------
    n : int
        The number of rows scored.
    left_out : int
        The number of rows that had no actual value or no prediction.
    scores, baseline : dict
        Each score by name, for the model and for guessing. None means that it is undefined.
    intervals : dict
        Each score's 95% interval, as (lower, upper): how far the score might move on other rows
        like these. It is None where the score is undefined or the rows are too few.
    guessing_p_value : float or None
        The chance of doing so well by luck. It is None where the rows allow no test.
    undefined : dict
        The reason for each undefined score.
    findings : list of Finding
        What to watch for in these rows.
    has_rows : bool
        False once `without_rows` has removed what tells of single rows.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [1.5, 2.5, 3.5, 7.5, 8.5, 9.5], "y": ["a", "a", "a", "b", "b", "b"]}
    >>> model = nw.train(table, "y", k=1, resampling=None, test=0, audit=False)
    >>> evaluation = model.evaluate({"x": [2.0, 3.0, 8.0, 9.0], "y": ["a", "b", "b", "b"]})
    >>> evaluation.n, evaluation.scores["accuracy"]
    (4, 0.75)
    """

    task: ClassVar[Task]
    _HEADLINE: ClassVar[tuple[str, ...]]  # the few scores that a summary shows
    n: int
    left_out: int
    scores: dict[str, float | None]
    baseline: dict[str, float | None]
    undefined: dict[str, str]
    findings: list[Finding]
    _: KW_ONLY
    intervals: dict[str, Interval | None]
    guessing_p_value: float | None
    has_rows: bool = True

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

    @abstractmethod
    def without_rows(self) -> "Evaluation":
        """A copy that holds only totals, and no value of any one row.

        It prints the same. `sample`, `roc` and `precision_recall` are empty, and `calibration`
        loses any bin of a single row.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [1.5, 2.5, 3.5, 4.5], "y": [10.5, 20.5, 30.5, 40.5]}
        >>> model = nw.train(table, "y", k=1, resampling=None, test=0, audit=False)
        >>> totals = model.evaluate({"x": [1.6, 4.4], "y": [11.5, 39.5]}).without_rows()
        >>> totals.scores["mae"], len(totals.sample)
        (1.0, 0)
        """

    def _score_grid(self, usual: Iterable[str], extra: str | None = None) -> TextTable:
        scores = scores_for(self.task, dict.fromkeys([*usual, extra] if extra else usual))
        columns = {
            "score": [s.label for s in scores],
            "model": [_shown(s, self.scores.get(s.name)) for s in scores],
            "guessing": [_shown(s, self.baseline.get(s.name)) for s in scores],
        }
        if any(self.intervals.values()):
            columns["model's 95% interval"] = [
                _range(s, self.intervals.get(s.name)) for s in scores
            ]
        return TextTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])

    def _scores_section(self, note: str) -> Section:
        blocks: list[Block] = [self._score_grid(self.scores), self.verdict, note]
        blocks += [f"No {SCORES[name].label}: {why}" for name, why in self.undefined.items()]
        if self.left_out:
            blocks.append(
                f"Left out: {counted(self.left_out, 'row')} with no actual value or no prediction."
            )
        return Section(f"Scores on {counted(self.n, 'row')}", blocks)

    def _meanings(self) -> dict[str, str]:
        meanings = {SCORES[name].label: SCORES[name].meaning for name in self.scores}
        return meanings | ({"95% interval": _INTERVAL} if any(self.intervals.values()) else {})

    def _findings_sections(self) -> list[Section]:
        bullets = [Bullet(finding.message) for finding in self.findings]
        return [Section("What to watch", bullets)] if bullets else []

    def _plain(self, *names: str) -> dict[str, Any]:
        shared = ("task", "n", "left_out", "scores", "baseline", "undefined", "findings")
        names = (*shared, "intervals", "guessing_p_value", *names)
        return {name: plain(getattr(self, name)) for name in names}

    def to_dict(self) -> dict[str, Any]:
        return self._plain("beats_guessing", "verdict")

    def to_state(self) -> State:
        return self._plain("has_rows")

    @classmethod
    def _fields_from_state(cls, state: State, format_1_test: Callable[[], float]) -> dict[str, Any]:
        """Format 1 has no intervals, and in place of a p-value the totals that gave it."""
        # A file from an earlier release lacks the scores that have been added since.
        names = [
            s.name for s in scores_for(cls.task) if s.name in (*state["scores"], *cls._HEADLINE)
        ]

        def figures(saved: State) -> dict[str, float | None]:
            return {name: None if saved[name] is None else float(saved[name]) for name in names}

        intervals = dict(state.get("intervals", {}))
        p = state["guessing_p_value"] if "guessing_p_value" in state else format_1_test()
        return {
            "intervals": {name: _interval_from(intervals.get(name)) for name in names},
            "guessing_p_value": or_none(p),
            "has_rows": bool(state.get("has_rows", True)),
            "n": int(state["n"]),
            "left_out": int(state["left_out"]),
            "scores": figures(state["scores"]),
            "baseline": figures(state["baseline"]),
            "undefined": {SCORES[k].name: str(v) for k, v in dict(state["undefined"]).items()},
            "findings": [
                Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]
            ],
        }


def _interval_from(saved: Any) -> Interval | None:
    if saved is None:
        return None
    lower, upper = map(float, saved)
    return lower, upper


def _shown(score: Score, value: float | None) -> str:
    return (number if score.in_target_units else decimal)(value)


def _range(score: Score, interval: Interval | None) -> str:
    return MISSING if interval is None else " to ".join(_shown(score, end) for end in interval)
