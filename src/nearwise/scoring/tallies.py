"""Running totals that take rows batch by batch, in flat memory, and end in an evaluation.

`add` takes `units` where rows are not independent: a code from 0 up for each row, which the rows of
one group, set of copies or block of time share, in whichever batch they come.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.scoring.bulk import probability_of_actual
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.scoring.confusion_matrix import Confusion
from nearwise.scoring.curves import Curves
from nearwise.scoring.evaluation import Evaluation
from nearwise.scoring.jackknife import SCATTER
from nearwise.scoring.labels import (
    MOST_CLASSES,
    MOST_MODEL_CLASSES,
    check_class_count,
    sorted_labels,
)
from nearwise.scoring.matrices import cells_of, matrix_of
from nearwise.scoring.moments import Moments
from nearwise.scoring.number_evaluation import NumberEvaluation
from nearwise.scoring.ranking import Ranking
from nearwise.scoring.registry import or_none, scores_for
from nearwise.scoring.replicates import ClassReplicates, NumberReplicates
from nearwise.scoring.score import Task
from nearwise.scoring.scores.cost import COST, best_blanket_rule, cost, cost_score
from nearwise.scoring.shares import MOST_DENSE_CLASSES, SparseShares
from nearwise.scoring.significance import agreement_p_value

CELLS_IN_ALL = 2**18
LEAST_CELLS_PER_CLASS = 2**11
SAMPLE_ROWS = 2000
_NO_VALUE = "its formula has no value on these rows."

Totals = dict[str, Any]  # for each score that is a mean over rows, the sum of its terms


class ClassTally:
    """Counts predicted classes. `guess` is the training rows' share of each of `labels`.

    With `costs`, one for each label, the scores include the cost.
    """

    def __init__(
        self,
        labels: Sequence[Any],
        positive: int | None,
        guess: Sequence[float] | Floats,
        costs: Floats | None = None,
    ) -> None:
        self._is_sparse = len(labels) > MOST_DENSE_CLASSES
        self._most_classes = MOST_MODEL_CLASSES if self._is_sparse else MOST_CLASSES
        check_class_count(len(labels), self._most_classes)
        self._codes = {label: code for code, label in enumerate(labels)}
        self._known, self._positive = len(labels), positive
        self._guess = np.asarray(guess, np.float64) / np.sum(guess)
        self._cells = np.empty((3, 0), np.int64)  # predicted, actual and count
        self._only_positive = positive is not None and len(labels) == 2
        self._rankings = {code: Ranking.flat() for code in self._ranked(len(labels))}
        self._totals: Totals = defaultdict(float)
        # A histogram for each bucket and each of thousands of classes would outweigh the model.
        self._replicates = ClassReplicates(
            [] if self._is_sparse else list(self._rankings), positive
        )
        self._costs, self._left_out = costs, 0

    def _ranked(self, classes: int) -> list[int]:
        return [c for c in range(classes) if c == self._positive or not self._only_positive]

    def codes(self, actual: pl.Series) -> Ints:
        """Codes for `add`, with -1 for a missing label.

        A label that the model never saw gets a new code, and its rows count as misses.
        """
        actual = actual.fill_nan(None) if actual.dtype.is_float() else actual
        labels = sorted_labels(actual)
        unseen = [label for label in labels if label not in self._codes]
        check_class_count(len(self._codes) + len(unseen), self._most_classes)
        self._codes |= {label: code for code, label in enumerate(unseen, len(self._codes))}
        by_rank = np.array([-1, *(self._codes[label] for label in labels)])
        codes: Ints = by_rank[actual.rank("dense").fill_null(0).to_numpy()]
        return codes

    @property
    def unseen(self) -> list[Any]:
        """The actual labels met so far that the model never saw, in order."""
        return sorted(list(self._codes)[self._known :])

    def add(
        self, actual: Ints, predicted: Ints, probabilities: Floats, units: Ints | None = None
    ) -> None:
        """Count a batch: (rows,), (rows,) and (rows, classes). A code of -1 leaves its row out."""
        kept = (actual >= 0) & (predicted >= 0)
        if not kept.all():
            self._left_out += int((~kept).sum())
            actual, predicted, probabilities = actual[kept], predicted[kept], probabilities[kept]
            units = None if units is None else units[kept]
        if len(actual) == 0:
            return
        cells = np.hstack([self._cells, [predicted, actual, np.ones_like(actual)]])
        self._cells = np.array(cells_of(matrix_of(cells[0], cells[1], cells[2], len(self._codes))))
        known = actual < self._known
        of_actual = probability_of_actual(actual * known, probabilities) * known
        terms = _terms("classification", of_actual[None], probabilities[None])
        for name in terms:
            self._totals[name] += terms[name].sum()
        self._replicates.add(actual, predicted, probabilities, terms, units)
        limit = max(CELLS_IN_ALL // len(self._rankings), LEAST_CELLS_PER_CLASS)
        for code, column, own in self._columns(actual, probabilities):
            self._rankings[code] = self._rankings[code].with_rows(column, own == code, limit)

    def _columns(self, actual: Ints, probabilities: Floats) -> Iterator[tuple[int, Floats, Ints]]:
        """Each ranked class's probabilities, with those rows' classes. If sparse, its votes."""
        if not isinstance(probabilities, SparseShares):
            for code in self._rankings:
                yield code, np.ascontiguousarray(probabilities[:, code], np.float64), actual
            return
        rows, classes, values = probabilities.entries()
        order = np.argsort(classes, kind="stable")
        codes, starts = np.unique(classes[order], return_index=True)
        for code, own in zip(codes.tolist(), np.split(order, starts[1:]), strict=False):
            yield code, values[own], actual[rows[own]]

    def evaluation(self, findings: Iterable[Finding] = ()) -> ClassEvaluation:
        check_rows(int(self._cells[2].sum()))
        labels = [*list(self._codes)[: self._known], *self.unseen]
        places, (predicted, actual, counts) = (
            np.argsort([self._codes[label] for label in labels]),
            self._cells,
        )
        matrix = matrix_of(places[predicted], places[actual], counts, len(labels))
        confusion = Confusion(labels, matrix, self._positive)
        shares = np.pad(self._guess, (0, len(labels) - self._known))
        sizes, n = confusion.matrix.sum(axis=0), confusion.n
        # To an unseen class the model, like guessing, gives every row the probability 0.
        flat = {
            c: Ranking.flat(shares[c], sizes[c], n - sizes[c]) for c in self._ranked(len(sizes))
        }
        rankings = flat | {
            code: ranking.completed(sizes[code], n - sizes[code])
            for code, ranking in self._rankings.items()
        }
        scores = _class_scores(confusion, rankings, self._totals)
        every = np.arange(len(sizes))
        guessed = matrix_of(np.full_like(every, shares.argmax()), every, sizes, len(sizes))
        guesses = self._guess[None, None]  # the same for a row of any class
        terms = _terms("classification", shares[None], guesses)
        totals = {name: (terms[name] * sizes).sum() for name in terms}
        baseline = _class_scores(Confusion(labels, guessed, self._positive), flat, totals)
        undefined = {
            name: _why_no_class_score(confusion) for name in scores if scores[name] is None
        }
        extra, blanket = [], None
        if self._costs is not None:
            extra = [cost_score(self._costs)]
            scores[COST.name] = float(cost(self._costs, confusion.class_counts)[0])
            blanket, baseline[COST.name] = best_blanket_rule(self._costs, sizes)
        return ClassEvaluation(
            *(n, self._left_out, scores, baseline, undefined, list(findings)),
            intervals=self._replicates.intervals(scores, extra),
            guessing_p_value=or_none(self._p_value(confusion)),
            confusion=confusion,
            curves=Curves.of(rankings),
            guess_code=int(shares.argmax()),
            blanket_code=blanket,
        )

    def _p_value(self, confusion: Confusion) -> float:
        """Units have to pass both tests, since the one on rows is the safer for a rare class."""
        by_rows = agreement_p_value(confusion.matrix)
        if not self._replicates.buckets.has_units:
            return by_rows
        return float(np.maximum(by_rows, self._replicates.agreement_p_value()))


@np.errstate(all="ignore")
def _terms(task: Task, *rows: Floats) -> dict[str, Floats]:
    return {score.name: score.per_row(*rows) for score in scores_for(task) if score.per_row}


@np.errstate(all="ignore")
def _class_scores(
    confusion: Confusion, rankings: Mapping[int, Ranking], totals: Totals
) -> dict[str, float | None]:
    ranked = [rankings[code].counts() for code in confusion.class_counts.scored.tolist()]
    values = {}
    for score in scores_for("classification"):
        if score.function is None:
            values[score.name] = or_none(totals[score.name] / confusion.n)
        elif score.needs == "labels":
            values[score.name] = confusion.scores[score.name]
        else:
            values[score.name] = or_none(float(np.mean([score.function(each) for each in ranked])))
    return values


def _why_no_class_score(confusion: Confusion) -> str:
    present = confusion.class_counts.present
    if len(present) == 1:
        return f"every row is of the class {quoted(confusion.labels[present[0]])}."
    if confusion.positive_code not in (None, *present):
        return f"no row is of the positive class, {quoted(confusion.positive)}."
    return _NO_VALUE


class NumberTally:
    """Sums up predicted numbers. `guess` is the training rows' mean."""

    def __init__(self, guess: float) -> None:
        self._guess = float(guess)
        self._moments: Moments | None = None
        self._replicates = NumberReplicates(self._guess)
        self._totals: Totals = defaultdict(float)
        self._rows, self._left_out = 0, 0
        self._sample, self._hashes = np.empty((0, 2)), np.empty(0, np.uint64)

    def add(self, actual: Floats, predicted: Floats, units: Ints | None = None) -> None:
        """Count a batch. A NaN in either array leaves its row out."""
        kept = ~(np.isnan(actual) | np.isnan(predicted))
        self._left_out += int((~kept).sum())
        actual, predicted = actual[kept], predicted[kept]
        if len(actual) == 0:
            return
        guessed = np.full(len(actual), self._guess)
        with np.errstate(over="ignore", invalid="ignore"):
            both = np.stack([predicted, guessed])
            terms = _terms("regression", actual, both)
            for name in terms:
                self._totals[name] += terms[name].sum(axis=1)
            self._replicates.add(actual, predicted, terms, None if units is None else units[kept])
            moments = Moments.of(actual, both)
            self._moments = moments if self._moments is None else self._moments + moments
        self._add_to_sample(np.column_stack([actual, predicted]))

    def _add_to_sample(self, pairs: Floats) -> None:
        """Keep the rows whose numbers hash lowest, so that the batches make no difference."""
        numbers = np.arange(self._rows, self._rows + len(pairs), dtype=np.uint64)
        self._rows += len(pairs)
        hashes = np.concatenate([self._hashes, numbers * SCATTER])
        last = min(SAMPLE_ROWS, len(hashes)) - 1
        kept = hashes <= np.partition(hashes, last)[last]
        self._sample, self._hashes = np.concatenate([self._sample, pairs])[kept], hashes[kept]

    def evaluation(self, findings: Iterable[Finding] = ()) -> NumberEvaluation:
        check_rows(self._rows)
        moments = self._moments
        assert moments is not None
        with np.errstate(all="ignore"):
            both = {
                s.name: s.function(moments) if s.function else self._totals[s.name] / self._rows
                for s in scores_for("regression")
            }
        scores, baseline = ({name: or_none(both[name][i]) for name in both} for i in (0, 1))
        undefined = {name: _why_no_number_score(moments) for name in scores if scores[name] is None}
        return NumberEvaluation(
            *(self._rows, self._left_out, scores, baseline, undefined, list(findings)),
            intervals=self._replicates.intervals(scores),
            guessing_p_value=or_none(self._replicates.gain_p_value()),
            guess=self._guess,
            sample=pl.DataFrame(self._sample, ["actual", "predicted"], orient="row"),
        )


def _why_no_number_score(moments: Moments) -> str:
    if not np.isfinite([moments.actual.squares, moments.squared_error[0]]).all():
        return "the values are too large to square."
    if moments.actual.squares == 0:
        return "the actual values are all the same."
    return _NO_VALUE if moments.predicted.varies[0] else "the predictions are all the same."


def check_rows(n: int) -> None:
    if n == 0:
        raise NearwiseError(
            "There is nothing to score: no row has both an actual value and a prediction. "
            "Give rows whose target is filled in."
        )


def evaluation_from_state(state: State) -> Evaluation:
    """The evaluation that gave `state`. Nonsense raises ValueError, KeyError or TypeError."""
    kinds: dict[Task, type[ClassEvaluation | NumberEvaluation]]
    kinds = {"classification": ClassEvaluation, "regression": NumberEvaluation}
    return kinds[state["task"]].from_state(state)
