"""The result of a comparison, and what it says in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from nearwise.findings import Finding
from nearwise.formatting import MISSING, counted, decimal, listing, number, quoted
from nearwise.scoring import SCORES
from nearwise.views import Block, Bullet, Result, Section, TextTable, plain


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """How several models did on the same resamples, as `compare` gives it. Print it to read it.

    Attributes
    ----------
    table : polars.DataFrame
        A row for each `model`, the best first: the score with its standard error, and its
        `difference` from the best, from `lower` to `upper` at 95%.
    by_resample : polars.DataFrame or None
        The score of each `model` on each `resample`. It is None where the folds were too small to
        score one by one, and their predictions were pooled.
    candidates : dict
        The options of `train` for each candidate that is a nearwise model, by its name.
    call, command : str or None
        The Python and the command that train the best of those.
    target, score : str
        The column that was predicted, and the name of the score.
    resampling : str
        The resamples, in words.
    rows, test_rows : int
        How many rows were resampled, and how many were kept out for `train` to test on.
    findings : list of Finding
        What was guessed about the rows, such as an order in time that the resamples follow.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(60)], "y": [i / 2 for i in range(60)]}
    >>> comparison = nw.compare(table, "y", {"near": {"k": 2}, "far": {"k": 20}})
    >>> comparison.best, comparison.options
    ('near', {'k': 2})
    """

    table: pl.DataFrame
    by_resample: pl.DataFrame | None
    candidates: dict[str, dict[str, Any]]
    call: str | None
    command: str | None
    target: str
    score: str
    resampling: str
    rows: int
    test_rows: int
    findings: list[Finding]

    @property
    def best(self) -> str:
        """The name of the candidate that scored best."""
        return str(self.table["model"][0])

    @property
    def options(self) -> dict[str, Any] | None:
        """The winner's options, for `train(data, target, **options)`; None if `train` lacks it."""
        return self.candidates.get(self.best)

    @property
    def verdict(self) -> str:
        """Which model is best, and which others are clearly worse, in words."""
        others, label = self.table[1:], SCORES[self.score].label
        is_clear = ((pl.col("lower") > 0) | (pl.col("upper") < 0)).fill_null(False)
        worse, close = others.filter(is_clear)["model"], others.filter(~is_clear)["model"]
        verdict = f"{quoted(self.best)} scores best, with {label} {self._shown(self.table[0, 1])}."
        if len(close):
            verdict += f" These rows cannot tell it from {listing(close, last='or')}."
        if len(worse):
            beaten = listing(worse) if len(close) or len(worse) == 1 else "all the others"
            verdict += f" It is clearly better than {beaten}."
        return verdict

    def sections(self) -> list[Section]:
        direction = "higher" if SCORES[self.score].higher_is_better else "lower"
        method = f"By {self.resampling} on {counted(self.rows, 'row')}; {direction} is better."
        blocks: list[Block] = [self.verdict, self._grid(), method, *self._next_step()]
        sections = [Section(f"Which model predicts {quoted(self.target)} best", blocks)]
        bullets = [Bullet(finding.message) for finding in self.findings]
        return [*sections, Section("What to watch", bullets)] if bullets else sections

    def _grid(self) -> TextTable:
        rows = [
            [name, self._shown(value), self._shown(gap, 3), self._interval(lower, upper)]
            for name, value, _, gap, lower, upper in self.table.rows()
        ]
        rows[0][2:] = ["", ""]
        return TextTable(["model", SCORES[self.score].label, "difference", "95% interval"], rows)

    def _next_step(self) -> Iterator[str]:
        if self.test_rows:
            kept = counted(self.test_rows, "row")
            yield f"Another {kept} took no part, so train can still test your choice honestly."
        if self.call is not None:
            ours = next(name for name in self.table["model"] if name in self.candidates)
            which = "it" if ours == self.best else f"{quoted(ours)}, the best of nearwise's own"
            yield f"To train {which}: {self.call}"

    def _shown(self, value: float | None, digits: int = 4) -> str:
        return number(value, digits) if SCORES[self.score].in_target_units else decimal(value)

    def _interval(self, lower: float | None, upper: float | None) -> str:
        return MISSING if lower is None else f"{self._shown(lower, 3)} to {self._shown(upper, 3)}"

    def to_dict(self) -> dict[str, Any]:
        names = "target score best verdict table by_resample options call command resampling rows"
        names += " test_rows findings"
        return {name: plain(getattr(self, name)) for name in names.split()}
