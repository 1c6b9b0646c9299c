"""Least squares for one group.

statsmodels is given columns that are centred and of length 1. Its solver then loses no digits to
an offset such as a timestamp's, or to columns of very different sizes.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.findings import Finding
from nearwise.formatting import counted, listing, quoted
from nearwise.linear import collinearity
from nearwise.linear.design import Design, plan_design
from nearwise.linear.formula import Formula
from nearwise.linear.selection import Group, UnfitError
from nearwise.runtime.memory import check_fits

_MATRIX_COPIES = 5  # at the peak of the singular value decomposition
_FEW_CLUSTERS = 30
_ROUNDING = 1e-13  # a spread this small beside the values themselves is rounding error


@dataclass(frozen=True, eq=False)
class Fit:
    """One model. `weights` and `covariance` apply to the columns (matrix - centres) / lengths.

    `errors` is the kind of standard error, and `df` the degrees of freedom of its intervals.
    """

    group: Group
    design: Design
    outcome: Floats
    residuals: Floats
    offset: float
    centres: Floats
    lengths: Floats
    weights: Floats
    covariance: Floats
    errors: str
    df: int
    total_squares: float
    findings: tuple[Finding, ...]

    @property
    def n(self) -> int:
        return len(self.outcome)

    @property
    def fitted(self) -> Floats:
        return self.outcome - self.residuals

    @cached_property
    def residual_squares(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def residual_variance(self) -> float:
        return self.residual_squares / (self.n - len(self.weights))

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        return self.residual_squares <= 1e-22 * self.total_squares

    def statistics(self) -> dict[str, Any]:
        """Without an intercept, R² is measured from zero, as in R."""
        total_variance = self.total_squares / (self.n - self.design.formula.intercept)
        return {
            "n": self.n,
            "left_out": self.group.left_out,
            "r_squared": max(0.0, 1 - self.residual_squares / self.total_squares),
            "adjusted_r_squared": 1 - self.residual_variance / total_variance,
            "rmse": (self.residual_squares / self.n) ** 0.5,
            "residual_std_error": self.residual_variance**0.5,
        }

    def critical(self, level: float) -> float:
        """How many standard errors an interval reaches to each side."""
        return float(special.stdtrit(self.df, (1 + level) / 2))

    def combine(self, mixes: Floats) -> tuple[Floats, Floats]:
        """The estimate and standard error of each row of `mixes` times the coefficients.

        A row of the matrix gives a fitted value, and a row of the identity one coefficient.
        """
        constant = mixes[:, 0] if self.design.formula.intercept else np.zeros(len(mixes))
        scaled = (mixes - np.outer(constant, self.centres)) / self.lengths
        variances = np.einsum("ij,ij->i", scaled @ self.covariance, scaled)
        return scaled @ self.weights + constant * self.offset, np.sqrt(np.maximum(variances, 0))

    def scaled_matrix(self) -> Floats:
        """Built again when wanted, so that a result does not hold the whole matrix."""
        matrix = self.design.matrix(self.design.fitted_values(self.group), self.n)
        matrix -= self.centres
        matrix /= self.lengths
        return matrix


def fit_group(formula: Formula, group: Group, robust: bool, cluster: str | None) -> Fit:
    from statsmodels.regression.linear_model import OLS

    _check_rows(group, len(formula.terms) + formula.intercept)
    outcome = formula.outcome.numbers(group)
    design, matrix, findings = _design_matrix(formula, group)
    offset = float(outcome.mean()) if formula.intercept else 0.0
    centred = outcome - offset
    total_squares = _total_squares(centred, offset, formula, group)
    centres, lengths, products = _standardise(matrix, design, group)
    findings += collinearity.check(products, design, group)
    # R² is not taken from statsmodels, so it need not search the matrix for a constant.
    solved = OLS(centred, matrix, hasconst=False).fit()
    covariance, errors, df, cautions = _covariance(solved, design, group, robust, cluster)
    return Fit(
        group=group,
        design=design,
        outcome=outcome,
        residuals=solved.wresid,
        offset=offset,
        centres=centres,
        lengths=lengths,
        weights=solved.params,
        covariance=covariance,
        errors=errors,
        df=df,
        total_squares=total_squares,
        findings=(*findings, *cautions),
    )


def _check_rows(group: Group, coefficients: int, hint: str = "") -> None:
    if len(group) <= coefficients:
        raise UnfitError(
            f"Too few rows to fit{group.suffix}: {counted(len(group), 'complete row')}, and the "
            f"formula needs at least {coefficients + 1:,}{hint}. Use more rows or fewer terms."
        )


def _design_matrix(formula: Formula, group: Group) -> tuple[Design, Floats, list[Finding]]:
    design = plan_design(formula, group)
    size = _MATRIX_COPIES * 8 * len(group) * len(design.columns)
    check_fits(size, "This regression", "Use fewer terms, or fewer rows with where (--where).")
    matrix = design.matrix(design.fitted_values(group), len(group))
    design, matrix, findings = _without_empty_cells(design, matrix, group)
    sizes = {variable.column: len(levels) for variable, levels in design.levels.items()}
    widest = max(sizes, key=sizes.__getitem__, default=None)
    hint = "" if widest is None else f", as {quoted(widest)} has {sizes[widest]:,} levels"
    _check_rows(group, len(design.columns), hint)
    return design, matrix, findings


def _without_empty_cells(
    design: Design, matrix: Floats, group: Group
) -> tuple[Design, Floats, list[Finding]]:
    """Drop the combinations of levels that no row has. The other terms keep their meaning."""
    empty = {
        column: place
        for place, column in enumerate(design.columns)
        if sum(not piece.is_number for piece in column) > 1 and not matrix[:, place].any()
    }
    if not empty or len(empty) == len(design.columns):
        return design, matrix, []
    message = (
        f"No row{group.suffix} has the levels of {listing(map(design.name, empty))} together, so "
        "that is not estimated, and a prediction for it assumes no interaction."
    )
    finding = Finding("empty_cells", collinearity.sources(empty), message)
    kept = dataclasses.replace(design, columns=[c for c in design.columns if c not in empty])
    return kept, np.asfortranarray(np.delete(matrix, list(empty.values()), axis=1)), [finding]


def _total_squares(centred: Floats, offset: float, formula: Formula, group: Group) -> float:
    with np.errstate(over="ignore"):
        total = float(centred @ centred)
    _check_spread(
        total, offset, len(centred), formula.outcome.name, group, "Choose another outcome"
    )
    return total


def _standardise(matrix: Floats, design: Design, group: Group) -> tuple[Floats, Floats, Floats]:
    """Centre and scale in place. Returns the centres, the lengths, and the columns' products."""
    centres = np.zeros(matrix.shape[1])
    with np.errstate(all="ignore"):
        if design.formula.intercept:
            centres[1:] = matrix[:, 1:].mean(axis=0)
            matrix[:, 1:] -= centres[1:]
        products = matrix.T @ matrix
    for column, squares, centre in zip(design.columns, products.diagonal(), centres, strict=True):
        remedy = "Remove it from the formula"
        _check_spread(squares, centre, len(matrix), design.name(column), group, remedy)
    lengths = np.sqrt(products.diagonal())
    matrix *= 1 / lengths
    return centres, lengths, products / np.outer(lengths, lengths)


