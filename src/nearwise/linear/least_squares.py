"""Least squares for one group.

The solver is given columns that are centred and of length 1. It then loses no digits to an
offset such as a timestamp's, or to columns of very different sizes.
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
from nearwise.linear import collinearity, standard_errors
from nearwise.linear.design import Design, plan_design
from nearwise.linear.formula import Formula
from nearwise.linear.selection import Subgroup, UnusableGroupError
from nearwise.linear.solver import solve
from nearwise.linear.standard_errors import Covariance
from nearwise.runtime.memory import check_fits

_MATRIX_COPIES = 5  # at the peak, which is in the checks of the assumptions
_EXACT = 1e-22  # an unexplained share of the variance this small is rounding error
_ROUNDING = 1e-13  # a deviation this small beside the values themselves is rounding error


@dataclass(frozen=True, eq=False)
class LinearFit:
    """`coefficients` and `covariance` apply to the columns (matrix - centres) / norms."""

    group: Subgroup
    design: Design
    outcome: Floats
    residuals: Floats
    offset: float
    centres: Floats
    norms: Floats
    coefficients: Floats
    covariance: Covariance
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
        return self.residual_squares / (self.n - len(self.coefficients))

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        return self.residual_squares <= _EXACT * self.total_squares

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

    def critical_value(self, level: float) -> float:
        """How many standard errors an interval reaches to each side."""
        return float(special.stdtrit(self.covariance.df, (1 + level) / 2))

    def linear_combination(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """The estimate and standard error of each row of `contrasts` times the coefficients.

        A row of the matrix gives a fitted value, and a row of the identity one coefficient.
        """
        constant = contrasts[:, 0] if self.design.formula.intercept else np.zeros(len(contrasts))
        scaled = (contrasts - np.outer(constant, self.centres)) / self.norms
        variances = np.einsum("ij,ij->i", scaled @ self.covariance.matrix, scaled)
        return scaled @ self.coefficients + constant * self.offset, np.sqrt(
            np.maximum(variances, 0)
        )

    def scaled_matrix(self) -> Floats:
        """Built again when wanted, so that a result does not hold the whole matrix."""
        matrix = self.design.matrix(self.design.training_values(self.group), self.n)
        matrix -= self.centres
        matrix /= self.norms
        return matrix


def fit_group(
    formula: Formula, group: Subgroup, robust: bool | None, cluster: str | None
) -> LinearFit:
    _check_rows(group, len(formula.terms) + formula.intercept)
    outcome = formula.outcome.numbers(group)
    design, matrix, findings = _design_matrix(formula, group)
    offset = float(outcome.mean()) if formula.intercept else 0.0
    centred = outcome - offset
    total_squares = _total_squares(centred, offset, formula, group)
    centres, norms, gram = _standardise(matrix, design, group)
    findings += collinearity.check(gram, design, group)
    ols = solve(matrix, centred)
    if robust is None and cluster is None:
        is_exact = ols.residuals @ ols.residuals <= _EXACT * total_squares
        robust = not is_exact and standard_errors.has_unequal_variance(ols, formula.intercept)
    if cluster is not None:
        covariance = standard_errors.clustered(ols, design, group, cluster)
    elif robust:
        covariance = standard_errors.hc3(ols, group)
    else:
        covariance = standard_errors.classical(ols)
    return LinearFit(
        group=group,
        design=design,
        outcome=outcome,
        residuals=ols.residuals,
        offset=offset,
        centres=centres,
        norms=norms,
        coefficients=ols.coefficients,
        covariance=covariance,
        total_squares=total_squares,
        findings=(*findings, *covariance.findings),
    )


def _check_rows(group: Subgroup, coefficients: int, hint: str = "") -> None:
    if len(group) <= coefficients:
        raise UnusableGroupError(
            f"Too few rows to fit{group.suffix}: {counted(len(group), 'complete row')}, and the "
            f"formula needs at least {coefficients + 1:,}{hint}. Use more rows or fewer terms."
        )


def _design_matrix(formula: Formula, group: Subgroup) -> tuple[Design, Floats, list[Finding]]:
    design = plan_design(formula, group)
    size = _MATRIX_COPIES * 8 * len(group) * len(design.columns)
    check_fits(size, "This regression", "Use fewer terms, or fewer rows with where (--where).")
    matrix = design.matrix(design.training_values(group), len(group))
    design, matrix, findings = _without_empty_cells(design, matrix, group)
    sizes = {variable.name: len(levels) for variable, levels in design.levels.items()}
    widest = max(sizes, key=sizes.__getitem__, default=None)
    hint = "" if widest is None else f", as {quoted(widest)} has {sizes[widest]:,} levels"
    _check_rows(group, len(design.columns), hint)
    return design, matrix, findings


def _without_empty_cells(
    design: Design, matrix: Floats, group: Subgroup
) -> tuple[Design, Floats, list[Finding]]:
    """Drop the combinations of levels that no row has. The other terms keep their meaning."""
    empty = {
        column: place
        for place, column in enumerate(design.columns)
        if sum(not component.is_number for component in column) > 1 and not matrix[:, place].any()
    }
    if not empty or len(empty) == len(design.columns):
        return design, matrix, []
    message = (
        f"No row{group.suffix} has the levels of {listing(map(design.name, empty))} together, so "
        "that is not estimated, and a prediction for it assumes no interaction."
    )
    finding = Finding("empty_cells", collinearity.source_columns(empty), message)
    kept = dataclasses.replace(design, columns=[c for c in design.columns if c not in empty])
    return kept, np.asfortranarray(np.delete(matrix, list(empty.values()), axis=1)), [finding]


def _total_squares(centred: Floats, offset: float, formula: Formula, group: Subgroup) -> float:
    with np.errstate(over="ignore"):
        total = float(centred @ centred)
    _check_variance(
        total, offset, len(centred), formula.outcome.name, group, "Choose another outcome"
    )
    return total


def _standardise(matrix: Floats, design: Design, group: Subgroup) -> tuple[Floats, Floats, Floats]:
    """Centre and scale in place. Returns the centres, the norms, and the Gram matrix."""
    centres = np.zeros(matrix.shape[1])
    with np.errstate(all="ignore"):
        if design.formula.intercept:
            centres[1:] = matrix[:, 1:].mean(axis=0)
            matrix[:, 1:] -= centres[1:]
        gram = matrix.T @ matrix
    for column, squares, centre in zip(design.columns, gram.diagonal(), centres, strict=True):
        remedy = "Remove it from the formula"
        _check_variance(squares, centre, len(matrix), design.name(column), group, remedy)
    norms = np.sqrt(gram.diagonal())
    matrix *= 1 / norms
    return centres, norms, gram / np.outer(norms, norms)


def _check_variance(
    squares: float, centre: float, n: int, name: str, group: Subgroup, remedy: str
) -> None:
    if not squares < 1e150:  # the checks square these again
        raise NearwiseError(f"{quoted(name)} has values too large to fit. Rescale it first.")
    if (squares / n) ** 0.5 <= max(_ROUNDING * abs(centre), 1e-75):
        raise UnusableGroupError(
            f"{quoted(name)} is the same in every row{group.suffix}. {remedy}."
        )
