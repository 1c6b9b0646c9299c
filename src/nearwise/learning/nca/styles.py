"""From examples to curves, in one of a few styles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, Singles
from nearwise.learning.embedding import Examples
from nearwise.learning.nca.additive import AdditiveScores, additive_scores
from nearwise.learning.nca.basis import Basis
from nearwise.learning.nca.descent import Descent, Style
from nearwise.runtime.blas import one_blas_thread

STYLES = {
    "weights": Style("a weight for each coordinate", 100, 3.0, 3.0, curves=False),
    "curves": Style("a monotone curve for each coordinate", 120, 3.0, 3.0),
    "score": Style("mainly an additive score of the target", 60, 1.5, 30.0, scores=True),
    "full": Style("curves, and mixtures of columns", 200, 3.0, 3.0, projection=True),
}

_LEAST_RANK, _MOST_RANK = 8, 32
_ROWS_FOR_ALL_STEPS = 4000


def fit_curves(examples: Examples, style: Style, seed: int) -> tuple[Basis, Floats]:
    """The basis, and at each of its knots the input's own output, then the shared outputs."""
    basis = Basis.of(examples.coordinates, examples.kinds, style.curves)
    if not len(basis.inputs):
        return basis, np.empty((0, 2))
    targets = _targets(examples.outcomes)
    with one_blas_thread():
        slopes = _learn_slopes(basis, examples.coordinates, targets, style, examples.units, seed)
    return basis, basis.at_knots(slopes)


def _learn_slopes(
    basis: Basis, coordinates: Floats, targets: Singles, style: Style, units: Ints | None, seed: int
) -> Floats:
    """Each ramp's slope in its own output, then in each shared one."""
    ramps = basis.expand(coordinates)
    scores = AdditiveScores(np.empty((ramps.shape[1], 0)), ramps[:, :0])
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