def _check_spread(
    squares: float, centre: float, n: int, name: str, group: Group, remedy: str
) -> None:
    if not squares < 1e150:  # the checks square these again
        raise NearwiseError(f"{quoted(name)} has values too large to fit. Rescale it first.")
    if (squares / n) ** 0.5 <= max(_ROUNDING * abs(centre), 1e-75):
        raise UnfitError(f"{quoted(name)} is the same in every row{group.suffix}. {remedy}.")


def _covariance(
    solved: Any, design: Design, group: Group, robust: bool, cluster: str | None
) -> tuple[Floats, str, int, list[Finding]]:
    """The coefficients' covariance, its kind, its degrees of freedom, and any caution."""
    df = int(solved.df_resid)
    if cluster is not None:
        return _clustered(solved, design, group, cluster)
    if not robust:
        return solved.cov_params(), "classical", df, []
    # statsmodels' own HC3 finds the leverages by a loop over every pair of columns.
    inverse = solved.model.pinv_wexog
    slack = 1 - np.einsum("ij,ji->i", solved.model.exog, inverse)
    if slack.min() > 1e-9:
        weighted = inverse * (solved.wresid / slack)
        return weighted @ weighted.T, "HC3", df, []
    message = (
        f"Row {group.rows[slack.argmin()]} alone decides a coefficient{group.suffix}, as the only "
        "row of a level does. The robust errors are HC1 in place of HC3, and too small for it."
    )
    return solved.cov_HC1, "HC1", df, [Finding("lone_row", (), message)]


def _clustered(
    solved: Any, design: Design, group: Group, cluster: str
) -> tuple[Floats, str, int, list[Finding]]:
    from statsmodels.stats.sandwich_covariance import cov_cluster

    members = group.columns[cluster].rank("dense").to_numpy().astype(np.int64) - 1
    count = int(members.max()) + 1
    if count == 1:
        raise UnfitError(
            f"{quoted(cluster)} has one value{group.suffix}, and cluster (--cluster) needs "
            "several. Choose another column."
        )
    covariance = cov_cluster(solved, members)
    if np.trace(covariance) < 1e-12 * np.trace(solved.cov_params()):
        raise UnfitError(
            f"The terms fit each value of {quoted(cluster)} separately{group.suffix}, so errors "
            "clustered by it would all be zero. Use robust (--robust) instead."
        )
    return covariance, "clustered", count - 1, _cluster_cautions(design, group, cluster, count)


def _cluster_cautions(design: Design, group: Group, cluster: str, count: int) -> list[Finding]:
    said = {}
    if count < _FEW_CLUSTERS:
        said["few_clusters"] = (
            f"{quoted(cluster)} has only {count} clusters{group.suffix}. With fewer than "
            f"{_FEW_CLUSTERS}, clustered intervals tend to be too narrow."
        )
    if any(category.column == cluster for category in design.levels):
        said["cluster_is_term"] = (
            f"{quoted(cluster)} is both the cluster and a term{group.suffix}. Each of its levels "
            "rests on one cluster, so ignore their intervals and p-values."
        )
    return [Finding(code, (cluster,), message) for code, message in said.items()]
