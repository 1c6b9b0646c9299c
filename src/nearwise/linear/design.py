"""From a formula's terms to the columns of a matrix, coded and named as R does it."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.linear.formula import MAX_TERMS, Formula, Term
from nearwise.linear.selection import Subgroup, UnusableGroupError
from nearwise.linear.variables import ModelVariable


@dataclass(frozen=True)
class Component:
    """A number, or the indicator of level number `code`, perhaps as a `contrast` with the first."""

    variable: ModelVariable
    code: int | None = None
    contrast: bool = False

    @property
    def is_number(self) -> bool:
        return self.code is None


# One coefficient's column: the product of its components. The intercept has none.
DesignColumn: TypeAlias = tuple[Component, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """`levels` has each category's levels in sorted order, the baseline first."""

    formula: Formula
    levels: Mapping[ModelVariable, pl.Series]
    columns: list[DesignColumn]

    @property
    def baselines(self) -> dict[str, Any]:
        """The level that the others are compared with, for each category that has one."""
        components = (
            component for column in self.columns for component in column if component.contrast
        )
        return {
            component.variable.name: self.levels[component.variable][0] for component in components
        }

    def level(self, component: Component) -> Any:
        return self.levels[component.variable][component.code or 0]

    def name(self, column: DesignColumn) -> str:
        return ":".join(map(self._component_name, column)) or "(Intercept)"

    def _component_name(self, component: Component) -> str:
        level = "" if component.is_number else self.level(component)
        if isinstance(level, float) and level.is_integer():
            level = int(level)
        return f"{component.variable}{str(level).upper() if isinstance(level, bool) else level}"

    def training_values(self, group: Subgroup) -> dict[ModelVariable, Floats]:
        """Each predictor's numbers, or its levels' codes. Undefined numbers are refused."""
        return {
            v: codes(v.values(group.columns), self.levels[v])
            if v in self.levels
            else v.numbers(group)
            for v in self.formula.predictors
        }

    def new_values(self, columns: Mapping[str, pl.Series]) -> dict[ModelVariable, Floats]:
        """The same for new rows, where what is missing, unseen or undefined is not finite."""
        return {
            v: codes(v.values(columns), self.levels[v]) if v in self.levels else v.apply(columns)
            for v in self.formula.predictors
        }

    def matrix(self, values: Mapping[ModelVariable, Floats], height: int) -> Floats:
        matrix = np.empty((height, len(self.columns)), order="F")
        for target, column in zip(matrix.T, self.columns, strict=True):
            parts = (
                values[p.variable] if p.is_number else values[p.variable] == p.code for p in column
            )
            target[:] = next(parts, 1.0)
            for part in parts:
                with np.errstate(all="ignore"):
                    target *= part
        return matrix


def codes(values: pl.Series, levels: pl.Series) -> Floats:
    """Each value's place among the levels; NaN where it has none."""
    if levels.dtype in (pl.String, pl.Enum):
        places = values.cast(pl.String).cast(pl.Enum(levels.cast(pl.String)), strict=False)
        return places.to_physical().cast(pl.Float64).to_numpy()
    known = levels.cast(values.dtype)
    return values.replace_strict(
        known, np.arange(len(known)), default=None, return_dtype=pl.Float64
    ).to_numpy()


def plan_design(formula: Formula, group: Subgroup) -> Design:
    """The columns for the levels that this group holds."""
    categories = (v for v in formula.predictors if v.is_category)
    levels = {variable: _levels(variable, group) for variable in categories}
    spanned: set[frozenset[ModelVariable]] = {frozenset()} if formula.intercept else set()
    choices = []
    for term in formula.terms:
        choices.append([_components(variable, term, levels, spanned) for variable in term])
        # A category's indicators add up to 1, so a term also spans itself without that category.
        spanned |= {frozenset(term), *(frozenset(term) - {v} for v in term if v in levels)}
    _check_width(sum(math.prod(map(len, components)) for components in choices), levels)
    # Reversed twice, so that the first variable's levels change fastest.
    columns = [c[::-1] for components in choices for c in itertools.product(*reversed(components))]
    return Design(formula, levels, [(), *columns] if formula.intercept else columns)


def _levels(variable: ModelVariable, group: Subgroup) -> pl.Series:
    values = variable.values(group.columns)
    if values.has_nulls():
        raise variable.undefined_error(group, values.is_null().to_numpy())
    levels = values.unique().sort()
    if len(levels) == 1:
        raise UnusableGroupError(
            f"{quoted(variable.name)} is {quoted(levels[0])} in every row{group.suffix}, so "
            "there is nothing to compare it with. Remove it from the formula."
        )
    return levels


def _components(
    variable: ModelVariable,
    term: Term,
    levels: Mapping[ModelVariable, pl.Series],
    spanned: set[frozenset[ModelVariable]],
) -> list[Component]:
    """A category has a baseline where the rest of its term is in the model already."""
    if variable not in levels:
        return [Component(variable)]
    contrast = frozenset(term) - {variable} in spanned
    _check_width(len(levels[variable]) - contrast, levels)
    return [Component(variable, code, contrast) for code in range(contrast, len(levels[variable]))]


def _check_width(width: int, levels: Mapping[ModelVariable, pl.Series]) -> None:
    if width > MAX_TERMS:
        widest = max(levels, key=lambda variable: len(levels[variable]))
        raise NearwiseError(
            f"The formula needs more than {MAX_TERMS:,} coefficients, which is the limit: "
            f"{quoted(widest.name)} has {len(levels[widest]):,} levels. Remove it, or merge its "
            "rare levels."
        )
