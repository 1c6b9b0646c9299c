"""Findings about the rows, the classes and the scores. None needs any further resampling."""

from collections.abc import Iterator

import numpy as np

from nearwise.arrays import Ints
from nearwise.checks.ablation import skill_score
from nearwise.checks.outliers import outlier_findings
from nearwise.checks.wording import scored
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, percent, quoted
from nearwise.scoring import ClassEvaluation, Evaluation
from nearwise.tuning import Dataset, ParameterGrid, Resamples, Tuning

_IMBALANCE_RATIO = 10  # of the commonest class to the rarest
_STANDARD_ERRORS = 2
_OUTVOTED = 0.5  # a class is predicted for less than this share of its due


def check_rows_and_scores(
    data: Dataset, holdout: Evaluation | None = None, tuning: Tuning | None = None
) -> list[Finding]:
    """`data` is all the rows. The test scores judge the model, or else the resampled ones."""
    return [
        *outlier_findings(data),
        *_no_skill(data, holdout, tuning),
        *_imbalance(data, tuning),
    ]


def _no_skill(
    data: Dataset, holdout: Evaluation | None, tuning: Tuning | None
) -> Iterator[Finding]:
    score, target = skill_score(data.outcome), data.outcome.target.column
    if holdout is not None and holdout.guessing_p_value is not None:
        skill, clear = holdout.scores[score], holdout.beats_guessing
        where = f"on {counted(holdout.n, 'test row')}"
    elif tuning is not None:
        skill, error = tuning.means[score][tuning.chosen], tuning.errors[score][tuning.chosen]
        clear, where = skill > _STANDARD_ERRORS * np.nan_to_num(error), "in resampling"
    else:
        return
    if not clear and skill is not None and np.isfinite(skill):
        yield Finding(
            "no_skill",
            (target,),
            f"The model is not clearly better than guessing: it scores {scored(score, skill)} "
            f"{where}, which could be luck. {_no_skill_advice(data, tuning)}",
        )


def _no_skill_advice(data: Dataset, tuning: Tuning | None) -> str:
    """A model can rank the rows well and still give nearly all of them the commoner class."""
    if tuning is not None and len(data.outcome.labels) == 2 and not _is_rebalanced(data, tuning):
        auc, error = (each["roc_auc"][tuning.chosen] for each in (tuning.means, tuning.errors))
        predicted = np.bincount(tuning.out_of_fold().winners[0], minlength=2)
        rarer = (counts := np.bincount(data.actual, minlength=2)).argmin()
        is_outvoted = predicted[rarer] / predicted.sum() < _OUTVOTED * counts[rarer] / len(data)
        if is_outvoted and auc - _STANDARD_ERRORS * np.fmax(error, _auc_error(counts)) > 0.5:
            return (
                f"It does rank the rows, with {scored('roc_auc', auc)} in resampling, but it "
                f"seldom predicts {quoted(data.outcome.labels[rarer])}. Tune the threshold: "
                "--threshold tune"
            )
    return f"Add rows, or columns that bear on {quoted(data.outcome.target.column)}."


def _auc_error(counts: Ints) -> float:
    """The standard error of the AUC under guessing, from the Mann-Whitney test."""
    return float(np.sqrt((counts.sum() + 1) / (12 * counts.prod())))


def _is_rebalanced(data: Dataset, tuning: Tuning | None) -> bool:
    """Whether class weights, costs or a threshold, given or tuned, already move the decision."""
    tuned = tuning is not None and tuning.setting.threshold is not None
    given = (data.balance.classes, data.balance.costs, data.balance.threshold)
    return tuned or any(each is not None for each in given)


def _imbalance(data: Dataset, tuning: Tuning | None) -> Iterator[Finding]:
    if not (labels := data.outcome.labels) or _is_rebalanced(data, tuning):
        return
    shares = np.bincount(data.actual, minlength=len(labels)) / len(data)
    rarest, commonest = int(shares.argmin()), int(shares.argmax())
    if shares[commonest] >= _IMBALANCE_RATIO * shares[rarest]:
        yield Finding(
            "imbalance",
            (data.outcome.target.column,),
            f"Class {quoted(labels[rarest])} has {percent(shares[rarest])} of the rows and class "
            f"{quoted(labels[commonest])} {percent(shares[commonest])}, so the rare one is easily "
            "outvoted and accuracy flatters. To give each class an equal say, use balance: "
            "--classes balanced",
        )


def about_rows(data: Dataset) -> Iterator[Finding]:
    target, weights = data.outcome.target.column, data.balance.rows
    if unlabelled := data.frame[target].null_count():
        message = f"Left out {counted(unlabelled, 'row')} with no value for {quoted(target)}."
        yield Finding("missing_target", (target,), message)
    if weights and (weightless := len(data.frame) - unlabelled - len(data)):
        message = f"Left out {counted(weightless, 'row')} whose {quoted(weights)} is 0."
        yield Finding("zero_weight", (weights,), message)


def about_classes(
    training: Dataset, holdout: Evaluation | None, resamples: Resamples | None
) -> Iterator[Finding]:
    """Classes too rare to be in every fold, or in the test rows."""
    labels, target = training.outcome.labels, training.outcome.target.column
    if not labels:
        return
    counts = np.bincount(training.actual, minlength=len(labels))
    rare = counts < 2
    for held_out in resamples.held_out if resamples else ():
        if len(held_out) >= len(labels):  # a smaller fold cannot hold them all, however common
            rare |= np.bincount(training.actual[held_out], minlength=len(labels)) == 0
    untested = np.zeros_like(rare)
    if isinstance(holdout, ClassEvaluation):
        untested = holdout.confusion.matrix.sum(axis=0)[: len(labels)] == 0
    if (affected := np.flatnonzero(rare | untested)).size:
        places = ["some folds"] * int(rare.any()) + ["the test rows"] * int(untested.any())
        one = len(affected) == 1
        yield Finding(
            "rare_class",
            (target,),
            f"{'Class' if one else 'Classes'} {listing(labels[code] for code in affected)} "
            f"({'' if one else 'as few as '}{counted(counts[affected].min(), 'training row')}) "
            f"{'is' if one else 'are'} absent from {' or '.join(places)}, so the scores say little "
            f"about {'it' if one else 'them'}. Add rows, or merge rare classes.",
        )


def about_tuning(tuning: Tuning, grid: ParameterGrid, fitted_rows: int) -> Iterator[Finding]:
    k = tuning.setting.k
    if len(grid.ks) > 2 and k == grid.ks[-1] < fitted_rows // 2 and tuning.still_improving:
        yield Finding(
            "k_at_edge",
            (),
            f"The largest k tried, {k}, won, so a larger one may do better. "
            "Leave out k (--k) and the range widens itself.",
        )
