"""The covariance of the coefficients: classical, robust to unequal variance, or clustered."""

from typing import NamedTuple

import numpy as np
from scipy import special

from nearwise.arrays import Floats
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.linear.design import Design
from nearwise.linear.selection import Subgroup, UnusableGroupError
from nearwise.linear.solver import Solution

SIGNIFICANCE = 0.01  # of every test of the residuals
MIN_DF_RESID = 8  # with fewer, no such test could show anything
_FEW_CLUSTERS = 30


class Covariance(NamedTuple):
    """`kind` is "classical", "HC3" or "clustered". `df` is that of the intervals."""

    matrix: Floats
    kind: str
    df: int
    findings: tuple[Finding, ...] = ()


def has_unequal_variance(ols: Solution, intercept: bool) -> bool:
    """Whether the squared residuals depend on the predictors, by either of two n R² tests.

    The first is Breusch and Pagan's. It misses a spread that is wide at both ends, which misleads
    classical errors most. So the second asks, for each coefficient, whether the rows that weigh
    most in it have unusual residuals. Both reuse the fit's pseudo-inverse: statsmodels' tests
    would fit again, and double the time of every regression.
    """
    matrix, inverse = ols.matrix, ols.inverse
    squares = ols.residuals * ols.residuals
    n, slopes, mean = len(squares), len(inverse) - intercept, squares.mean()
    squares -= mean
    variance = squares @ squares / n
    if not slopes or ols.df_resid < MIN_DF_RESID or variance <= 1e-20 * mean**2:
        return False
    if special.chdtrc(slopes, (squares @ matrix) @ (inverse @ squares) / variance) < SIGNIFICANCE:
        return True
    for row in inverse[int(intercept) :]:
        weights = row * row
        weights -= (typical := weights.mean())
        if (total := weights @ weights) > 1e-12 * n * typical**2:
            statistic = (weights @ squares) ** 2 / (total * variance)
            if special.chdtrc(1, statistic) < SIGNIFICANCE / slopes:
                return True
    return False


def classical(ols: Solution) -> Covariance:
    return Covariance(ols.residual_variance * ols.gram_inverse, "classical", ols.df_resid)


def hc3(ols: Solution, group: Subgroup) -> Covariance:
    """statsmodels' own HC3 is slow on wide matrices, and undefined where a leverage is 1."""
    inverse = ols.inverse
    unexplained = 1 - np.einsum("ij,ji->i", ols.matrix, inverse)
    # At a leverage of 1 the residual is 0 whatever the variance, so the pooled variance stands in.
    alone = unexplained <= 1e-9
    deviations = ols.residuals / np.maximum(unexplained, 1e-9)
    findings = []
    if alone.any():
        deviations[alone] = ols.residual_variance**0.5
        message = (
            f"Row {group.rows[alone.argmax()]} alone decides a coefficient{group.suffix}, as the "
            "only row of a level does. Its standard error assumes that the row's spread is typical."
        )
        findings.append(Finding("lone_row", (), message))
    weighted = inverse * deviations
    return Covariance(weighted @ weighted.T, "HC3", ols.df_resid, tuple(findings))


def clustered(ols: Solution, design: Design, group: Subgroup, cluster: str) -> Covariance:
    from statsmodels.stats.sandwich_covariance import cov_cluster

    members = group.columns[cluster].rank("dense").to_numpy().astype(np.int64) - 1
    count = int(members.max()) + 1
    if count == 1:
        raise UnusableGroupError(
            f"{quoted(cluster)} has one value{group.suffix}, and cluster (--cluster) needs "
            "several. Choose another column."
        )
    matrix = cov_cluster((ols.matrix * ols.residuals[:, None], ols.gram_inverse), members)
    if np.trace(matrix) < 1e-12 * np.trace(classical(ols).matrix):
        raise UnusableGroupError(
            f"The terms fit each value of {quoted(cluster)} separately{group.suffix}, so errors "
            "clustered by it would all be zero. Use robust (--robust) instead."
        )
    messages = {}
    if count < _FEW_CLUSTERS:
        messages["few_clusters"] = (
            f"{quoted(cluster)} has only {count} clusters{group.suffix}. With fewer than "
            f"{_FEW_CLUSTERS}, clustered intervals tend to be too narrow."
        )
    if any(category.name == cluster for category in design.levels):
        messages["cluster_is_term"] = (
            f"{quoted(cluster)} is both the cluster and a term{group.suffix}. Each of its levels "
            "rests on one cluster, so ignore their intervals and p-values."
        )
    findings = tuple(Finding(code, (cluster,), message) for code, message in messages.items())
    return Covariance(matrix, "clustered", count - 1, findings)
