"""All that the test rows say of a predictor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nearwise.findings import Finding
from nearwise.model.assessment.baselines import (
    PLAIN_KNN,
    about_rivals,
    compare_with_rivals,
    with_custom_score,
)
from nearwise.model.assessment.coverage import about_coverage, covered
from nearwise.model.assessment.flattery import NearestRows, about_guesses, about_near_copies
from nearwise.model.assessment.rivals import Rival, simple_rivals
from nearwise.model.assessment.rows import TestSet
from nearwise.model.evaluating import evaluate_predictions
from nearwise.model.options import TrainOptions
from nearwise.model.predictor import Predictor
from nearwise.model.scored_rows import kept_time, scored_rows
from nearwise.model.stages import Selection, TrainTestSplit, fit_one_space
from nearwise.scoring import Evaluation

PlainRival = tuple[Rival, NearestRows | None]


@dataclass(frozen=True, eq=False)
class Assessment:
    holdout: Evaluation | None = None
    baselines: pl.DataFrame | None = None
    coverage: float | None = None
    findings: list[Finding] = field(default_factory=list)


def evaluate(predictor: Predictor, test: TestSet) -> Evaluation:
    return evaluate_predictions(predictor, test.frame, test.predicted_by(predictor), test.units)


def plain_rival(
    split: TrainTestSplit, selection: Selection, options: TrainOptions
) -> PlainRival | None:
    """None where nothing is tested, or where the model is plain kNN itself."""
    if split.test is None or selection.setting.metric.learn is None:
        return None
    plain = fit_one_space(split.training, selection.plain, options.seed)
    rival = Rival(PLAIN_KNN, np.nan_to_num(split.test.predicted_by(plain).means))
    return rival, NearestRows.of(split.test, plain) if _seeks_twins(split, options) else None


def _seeks_twins(split: TrainTestSplit, options: TrainOptions) -> bool:
    return options.audit and split.is_held_out and split.training.split_group is None


def assess(
    predictor: Predictor,
    plain: PlainRival | None,
    split: TrainTestSplit,
    selection: Selection,
    options: TrainOptions,
    score: str,
    test_at_random: Callable[[], Evaluation],
) -> Assessment:
    """`predictor` has the training rows alone."""
    training, test = split.training, split.test
    if test is None:
        return Assessment(findings=list(about_guesses(split.whole, None, test_at_random)))
    if not split.is_held_out:  # for the warnings about what is new in the table
        predictor.coordinates(test.frame)
    predicted = test.predicted_by(predictor)
    holdout = evaluate_predictions(
        predictor, test.frame, predicted, test.units, may_be_seen=not split.is_held_out
    )
    rivals = [*simple_rivals(training, test, options.seed), *([plain[0]] if plain else [])]
    baselines = compare_with_rivals(
        predictor, predicted, rivals, test, score, training.extra_scores
    )
    if (custom := training.custom_score) is not None:
        holdout = with_custom_score(holdout, custom, predictor, predicted, test, baselines)
    numbers = replace(training, rows=test.rows).source_rows if split.is_held_out else test.rows
    rows = scored_rows(predictor, test.frame, numbers, predicted, kept_time(training))
    holdout = replace(holdout, predictions=rows)

    findings = list(holdout.findings)
    findings += about_guesses(split.whole, holdout if split.is_held_out else None, test_at_random)
    findings += about_rivals(baselines, score, options.is_auto)
    if (holds := covered(predictor, predicted, test)) is not None:
        findings += about_coverage(predictor, holds, test)
    if _seeks_twins(split, options):
        nearest = (plain and plain[1]) or NearestRows.of(test, predictor)
        findings += about_near_copies(
            training, nearest, holdout, lambda rows, test: evaluate(selection.fit(rows), test)
        )
    coverage = None if holds is None else float(np.nanmean(holds))
    return Assessment(holdout, baselines, coverage, findings)
