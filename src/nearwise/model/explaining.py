"""The voters behind a prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import check_count
from nearwise.model.predictor import Predictor
from nearwise.views import Grid, Result, Section, plain
from nearwise.voting import NO_ID
from nearwise.voting.voters import spans


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """`neighbors` has a row per voter: `query`, `row`, `rank`, `distance`, `weight`, `outcome`."""

    neighbors: pl.DataFrame

    def sections(self) -> list[Section]:
        return [Section("Neighbors", [Grid.of(self.neighbors, text_columns=0)])]

    def to_dict(self) -> dict[str, Any]:
        return {"neighbors": plain(self.neighbors)}


def explain_rows(predictor: Predictor, queries: pl.DataFrame, show: int | None) -> Explanation:
    depth = 0 if show is None else check_count("show", show)
    found, votes = predictor.poll(queries, predictor.coordinates(queries), depth)
    answered = predictor.decide(queries, found, votes).answered
    index, voters = predictor.index, predictor.electorate.voters

    sizes = np.diff(index.member_starts)[found.points]
    rows = index.members[spans(index.member_starts[found.points], sizes)]
    entries = np.repeat(np.arange(len(sizes)), sizes)
    query = np.repeat(np.arange(len(queries)), np.diff(found.starts))[entries]
    eligible, ids = answered[query], predictor.id_codes(queries)
    if ids is not None and voters.ids is not None:
        eligible &= (ids[query] == NO_ID) | (ids[query] != voters.ids[rows])
    weights = votes.entry_weights[entries] * (1 if voters.weights is None else voters.weights[rows])
    table = pl.DataFrame(
        {
            "query": query,
            "row": predictor.row_numbers[rows],
            "distance": found.distances[entries],
            "weight": weights,
            "outcome": predictor.rows[predictor.outcome.target.column].gather(rows),
        }
    )
    ranked = table.filter(eligible).sort("query", "distance", "row")
    ranked = ranked.with_columns(
        rank=pl.int_range(1, pl.len() + 1).over("query"),
        weight=pl.col("weight") / pl.col("weight").sum().over("query"),
    )
    shown = ranked.filter(pl.col("weight") > 0 if show is None else pl.col("rank") <= show)
    return Explanation(shown.select("query", "row", "rank", "distance", "weight", "outcome"))
