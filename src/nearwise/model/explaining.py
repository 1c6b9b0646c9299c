"""The voters behind a prediction."""

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted
from nearwise.learning import BlendVotes
from nearwise.learning.blend_counter import VoterWeights
from nearwise.model.explanation import Explanation
from nearwise.model.predicting import predictions_table
from nearwise.model.predictor import Predicted, Predictor
from nearwise.model.reasons import ReasonFinder
from nearwise.voting import SETTLED_BY


def explain_rows(
    predictor: Predictor, queries: pl.DataFrame, show: int | None, row: int | None, seed: int = 0
) -> Explanation:
    """Explain every query, or only the one numbered `row`."""
    first = 0
    if row is not None:
        first, queries = row, _only_row(queries, row)
    coordinates, ids = predictor.coordinates(queries, first), predictor.id_codes(queries)
    depth = 0 if show is None else check_count("show", show)
    votes = predictor.counter.vote(coordinates, ids, depth)
    predicted = predictor.decide(queries, votes)
    ranked = _ranked_rows(predictor, votes, ids).filter(
        pl.lit(pl.Series(predicted.answered)).gather("query")
    )
    ranked = ranked.with_columns(pl.col("query") + first)
    voting = ranked.filter(pl.col("weight") > 0)
    shown = voting if show is None else ranked.filter(pl.col("rank") <= show)
    return Explanation(
        neighbors=_with_details(predictor, shown),
        tally=_tally(voting) if predictor.outcome.labels else None,
        votes=_verdicts(predictor, voting, votes, predicted, first),
        queries=queries,
        predictor=predictor,
        coordinates=coordinates,
        positions=shown["position"].to_numpy(),
        finder=ReasonFinder(predictor, seed),
    )


def _only_row(queries: pl.DataFrame, row: int) -> pl.DataFrame:
    if check_count("row", row, least=0) >= len(queries):
        raise NearwiseError(
            f"There is no row {row:,}: the table has {counted(len(queries), 'row')}, "
            "numbered from 0."
        )
    return queries.slice(row, 1)


def _ranked_rows(predictor: Predictor, votes: BlendVotes, ids: Ints | None) -> pl.DataFrame:
    """Each row that was found for a query, once. In a blend, the heaviest come first."""
    counter, n_rows = predictor.counter, len(predictor.rows)
    parts = VoterWeights(*map(np.concatenate, zip(*counter.voter_weights(votes, ids), strict=True)))
    pairs, places = np.unique(parts.queries * n_rows + parts.positions, return_inverse=True)
    weights = np.bincount(places, parts.weights, len(pairs)).astype(np.float64)
    voters = VoterWeights(pairs // n_rows, pairs % n_rows, weights)
    columns = {
        "query": voters.queries,
        "position": voters.positions,
        "distance": predictor.distances(votes, voters.queries, voters.positions),
        "weight": weights,
        "outcome": predictor.rows[predictor.outcome.target.column].gather(voters.positions),
    }
    if (shifts := counter.adjustments(votes, voters)) is not None:
        columns |= _adjusted(predictor, voters.positions, shifts)
    heaviest = [-pl.col("weight")] if predictor.is_blend else []
    ranked = pl.DataFrame(columns).sort("query", *heaviest, "distance", "position")
    return ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query"))


def _adjusted(predictor: Predictor, positions: Ints, shifts: Floats) -> dict[str, Floats]:
    """In the target's own units."""
    target, outcomes = predictor.outcome.target, predictor.actual[positions]
    adjusted = target.backward(target.forward(outcomes) + shifts)
    return {"adjustment": adjusted - outcomes, "adjusted": adjusted}


def _with_details(predictor: Predictor, shown: pl.DataFrame) -> pl.DataFrame:
    positions = shown["position"].to_numpy()
    table = shown.select(
        "query",
        pl.Series("row", predictor.row_numbers[positions]),
        *("rank", "distance", "weight", "outcome", "^adjust.*$"),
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
    predictor: Predictor, voting: pl.DataFrame, votes: BlendVotes, predicted: Predicted, first: int
) -> pl.DataFrame:
    n = len(predicted.answered)
    settled_by = pl.Series(SETTLED_BY).gather(votes.settled_by)
    if predictor.setting.threshold is not None or not predictor.outcome.labels:
        rule = "threshold" if predictor.outcome.labels else "average"
        settled_by = pl.repeat(rule, n, eager=True)
    verdicts = pl.DataFrame(
        {
            "query": np.arange(n) + first,
            "prediction": predictions_table(predictor, predicted, None, first)["prediction"],
            "voters": np.bincount(voting["query"].to_numpy() - first, minlength=n),
            "settled_by": settled_by,
            "nearest": predicted.nearest,
            "far": predicted.nearest > predictor.far_distance,
        }
    )
    answered = pl.col("prediction").is_not_null()
    return verdicts.with_columns(
        pl.when(answered).then(pl.col("settled_by", "nearest", "far")).name.keep()
    )
