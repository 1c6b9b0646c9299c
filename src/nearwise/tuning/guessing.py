"""The scores of always giving the commonest class, or the mean."""

import numpy as np

from nearwise.arrays import Ints
from nearwise.tuning.dataset import Dataset
from nearwise.tuning.predictions import HeldOut, Scores, mean_and_deviation, stack_scores
from nearwise.tuning.resamples import Resamples


def scores_of_guessing(data: Dataset, resamples: Resamples) -> Scores:
    """Each guess is learned from a resample's fitted rows, and scored as a model would be."""
    if not all(map(data.scorer.can_score, resamples.held_out)):
        # A guess moves away from the very rows that it leaves out, which pooling would count.
        every_row = np.arange(len(data))
        return data.scorer(_guess(data, every_row, every_row))
    guesses = (_guess(data, *resamples[number]) for number in range(len(resamples)))
    return mean_and_deviation(stack_scores([data.scorer(guess) for guess in guesses]))[0]


def _guess(data: Dataset, fitted: Ints, held_out: Ints) -> HeldOut:
    outcome, actual = data.outcome, data.actual[fitted]
    if outcome.labels:
        means = np.bincount(actual, minlength=len(outcome.labels)) / len(actual)
    else:
        means = outcome.target.forward(actual.mean(keepdims=True))
    shape = (1, len(held_out))
    return HeldOut(held_out, np.tile(means, (*shape, 1)), np.full(shape, means.argmax()))
