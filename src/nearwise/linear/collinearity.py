"""Terms that repeat what other terms say."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from nearwise.arrays import Floats
from nearwise.findings import Finding
from nearwise.formatting import listing, number, quoted
from nearwise.linear.design import Column, Design
from nearwise.linear.selection import Group, UnfitError

_LEAST_OWN_SHARE = 1e-11  # of a column's variance, that earlier columns leave unexplained
_HIGH_INFLATION = 10


def check(products: Floats, design: Design, group: Group) -> list[Finding]:
    """Refuse collinear columns, and report nearly collinear ones. Columns have length 1."""
    factor, failed_at = lapack.dpotrf(products)
    own_shares = factor.diagonal() ** 2
    if failed_at:
        own_shares[failed_at - 1 :] = 0
    if (redundant := own_shares < _LEAST_OWN_SHARE).any():
        raise _collinear(products, int(redundant.argmax()), design, group)
    if not design.formula.intercept:
        return []
    return _inflated(lapack.dpotri(factor)[0].diagonal(), design, group)


def sources(columns: Iterable[Column]) -> tuple[str, ...]:
    """The table's columns behind some of the matrix's."""
    return tuple(dict.fromkeys(piece.variable.column for column in columns for piece in column))


def _collinear(products: Floats, place: int, design: Design, group: Group) -> UnfitError:
    mix = np.linalg.solve(products[:place, :place], products[:place, place])
    partners = [design.name(design.columns[i]) for i in np.flatnonzero(np.abs(mix) > 1e-6)]
    column = design.columns[place]
    remedy = "Remove one of them from the formula."
    if sum(not piece.is_number for piece in column) > 1:
        remedy = "Write categories as a * b, with rows for every pair of levels, or as a + b."
    elif any(piece.variable.power > 1 for piece in column):
        remedy = "Use a lower power, or first subtract a typical value from a column far from zero."
    return UnfitError(
        f"Collinear terms{group.suffix}: {quoted(design.name(column))} can be worked out from "
        f"{listing(partners)}, so their effects cannot be told apart. {remedy}"
    )


def _inflated(inflation: Floats, design: Design, group: Group) -> list[Finding]:
    """Only numbers that appear once count: a square or an interaction overlaps by its nature."""
    uses = Counter(variable.column for term in design.formula.terms for variable in term)
    high = {
        column: factor
        for column, factor in zip(design.columns, inflation, strict=True)
        if factor > _HIGH_INFLATION and len(column) == 1
        if column[0].is_number and uses[column[0].variable.column] == 1
    }
    if not high:
        return []
    message = (
        f"The other terms nearly determine {listing(map(design.name, high))}{group.suffix}, which "
        f"widens an interval up to {number(max(high.values()) ** 0.5, 2)} times. Predictions are "
        "sound, but read each of those effects with care."
    )
    return [Finding("near_collinear", sources(high), message)]
