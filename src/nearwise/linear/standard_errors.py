"""The covariance of the coefficients: classical, robust to unequal variance, or clustered."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.arrays import Floats
from nearwise.findings import Finding
from nearwise.formatting import quoted
from nearwise.linear.design import Design
from nearwise.linear.selection import Subgroup, UnusableGroupError

_FEW_CLUSTERS = 30


class Covariance(NamedTuple):
    """`kind` is "classical", "HC3" or "clustered". `df` is that of the intervals."""

    matrix: Floats
    kind: str
    df: int
    findings: tuple[Finding, ...] = ()


def classical(ols: Any) -> Covariance:
    """`ols`, here and below, is the result of statsmodels' OLS."""
    return Covariance(ols.cov_params(), "classical", int(ols.df_resid))


def hc3(ols: Any, group: Subgroup) -> Covariance:
    """statsmodels' own HC3 is slow on wide matrices, and undefined where a leverage is 1."""
    inverse, df = ols.model.pinv_wexog, int(ols.df_resid)
    unexplained = 1 - np.einsum("ij,ji->i", ols.model.exog, inverse)
    if unexplained.min() > 1e-9:
        weighted = inverse * (ols.wresid / unexplained)
        return Covariance(weighted @ weighted.T, "HC3", df)
    message = (
        f"Row {group.rows[unexplained.argmin()]} alone decides a coefficient{group.suffix}, as the "
        "only row of a level does. The robust errors are HC1 in place of HC3, and too small for it."
    )
    return Covariance(ols.cov_HC1, "HC1", df, (Finding("lone_row", (), message),))


def clustered(ols: Any, design: Design, group: Subgroup, cluster: str) -> Covariance:
    from statsmodels.stats.sandwich_covariance import cov_cluster

    members = group.columns[cluster].rank("dense").to_numpy().astype(np.int64) - 1
    count = int(members.max()) + 1
    if count == 1:
        raise UnusableGroupError(
            f"{quoted(cluster)} has one value{group.suffix}, and cluster (--cluster) needs "
            "several. Choose another column."
        )
    matrix = cov_cluster(ols, members)
    if np.trace(matrix) < 1e-12 * np.trace(ols.cov_params()):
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
