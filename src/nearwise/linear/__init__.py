"""Correlation, group means and least squares, read out in plain words.

`regress` passes through these modules, and `correlations` and `means` share the first three:

    formula, variables      what the user wrote, read with `nearwise.expressions`
    selection               the rows: filtered by `where`, divided by `by`, and complete
    design                  the design matrix, with categories coded as R codes them
    least_squares           the fit, with `collinearity`, `solver` and `standard_errors`
    interpretation          each coefficient as an effect and a sentence
    assumptions             the tests of the residuals, which `diagnostics` turns into advice
    regression              the result, with `predictions` and its printed `summary`

statsmodels is given only arrays, so no text of the user's is ever evaluated. It and scipy.stats are
slow to import, and reports of kNN models import this package, so they are imported where used.
"""

from nearwise.linear.correlations import Correlation, correlate, correlation
from nearwise.linear.means import GroupMeans, group_means
from nearwise.linear.regression import Regression, regress

__all__ = [
    "Correlation",
    "GroupMeans",
    "Regression",
    "correlate",
    "correlation",
    "group_means",
    "regress",
]
