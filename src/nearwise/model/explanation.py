"""The tables that say why each query got its prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.formatting import counted
from nearwise.model.predictor import Predictor
from nearwise.model.story import Story
from nearwise.views import Result, Section, plain

_PRINTED_QUERIES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """Why each query got its prediction.

    Attributes:
        neighbors: A row per voter: `query`, `row`, `rank`, `distance`, `weight`, `outcome`,
            `squared_distance` and any id.
        tally: For classes, a row per query and class that got a vote.
        verdicts: A row per query: its prediction, how that was settled, and whether it is far.
        queries: The queries' own values.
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
        shares = self.shares_of(slice(None))
        return pl.DataFrame(shares, list(self.predictor.recipe.schema), orient="row")

    def shares_of(self, listed: slice) -> Floats:
        queries = self.neighbors["query"][listed].to_numpy() - (self.verdicts["query"].first() or 0)
        return self.predictor.column_shares(self.queries[queries], self.positions[listed])

    def to_dict(self) -> dict[str, Any]:
        names = ("verdicts", "neighbors", "tally", "voters", "shares", "queries")
        return {name: plain(getattr(self, name)) for name in names}

    def sections(self) -> list[Section]:
        printed = range(min(len(self.verdicts), _PRINTED_QUERIES))
        sections = [Story(self, position).section() for position in printed]
        if more := len(self.verdicts) - len(sections):
            rest = f"And {counted(more, 'more query', 'more queries')}: see neighbors and verdicts."
            sections.append(Section("", [rest]))
        return sections
