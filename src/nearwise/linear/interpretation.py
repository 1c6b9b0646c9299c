"""Each coefficient as an effect in the user's units, and as a sentence.

The sentences speak of association ("goes with"), because a regression alone shows no cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nearwise.arrays import Floats
from nearwise.expressions import column as plain_column
from nearwise.formatting import joined, number, quoted
from nearwise.linear.design import Component, DesignColumn
from nearwise.linear.display import interval_name
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.predictions import back_transformed
from nearwise.linear.variables import ModelVariable


class Estimate(NamedTuple):
    """An estimate and its interval."""

    middle: float
    lower: float
    upper: float


def term_rows(fit: LinearFit, level: float) -> Iterator[dict[str, Any]]:
    """The rows of `Regression.terms` for one model."""
    interpreter = _Interpreter(fit, level)
    estimates, errors = fit.linear_combination(np.eye(len(fit.coefficients)))
    with np.errstate(all="ignore"):
        statistics = estimates / errors
    p_values = 2 * special.stdtr(fit.covariance.df, -np.abs(statistics))
    for place, column in enumerate(fit.design.columns):
        coefficient = interpreter.interval_of(estimates[place], errors[place])
        effect = interpreter.effect(column, coefficient) if _changes(column) else (None, None, None)
        yield {
            "term": fit.design.name(column),
            "estimate": coefficient.middle,
            "std_error": float(errors[place]),
            "statistic": float(statistics[place]),
            "p_value": float(p_values[place]),
            "lower": coefficient.lower,
            "upper": coefficient.upper,
            "effect": effect[0],
            "meaning": interpreter.sentence(column, coefficient),
            "effect_lower": effect[1],
            "effect_upper": effect[2],
        }


def _changes(column: DesignColumn) -> list[Component]:
    """The components that stand for a change. The others only say which rows are meant."""
    return [component for component in column if component.is_number or component.contrast]


def _variables(components: Iterable[Component]) -> tuple[ModelVariable, ...]:
    return tuple(component.variable for component in components)


def _sentence(conditions: list[str], claim: str) -> str:
    if conditions:
        return f"Where {joined(conditions)}, {claim}."
    return f"{claim[0].upper()}{claim[1:]}."


class _Interpreter:
    """Words the coefficients of one fit."""

    def __init__(self, fit: LinearFit, level: float) -> None:
        self.fit, self.design, self.formula = fit, fit.design, fit.design.formula
        self.outcome = self.formula.outcome
        self.critical_value, self.interval = fit.critical_value(level), interval_name(level)
        self.places = {column: place for place, column in enumerate(self.design.columns)}
        # One column from each term is enough to tell what interacts with what.
        self.terms = list({_variables(c): c for c in self.design.columns}.values())
        self.terms_with: dict[ModelVariable, list[DesignColumn]] = defaultdict(list)
        self.variables_of: dict[str, list[ModelVariable]] = defaultdict(list)
        for term in self.terms:
            for variable in _variables(term):
                self.terms_with[variable].append(term)
        for variable in self.terms_with:
            for name in variable.columns:
                self.variables_of[name].append(variable)

    def interval_of(self, estimate: float, error: float) -> Estimate:
        margin = self.critical_value * error
        return Estimate(float(estimate), float(estimate - margin), float(estimate + margin))

    def effect(self, column: DesignColumn, coefficient: Estimate) -> Estimate:
        """For a step of one unit, of 1% in a logged predictor, or from the baseline to a level."""
        logs = [c.variable.log_scale or 1 for c in column if c.variable.is_log]
        change: Floats = np.array(coefficient) / np.prod(100 * np.array(logs))
        if scale := self.outcome.log_scale:
            with np.errstate(over="ignore"):
                change = 100 * (scale * change if logs else np.expm1(scale * change))
        return Estimate(*change.tolist())

    def sentence(self, column: DesignColumn, coefficient: Estimate) -> str:
        changes, conditions = _changes(column), self._conditions(column)
        if not changes:
            return _sentence(conditions, self._intercept(coefficient))
        if curve := [
            n for v in _variables(changes) for n in v.columns if len(self.variables_of[n]) > 1
        ]:
            return self._curve(column, curve[0])
        effect = self.effect(column, coefficient)
        claim = (
            self._main_effect(changes[0], effect)
            if len(changes) == 1
            else self._interaction(changes, effect)
        )
        if self._has_others(column):
            claim += ", other things being equal"
        doubt = " That could be chance." if coefficient.lower <= 0 <= coefficient.upper else ""
        return _sentence(conditions, claim) + doubt + self._total_slope(column)

    def _main_effect(self, component: Component, effect: Estimate) -> str:
        versus = (
            ""
            if component.is_number
            else f" than the baseline {self._baseline(component.variable)}"
        )
        return f"{self._step(component)} goes with {self._change(effect, versus)}"

    def _interaction(self, changes: list[Component], effect: Estimate) -> str:
        first, *rest = sorted(changes, key=lambda component: not component.is_number)
        subject = (
            self._step(first) if first.is_number else f"having {self._against_baseline(first)}"
        )
        others = [
            f"for {self._step(p)}" if p.is_number else f"with {self._against_baseline(p)}"
            for p in rest
        ]
        return f"{joined(others)}, {subject} goes with a further {self._change(effect)}"

    def _intercept(self, coefficient: Estimate) -> str:
        """An intercept, or one level's own mean in a model that has none."""
        typical, mean = back_transformed(self.fit, np.array(coefficient))
        bounds = f"({self.interval} {number(typical[1])} to {number(typical[2])})"
        if mean is None:
            return f"the mean {self.outcome.name} is {number(typical[0])} {bounds}"
        typically = f"the typical {self.outcome.argument} is {number(typical[0])} {bounds}"
        return f"{typically}, and the mean is {number(mean[0])}"

    def _conditions(self, column: DesignColumn) -> list[str]:
        """A coefficient holds where all that it interacts with is at zero or at its baseline."""
        changes = _variables(_changes(column))
        candidates = self.terms_with[changes[0]] if changes else self.terms
        wider = (term for term in candidates if set(changes) <= set(_variables(term)))
        partners = (
            v for t in wider for v in _variables(_changes(t)) if v not in _variables(column)
        )
        scope = [
            self._is_level(component) for component in column if component.variable not in changes
        ]
        at_zero = list(dict.fromkeys(map(self._at_zero, dict.fromkeys(partners))))
        if len(at_zero) > 4:
            at_zero[3:] = [f"{len(at_zero) - 3:,} more are at zero or at their baselines"]
        return scope + at_zero

    def _at_zero(self, variable: ModelVariable) -> str:
        if variable in self.design.levels:
            return f"{variable.name} is {self._baseline(variable)}"
        if variable.expression.type == "date":
            return f"{variable.name} is 1970-01-01"
        columns, zero = self.fit.group.columns, 0
        # In the column's own units where that is simple: log(x) is 0 where x is 1.
        if self._is_numeric(variable) and len(zeros := np.flatnonzero(variable.at(0, 1) == 0)):
            variable, zero = self._plain(variable.columns[0]), int(zeros[0])
        values = variable.apply(columns)
        outside = "" if values.min() <= zero <= values.max() else " (outside the data)"
        return f"{variable.name} is {zero}{outside}"

    def _is_numeric(self, variable: ModelVariable) -> bool:
        """Whether it is a function of one column of numbers."""
        name, *others = variable.columns
        return not others and self.fit.group.columns[name].dtype.is_numeric()

    def _plain(self, name: str) -> ModelVariable:
        return ModelVariable(plain_column(name, self.fit.group.columns[name].dtype))

    def _total_slope(self, column: DesignColumn) -> str:
        """For number:level, the slope within that level, which is what users are after."""
        slope = tuple(component for component in column if component.is_number)
        levels = [component for component in column if component.contrast]
        if not (len(column) == 2 and len(slope) == len(levels) == 1 and slope in self.places):
            return ""
        effect = self.effect(slope, self._weighted_sum({slope: 1, column: 1}))
        conditions = [c for c in self._conditions(slope) if c != self._at_zero(levels[0].variable)]
        where = joined([self._is_level(levels[0]), *conditions])
        return f" So where {where}, {self._main_effect(slope[0], effect)}."

    def _curve(self, column: DesignColumn, name: str) -> str:
        """x cannot move while I(x^2) stays put, so give the curve's slope in place of a term's."""
        variables_of = self.variables_of[name]
        text = f"The term {self.design.name(column)} is one part of a curve in {name}."
        alone: list[DesignColumn] = [(Component(variable),) for variable in variables_of]
        simple = all(len(self.terms_with[v]) == 1 and self._is_numeric(v) for v in variables_of)
        if not (simple and column == alone[0] and all(c in self.places for c in alone)):
            return f"{text} It cannot be read alone."
        step = Component(self._plain(name))
        values = step.variable.apply(self.fit.group.columns)
        centre, h = float(np.nanmean(values)), 1e-4 * float(np.nanstd(values))
        slopes = {c: np.diff(c[0].variable.at(centre - h, centre + h))[0] / (2 * h) for c in alone}
        if not np.isfinite(list(slopes.values())).all():
            return f"{text} It cannot be read alone."
        slope = self._weighted_sum(slopes)
        claim = self._main_effect(step, self.effect((step,), slope))
        return f"{text} Near the mean {name} of {number(centre)}, {claim}."

    def _weighted_sum(self, weights: dict[DesignColumn, float]) -> Estimate:
        """A weighted sum of coefficients."""
        contrast = np.zeros((1, len(self.places)))
        contrast[0, [self.places[column] for column in weights]] = list(weights.values())
        estimate, error = self.fit.linear_combination(contrast)
        return self.interval_of(estimate[0], error[0])

    def _has_others(self, column: DesignColumn) -> bool:
        terms = self.terms_with[column[0].variable]
        return len({component.variable for term in terms for component in term}) < len(
            self.terms_with
        )

    def _step(self, component: Component) -> str:
        variable = component.variable
        if not component.is_number:
            return f"having {variable.name} {quoted(self.design.level(component))}"
        if variable.is_log:
            return f"each 1% more in {variable.argument}"
        unit = "day" if variable.expression.type == "date" else "unit"
        return f"each extra {unit} of {variable.name}"

    def _is_level(self, component: Component) -> str:
        return f"{component.variable.name} is {quoted(self.design.level(component))}"

    def _against_baseline(self, component: Component) -> str:
        level, baseline = quoted(self.design.level(component)), self._baseline(component.variable)
        return f"{component.variable.name} {level} in place of the baseline {baseline}"

    def _baseline(self, variable: ModelVariable) -> str:
        return quoted(self.design.levels[variable][0])

    def _change(self, effect: Estimate, versus: str = "") -> str:
        name = self.outcome.argument if self.outcome.is_log else self.outcome.name
        size, direction = self._amount(abs(effect.middle)), "less" if effect.middle < 0 else "more"
        return f"{size} {direction} in {name}{versus} {self._bounds(effect)}"

    def _bounds(self, effect: Estimate) -> str:
        """In the direction that the sentence speaks of, or in words where the ends disagree."""
        low, high = sorted([abs(effect.lower), abs(effect.upper)])
        if effect.lower < 0 < effect.upper:
            ends = f"{self._amount(-effect.lower)} less to {self._amount(effect.upper)} more"
        else:
            ends = f"{self._amount(low)} to {self._amount(high)}"
        return f"({self.interval} {ends})"

    def _amount(self, value: float) -> str:
        return number(value) + ("%" if self.outcome.is_log else "")
