"""Correlation, group means and least squares, read out in plain words.

A formula, a filter and a column name are data. `formula` parses the first by its own small grammar,
`conditions` admits to the SQL engine only the words of a row condition, and columns are fetched by
name, never by pattern. statsmodels sees arrays alone.

    selection -> design -> fitting -> meanings, predictions, assumptions, remedies -> regression
    selection -> correlations, means

`regress` fits and words the terms at once. The checks of the assumptions cost more than the fit, so
they run when first asked for.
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
