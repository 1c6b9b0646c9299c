"""The tables that say why each query got its prediction."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.formatting import counted
from nearwise.model.explanation_text import PRINTED_VOTERS, PRINTED_VOTERS_OF_A_BLEND, QueryText
from nearwise.model.predictor import Predictor
from nearwise.model.reasons import REASON_TYPES, ReasonFinder
from nearwise.model.reasons_text import reasons_in_words
from nearwise.runtime import progress
from nearwise.views import Result, Section, plain

_PRINTED_QUERIES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """Why each query got its prediction, as `Model.explain` gives it. Print it to read it.

    Attributes
    ----------
    neighbors : polars.DataFrame
        A row for each voter: `query`, `row`, `rank`, `distance`, `weight`, `outcome`,
        `squared_distance` and any id. A query's weights sum to 1. Where outcomes are adjusted
        for how each voter differs from the query, it also has `adjustment` and `adjusted`.
    tally : polars.DataFrame or None
        For classes, a row for each query and each class that got a vote.
    queries : polars.DataFrame
        The queries' own values.
    votes, predictor, coordinates, positions, finder
        What `verdicts`, `reasons` and the plots are made from. These are for nearwise's own use.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> model.explain({"x": 2.0}).tally.select("outcome", "voters").rows()
    [('small', 3)]
    >>> model.explain({"x": 2.0}).reasons.rows()
    [(0, 'x', '2.0', 0.5, 0.0)]
    """

    neighbors: pl.DataFrame
    tally: pl.DataFrame | None
    votes: pl.DataFrame  # the verdicts, but for what takes more predictions
    queries: pl.DataFrame
    predictor: Predictor
    coordinates: Floats  # of the queries
    positions: Ints  # of the neighbors among the predictor's rows
    finder: ReasonFinder
    _found: dict[int, pl.DataFrame] = field(default_factory=dict, init=False)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """A row for each query: its `prediction`, how that was settled, and whether it is `far`.

        `base` is the prediction for an average row, from which the query's `reasons` start. For
        classes it is the probability of `class`, the positive class or else the predicted one.
        """
        outputs, outcome = self._outputs, self.predictor.outcome
        bases = {output: self.finder.base(output) for output in set(outputs) if output is not None}
        base = pl.Series("base", [None if at is None else bases[at] for at in outputs], pl.Float64)
        if not outcome.labels:
            return self.votes.with_columns(base)
        labels = outcome.label_series.gather(pl.Series(outputs, dtype=pl.UInt32))
        return self.votes.with_columns(labels.alias("class"), base)

    @cached_property
    def reasons(self) -> pl.DataFrame:
        """Each `query`, `column`, its `value` as text, and its signed `effect`, the largest first.

        The effects are Shapley values, and `effect_se` is their sampling error. With the `base` in
        `verdicts` they add up to the predicted number or probability. Of a wide table, the less
        telling columns share a last row whose `column` is null. They are worked out when first
        asked for, in a fraction of a second for each query.
        """
        parts = [pl.DataFrame(schema={"query": pl.Int64} | REASON_TYPES)]
        with progress.task("Finding the reasons", len(self.votes)) as advance:
            for position, query in enumerate(self.votes["query"]):
                found = self._reasons_at(position)
                parts.append(found.select(pl.lit(query, pl.Int64).alias("query"), pl.all()))
                advance(1)
        return pl.concat(parts)

    @cached_property
    def _outputs(self) -> list[int | None]:
        """For each query, the code of the class to explain; 0 for a number; None if unanswered."""
        outcome = self.predictor.outcome
        codes = {label: code for code, label in enumerate(outcome.labels)}
        if outcome.positive is not None:
            codes = dict.fromkeys(codes, outcome.positive)
        return [None if each is None else codes.get(each, 0) for each in self.votes["prediction"]]

    def _reasons_at(self, position: int) -> pl.DataFrame:
        """Of one query, so that to print or draw it does not pay for all."""
        if (output := self._outputs[position]) is None:
            return pl.DataFrame(schema=REASON_TYPES)
        if position not in self._found:
            self._found[position] = self.finder.reasons(self.queries[position], output)
        return self._found[position]

    @cached_property
    def voters(self) -> pl.DataFrame:
        """The training row behind each row of `neighbors`, in its own units."""
        return self.predictor.rows[self.positions]

    @cached_property
    def shares(self) -> pl.DataFrame:
        """For each row of `neighbors`, each source column's share of the distance."""
        asked = self.neighbors["query"].to_numpy() - (self.votes["query"].first() or 0)
        shares = self.predictor.column_shares(self.queries[asked], self.positions)
        return pl.DataFrame(shares, list(self.predictor.recipe.schema), orient="row")

    def to_dict(self) -> dict[str, Any]:
        names = ("verdicts", "reasons", "neighbors", "tally", "voters", "shares", "queries")
        return {name: plain(getattr(self, name)) for name in names}

    def sections(self) -> list[Section]:
        printed = range(min(len(self.verdicts), _PRINTED_QUERIES))
        sections = [self._text(position).section() for position in printed]
        if more := len(self.verdicts) - len(sections):
            rest = f"And {counted(more, 'more query', 'more queries')}: see neighbors and verdicts."
            sections.append(Section("", [rest]))
        return sections

    def _text(self, position: int) -> QueryText:
        verdict = self.verdicts.row(position, named=True)
        numbers = self.neighbors["query"]
        start, stop = (numbers.search_sorted(verdict["query"], side) for side in ("left", "right"))
        most = PRINTED_VOTERS_OF_A_BLEND if self.predictor.is_blend else PRINTED_VOTERS
        listed = slice(start, min(stop, start + most))
        reasons, query = self._reasons_at(position), self.queries[position]
        why = ""
        if len(reasons):
            why = reasons_in_words(reasons, query, verdict["base"], verdict.get("class"))
        return QueryText(
            predictor=self.predictor,
            verdict=verdict,
            why=why,
            query=query,
            coordinates=self.coordinates[position],
            neighbors=self.neighbors[listed],
            positions=self.positions[listed],
            unlisted=self.neighbors[listed.stop : stop],
            tally=None if self.tally is None else self.tally.filter(query=verdict["query"]),
        )
