"""Missing numbers filled in from the fitted rows that are nearest in the other numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.features.scaling import fit_scaling
from nearwise.features.steps import require, stored_floats
from nearwise.voting.imputing import NeighborImputer

IMPUTE = ("median", "neighbors")
DONORS = 5  # as in scikit-learn's KNNImputer and in tidymodels
_FARTHEST = 1e100  # standard deviations, so that a wild value still has a finite square


@dataclass(eq=False)
class Donors:
    """`rows` are standardised, whatever the recipe's scale, and have NaN for their own blanks."""

    rows: Floats
    center: Floats
    scales: Floats

    @classmethod
    def of(cls, values: Floats, rows: Ints, medians: Floats, flags: Flags) -> "Donors":
        center, scales, _ = fit_scaling(values, rows, medians, "standard", exempt=flags)
        is_constant = np.isinf(scales)
        scales[is_constant] = 1.0
        # A constant says nothing of which rows are alike, and its median fills it as well.
        standardised = np.where(is_constant, np.nan, (values[rows] - center) / scales)
        return cls(standardised, center, scales)

    @cached_property
    def _imputer(self) -> NeighborImputer:
        return NeighborImputer(self.rows)

    def fill(self, block: Floats) -> None:
        """In place. NaN is left only in the columns that did not vary."""
        incomplete = np.flatnonzero(np.isnan(block).any(axis=1))
        if len(incomplete):
            given = block[incomplete]
            with np.errstate(over="ignore"):
                asked = ((given - self.center) / self.scales).clip(-_FARTHEST, _FARTHEST)
            filled = self._imputer.fill(asked, DONORS) * self.scales + self.center
            block[incomplete] = np.where(np.isnan(given), filled, given)

    def to_state(self) -> State:
        return {"rows": self.rows, "center": self.center, "scales": self.scales}

    @classmethod
    def from_state(cls, state: State, width: int) -> "Donors":
        center, scales = (stored_floats(state, name, (width,)) for name in ("center", "scales"))
        rows = np.array(state["rows"], np.float64, order="C")
        fits = rows.shape[1:] == (width,) and len(rows) > 0 and not np.isinf(rows).any()
        require(fits and bool((scales > 0).all()), "donors")
        return cls(rows, center, scales)
