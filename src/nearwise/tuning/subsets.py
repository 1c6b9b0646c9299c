"""Resamples of some of the rows that they were drawn for."""

from dataclasses import replace

import numpy as np

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.tuning.resamples import Resamples


def narrowed(resamples: Resamples, kept: Ints) -> Resamples:
    """Without the other rows, and numbered by position among the `kept` ones."""
    if len(kept) == resamples.n_rows:
        return resamples
    positions = np.full(resamples.n_rows, -1)
    positions[kept] = np.arange(len(kept))

    def narrow(rows: Ints) -> Ints:
        return positions[rows][positions[rows] >= 0]

    numbers = [n for n, rows in enumerate(resamples.held_out) if len(narrow(rows))]
    result = replace(
        resamples,
        n_rows=len(kept),
        rows_in_play=len(kept),
        units=None if resamples.units is None else resamples.units[kept],
        held_out=[narrow(resamples.held_out[n]) for n in numbers],
        listed=[narrow(resamples.listed[n]) for n in numbers],
    )
    if not numbers or not result.fewest_fitted:
        raise NearwiseError(
            "With some rows left out, such as those of weight 0, a fold has no row to fit on or "
            "none to score. Use larger or shuffled folds."
        )
    return result
