"""Votes to a table of predictions."""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, check_count, warn
from nearwise.features import UnseenValues
from nearwise.formatting import counted, listing, quoted
from nearwise.model.predictor import Predicted, Predictor
from nearwise.runtime import progress
from nearwise.runtime.threads import chunks
from nearwise.scoring.shares import MOST_DENSE_CLASSES, SparseShares, check_room_for_votes
from nearwise.tables import Batch, ReadOptions, Schema, TableLike
from nearwise.tuning import Outcome
from nearwise.voting import apply_threshold
from nearwise.voting.balance import THRESHOLD_TOLERANCE

_NEIGHBORS_AT_ONCE = 4_000_000
_SHARES_AT_ONCE = 2_000_000
_PROGRESS_STEPS = 1000
_FEWEST_ROWS_TO_MATCH = 20


class PredictOptions(NamedTuple):
    """What `Model.predict` may be asked for, beyond its usual columns."""

    level: float | None = None
    threshold: float | None = None
    top: int | None = None


_USUAL = PredictOptions()


def predict_rows(
    predictor: Predictor,
    queries: pl.DataFrame,
    asked: PredictOptions | None = None,
    first_row: int = 0,
) -> pl.DataFrame:
    """A row for each typed query, in order."""
    if not first_row:
        warn_if_seen(predictor, queries)
    answers = answer_rows(predictor, queries, predictor.coordinates(queries, first_row))
    return predictions_table(predictor, answers, asked, first_row)


def warn_if_seen(predictor: Predictor, queries: pl.DataFrame) -> None:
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
    predictor: Predictor, answers: Predicted, asked: PredictOptions | None, first_row: int
) -> pl.DataFrame:
    asked = asked or _USUAL
    answers = at_threshold(predictor, answers, asked.threshold)
    if asked.top is None:
        table = prediction_columns(predictor, answers)
    else:
        table = _leading_labels(predictor, answers, asked.top)
    if asked.level is not None:
        table = table.hstack(_uncertainty(predictor, answers, asked.level))
    if answers.answered.all():
        return table
    unanswered = np.flatnonzero(~answers.answered) + first_row
    warn(
        f"No prediction for {counted(len(unanswered), 'row')} ({listing(unanswered)}): every "
        "column that the model uses is missing there"
        + (", or no row with another id is left to vote." if predictor.id else ".")
    )
    return table.select(pl.when(pl.Series(answers.answered)).then(pl.all()).name.keep())


def at_threshold(predictor: Predictor, answers: Predicted, threshold: float | None) -> Predicted:
    """Decided by this cut-off on the positive class's probability, in place of the model's rule."""
    if threshold is None:
        return answers
    positive, probabilities = positive_of_two(predictor), predictor.probabilities(answers.means)
    return answers._replace(
        predicted=apply_threshold(probabilities, positive, check_threshold(threshold))
    )


def positive_of_two(predictor: Predictor) -> int:
    outcome = predictor.outcome
    if len(outcome.labels) != 2 or outcome.positive is None:
        remedy = (
            "To favour some classes, train with costs (--costs)."
            if outcome.labels
            else "Leave it out."
        )
        raise NearwiseError(
            f"A threshold needs a target with two classes, which {quoted(outcome.target.column)} "
            f"is not. {remedy}"
        )
    return outcome.positive


def check_threshold(threshold: object) -> float:
    if (
        isinstance(threshold, bool)
        or not isinstance(threshold, Real)
        or not 0 <= float(threshold) <= 1
    ):
        raise NearwiseError(
            f"threshold must be a probability from 0 to 1, such as 0.3, not {quoted(threshold)}."
        )
    return float(threshold)


