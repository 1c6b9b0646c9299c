"""Findings about the rows that a model is given, and about its tuning."""

from collections.abc import Iterator

import numpy as np

from nearwise.findings import Finding
from nearwise.formatting import counted, listing, quoted
from nearwise.scoring import ClassEvaluation, Evaluation
from nearwise.tuning import Dataset, ParameterGrid, Resamples, Tuning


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
