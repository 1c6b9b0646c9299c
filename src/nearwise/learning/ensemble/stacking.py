"""The shares in which several sets of out-of-fold predictions are best blended."""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.learning.ensemble.learner import softmax

_PULL_ON_LOGITS = 25  # toward equal shares, in rows' worth of log loss
_LARGEST_ERROR = 3


def least_squares_shares(errors: Floats, pull: Floats | float = 0.0) -> Floats:
    """Shares of at least 0 that sum to 1, under which the blend's squared error is least.

    `errors` is predictors x rows x outputs. `pull` draws each share toward 0, and so all toward
    being equal, about as strongly as that many rows would.
    """
    from scipy.optimize import nnls

    flat = errors.reshape(len(errors), -1) / (np.abs(errors).max() or 1)
    products = flat @ flat.T
    products /= max(products.diagonal().min(), 1e-9 * products.max(), 1e-300)
    products += np.eye(len(flat)) * (pull / errors.shape[1] + 1e-5)
    # Any scale of the best shares also minimises this, so the last row need only fix the scale.
    system = np.vstack([np.linalg.cholesky(products).T, np.ones(len(flat))])
    shares = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(system))[0]
    return np.asarray(shares / shares.sum())


def error_caps(errors: Floats) -> Floats:
    """Factors that cap each error at a few times the usual, so that a few rows cannot rule."""
    cap = _LARGEST_ERROR * np.linalg.norm(errors / np.sqrt(errors.size)) or 1.0
    return np.asarray(cap / np.maximum(np.abs(errors), cap))


def logit_shares(lifts: Floats, base: Floats, actual: Ints, weights: Floats) -> Floats:
    """Shares of at least 0 under which `softmax(base + shares @ lifts)` has least log loss.

    Their sum is free, so they also calibrate the blend, and they fall toward 0 on pure noise.
    """
    from scipy.optimize import minimize

    flat, rows = lifts.transpose(0, 2, 1).reshape(len(lifts), -1), np.arange(len(actual))

    def loss_and_gradient(shares: Floats) -> tuple[float, Floats]:
        probabilities = softmax(base[:, None] + (shares @ flat).reshape(len(base), -1), axis=0)
        gaps, excess = shares - shares.mean(), max(shares.sum() - 1, 0)
        loss = _PULL_ON_LOGITS * (gaps @ gaps + excess**2) / 2
        loss -= weights @ np.log(probabilities[actual, rows] + 1e-12)
        probabilities[actual, rows] -= 1
        gradient = flat @ (probabilities * weights).ravel()
        return loss, gradient + _PULL_ON_LOGITS * (gaps + excess)

    equal, bounds = np.full(len(lifts), 1 / len(lifts)), [(0, None)] * len(lifts)
    options = {"maxiter": 30, "ftol": 1e-6}
    return np.asarray(
        minimize(loss_and_gradient, equal, jac=True, bounds=bounds, options=options).x
    )
