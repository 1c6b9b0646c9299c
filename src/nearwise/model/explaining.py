"""The voters behind a prediction."""

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted
from nearwise.model.explanation import Explanation
from nearwise.model.predicting import predictions_table
from nearwise.model.predictor import Predicted, Predictor
from nearwise.runtime.memory import check_fits
from nearwise.search import Neighbors
from nearwise.voting import NO_ID, SETTLED_BY, Votes
from nearwise.voting.voters import concatenated_ranges

_BYTES_PER_VOTER = 120


def explain_rows(
    predictor: Predictor, queries: pl.DataFrame, show: int | None, row: int | None
) -> Explanation:
    """Explain every query, or only the one numbered `row`."""
    first = 0
    if row is not None:
        first, queries = row, _only_row(queries, row)
    coordinates = predictor.coordinates(queries, first)
    found, votes = predictor.vote(
        queries, coordinates, 0 if show is None else check_count("show", show)
    )
    answers = predictor.decide(queries, found, votes)
    ranked = _ranked_rows(predictor, queries, found, votes, answers)
    ranked = ranked.with_columns(pl.col("query") + first)
    voting = ranked.filter(pl.col("weight") > 0)
    shown = voting if show is None else ranked.filter(pl.col("rank") <= show)
    return Explanation(
        neighbors=_with_details(predictor, shown),
        tally=_tally(voting) if predictor.outcome.labels else None,
        verdicts=_verdicts(predictor, voting, votes, answers, first),
        queries=queries,
        predictor=predictor,
        coordinates=coordinates,
        positions=shown["position"].to_numpy(),
    )


def _only_row(queries: pl.DataFrame, row: int) -> pl.DataFrame:
    if check_count("row", row, least=0) >= len(queries):
        raise NearwiseError(
            f"There is no row {row:,}: the table has {counted(len(queries), 'row')}, "
            "numbered from 0."
        )
    return queries.slice(row, 1)


def _ranked_rows(
    predictor: Predictor, queries: pl.DataFrame, found: Neighbors, votes: Votes, answers: Predicted
) -> pl.DataFrame:
    """The rows of each neighboring point, but for those that the query's id bars."""
    entries, positions = _members(predictor, found)
    query = np.repeat(np.arange(len(queries)), np.diff(found.starts))[entries]
    voters, ids = predictor.counter.voters, predictor.id_codes(queries)
    eligible = answers.answered[query]
    if ids is not None and voters.ids is not None:
        eligible &= (ids[query] == NO_ID) | (ids[query] != voters.ids[positions])
    own_weights: Floats | float = 1.0 if voters.weights is None else voters.weights[positions]
    columns = {
        "query": query,
        "position": positions,
        "distance": found.distances[entries],
        "weight": votes.entry_weights[entries] * own_weights,
        "outcome": predictor.rows[predictor.outcome.target.column].gather(positions),
    }
    ranked = pl.DataFrame(columns).filter(eligible).sort("query", "distance", "position")
    return ranked.with_columns(
        rank=pl.int_range(1, pl.len() + 1).over("query"),
        weight=pl.col("weight") / pl.col("weight").sum().over("query"),
    )


def _members(predictor: Predictor, found: Neighbors) -> tuple[Ints, Ints]:
    """For each row behind the neighbors: its entry among them, and its place in the model."""
    starts = predictor.index.member_starts[found.points]
    sizes = predictor.index.member_starts[found.points + 1] - starts
    check_fits(
        _BYTES_PER_VOTER * int(sizes.sum()),
        f"Listing {counted(int(sizes.sum()), 'voter')}",
        "Explain fewer rows at a time.",
    )
    return np.repeat(np.arange(len(sizes)), sizes), predictor.index.members[
        concatenated_ranges(starts, sizes)
    ]


def _with_details(predictor: Predictor, shown: pl.DataFrame) -> pl.DataFrame:
    positions = shown["position"].to_numpy()
    table = shown.select(
        "query",
        pl.Series("row", predictor.row_numbers[positions]),
        *("rank", "distance", "weight", "outcome"),
        squared_distance=pl.col("distance") ** 2,
    )
    if predictor.id is None:
        return table
    name = "id" if predictor.id in table.columns else predictor.id
    return table.with_columns(predictor.rows[predictor.id].gather(positions).alias(name))


def _tally(voting: pl.DataFrame) -> pl.DataFrame:
    totals = voting.group_by("query", "outcome").agg(
        voters=pl.len().cast(pl.Int64),
        weight=pl.col("weight").sum(),
        total_distance=pl.col("distance").sum(),
    )
    return totals.sort("query", -pl.col("weight").round(9), "total_distance", "outcome")


def _verdicts(
    predictor: Predictor, voting: pl.DataFrame, votes: Votes, answers: Predicted, first: int
) -> pl.DataFrame:
    n = len(answers.answered)
    settled_by = pl.Series(SETTLED_BY).gather(votes.settled_by[0])
    if predictor.setting.threshold is not None or not predictor.outcome.labels:
        settled_by = pl.repeat(
            "threshold" if predictor.outcome.labels else "average", n, eager=True
        )
    verdicts = pl.DataFrame(
        {
            "query": np.arange(n) + first,
            "prediction": predictions_table(predictor, answers, None, first)["prediction"],
            "voters": np.bincount(voting["query"].to_numpy() - first, minlength=n),
            "settled_by": settled_by,
            "nearest": answers.nearest,
            "far": answers.nearest > predictor.far_distance,
        }
    )
    answered = pl.col("prediction").is_not_null()
    return verdicts.with_columns(
        pl.when(answered).then(pl.col("settled_by", "nearest", "far")).name.keep()
    )
