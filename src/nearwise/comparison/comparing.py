"""`compare`: from a table and some candidates to a comparison."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nearwise.arrays import Ints
from nearwise.comparison.candidates import (
    Answers,
    OptionsCandidate,
    check_estimator,
    estimator_answers,
    part_of,
    rival_answers,
)
from nearwise.comparison.paired import score_tables
from nearwise.comparison.result import Comparison
from nearwise.errors import NearwiseError, check_choice
from nearwise.formatting import counted, quoted
from nearwise.model.assessment.baselines import PLAIN_KNN
from nearwise.model.options import TrainOptions
from nearwise.model.reproducing import as_call, as_command
from nearwise.model.stages import split_rows
from nearwise.runtime import progress
from nearwise.scoring import SCORES
from nearwise.scoring.scores.custom import ScoreFunction
from nearwise.tables import ReadingRules, TableLike, table_and_rules
from nearwise.tuning import CV, Dataset, Resamples, draw_resamples

_DEFAULT = "the default"
_USUAL_CANDIDATES: dict[str, Any] = {_DEFAULT: {}, PLAIN_KNN: {"auto": False}}
_USUAL_RESAMPLING = CV(5)
_MOST_RESAMPLES = 200
# These decide which rows are scored, and as what, so they must be the same for every candidate.
_SHARED_ONLY = ("id", "group", "time", "where", "test", "task", "positive", "seed", "reading")


def compare(
    data: TableLike,
    target: str,
    candidates: Mapping[str, Any] | None = None,
    score: str | ScoreFunction | None = None,
    *,
    resampling: Any = _USUAL_RESAMPLING,
    **options: Any,
) -> Comparison:
    """Find which of several models predicts best, and whether the gaps are more than luck.

    Every candidate is tuned and fitted afresh inside each of the same resamples. The rows that
    `train` would set aside take no part, so they can still test the winner.

    Parameters
    ----------
    data : table
        A path or URL, a polars, pandas or Arrow table, a dict of columns, or a list of row dicts.
    target : str
        The column to predict, or "log(column)".
    candidates : dict, optional
        By name, a dict of `train`'s options or a scikit-learn estimator. An estimator is given
        the columns as numbers, with blanks filled in. By default, the candidates are the default
        model, plain kNN and the simple rivals.
    score : str or function, optional
        What to compare by, and to tune by unless a candidate has its own. By default "kappa" for
        classes, "cost" where there are costs, and "rmse" for a number.
    resampling : CV, Bootstrap, splitter or list, default CV(folds=5)
        The resamples that the candidates are scored on. More of them narrow the intervals.
    **options
        Options of `train` for all the candidates, such as `recipe`. Those that decide the rows,
        such as `group`, `time`, `test` and `seed`, can be given only here.

    Returns
    -------
    Comparison
        Print it for the verdict. Its `table` has the scores, and its `options` are the winner's.

    Examples
    --------
    >>> import nearwise as nw
    >>> from sklearn.linear_model import LinearRegression
    >>> table = {"x": [i**1.1 for i in range(60)], "y": [(i - 30) ** 2 for i in range(60)]}
    >>> comparison = nw.compare(table, "y", {"line": LinearRegression(), "kNN": {"k": [1, 3]}})
    >>> comparison.table["model"].to_list()
    ['kNN', 'line']
    """
    shared = options if score is None else options | {"score": score}
    given = _checked(_USUAL_CANDIDATES if candidates is None else candidates)
    own = {name: shared | dict(each) for name, each in given.items() if isinstance(each, Mapping)}
    estimators = {name: each for name, each in given.items() if name not in own}
    common, parsed = _parsed(shared), {name: _parsed(each) for name, each in own.items()}

    frame, rules = table_and_rules(data, common.reading, target)
    reference = OptionsCandidate.of(frame, target, common)
    whole, score = reference.data, reference.score
    for name, estimator in estimators.items():
        check_estimator(name, estimator, whole.outcome.task, SCORES[score].needs == "probabilities")
    ours = {name: OptionsCandidate.of(frame, target, each) for name, each in parsed.items()}
    training = _training_rows([reference, *ours.values()], rules)
    resamples = _resamples(resampling, training, common.seed)

    answers: dict[str, list[Answers]] = {name: [] for name in given}  # the first wins a tie
    with progress.task("Comparing the models", len(resamples) * len(given)) as advance:
        for number in range(len(resamples)):
            fitted, held_out = resamples[number]
            # A row that a bootstrap drew twice would be on both sides of a candidate's own folds.
            parts = training.take(np.unique(fitted)), training.take(held_out)
            for name, found in _answers(ours, estimators, candidates is None, *parts, common.seed):
                answers.setdefault(name, []).append(found)
                advance(name in given)
    # The earliest folds in time may be too short for a seasonal rival.
    complete = {name: found for name, found in answers.items() if len(found) == len(resamples)}
    table, by_resample = score_tables(complete, training, resamples, score)
    leader = next((parsed[name] for name in table["model"] if name in parsed), None)
    return Comparison(
        table=table,
        by_resample=by_resample,
        candidates={name: each.changed() for name, each in parsed.items()},
        call=None if leader is None else as_call(data, target, leader),
        command=None if leader is None else as_command(data, target, leader),
        target=whole.outcome.target.column,
        score=score,
        resampling=resamples.description,
        rows=len(training),
        test_rows=len(whole) - len(training),
        findings=[guess.finding("") for guess in whole.guesses],
    )


def _checked(candidates: Any) -> dict[str, Any]:
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise NearwiseError(
            "candidates must be a dict of two or more by name, such as {'k = 5': {'k': 5}, "
            "'default': {}}. Leave it out to compare the default model with simple ones."
        )
    for name, candidate in candidates.items():
        for option in _SHARED_ONLY if isinstance(candidate, Mapping) else ():
            if option in candidate:
                raise NearwiseError(
                    f"The candidate {quoted(name)} sets {option}, but all must be scored on the "
                    f"same rows. Give {option} to compare itself."
                )
    return {str(name): candidate for name, candidate in candidates.items()}


def _parsed(options: dict[str, Any]) -> TrainOptions:
    known = [field.name for field in dataclasses.fields(TrainOptions)]
    for name in options:
        check_choice("An option of train", name, known)
    return TrainOptions(**options)


def _training_rows(candidates: list[OptionsCandidate], rules: ReadingRules) -> Dataset:
    """The first candidate's rows, less any that `train` would test on for any of them.

    The splits nearly always agree. They differ where a recipe changes which rows are copies.
    """
    kept = [split_rows(each.data, each.options, rules).training.rows for each in candidates]
    rows: Ints = functools.reduce(np.intersect1d, kept)
    return part_of(candidates[0].data, rows)


def _resamples(scheme: Any, training: Dataset, seed: int) -> Resamples:
    rng = np.random.default_rng([seed, 11])
    resamples = (
        None if scheme is None else draw_resamples(scheme, training.partition, training.actual, rng)
    )
    if resamples is None or len(resamples) > _MOST_RESAMPLES:
        raise NearwiseError(
            f"A comparison trains every candidate on each resample, and takes from 1 to "
            f"{_MOST_RESAMPLES} of them. Use cross-validation, such as CV(10) (--folds 10)."
        )
    return resamples


def _answers(
    ours: dict[str, OptionsCandidate],
    estimators: dict[str, Any],
    with_rivals: bool,
    fitted: Dataset,
    held_out: Dataset,
    seed: int,
) -> Iterator[tuple[str, Answers]]:
    """Of every candidate, on one resample. Estimators come first, as they may fail."""
    for name, estimator in estimators.items():
        yield name, estimator_answers(name, estimator, fitted, held_out, seed)
    for name, candidate in ours.items():
        try:
            predictor = candidate.fit(fitted.rows)
        except NearwiseError as error:
            raise NearwiseError(
                f"The candidate {quoted(name)} cannot be trained on a resample of "
                f"{counted(len(fitted), 'row')}. {error}"
            ) from error
        yield name, candidate.answers(predictor, held_out.rows)
        if with_rivals and name == _DEFAULT:
            yield from rival_answers(fitted, held_out, predictor, seed)
