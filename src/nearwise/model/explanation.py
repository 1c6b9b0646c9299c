"""The tables that say why each query got its prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.formatting import counted
from nearwise.model.explanation_text import PRINTED_VOTERS, PRINTED_VOTERS_OF_A_BLEND, QueryText
from nearwise.model.predictor import Predictor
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
    verdicts : polars.DataFrame
        A row for each query: its prediction, how that was settled, and whether it is far.
    queries : polars.DataFrame
        The queries' own values.
    predictor, coordinates, positions
        What the plots are drawn from. These are for nearwise's own use.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> model.explain({"x": 2.0}).tally.select("outcome", "voters").rows()
    [('small', 3)]
    """

    neighbors: pl.DataFrame
    tally: pl.DataFrame | None
    verdicts: pl.DataFrame
    queries: pl.DataFrame
    predictor: Predictor
    coordinates: Floats  # of the queries
    positions: Ints  # of the neighbors among the predictor's rows

    @cached_property
    def voters(self) -> pl.DataFrame:
        """The training row behind each row of `neighbors`, in its own units."""
        return self.predictor.rows[self.positions]

    @cached_property
    def shares(self) -> pl.DataFrame:
        """For each row of `neighbors`, each source column's share of the distance."""
        asked = self.neighbors["query"].to_numpy() - (self.verdicts["query"].first() or 0)
        shares = self.predictor.column_shares(self.queries[asked], self.positions)
        return pl.DataFrame(shares, list(self.predictor.recipe.schema), orient="row")

    def to_dict(self) -> dict[str, Any]:
        names = ("verdicts", "neighbors", "tally", "voters", "shares", "queries")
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
        return QueryText(
            predictor=self.predictor,
            verdict=verdict,
            query=self.queries[position],
            coordinates=self.coordinates[position],
            neighbors=self.neighbors[listed],
            positions=self.positions[listed],
            unlisted=self.neighbors[listed.stop : stop],
            tally=None if self.tally is None else self.tally.filter(query=verdict["query"]),
        )
