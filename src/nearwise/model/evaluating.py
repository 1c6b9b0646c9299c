"""Predictions against the truth."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.findings import Finding
from nearwise.formatting import counted, listing
from nearwise.model.predicting import answered_batches, at_threshold
from nearwise.model.predictor import Predicted, Predictor
from nearwise.model.scored_rows import scored_rows
from nearwise.model.seen_rows import HeldRows
from nearwise.model.segments import column_of, segment_scores, whole_column
from nearwise.scoring import ClassTally, Evaluation, NumberTally
from nearwise.tables import ReadOptions, TableLike, schema_of
from nearwise.tuning import check_numbers

# Past this many values the rows are not kept, so that memory stays flat.
_MOST_KEPT_VALUES = 5_000_000


def evaluate_table(
    predictor: Predictor,
    table: TableLike,
    options: ReadOptions | None = None,
    threshold: float | None = None,
    by: str | None = None,
    time: str | None = None,
) -> Evaluation:
    """In batches, so the table may be larger than memory. Scores `by` a column need every row."""
    target = predictor.outcome.target
    schema = predictor.schema | schema_of(predictor.rows, [target.column])
    evaluator = _Evaluator(predictor, may_be_seen=True)
    parts, levels, size = [], [], 0
    for batch, votes in answered_batches(predictor, table, schema, options, "Evaluating"):
        rows, answers = batch.typed, at_threshold(predictor, votes, threshold)
        check_numbers(rows[target.column], target, batch.first_row)
        evaluator.add(rows, answers)
        if by is not None:
            levels.append(column_of(batch, by))
        size += answers.means.size + 3 * len(rows)
        if is_kept := by is not None or size <= _MOST_KEPT_VALUES:
            numbers = batch.first_row + np.arange(len(rows))
            parts.append(scored_rows(predictor, rows, numbers, answers, time))
    evaluation = evaluator.evaluation()
    if not is_kept:
        return evaluation
    scored, segments = pl.concat(parts, how="diagonal_relaxed"), None
    if by is not None:
        values = whole_column(predictor, levels)
        by = values.name
        segments = segment_scores(predictor, scored, values.gather(scored["row"]))
    return replace(evaluation, predictions=scored, by=by, segments=segments)


def evaluate_predictions(
    predictor: Predictor,
    rows: pl.DataFrame,
    predicted: Predicted,
    units: Ints | None,
    may_be_seen: bool = False,
) -> Evaluation:
    """Rows that share a code in `units` are not independent."""
    evaluator = _Evaluator(predictor, may_be_seen)
    evaluator.add(rows, predicted, units)
    return evaluator.evaluation()


class _Evaluator:
    def __init__(self, predictor: Predictor, may_be_seen: bool) -> None:
        self._predictor, outcome = predictor, predictor.outcome
        self._target = outcome.target.column
        self._tally: ClassTally | NumberTally
        if outcome.labels:
            sizes = predictor.counter.voters.class_sizes
            self._tally = ClassTally(outcome.labels, outcome.positive, sizes, predictor.costs)
        else:
            self._tally = NumberTally(predictor.actual.mean())
        self._held, self._matches = None, np.zeros(3, np.uint64)
        if may_be_seen:
            columns = [*predictor.recipe.schema, self._target]
            self._held = HeldRows(predictor.recipe.redact(predictor.rows[columns]))

    def add(self, rows: pl.DataFrame, answers: Predicted, units: Ints | None = None) -> None:
        actual, tally = rows[self._target], self._tally
        if isinstance(tally, ClassTally):
            predicted = np.where(answers.answered, answers.predicted, -1)
            probabilities = self._predictor.probabilities(answers.means)
            tally.add(tally.codes(actual), predicted, probabilities, units)
        else:
            predicted = np.where(answers.answered, answers.predicted, np.nan)
            tally.add(actual.cast(pl.Float64).to_numpy(), predicted, units)
        if self._held is not None:
            self._matches += self._held.count(self._predictor.recipe.redact(rows))

    def evaluation(self) -> Evaluation:
        return self._tally.evaluation([*self._seen_rows(), *self._unseen_classes()])

    def _seen_rows(self) -> Iterator[Finding]:
        if self._held is None or not self._held.is_beyond_chance(self._matches):
            return
        rows, matches, _ = map(int, self._matches)
        which = f"Among these are {counted(matches, 'row')} (of {rows:,})"
        yield Finding(
            "seen_rows",
            (),
            f"{'These rows are all ones' if matches == rows else which} that the model holds. Each "
            "is its own nearest neighbor, which flatters the scores. Judge the model on rows that "
            "it has never seen.",
        )

    def _unseen_classes(self) -> Iterator[Finding]:
        if isinstance(self._tally, ClassTally) and self._tally.unseen:
            yield Finding(
                "unseen_class",
                (self._target,),
                f"The model never saw {listing(self._tally.unseen)} as a class, so those rows "
                "count as mistakes. Check the spelling, or train with some of them.",
            )
