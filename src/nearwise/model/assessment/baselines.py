"""The rivals' scores beside the model's, on the same test rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.findings import Finding
from nearwise.model.assessment.rivals import GUESSING, Rival
from nearwise.model.assessment.rows import TestSet
from nearwise.model.predictor import Predicted, Predictor
from nearwise.scoring import (
    SCORES,
    Evaluation,
    Score,
    class_difference,
    number_difference,
    score_classes,
    score_numbers,
)
from nearwise.scoring.jackknife import buckets_of, score_interval
from nearwise.scoring.registry import or_none
from nearwise.scoring.scores.cost import best_blanket_rule
from nearwise.scoring.shares import SparseShares
from nearwise.voting import apply_threshold, reweighted

PLAIN_KNN = "plain kNN"


def compare_with_rivals(
    predictor: Predictor,
    ours: Predicted,
    rivals: Iterable[Rival],
    test: TestSet,
    score: str,
    extra: Sequence[Score],
) -> pl.DataFrame:
    """A row for each rival: its scores, and the model's `difference` from it, in `score`."""
    outcome, rows, scored = predictor.outcome, [], _scored(predictor, ours, test)
    actual, units = test.actual[scored], None if test.units is None else test.units[scored]
    for name, means in rivals:
        theirs = rival_decisions(predictor, name, means[scored])
        if outcome.labels:
            own = ours.predicted[scored], predictor.probabilities(ours.means[scored])
            scores = score_classes(
                actual, theirs[None], means[None, scored], outcome.positive, extra=extra
            )
            if name == GUESSING and (costs := predictor.costs) is not None:
                blanket, cost = best_blanket_rule(costs, np.bincount(actual, minlength=len(costs)))
                scores["cost"][0] = cost
                theirs = np.full_like(theirs, blanket) if score == "cost" else theirs
            gap = class_difference(
                score, actual, own, (theirs, means[scored]), outcome.positive, units, extra
            )
        else:
            scores = score_numbers(actual, theirs[None], extra=extra)
            gap = number_difference(score, actual, ours.predicted[scored], theirs, units, extra)
        figures = {name: float(values[0]) for name, values in scores.items()}
        rows.append(
            {
                "model": name,
                **figures,
                "difference": gap.difference,
                "lower": gap.lower,
                "upper": gap.upper,
            }
        )
    types = dict.fromkeys(rows[0], pl.Float64) | {"model": pl.String}
    return pl.DataFrame(rows, types).fill_nan(None)


def _scored(predictor: Predictor, ours: Predicted, test: TestSet) -> Ints:
    is_known = test.actual >= 0 if predictor.outcome.labels else ~np.isnan(test.actual)
    return np.flatnonzero(is_known & ours.answered)


def with_custom_score(
    holdout: Evaluation,
    score: Score,
    predictor: Predictor,
    ours: Predicted,
    test: TestSet,
    baselines: pl.DataFrame,
) -> Evaluation:
    """A function of the user's needs all the rows at once, so the tallies cannot work it out."""
    scored, name = _scored(predictor, ours, test), score.name
    probabilities = predictor.probabilities(ours.means) if predictor.outcome.labels else None

    def value(rows: Ints) -> float:
        assert score.of_rows is not None
        own = None if probabilities is None else np.asarray(probabilities[rows])
        return score.of_rows(test.actual[rows], ours.predicted[rows], own) if len(rows) else np.nan

    buckets = buckets_of(np.arange(len(scored)) if test.units is None else test.units[scored])
    replicates = np.array([value(scored[buckets != bucket]) for bucket in np.unique(buckets)])
    own = or_none(value(scored))
    return replace(
        holdout,
        scores=holdout.scores | {name: own},
        baseline=holdout.baseline | {name: baselines.filter(model=GUESSING)[name].item()},
        intervals=holdout.intervals | {name: score_interval(score, own, replicates)},
    )


def rival_decisions(predictor: Predictor, rival: str, means: Any) -> Any:
    """A rival has the model's threshold and class weights, which would otherwise flatter ours."""
    outcome, threshold = predictor.outcome, predictor.setting.threshold
    if not outcome.labels:
        return outcome.in_own_units(means)
    if rival == GUESSING:
        return means.argmax(axis=1)
    weights = predictor.counter.voters.class_weights
    if isinstance(means, SparseShares):
        values = means.values if weights is None else means.values * weights[means.classes]
        return replace(means, values=values).argmax()
    weighted = reweighted(means, weights)
    if threshold is None or outcome.positive is None:
        return weighted.argmax(axis=1)
    return apply_threshold(weighted, outcome.positive, threshold)


def best_rival(baselines: pl.DataFrame, score: str) -> dict[str, Any] | None:
    """The row of the one that scored best, guessing aside."""
    others = baselines.filter(pl.col("model") != GUESSING, pl.col(score).is_not_null())
    ranked = others.sort(score, descending=SCORES[score].higher_is_better, maintain_order=True)
    return ranked.row(0, named=True) if len(ranked) else None


def standing(rival: dict[str, Any], score: str) -> int:
    """1 if the model is clearly better, -1 if the rival is, and 0 if the test cannot tell."""
    if rival["lower"] is None or rival["lower"] <= 0 <= rival["upper"]:
        return 0
    return 1 if (rival["lower"] > 0) == SCORES[score].higher_is_better else -1


def about_rivals(baselines: pl.DataFrame, score: str, is_auto: bool) -> Iterator[Finding]:
    rival = best_rival(baselines, score)
    if rival is not None and standing(rival, score) < 0:
        advice = "Use that instead" + ("." if is_auto else ", or try auto=True (--auto).")
        yield Finding(
            "rival_as_good",
            (),
            f"A simpler rival, {rival['model']}, clearly beats the model. {advice}",
        )
