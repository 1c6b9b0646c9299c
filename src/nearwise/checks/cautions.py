"""Findings that need no further resampling: copied rows, imbalance, and a model with no skill."""

from collections.abc import Iterator

import numpy as np

from nearwise.checks.ablation import skill_score
from nearwise.checks.wording import scored
from nearwise.findings import Finding
from nearwise.formatting import counted, percent, quoted
from nearwise.scoring import Evaluation
from nearwise.tuning import Dataset, Tuning
from nearwise.tuning.copies import CROWDED, chance_copies

_FEWEST_COPIES = 5
_LEAST_SHARE_OF_COPIES = 0.02
_BEYOND_CHANCE = 3
_LOPSIDED = 10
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
    if shares[commonest] >= _LOPSIDED * shares[rarest]:
        yield Finding(
            "imbalance",
            (data.outcome.target.column,),
            f"Class {quoted(labels[rarest])} has {percent(shares[rarest])} of the rows and class "
            f"{quoted(labels[commonest])} {percent(shares[commonest])}, so the rare one is easily "
            "outvoted and accuracy flatters. To give each class an equal say, use balance: "
            "--classes balanced",
        )
