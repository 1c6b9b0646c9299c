"""From coordinates and outcomes to a learned map, in one of a few styles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.learning.additive import Scores, additive_scores
from nearwise.learning.basis import Basis, Singles
from nearwise.learning.descent import Descent, Style
from nearwise.learning.maps import LearnedMap
from nearwise.runtime.blas import one_blas_thread

STYLES = {
    "weights": Style("a weight for each coordinate", 100, 3.0, 3.0, curves=False),
    "curves": Style("a monotone curve for each coordinate", 120, 3.0, 3.0),
    "score": Style(
        "mainly an additive score of the target",
        60,
        1.5,
        30.0,
        scores=True,
    ),
    "full": Style(
        "curves, and mixtures of columns",
        200,
        3.0,
        3.0,
        projection=True,
    ),
}

_LEAST_RANK, _MOST_RANK = 8, 32
_ROWS_FOR_ALL_STEPS = 4000


def learn_map(
    coordinates: Floats,
    outcomes: NDArray[Any],
    sources: Sequence[str],
    kinds: Sequence[str],
    style: str,
    *,
    units: Ints | None = None,
    seed: int = 0,
) -> LearnedMap:
    """The map under which these rows best predict each other.

    `outcomes` are integer class codes, or float numbers. Rows that share a code in `units` are
    not allowed to predict each other.
    """
    basis = Basis.of(coordinates, kinds, STYLES[style].curves)
    if not len(basis.inputs):
        none = np.empty(0)
        return LearnedMap(
            list(sources), basis.inputs, np.zeros(1, np.int64), none, none, np.empty((0, 1))
        )
    with one_blas_thread():
        slopes = _learn_slopes(basis, coordinates, _targets(outcomes), STYLES[style], units, seed)
    values = basis.at_knots(slopes)
    starts = np.concatenate([[0], np.cumsum(basis.counts + 1)])
    own, shared = values[:, 0].copy(), values[:, 1:].copy()
    return LearnedMap(list(sources), basis.inputs, starts, basis.knots, own, shared)


def _learn_slopes(
    basis: Basis, coordinates: Floats, targets: Singles, style: Style, units: Ints | None, seed: int
) -> Floats:
    """Each ramp's slope in its own output, then in each shared one."""
    ramps = basis.expand(coordinates)
    scores = Scores(np.empty((ramps.shape[1], 0)), ramps[:, :0])
    if style.scores:
        scores = additive_scores(basis, ramps, targets)
    rank = min(max(_LEAST_RANK, 2 * targets.shape[1]), _MOST_RANK) * style.projection
    # The descent sees each row's left-out score, so it trusts a score no more than new rows can.
    descent = Descent(basis, ramps, scores.left_out, style, rank, seed)
    steps = round(style.steps * min(1, 0.5 + 0.5 * len(ramps) / _ROWS_FOR_ALL_STEPS))
    descent.run(targets, units, steps)
    found = descent.parameters
    return np.column_stack([descent.slopes, scores.slopes * np.exp(found.scores), found.projection])


def _targets(outcomes: NDArray[Any]) -> Singles:
    if outcomes.dtype.kind == "i":
        present, codes = np.unique(outcomes, return_inverse=True)
        return np.eye(max(len(present), 2), dtype=np.float32)[codes]
    centered = outcomes - outcomes.mean()
    centered /= np.abs(centered).max() or 1
    return np.asarray(centered / (centered.std() or 1), np.float32)[:, None]
