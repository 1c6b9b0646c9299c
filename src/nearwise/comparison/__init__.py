"""Which model to use: several candidates, scored over the same resamples of the training rows.

A candidate is trained from the start inside each resample, its tuning included, so none is
flattered by having more settings to choose from. The test rows take no part.

    comparing     `compare`: from a table and candidates to a comparison
    candidates    the kinds of candidate, each of which predicts a resample's held-out rows
    paired        the scores, and each one's difference from the best with its interval
    result        `Comparison`, and its sentences
"""

from nearwise.comparison.comparing import compare
from nearwise.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
