"""Predictions against the truth."""

import math

import numpy as np
import polars as pl

from nearwise.findings import Finding
from nearwise.formatting import counted, listing
from nearwise.model.predicting import answer_rows, answered_batches
from nearwise.model.predictor import Predicted, Predictor
from nearwise.scoring import ClassTally, Evaluation, NumberTally
from nearwise.tables import ReadOptions, TableLike, schema_of
from nearwise.tuning import Dataset, check_numbers
from nearwise.tuning.copies import copies_arise_by_chance, row_fingerprints


def evaluate_table(
    predictor: Predictor, table: TableLike, options: ReadOptions | None = None
) -> Evaluation:
    target = predictor.outcome.target
    schema = predictor.schema | schema_of(predictor.rows, [target.column])
    evaluator, overlap = _Evaluator(predictor), _Overlap(predictor)
    for batch, answers in answered_batches(predictor, table, schema, options, "Evaluating"):
        rows = batch.typed
        check_numbers(rows[target.column], target, batch.first_row)
        evaluator.add(rows[target.column], answers)
        overlap.add(predictor.recipe.redact(rows))
    return evaluator.evaluation(overlap.findings())


def evaluate_held_out(predictor: Predictor, held_out: Dataset) -> Evaluation:
    """On other rows of the table that the predictor was fitted from."""
    rows = held_out.frame[held_out.rows, predictor.rows.columns]
    encoded = predictor.recipe.apply(held_out.prepared, held_out.rows)
    evaluator = _Evaluator(predictor)
    answers = answer_rows(predictor, rows, encoded)
    evaluator.add(rows[predictor.outcome.target.column], answers)
    return evaluator.evaluation([])


class _Evaluator:
    def __init__(self, predictor: Predictor) -> None:
        outcome = predictor.outcome
        self._target, self._probabilities = outcome.target.column, predictor.probabilities
        self._tally: ClassTally | NumberTally
        if outcome.labels:
            sizes = predictor.counter.voters.class_sizes
            self._tally = ClassTally(outcome.labels, outcome.positive, sizes)
        else:
            self._tally = NumberTally(predictor.actual.mean())

    def add(self, actual: pl.Series, answers: Predicted) -> None:
        if isinstance(self._tally, ClassTally):
            predicted = np.where(answers.answered, answers.predicted, -1)
            self._tally.add(
                self._tally.codes(actual), predicted, self._probabilities(answers.means)
            )
        else:
            predicted = np.where(answers.answered, answers.predicted, np.nan)
            self._tally.add(actual.cast(pl.Float64).to_numpy(), predicted)

    def evaluation(self, findings: list[Finding]) -> Evaluation:
        if isinstance(self._tally, ClassTally) and self._tally.unseen:
            message = (
                f"The model never saw {listing(self._tally.unseen)} as a class, so those rows "
                "count as mistakes. Check the spelling, or train with some of them."
            )
            findings = [*findings, Finding("unseen_class", (self._target,), message)]
        return self._tally.evaluation(findings)


class _Overlap:
    """Counts the rows that equal one the model holds, in the target and every used column."""

    def __init__(self, predictor: Predictor) -> None:
        self._columns = [*predictor.recipe.schema, predictor.outcome.target.column]
        self._held = predictor.recipe.redact(predictor.rows[self._columns])
        self._fingerprints = row_fingerprints(self._held)
        self._sorted = np.sort(self._fingerprints.to_numpy())
        self._rows = self._matches = self._checksum = 0

    def add(self, rows: pl.DataFrame) -> None:
        new = np.sort(row_fingerprints(rows[self._columns]).to_numpy())
        places = np.searchsorted(self._sorted, new) % len(self._sorted)
        self._rows += len(new)
        self._matches += int((self._sorted[places] == new).sum())
        self._checksum += int(new.sum())

    def findings(self) -> list[Finding]:
        if not self._beyond_chance():
            return []
        if self._matches == self._rows:
            which = "These rows are all ones"
        else:
            which = f"Among these are {counted(self._matches, 'row')} (of {self._rows:,})"
        message = (
            f"{which} that the model holds. Each is its own nearest neighbor, which flatters the "
            "scores. Judge the model on rows that it has never seen."
        )
        return [Finding("seen_rows", (), message)]

    def _beyond_chance(self) -> bool:
        if not self._matches:
            return False
        same_table = self._checksum % 2**64 == int(self._sorted.sum())
        if same_table or not copies_arise_by_chance(self._held, self._fingerprints):
            return True
        # A new row matches by chance about as often as a held row has a twin.
        rate = int(self._fingerprints.is_duplicated().sum()) / len(self._held)
        error = math.sqrt(rate * (1 - rate) * (1 / self._rows + 1 / len(self._held)))
        return self._matches / self._rows > rate + 4 * error
