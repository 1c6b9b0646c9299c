"""Each coefficient as an effect in the user's units, and as a sentence.

The sentences speak of association ("goes with"), because a regression alone shows no cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nearwise.arrays import Floats
from nearwise.formatting import joined, number, quoted
from nearwise.linear.design import Column, Piece
from nearwise.linear.fitting import Fit
from nearwise.linear.predictions import back_transformed
from nearwise.linear.variables import Variable


class Span(NamedTuple):
    """An estimate and its interval."""

    middle: float
    lower: float
    upper: float


def interval_name(level: float) -> str:
    return f"{level * 100:.6g}% interval"


def term_rows(fit: Fit, level: float) -> Iterator[dict[str, Any]]:
    """The rows of `Regression.terms` for one model."""
    reader = _Reader(fit, level)
    estimates, errors = fit.combine(np.eye(len(fit.weights)))
    with np.errstate(all="ignore"):
        statistics = estimates / errors
    p_values = 2 * special.stdtr(fit.df, -np.abs(statistics))
    for place, column in enumerate(fit.design.columns):
        span = reader.span(estimates[place], errors[place])
        effect = reader.effect(column, span) if _steps(column) else (None, None, None)
        yield {
            "term": fit.design.name(column),
            "estimate": span.middle,
            "std_error": float(errors[place]),
            "statistic": float(statistics[place]),
            "p_value": float(p_values[place]),
            "lower": span.lower,
            "upper": span.upper,
            "effect": effect[0],
            "meaning": reader.sentence(column, span),
            "effect_lower": effect[1],
            "effect_upper": effect[2],
        }


def _steps(column: Column) -> list[Piece]:
    """The pieces that stand for a change. The others only say which rows are meant."""
    return [piece for piece in column if piece.is_number or piece.contrast]


def _variables(pieces: Iterable[Piece]) -> tuple[Variable, ...]:
    return tuple(piece.variable for piece in pieces)


def _sentence(conditions: list[str], claim: str) -> str:
    if conditions:
        return f"Where {joined(conditions)}, {claim}."
    return f"{claim[0].upper()}{claim[1:]}."


class _Reader:
    """Words the coefficients of one fit."""

    def __init__(self, fit: Fit, level: float) -> None:
        self.fit, self.design, self.formula = fit, fit.design, fit.design.formula
        self.outcome = self.formula.outcome
        self.reach, self.interval = fit.critical(level), interval_name(level)
        self.places = {column: place for place, column in enumerate(self.design.columns)}
        # One column from each term is enough to tell what interacts with what.
        self.terms = list({_variables(c): c for c in self.design.columns}.values())
        self.terms_with: dict[Variable, list[Column]] = defaultdict(list)
        self.forms: dict[str, list[Variable]] = defaultdict(list)
        for term in self.terms:
            for variable in _variables(term):
                self.terms_with[variable].append(term)
        for variable in self.terms_with:
            self.forms[variable.column].append(variable)

    def span(self, estimate: float, error: float) -> Span:
        margin = self.reach * error
        return Span(float(estimate), float(estimate - margin), float(estimate + margin))

    def effect(self, column: Column, span: Span) -> Span:
        """For a step of one unit, of 1% in a logged predictor, or from the baseline to a level."""
        logs = sum(piece.variable.is_log for piece in column)
        change: Floats = np.array(span) / 100.0**logs
        if self.outcome.is_log:
            with np.errstate(over="ignore"):
                change = 100 * (change if logs else np.expm1(change))
        return Span(*change.tolist())

    def sentence(self, column: Column, span: Span) -> str:
        steps, conditions = _steps(column), self._conditions(column)
        if not steps:
            return _sentence(conditions, self._starting_point(span))
        if curve := [v for v in _variables(steps) if len(self.forms[v.column]) > 1]:
            return self._curve(column, curve[0].column)
        effect = self.effect(column, span)
        claim = self._single(steps[0], effect) if len(steps) == 1 else self._joint(steps, effect)
        if self._has_others(column):
            claim += ", other things being equal"
        doubt = " That could be chance." if span.lower <= 0 <= span.upper else ""
        return _sentence(conditions, claim) + doubt + self._total_slope(column)

    def _single(self, piece: Piece, effect: Span) -> str:
        versus = "" if piece.is_number else f" than the baseline {self._baseline(piece.variable)}"
        return f"{self._step(piece)} goes with {self._change(effect, versus)}"

    def _joint(self, steps: list[Piece], effect: Span) -> str:
        first, *rest = sorted(steps, key=lambda piece: not piece.is_number)
        subject = (
            self._step(first) if first.is_number else f"having {self._against_baseline(first)}"
        )
        others = [
            f"for {self._step(p)}" if p.is_number else f"with {self._against_baseline(p)}"
            for p in rest
        ]
        return f"{joined(others)}, {subject} goes with a further {self._change(effect)}"

    def _starting_point(self, span: Span) -> str:
        """An intercept, or one level's own mean in a model that has none."""
        typical, mean = back_transformed(self.fit, np.array(span))
        bounds = f"({self.interval} {number(typical[1])} to {number(typical[2])})"
        if mean is None:
            return f"the mean {self.outcome.name} is {number(typical[0])} {bounds}"
        typically = f"the typical {self.outcome.column} is {number(typical[0])} {bounds}"
        return f"{typically}, and the mean is {number(mean[0])}"

    def _conditions(self, column: Column) -> list[str]:
        """A coefficient holds where all that it interacts with is at zero or at its baseline."""
        steps = _variables(_steps(column))
        candidates = self.terms_with[steps[0]] if steps else self.terms
        wider = (term for term in candidates if set(steps) <= set(_variables(term)))
        partners = (v for t in wider for v in _variables(_steps(t)) if v not in _variables(column))
        scope = [self._is_level(piece) for piece in column if piece.variable not in steps]
        at_zero = list(dict.fromkeys(map(self._at_zero, dict.fromkeys(partners))))
        if len(at_zero) > 4:
            at_zero[3:] = [f"{len(at_zero) - 3:,} more are at zero or at their baselines"]
        return scope + at_zero

    def _at_zero(self, variable: Variable) -> str:
        if variable in self.design.levels:
            return f"{variable.column} is {self._baseline(variable)}"
        values: Any = self.fit.group.columns[variable.column]
        if values.dtype.is_temporal():
            return f"{variable.column} is 1970-01-01"
        zero = int(variable.is_log)
        outside = "" if values.min() <= zero <= values.max() else " (outside the data)"
        return f"{variable.column} is {zero}{outside}"

    def _total_slope(self, column: Column) -> str:
        """For number:level, the slope within that level, which is what users are after."""
        slope = tuple(piece for piece in column if piece.is_number)
        levels = [piece for piece in column if piece.contrast]
        if not (len(column) == 2 and len(slope) == len(levels) == 1 and slope in self.places):
            return ""
        effect = self.effect(slope, self._mixed({slope: 1, column: 1}))
        conditions = [c for c in self._conditions(slope) if c != self._at_zero(levels[0].variable)]
        where = joined([self._is_level(levels[0]), *conditions])
        return f" So where {where}, {self._single(slope[0], effect)}."

    def _curve(self, column: Column, name: str) -> str:
        """x cannot move while I(x^2) stays put, so give the curve's slope in place of a term's."""
        forms = self.forms[name]
        text = f"The term {self.design.name(column)} is one part of a curve in {name}."
        alone: list[Column] = [(Piece(variable),) for variable in forms]
        values = self.fit.group.columns[name]
        simple = all(len(self.terms_with[v]) == 1 for v in forms) and values.dtype.is_numeric()
        if not (simple and column == alone[0] and all(c in self.places for c in alone)):
            return f"{text} It cannot be read alone."
        centre = float(values.to_numpy().mean())
        slope = self._mixed({c: c[0].variable.slope_at(centre) for c in alone})
        step = Piece(Variable(name))
        claim = self._single(step, self.effect((step,), slope))
        return f"{text} Near the mean {name} of {number(centre)}, {claim}."

    def _mixed(self, shares: dict[Column, float]) -> Span:
        """A weighted sum of coefficients."""
        mix = np.zeros((1, len(self.places)))
        mix[0, [self.places[column] for column in shares]] = list(shares.values())
        estimate, error = self.fit.combine(mix)
        return self.span(estimate[0], error[0])

    def _has_others(self, column: Column) -> bool:
        terms = self.terms_with[column[0].variable]
        return len({piece.variable for term in terms for piece in term}) < len(self.terms_with)

    def _step(self, piece: Piece) -> str:
        variable = piece.variable
        if not piece.is_number:
            return f"having {variable.column} {quoted(self.design.level(piece))}"
        if variable.is_log:
            return f"each 1% more in {variable.column}"
        dated = self.fit.group.columns[variable.column].dtype.is_temporal()
        return (
            f"each extra {'day' if dated and not variable.function else 'unit'} of {variable.name}"
        )

    def _is_level(self, piece: Piece) -> str:
        return f"{piece.variable.column} is {quoted(self.design.level(piece))}"

    def _against_baseline(self, piece: Piece) -> str:
        level, baseline = quoted(self.design.level(piece)), self._baseline(piece.variable)
        return f"{piece.variable.column} {level} in place of the baseline {baseline}"

    def _baseline(self, variable: Variable) -> str:
        return quoted(self.design.levels[variable][0])

    def _change(self, effect: Span, versus: str = "") -> str:
        name = self.outcome.column if self.outcome.is_log else self.outcome.name
        size, direction = self._amount(abs(effect.middle)), "less" if effect.middle < 0 else "more"
        return f"{size} {direction} in {name}{versus} {self._bounds(effect)}"

    def _bounds(self, effect: Span) -> str:
        """In the direction that the sentence speaks of, or in words where the ends disagree."""
        low, high = sorted([abs(effect.lower), abs(effect.upper)])
        if effect.lower < 0 < effect.upper:
            ends = f"{self._amount(-effect.lower)} less to {self._amount(effect.upper)} more"
        else:
            ends = f"{self._amount(low)} to {self._amount(high)}"
        return f"({self.interval} {ends})"

    def _amount(self, value: float) -> str:
        return number(value) + ("%" if self.outcome.is_log else "")
