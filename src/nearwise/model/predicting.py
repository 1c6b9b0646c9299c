"""Votes to a table of predictions."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, warn
from nearwise.features import UnseenValues
from nearwise.formatting import counted, listing
from nearwise.model.predictor import Predicted, Predictor
from nearwise.runtime import progress
from nearwise.runtime.threads import chunks
from nearwise.tables import Batch, ReadOptions, Schema, TableLike, read_batches
from nearwise.tuning import Outcome

_NEIGHBORS_AT_ONCE = 4_000_000
_PROGRESS_STEPS = 1000
_FEWEST_ROWS_TO_MATCH = 20


def predict_rows(
    predictor: Predictor, queries: pl.DataFrame, level: float | None = None, first_row: int = 0
) -> pl.DataFrame:
    """A row for each typed query, in order."""
    if not first_row:
        _warn_if_seen(predictor, queries)
    answers = answer_rows(predictor, queries, predictor.coordinates(queries, first_row))
    return predictions_table(predictor, answers, level, first_row)


def _warn_if_seen(predictor: Predictor, queries: pl.DataFrame) -> None:
    """Plain kNN keeps a row from voting for its own id, but a blend has also learned from it."""
    is_barred = predictor.id in queries.columns and not predictor.is_blend
    if len(queries) < min(_FEWEST_ROWS_TO_MATCH, len(predictor.rows)) or is_barred:
        return
    counts = predictor.held_rows.count(predictor.recipe.redact(queries))
    if counts[1] > len(queries) / 2 and predictor.held_rows.is_beyond_chance(counts):
        warn(
            "These are rows that the model was trained on, so their predictions are better than "
            "new rows' will be. For honest predictions of them, see model.out_of_fold."
        )


def predictions_table(
    predictor: Predictor, answers: Predicted, level: float | None, first_row: int
) -> pl.DataFrame:
    table = _predictions(predictor, answers)
    if level is not None:
        table = table.hstack(_uncertainty(predictor, answers, level))
    if answers.answered.all():
        return table
    unanswered = np.flatnonzero(~answers.answered) + first_row
    warn(
        f"No prediction for {counted(len(unanswered), 'row')} ({listing(unanswered)}): every "
        "column that the model uses is missing there"
        + (", or no row with another id is left to vote." if predictor.id else ".")
    )
    return table.select(pl.when(pl.Series(answers.answered)).then(pl.all()).name.keep())


def answer_rows(predictor: Predictor, queries: pl.DataFrame, coordinates: Floats) -> Predicted:
    """In parts, so that the neighbors of many queries are never all in memory."""
    at_once = max(1, _NEIGHBORS_AT_ONCE // sum(member.k for member in predictor.blend.members))
    if len(queries) <= at_once:
        return predictor.answer(queries, coordinates)
    parts = [predictor.answer(queries[s], coordinates[s]) for s in chunks(len(queries), at_once)]
    return Predicted(*map(np.concatenate, zip(*parts, strict=True)))


def predict_beside(
    predictor: Predictor,
    table: TableLike,
    level: float | None,
    options: ReadOptions | None,
    typed_input: bool,
) -> Iterator[pl.DataFrame]:
    """Batches of the input's columns, then the predictions."""
    parts = answered_batches(predictor, table, predictor.schema, options, "Predicting", typed_input)
    for batch, answers in parts:
        if not batch.first_row:
            _warn_if_seen(predictor, batch.typed)
        predictions = predictions_table(predictor, answers, level, batch.first_row)
        names = _free_names(predictions.columns, batch.given.columns)
        yield batch.given.hstack(predictions.rename(names))


def answered_batches(
    predictor: Predictor,
    table: TableLike,
    schema: Schema,
    options: ReadOptions | None,
    title: str,
    typed_input: bool = False,
) -> Iterator[tuple[Batch, Predicted]]:
    """What is new in the rows is said once, after the last batch."""
    optional, rules, unseen = predictor.optional_columns, predictor.reading_rules, UnseenValues()
    with progress.task(title, _PROGRESS_STEPS) as advance:
        done = 0
        for batch in read_batches(table, schema, options, optional, typed_input, rules=rules):
            coordinates = predictor.coordinates(batch.typed, batch.first_row, unseen)
            yield batch, answer_rows(predictor, batch.typed, coordinates)
            reached = round((batch.share_done or 0) * _PROGRESS_STEPS)
            advance(reached - done)
            done = reached
    unseen.warn()


def _predictions(predictor: Predictor, answers: Predicted) -> pl.DataFrame:
    outcome = predictor.outcome
    if not outcome.labels:
        return pl.Series("prediction", answers.predicted).to_frame()
    names = [f"p_{label}" for label in outcome.labels]
    probabilities = predictor.probabilities(answers.means)
    if len(probabilities) == 1:  # one call into polars, where a call per column outweighs all else
        shares = dict(zip(names, probabilities[0].tolist(), strict=True))
        return pl.from_dicts([{"prediction": outcome.labels[answers.predicted[0]]} | shares])
    columns = map(pl.Series, names, np.ascontiguousarray(probabilities.T))
    return pl.DataFrame([outcome.label_series[answers.predicted], *columns])


def _uncertainty(predictor: Predictor, answers: Predicted, level: float) -> list[pl.Series]:
    outcome, conformal = predictor.outcome, predictor.conformal
    if conformal is None:
        raise NearwiseError(
            "A level rests on held-out predictions, and this model was trained with no "
            "resampling. Train it again with resampling, or leave out level (--level)."
        )
    far = pl.Series("far", answers.nearest > predictor.far_distance)
    if outcome.labels:
        plausible = conformal.plausible(answers.means, answers.predicted, level)
        return [_label_sets(outcome, plausible), far]
    lower, upper = map(outcome.target.backward, conformal.interval(answers.means[:, 0], level))
    return [pl.Series("lower", lower), pl.Series("upper", upper), far]


def _label_sets(outcome: Outcome, plausible: Flags) -> pl.Series:
    rows, codes = np.nonzero(plausible)
    pairs = pl.DataFrame({"row": rows, "labels": outcome.label_series.gather(codes)})
    return pairs.group_by("row", maintain_order=True).agg("labels")["labels"]


def _free_names(new: list[str], taken: list[str]) -> dict[str, str]:
    """The input's own columns are never overwritten, even by a second round of predictions."""
    suffix, round_ = "", 1
    while any(name + suffix in taken for name in new):
        round_ += 1
        suffix = f"_{round_}"
    if suffix:
        warn(f"The input already has a column of predictions, so the new ones end in {suffix}.")
    return {name: name + suffix for name in new}
