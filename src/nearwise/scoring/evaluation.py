"""How good a model's predictions were on some rows, beside guessing."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import polars as pl

from nearwise.arrays import State
from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, number, quoted
from nearwise.scoring.jackknife import Interval
from nearwise.scoring.registry import SCORES, or_none
from nearwise.scoring.score import Score, Task
from nearwise.scoring.significance import FEWEST_UNITS, LEVEL
from nearwise.views import Block, Bullet, Result, Section, TextTable, plain

TOO_FEW_UNITS = (
    f"With fewer than {FEWEST_UNITS} separate rows, groups or periods, this test cannot show "
    "whether the model beats guessing."
)
_INTERVAL = "Where the score on many more rows like these is likely to lie. More rows narrow it."
_SHOWN_SEGMENTS = 15
_MOST_ROWS_AS_JSON = 10_000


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
    predictions : polars.DataFrame or None
        A row for each scored row: its number in its table as `row`, any id and time, `actual`,
        `prediction` and `p_<label>`. It is None for a table of millions of rows that was evaluated
        in batches, and for a separate test table once the model has been saved and loaded.
    by : str or None
        The column that `evaluate` was asked to score by.
    segments : polars.DataFrame or None
        The scores at each `level` of that column, as `Model.scores_by` gives them.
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
    predictions: pl.DataFrame | None = None
    by: str | None = None
    segments: pl.DataFrame | None = None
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

        It prints the same. `predictions` is None, `sample`, `roc` and `precision_recall` are
        empty, and `calibration` loses any bin of a single row.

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
        scores = [SCORES[name] for name in dict.fromkeys([*usual, extra] if extra else usual)]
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

    def _segments_sections(self, names: Iterable[str]) -> list[Section]:
        """Of many levels, only the largest are shown."""
        if self.segments is None:
            return []
        scores = [SCORES[name] for name in names if name in self.segments.columns]
        is_shown = pl.col("n").rank("ordinal", descending=True) <= _SHOWN_SEGMENTS
        rows = [
            [row["level"] or "(blank)", f"{row['n']:,}", *(_shown(s, row[s.name]) for s in scores)]
            for row in self.segments.filter(is_shown).to_dicts()
        ]
        blocks: list[Block] = [TextTable([str(self.by), "rows", *(s.label for s in scores)], rows)]
        if more := len(self.segments) - len(rows):
            blocks.append(f"And {counted(more, 'smaller level')}, in segments (--json).")
        return [Section(f"Scores by {quoted(self.by)}", blocks)]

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
        fields = self._plain("beats_guessing", "verdict", "by", "segments")
        return fields | {"predictions": rows_as_json(self.predictions)}

    def to_state(self) -> State:
        return self._plain("has_rows") | {"predictions": self.predictions}

    @classmethod
    def _fields_from_state(cls, state: State, format_1_test: Callable[[], float]) -> dict[str, Any]:
        """Format 1 has no intervals, and in place of a p-value the totals that gave it."""
        # A file from an earlier release lacks the scores that have been added since.
        names = [name for name in SCORES if name in (*state["scores"], *cls._HEADLINE)]
        names.sort(key=lambda name: SCORES[name].is_template)

        def figures(saved: State) -> dict[str, float | None]:
            return {name: None if saved[name] is None else float(saved[name]) for name in names}

        intervals = dict(state.get("intervals", {}))
        p = state["guessing_p_value"] if "guessing_p_value" in state else format_1_test()
        return {
            "intervals": {name: _interval_from(intervals.get(name)) for name in names},
            "guessing_p_value": or_none(p),
            "has_rows": bool(state.get("has_rows", True)),
            "predictions": checked_rows(state.get("predictions")),
            "n": int(state["n"]),
            "left_out": int(state["left_out"]),
            "scores": figures(state["scores"]),
            "baseline": figures(state["baseline"]),
            "undefined": {SCORES[k].name: str(v) for k, v in dict(state["undefined"]).items()},
            "findings": [
                Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]
            ],
        }


def rows_as_json(predictions: pl.DataFrame | None) -> Any:
    """None for a table so long that it would bury the rest of a result."""
    return (
        None if predictions is None or len(predictions) > _MOST_ROWS_AS_JSON else plain(predictions)
    )


def checked_rows(saved: Any) -> pl.DataFrame | None:
    """A table of predictions from a model file."""
    if saved is not None and not {"row", "actual", "prediction"} <= set(saved.columns):
        raise ValueError("its predictions are incomplete")
    predictions: pl.DataFrame | None = saved
    return predictions


def _interval_from(saved: Any) -> Interval | None:
    if saved is None:
        return None
    lower, upper = map(float, saved)
    return lower, upper


def _shown(score: Score, value: float | None) -> str:
    return (number if score.in_target_units else decimal)(value)


def _range(score: Score, interval: Interval | None) -> str:
    return MISSING if interval is None else " to ".join(_shown(score, end) for end in interval)
