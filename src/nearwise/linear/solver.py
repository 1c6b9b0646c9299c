"""Least squares by the QR decomposition, as R solves it.

statsmodels' OLS gives the same numbers by the singular value decomposition, which takes several
times the time and memory. That is needed only for collinear columns, and those are refused.
"""

from typing import NamedTuple

from scipy import linalg

from nearwise.arrays import Floats


class Solution(NamedTuple):
    """`inverse` is the matrix's pseudo-inverse: each row weighs the outcomes into a coefficient."""

    matrix: Floats
    inverse: Floats
    gram_inverse: Floats
    coefficients: Floats
    residuals: Floats

    @property
    def df_resid(self) -> int:
        return len(self.residuals) - len(self.coefficients)

    @property
    def residual_variance(self) -> float:
        return float(self.residuals @ self.residuals) / self.df_resid


def solve(matrix: Floats, outcome: Floats) -> Solution:
    """The matrix must be finite, and its columns independent."""
    q, r = linalg.qr(matrix, mode="economic", check_finite=False)
    coefficients = linalg.solve_triangular(r, outcome @ q)
    # R⁻¹Qᵀ, in Q's own memory. solve_triangular would copy it.
    inverse = linalg.blas.dtrsm(1, r, q, side=1, trans_a=True, overwrite_b=True).T
    residuals = outcome - matrix @ coefficients
    return Solution(matrix, inverse, inverse @ inverse.T, coefficients, residuals)