def answer_rows(predictor: Predictor, queries: pl.DataFrame, coordinates: Floats) -> Predicted:
    """In parts, so that the neighbors of many queries are never all in memory."""
    at_once = max(1, _NEIGHBORS_AT_ONCE // sum(member.k for member in predictor.blend.members))
    if (classes := len(predictor.outcome.labels)) > MOST_DENSE_CLASSES:
        at_once = min(at_once, _SHARES_AT_ONCE // classes)
    if len(queries) <= at_once:
        return predictor.answer(queries, coordinates)
    parts = []
    for some in chunks(len(queries), at_once):
        parts.append(predictor.answer(queries[some], coordinates[some]))
        if isinstance(shares := parts[-1].means, SparseShares):
            check_room_for_votes(len(queries), shares.values.shape[-1])
    return Predicted(*map(np.concatenate, zip(*parts, strict=True)))


def predict_beside(
    predictor: Predictor,
    table: TableLike,
    asked: PredictOptions,
    options: ReadOptions | None,
    typed_input: bool,
) -> Iterator[pl.DataFrame]:
    """Batches of the input's columns, then the predictions."""
    parts = answered_batches(predictor, table, predictor.schema, options, "Predicting", typed_input)
    for batch, answers in parts:
        if not batch.first_row:
            warn_if_seen(predictor, batch.typed)
        predictions = predictions_table(predictor, answers, asked, batch.first_row)
        names = free_names(predictions.columns, batch.given.columns)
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
    unseen = UnseenValues()
    with progress.task(title, _PROGRESS_STEPS) as advance:
        done = 0
        for batch in predictor.batches(table, schema, options, typed_input):
            coordinates = predictor.coordinates(batch.typed, batch.first_row, unseen)
            yield batch, answer_rows(predictor, batch.typed, coordinates)
            reached = round((batch.share_done or 0) * _PROGRESS_STEPS)
            advance(reached - done)
            done = reached
    unseen.warn()


def prediction_columns(predictor: Predictor, answers: Predicted) -> pl.DataFrame:
    outcome = predictor.outcome
    if not outcome.labels:
        return pl.Series("prediction", answers.predicted).to_frame()
    names = [f"p_{label}" for label in outcome.labels]
    probabilities = np.asarray(predictor.probabilities(answers.means))
    if len(probabilities) == 1:  # one call into polars, where a call per column outweighs all else
        shares = dict(zip(names, probabilities[0].tolist(), strict=True))
        return pl.from_dicts([{"prediction": outcome.labels[answers.predicted[0]]} | shares])
    columns = map(pl.Series, names, np.ascontiguousarray(probabilities.T))
    return pl.DataFrame([outcome.label_series[answers.predicted], *columns])


def _leading_labels(predictor: Predictor, answers: Predicted, top: int) -> pl.DataFrame:
    """The likeliest first. Among equals the prediction leads, and the rest are in order."""
    outcome, top = predictor.outcome, check_count("top", top)
    if not outcome.labels:
        raise NearwiseError(
            f"top (--top) lists classes, and {quoted(outcome.target.column)} is predicted as a "
            "number. Leave it out, or ask for an interval with level (--level)."
        )
    top, left = min(top, len(outcome.labels)), np.nan_to_num(predictor.probabilities(answers.means))
    if isinstance(left, SparseShares):  # classes with no vote follow in order
        classes, left = left.with_first_classes(top)
    else:
        classes = np.broadcast_to(np.arange(left.shape[1]), left.shape)
    rows, own = np.arange(len(left)), (classes == answers.predicted[:, None]).argmax(axis=1)
    columns = [outcome.label_series[answers.predicted]]
    for place in range(1, top + 1):
        best = left.argmax(axis=1)
        best = np.where(left[rows, own] >= left[rows, best] - THRESHOLD_TOLERANCE, own, best)
        columns.append(outcome.label_series[classes[rows, best]].alias(f"label_{place}"))
        columns.append(pl.Series(f"probability_{place}", left[rows, best]))
        left[rows, best] = -1
    return pl.DataFrame(columns)


def _uncertainty(predictor: Predictor, answers: Predicted, level: float) -> list[pl.Series]:
    outcome, conformal = predictor.outcome, predictor.conformal
    if conformal is None:
        raise NearwiseError(
            "A level rests on held-out predictions, and this model was trained with no "
            "resampling. Train it again with resampling, or leave out level (--level)."
        )
    far = pl.Series("far", answers.nearest > predictor.far_distance)
    if outcome.labels:
        parts = chunks(max(len(far), 1), _SHARES_AT_ONCE // len(outcome.labels))
        sets = (conformal.plausible(answers.means[s], answers.predicted[s], level) for s in parts)
        return [pl.concat(_label_sets(outcome, each) for each in sets), far]
    lower, upper = map(outcome.target.backward, conformal.interval(answers.means[:, 0], level))
    return [pl.Series("lower", lower), pl.Series("upper", upper), far]


def _label_sets(outcome: Outcome, plausible: Flags) -> pl.Series:
    rows, codes = np.nonzero(plausible)
    pairs = pl.DataFrame({"row": rows, "labels": outcome.label_series.gather(codes)})
    return pairs.group_by("row", maintain_order=True).agg("labels")["labels"]


def free_names(new: list[str], taken: list[str]) -> dict[str, str]:
    """The input's own columns are never overwritten, even by a second round of predictions."""
    suffix, round_ = "", 1
    while any(name + suffix in taken for name in new):
        round_ += 1
        suffix = f"_{round_}"
    if suffix:
        warn(f"The input already has a column of predictions, so the new ones end in {suffix}.")
    return {name: name + suffix for name in new}
