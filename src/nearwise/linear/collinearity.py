"""Terms that repeat what other terms say."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from nearwise.arrays import Floats
from nearwise.findings import Finding
from nearwise.formatting import listing, number, quoted
from nearwise.linear.design import Design, DesignColumn
from nearwise.linear.selection import Subgroup, UnusableGroupError

_MIN_TOLERANCE = 1e-11  # the share of a column's variance that earlier columns leave unexplained
_HIGH_VIF = 10  # the usual rule of thumb for the variance inflation factor


def check(gram: Floats, design: Design, group: Subgroup) -> list[Finding]:
    """Refuse collinear columns, and report nearly collinear ones. Columns have length 1."""
    factor, failed_at = lapack.dpotrf(gram)
    tolerances = factor.diagonal() ** 2
    if failed_at:
        tolerances[failed_at - 1 :] = 0
    if (redundant := tolerances < _MIN_TOLERANCE).any():
        raise _collinear(gram, int(redundant.argmax()), design, group)
    if not design.formula.intercept:
        return []
    return _inflated(lapack.dpotri(factor)[0].diagonal(), design, group)


def source_columns(columns: Iterable[DesignColumn]) -> tuple[str, ...]:
    """The table's columns behind some of the matrix's."""
    variables = (component.variable for column in columns for component in column)
    return tuple(dict.fromkeys(name for variable in variables for name in variable.columns))


def _collinear(gram: Floats, place: int, design: Design, group: Subgroup) -> UnusableGroupError:
    weights = np.linalg.solve(gram[:place, :place], gram[:place, place])
    partners = [design.name(design.columns[i]) for i in np.flatnonzero(np.abs(weights) > 1e-6)]
    column = design.columns[place]
    remedy = "Remove one of them from the formula."
    if sum(not component.is_number for component in column) > 1:
        remedy = "Write categories as a * b, with rows for every pair of levels, or as a + b."
    elif any("^" in str(component.variable) for component in column):
        remedy = "Use a lower power, or first subtract a typical value from a column far from zero."
    return UnusableGroupError(
        f"Collinear terms{group.suffix}: {quoted(design.name(column))} can be worked out from "
        f"{listing(partners)}, so their effects cannot be told apart. {remedy}"
    )


def _inflated(inflation: Floats, design: Design, group: Subgroup) -> list[Finding]:
    """Only numbers that appear once count: a square or an interaction overlaps by its nature."""
    uses = Counter(name for term in design.formula.terms for v in term for name in v.columns)
    high = {
        column: factor
        for column, factor in zip(design.columns, inflation, strict=True)
        if factor > _HIGH_VIF and len(column) == 1
        if column[0].is_number and all(uses[name] == 1 for name in column[0].variable.columns)
    }
    if not high:
        return []
    message = (
        f"The other terms nearly determine {listing(map(design.name, high))}{group.suffix}, which "
        f"widens an interval up to {number(max(high.values()) ** 0.5, 2)} times. Predictions are "
        "sound, but read each of those effects with care."
    )
    return [Finding("near_collinear", source_columns(high), message)]
