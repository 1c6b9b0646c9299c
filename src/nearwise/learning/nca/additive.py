"""AdditiveScores that add up one curve per column: penalised regression on the ramps.

Two classes get a logistic score and a number a least-squares one. More classes get a least-squares
score each. The penalty is chosen by leave-one-out error, which leverages give without refitting.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearwise.arrays import Floats, Singles
from nearwise.learning.nca.basis import LINE_DEVIATION, Basis

_PENALTIES = 1000 / 4.0 ** np.arange(9)
_NEWTON_STEPS = 3
_MOST_TERMS = 700
_MOST_SCORES = 32
_INTERCEPT = 10.0  # large, so that the penalty hardly touches it


class AdditiveScores(NamedTuple):
    slopes: Floats  # ramps x scores
    left_out: Singles  # rows x scores: what each row would score had it not been fitted on


class _PathStep(NamedTuple):
    error: float
    coefficients: Singles
    left_out: Singles


def additive_scores(basis: Basis, ramps: Singles, targets: Singles) -> AdditiveScores:
    """`targets` is a column of standardised numbers, or a 0/1 column for each class."""
    logistic = targets.shape[1] == 2
    wanted = targets[:, 1:] if logistic else _commonest(targets)
    gains, lines = _terms(basis, ramps)
    terms = np.hstack([ramps * gains, ramps[:, : len(lines)] @ lines])
    reduction = _reduction(terms, wanted)
    if reduction is not None:
        terms = terms @ reduction
    terms = np.hstack([terms, np.full((len(terms), 1), _INTERCEPT, np.float32)])

    best = _first_minimum(_logistic_path(terms, wanted) if logistic else _ridge_path(terms, wanted))
    by_term = best.coefficients[:-1] if reduction is None else reduction @ best.coefficients[:-1]
    slopes = (by_term[: len(gains)] * gains[:, None]).astype(np.float64)
    slopes[: len(lines)] += lines @ by_term[len(gains) :]
    return AdditiveScores(slopes, best.left_out - best.left_out.mean(axis=0))


def _commonest(targets: Singles) -> Singles:
    return targets[:, np.argsort(-targets.sum(axis=0), kind="stable")[:_MOST_SCORES]]


def _terms(basis: Basis, ramps: Singles) -> tuple[Singles, Singles]:
    """Each ramp's gain, and a smooth rise over each curved input.

    A bend costs more the more ramps there are, so the penalty pulls a curve toward its rise.
    """
    lines = basis.summing(np.sqrt(basis.spans))
    lines *= LINE_DEVIATION / (ramps[:, : len(lines)] @ lines).std(axis=0)
    return (basis.counts[basis.owners] ** -0.5).astype(np.float32), lines


def _reduction(terms: Singles, wanted: Singles) -> Singles | None:
    """A matrix that leaves few enough terms to solve for."""
    rows, width = terms.shape
    if width <= min(rows, _MOST_TERMS):
        return None
    if rows <= _MOST_TERMS:  # the solution lies in the span of the rows, so nothing is lost
        return np.asarray(np.linalg.qr(terms.T).Q, np.float32)
    relevance = np.square(terms.T @ (wanted - wanted.mean(axis=0))).sum(axis=1)
    kept = np.argsort(-relevance, kind="stable")[:_MOST_TERMS]
    return np.asarray(np.arange(width)[:, None] == kept, np.float32)


def _first_minimum(path: Iterator[_PathStep]) -> _PathStep:
    best = next(path)
    for fit in path:
        if not fit.error < best.error:
            break
        best = fit
    return best


def _ridge_path(terms: Singles, wanted: Singles) -> Iterator[_PathStep]:
    sizes, axes = np.linalg.eigh((terms.T @ terms).astype(np.float64))
    rotated = terms @ axes.astype(np.float32)
    squared, moments = np.square(rotated), rotated.T @ wanted
    for penalty in _PENALTIES:
        shrinking = (1 / (np.maximum(sizes, 0) + penalty)).astype(np.float32)[:, None]
        leverages, solution = squared @ shrinking, shrinking * moments
        errors = (wanted - rotated @ solution) / np.maximum(1 - leverages, 1e-4)
        coefficients = (axes @ solution).astype(np.float32)
        yield _PathStep(float(np.square(errors).mean()), coefficients, wanted - errors)


def _logistic_path(terms: Singles, wanted: Singles) -> Iterator[_PathStep]:
    """Each fit starts from the one before, and keeps the curvature there for all its steps."""
    coefficients = np.zeros((terms.shape[1], 1), np.float32)
    coefficients[-1] = np.log((wanted.sum() + 0.5) / ((1 - wanted).sum() + 0.5)) / _INTERCEPT
    for penalty in _PENALTIES:
        chances = _chances(terms @ coefficients)
        weighted = terms * np.sqrt(chances * (1 - chances) + 1e-4)
        curvature = weighted.T @ weighted + penalty * np.eye(terms.shape[1])
        inverse = np.linalg.inv(curvature).astype(np.float32)
        for _ in range(_NEWTON_STEPS):
            pull = terms.T @ (wanted - _chances(terms @ coefficients))
            coefficients = coefficients + inverse @ (pull - float(penalty) * coefficients)

        scores = terms @ coefficients
        reach = np.einsum("ij,ij->i", terms @ inverse, terms)[:, None]
        remainder = np.maximum(1 - reach * chances * (1 - chances), 0.01)
        left_out = scores - reach * (wanted - _chances(scores)) / remainder
        error = (np.logaddexp(0, left_out) - wanted * left_out).mean()
        yield _PathStep(float(error), coefficients, left_out)


def _chances(scores: Singles) -> Singles:
    chances: Singles = 0.5 + 0.5 * np.tanh(0.5 * scores)
    return chances
