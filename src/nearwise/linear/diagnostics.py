"""What each check means for the user, and what would mend it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from nearwise.arrays import Floats
from nearwise.findings import Finding
from nearwise.formatting import decimal, joined, percent
from nearwise.linear.assumptions import AssumptionCheck, ResidualTests
from nearwise.linear.least_squares import LinearFit

_LAMBDAS = (-2, -1.5, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 1.5, 2, 3)
_MANY_ROWS = 100  # enough for estimates to be near normal though the residuals are not

MEASURES = {
    "linearity": "share of the residuals' variance that a curve explains",
    "independence": "correlation of consecutive residuals",
    "normality": "share of the residuals' variance off the Q-Q line",
    "equal_variance": "widest spread of the residuals over the narrowest",
}
_NO_DEPARTURE = {
    "linearity": "No sign of a curve that the model misses.",
    "independence": "No sign that a row's residual follows the one before it.",
    "normality": "No sign that the residuals depart from a bell curve.",
    "equal_variance": "No sign that the residuals' spread grows or shrinks with a predictor.",
}


@dataclass(frozen=True)
class Diagnostics:
    """A fit's four checks, and the advice to transform its outcome where that would help."""

    fit: LinearFit
    checks: list[AssumptionCheck]
    advice: str | None

    def findings(self) -> list[Finding]:
        sentences = [
            (c.assumption, self.meaning(c)) for c in self.checks if c.verdict == "violated"
        ]
        sentences += [("transform_outcome", self.advice)] if self.advice else []
        group, columns = self.fit.group, self.fit.design.formula.outcome.columns
        prefix = f"{group.title}: " if group.title else ""
        return [Finding(code, columns, prefix + message) for code, message in sentences]

    def meaning(self, check: AssumptionCheck) -> str:
        if check.verdict == "unchecked":
            return f"Not checked, because {check.detail}."
        if check.verdict == "ok":
            return _NO_DEPARTURE[check.assumption]
        ending = (
            self._remedy(check) if check.verdict == "violated" else "That is too little to matter."
        )
        return f"{_observation(check)} {ending}"

    def _remedy(self, check: AssumptionCheck) -> str:
        errors = self.fit.covariance.kind
        match check.assumption:
            case "linearity":
                return "Try a transform, a square such as I(x^2), or an interaction."
            case "independence" if errors == "clustered":
                return "The clustered errors allow for that, as far as it stays within clusters."
            case "independence":
                return (
                    "The intervals assume otherwise. If rows come in groups or periods, name that "
                    "column as cluster (--cluster). If they were merely sorted, ignore this."
                )
            case "normality" if self.fit.n >= _MANY_ROWS:
                return "With this many rows that matters mainly for the intervals of predictions."
            case "normality":
                return "With so few rows, take the intervals and p-values as rough."
        if errors == "classical":
            return "The intervals assume one spread; robust (--robust) corrects those of the terms."
        return "The terms' robust errors allow for that; the intervals of predictions do not."


def diagnose(fit: LinearFit) -> Diagnostics:
    tests = ResidualTests(fit)
    checks = tests.checks()
    return Diagnostics(
        fit, checks, _advice(tests, [c for c in checks if c.assumption != "independence"])
    )


def size_text(check: AssumptionCheck) -> str:
    if check.assumption == "equal_variance" and check.size is not None:
        return f"{decimal(check.size, 2)} times"
    return decimal(check.size, 2) if check.assumption == "independence" else percent(check.size)


def _observation(check: AssumptionCheck) -> str:
    size = size_text(check)
    match check.assumption:
        case "linearity":
            along = f" in {check.detail}" if check.detail else ""
            return f"A curve{along} would explain {size} of what the model misses."
        case "independence":
            return f"Each row's residual correlates {size} with the one before it."
        case "normality":
            return (
                f"The residuals are {check.detail}: {size} of their variance is off a bell curve."
            )
    return f"The residuals spread {size} as widely in some rows as in others."


def _advice(tests: ResidualTests, before: list[AssumptionCheck]) -> str | None:
    """Fit the transformed outcomes, and name the simplest that does about as well as any."""
    formula = tests.fit.design.formula
    broken = [check.assumption for check in before if check.verdict == "violated"]
    values = tests.fit.outcome
    if (
        not broken
        or not formula.outcome.expression.is_column
        or not formula.intercept
        or values.min() < 0
    ):
        return None
    tried = {
        name: tests.shape_checks(outcome, tests.residuals_of(outcome))
        if _is_inexact(tests, outcome)
        else []
        for name, outcome in _transformed(tests, values)
    }
    severities = {name: _total_severity(checks) for name, checks in tried.items()}
    # A transform must halve the departures, and come within one slight violation of the best.
    enough = min(_total_severity(before) / 2, min(severities.values()) + 1)
    best = next((name for name, severity in severities.items() if severity <= enough), None)
    return None if best is None else _advice_text(best, broken, tried[best])


def _is_inexact(tests: ResidualTests, outcome: Floats) -> bool:
    return bool(tests.residuals_of(outcome).std() > 1e-11 * outcome.std())


def _total_severity(checks: list[AssumptionCheck]) -> float:
    return sum(min(check.severity, 100) for check in checks if check.verdict == "violated")


def _transformed(tests: ResidualTests, values: Floats) -> Iterator[tuple[str, Floats]]:
    """The candidates, easiest to read first."""
    outcome = tests.fit.design.formula.outcome
    if positive := values.min() > 0:
        yield f"Using log({outcome}) as the outcome", np.log(values)
    yield f"Using sqrt({outcome}) as the outcome", np.sqrt(values)
    if positive:
        # Over its geometric mean, the outcome's likeliest lambda has the smallest residuals.
        relative = values / np.exp(np.log(values).mean())
        lam = min(
            _LAMBDAS, key=lambda lam: _residual_variance(tests, special.boxcox(relative, lam))
        )
        name = f"A Box-Cox transform of {outcome.name} with lambda {lam:g} (nw.boxcox)"
        yield name, special.boxcox(relative, lam)


def _residual_variance(tests: ResidualTests, outcome: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(tests.residuals_of(outcome).var(), nan=np.inf))


def _advice_text(transform: str, broken: list[str], after: list[AssumptionCheck]) -> str:
    left = [check.assumption for check in after if check.verdict == "violated"]
    mended = [name.replace("_", " ") for name in broken if name not in left]
    gain = f"mends {joined(mended)}" if mended else "at least halves the departures"
    rest = f", though {joined(left).replace('_', ' ')} would still not hold" if left else ""
    return f"{transform} would help: on these rows it {gain}{rest}."
