"""Findings about the rows, the classes and the scores. None needs any further resampling."""

from collections.abc import Iterator

import numpy as np

from nearwise.checks.ablation import skill_score
from nearwise.checks.wording import scored
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, percent, quoted
from nearwise.scoring import ClassEvaluation, Evaluation
from nearwise.tuning import Dataset, ParameterGrid, Resamples, Tuning
from nearwise.tuning.copies import CROWDED, chance_copies

_FEWEST_COPIES = 5
_LEAST_SHARE_OF_COPIES = 0.02
_BEYOND_CHANCE = 3
_IMBALANCE_RATIO = 10
_STANDARD_ERRORS = 2


def check_rows_and_scores(
    data: Dataset, holdout: Evaluation | None = None, tuning: Tuning | None = None
) -> list[Finding]:
    """`data` is all the rows. The test scores judge the model, or else the resampled ones."""
    return [*_no_skill(data, holdout, tuning), *_copied_rows(data), *_imbalance(data)]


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
            f"{where}, which could be luck. Add rows, or columns that bear on {quoted(target)}.",
        )


def _copied_rows(data: Dataset) -> Iterator[Finding]:
    if data.partition.blocks is None:
        return
    rows = data.compared()
    fingerprints = rows.hash_rows()
    copies = len(rows) - fingerprints.n_unique()
    if copies < max(_FEWEST_COPIES, _LEAST_SHARE_OF_COPIES * len(rows)):
        return
    by_chance = chance_copies(rows, fingerprints)
    if by_chance < CROWDED and copies > _BEYOND_CHANCE * by_chance * len(rows) / 2:
        yield Finding(
            "copied_rows",
            (),
            f"{copies:,} of the {len(data):,} rows are copies of other rows. Copies stay on one "
            "side of every built-in split, so they do not flatter the scores, but each one votes. "
            "Remove them if they are there by mistake.",
        )


def _imbalance(data: Dataset) -> Iterator[Finding]:
    labels, balance = data.outcome.labels, data.balance
    if not labels or balance.classes is not None or balance.threshold is not None:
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
