"""The result of an audit."""

from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from nearwise.arrays import State
from nearwise.checks.wording import shortened
from nearwise.findings import Finding
from nearwise.formatting import counted, decimal, number, quoted
from nearwise.scoring import SCORES
from nearwise.views import Block, Bullet, Result, Section, TextTable, plain

SCHEMA = pl.Schema({"column": pl.String, "without": pl.Float64, "alone": pl.Float64})
_MOST_ROWS_SHOWN = 30
_NAME_WIDTH = 40


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Result):
    """The result of `audit`: how much each column matters, and what to watch.

    Attributes
    ----------
    target : str
        The column that is predicted.
    score : str
        The name of the score in `importance`, `full` and `guessing`.
    k : int
        The number of neighbors at which the scores were measured.
    full, guessing : float or None
        The resampled score with all the columns, and with none.
    importance : polars.DataFrame
        A row for each `column`, with the score `without` it and with it `alone`. The column that
        is missed most comes first.
    findings : list of Finding
        What to watch, the most serious first.
    rows, available_rows : int
        How many rows were scored, and how many there were to sample from.
    unmeasured : int
        How many columns were screened for leaks, but left out of `importance` to save time.
    resampling : str or None
        How the rows were split. It is None if they could not be, so that nothing was measured.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"age": [20 + n % 37 for n in range(60)], "fee": [0, 25] * 30}
    >>> table["left"] = ["no", "yes"] * 30
    >>> nw.audit(table, "left", k=5).importance["column"].to_list()
    ['fee', 'age']
    """

    target: str
    score: str
    k: int
    full: float | None
    guessing: float | None
    importance: pl.DataFrame
    findings: list[Finding]
    rows: int
    available_rows: int
    unmeasured: int
    resampling: str | None

    @property
    def method(self) -> str:
        """How the scores were measured, in words."""
        if self.resampling is None:
            return "These rows could not be split into folds, so no column was checked."
        rows = counted(self.available_rows, "row")
        if self.rows < self.available_rows:
            rows = f"a sample of {self.rows:,} of the {rows}"
        return f"Measured at k = {self.k} by {self.resampling} on {rows}."

    def sections(self) -> list[Section]:
        verdict: list[Block] = [Bullet(finding.message) for finding in self.findings]
        if self.resampling and not any(f.code in ("leak", "proxy") for f in self.findings):
            verdict.insert(0, "No column looks like a leak.")
        return [
            Section(f"Audit of the columns that predict {quoted(self.target)}", verdict),
            Section("How much each column matters", self.importance_blocks()),
        ]

    def importance_blocks(self, most_rows: int = _MOST_ROWS_SHOWN) -> list[Block]:
        """Lay out `importance` and the sentences around it, for a summary or a report.

        Parameters
        ----------
        most_rows : int, default 30
            How many rows of the table to show.

        Returns
        -------
        list
            The sentences and the table, in the order in which they are shown.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.audit({"x": [n**0.5 for n in range(40)], "y": [0, 1] * 20}, "y", k=3)
        >>> result.importance_blocks()[-1]
        'Measured at k = 3 by 10-fold cross-validation on 40 rows.'
        """
        if self.resampling is None:
            return [self.method]
        score, table = SCORES[self.score], self.importance
        rows = [
            [shortened(column, _NAME_WIDTH), self._shown(without), self._shown(alone)]
            for column, without, alone in table.head(most_rows).rows()
        ]
        blocks: list[Block] = [
            f"With all columns, {score.label} is {self._shown(self.full)}. Guessing scores "
            f"{self._shown(self.guessing)}. {'Higher' if score.higher_is_better else 'Lower'} is "
            "better, and the column that is missed most comes first.",
            TextTable(["column", "without it", "alone"], rows),
        ]
        if len(table) > most_rows:
            blocks.append(f"{len(table) - most_rows:,} more are in importance (--json).")
        if self.unmeasured:
            blocks.append(
                f"Screened for leaks but not scored, to save time: "
                f"{counted(self.unmeasured, 'column')} with a weaker association with the target."
            )
        return [*blocks, self.method]

    def _shown(self, value: float | None) -> str:
        return number(value) if SCORES[self.score].in_target_units else decimal(value)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}

    def to_state(self) -> State:
        """Give the audit as the plain data that a model file stores.

        Returns
        -------
        dict
            An entry for each attribute.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.audit({"x": [n**0.5 for n in range(40)], "y": [0, 1] * 20}, "y", k=3)
        >>> result.to_state()["k"]
        3
        """
        return self.to_dict()

    @classmethod
    def from_state(cls, state: State) -> "Audit":
        """Rebuild an audit from what a model file stores.

        Parameters
        ----------
        state : dict
            What `to_state` gave.

        Returns
        -------
        Audit
            The same audit.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.audit({"x": [n**0.5 for n in range(40)], "y": [0, 1] * 20}, "y", k=3)
        >>> nw.Audit.from_state(result.to_state()).k
        3
        """

        def optional_float(value: Any) -> float | None:
            return None if value is None else float(value)

        rows = [
            (str(row["column"]), optional_float(row["without"]), optional_float(row["alone"]))
            for row in state["importance"]
        ]
        return cls(
            target=str(state["target"]),
            score=SCORES[state["score"]].name,
            full=optional_float(state["full"]),
            guessing=optional_float(state["guessing"]),
            importance=pl.DataFrame(rows, SCHEMA, orient="row"),
            findings=[
                Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]
            ],
            resampling=None if state["resampling"] is None else str(state["resampling"]),
            **{name: int(state[name]) for name in ("k", "rows", "available_rows", "unmeasured")},
        )
