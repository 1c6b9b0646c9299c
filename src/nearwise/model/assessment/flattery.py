"""Scores that a test can show and new rows will not: by a careless split, or by near copies."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.checks.ablation import skill_score
from nearwise.checks.wording import scored
from nearwise.findings import Finding
from nearwise.formatting import counted, percent
from nearwise.model.assessment.rows import TestSet
from nearwise.model.predictor import Predictor
from nearwise.scoring import Evaluation
from nearwise.tuning import Dataset
from nearwise.tuning.near_copies import TWIN_NEIGHBORS, count_near_twins
from nearwise.tuning.split_guesses import REPEATED_GROUPS

_MOST_TEST_ROWS = 1000
_MOST_LEFT_OUT = 0.3  # of the training rows, so that the score does not fall for want of them
_FEWEST_ROWS = 10
_LEAST_FALL = 0.1


def about_guesses(
    data: Dataset, holdout: Evaluation | None, test_at_random: Callable[[], Evaluation]
) -> Iterator[Finding]:
    """What the split respected without being told, with the score that it would otherwise show."""
    score, more = skill_score(data.outcome), ""
    if holdout is not None and any(guess.followed for guess in data.guesses):
        careless, careful = test_at_random().scores[score], holdout.scores[score]
        if careless is not None and careful is not None:
            are_groups = any(guess.code == REPEATED_GROUPS for guess in data.guesses)
            meaning = ", which tests on values already seen," if are_groups else ""
            more = (
                f"A random split{meaning} would show {scored(score, careless)}, where this test "
                f"shows {scored(score, careful)}."
            )
    for guess in data.guesses:
        yield guess.finding(more if guess.followed else "")
        more = "" if guess.followed else more


class NearestRows(NamedTuple):
    """Some of the test rows, and the training rows that are nearest to each."""

    sample: TestSet
    distances: Floats
    rows: Ints

    @classmethod
    def of(cls, test: TestSet, plain: Predictor) -> "NearestRows":
        """`plain` is plain kNN on the training rows, in whose coordinates twins are looked for."""
        sample = test.take(np.random.default_rng(0).permutation(len(test))[:_MOST_TEST_ROWS])
        index = plain.blend.indexes[0]
        found = index.query(sample.coordinates(plain.recipe), min(TWIN_NEIGHBORS, len(index)))
        return cls(sample, *found)


def about_near_copies(
    training: Dataset,
    nearest: NearestRows,
    holdout: Evaluation,
    retest: Callable[[Dataset, TestSet], Evaluation],
) -> Iterator[Finding]:
    """Test again on some rows, with their near twins taken out of the training rows."""
    sample, distances, rows = nearest
    theirs, own = training.actual[rows], sample.actual[:, None]
    agrees = (
        (theirs == own) * 1.0 if training.outcome.labels else -np.nan_to_num(np.abs(theirs - own))
    )
    is_twin = np.arange(rows.shape[1]) < count_near_twins(distances, agrees)[:, None]
    if not is_twin.any():
        return
    left_out = _first_twins(rows, is_twin, int(_MOST_LEFT_OUT * len(training)))
    alone = np.flatnonzero(~(is_twin & ~np.isin(rows, left_out)).any(axis=1))
    if len(alone) < _FEWEST_ROWS:
        return
    score = skill_score(training.outcome)
    others = training.take(np.delete(np.arange(len(training)), left_out))
    again, before = retest(others, sample.take(alone)), holdout.scores[score]
    after, interval = again.scores[score], again.intervals[score]
    if before is None or after is None or interval is None:
        return
    if after < before - _LEAST_FALL and interval[1] < before:
        yield Finding(
            "near_copies",
            (),
            f"{percent(is_twin.any(axis=1).mean(), 0)} of the test rows have a near twin among the "
            f"training rows. On {counted(len(alone), 'test row')} with no twin left to learn from, "
            f"the model scores {scored(score, after)}, and that is what to expect of rows that are "
            "really new. If a column tells which rows belong together, give it as group (--group).",
        )


def _first_twins(rows: Ints, is_twin: np.ndarray, most: int) -> Ints:
    """The twins of as many test rows, in turn, as `most` training rows allow."""
    twins: Ints = rows[is_twin]
    firsts: Ints = np.sort(np.unique(twins, return_index=True)[1])
    return twins.take(firsts[:most])
