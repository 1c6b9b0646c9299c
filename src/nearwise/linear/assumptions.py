"""The four assumptions of least squares, each with a test and a measure of size.

On a large table a test finds departures too small to matter, and on a small one a large departure
can be chance. So an assumption is "violated" only when both agree, and "minor" on the test alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, special

from nearwise.arrays import Flags, Floats
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.standard_errors import MIN_DF_RESID, SIGNIFICANCE

Verdict = Literal["ok", "minor", "violated", "unchecked"]

# Rules of thumb for the least size that matters, and the size of no departure at all.
LIMITS = {"linearity": 0.02, "independence": 0.2, "normality": 0.05, "equal_variance": 1.5}
_IDEALS = {"linearity": 0.0, "independence": 0.0, "normality": 0.0, "equal_variance": 1.0}
_SHAPIRO_ROWS = 5_000  # its p-value is not reliable beyond this


@dataclass(frozen=True)
class AssumptionCheck:
    """`detail` is the column that bends, the residuals' shape, or why nothing was tested."""

    assumption: str
    test: str | None = None
    statistic: float | None = None
    p_value: float | None = None
    size: float | None = None
    detail: str = ""

    @property
    def severity(self) -> float:
        """0 where chance explains the departure, and 1 at the least size that matters."""
        if self.p_value is None or self.size is None or self.p_value >= SIGNIFICANCE:
            return 0.0
        ideal = _IDEALS[self.assumption]
        return (abs(self.size) - ideal) / (LIMITS[self.assumption] - ideal)

    @property
    def verdict(self) -> Verdict:
        if self.p_value is None:
            return "unchecked"
        if self.p_value >= SIGNIFICANCE:
            return "ok"
        return "violated" if self.severity >= 1 else "minor"


class _Curves(NamedTuple):
    """Curves that the model lacks, as columns of length 1, and the predictor behind each."""

    curves: Floats
    names: list[str]


class ResidualTests:
    """Checks a fit's outcome, or another outcome against the same predictors."""

    def __init__(self, fit: LinearFit) -> None:
        self.fit = fit
        self.df_resid = fit.n - len(fit.coefficients)

    def checks(self) -> list[AssumptionCheck]:
        if self.fit.is_exact or self.df_resid < MIN_DF_RESID:
            reason = "the fit is exact" if self.fit.is_exact else "there are too few rows"
            return [AssumptionCheck(assumption, detail=reason) for assumption in LIMITS]
        linearity, *rest = self.shape_checks(self.fit.outcome, self.fit.residuals)
        return [linearity, self._independence(), *rest]

    def shape_checks(self, outcome: Floats, residuals: Floats) -> list[AssumptionCheck]:
        """The three that a transformed outcome can mend."""
        scaled = residuals / np.sqrt(residuals @ residuals)
        return [
            self._linearity(outcome - residuals, scaled),
            _normality(scaled),
            self._equal_variance(scaled),
        ]

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns that span the model's.

        Cholesky's factor gives them at a tenth of the cost of a QR. A second round restores the
        digits that the first loses to correlated columns.
        """
        basis = self.fit.scaled_matrix()
        for _ in range(2):
            factor = linalg.cholesky(basis.T @ basis)
            basis = linalg.blas.dtrsm(1.0, factor, basis, side=1, overwrite_b=True)
        return basis

    def residuals_of(self, values: Floats) -> Floats:
        return values - self.basis @ (self.basis.T @ values)

    @cached_property
    def _squares(self) -> _Curves:
        design, group = self.fit.design, self.fit.group
        numbers = [v for v in design.formula.predictors if v not in design.levels]
        numbers = numbers[: self.df_resid // 4]  # leave most of the rows to judge them by
        return self._new_curves([(v.name, _standardised(v.numbers(group)) ** 2) for v in numbers])

    def _new_curves(self, curves: list[tuple[str, Floats]]) -> _Curves:
        kept, names = [], []
        for name, curve in curves:
            new = self.residuals_of(curve)
            if (squares := new @ new) > 1e-12 * max(float(curve @ curve), 1):
                kept.append(new / np.sqrt(squares))
                names.append(name)
        return _Curves(np.reshape(kept, (len(kept), self.fit.n)), names)

    def _linearity(self, fitted: Floats, residuals: Floats) -> AssumptionCheck:
        """Ramsey's RESET, with each number's square added so that a weak predictor's bend shows.

        The size is the share of the residuals' variance that those curves explain. statsmodels'
        `linear_reset` cannot add the squares, and fits the whole model again for each outcome.
        """
        standard = _standardised(fitted)
        powers = self._new_curves([("", standard * standard), ("", standard * standard * standard)])
        curves = np.vstack([self._squares.curves, powers.curves])
        if not len(curves):
            return AssumptionCheck("linearity", detail="the model has no line that could bend")
        correlations, products = curves @ residuals, curves @ curves.T
        coefficients, _, rank, _ = np.linalg.lstsq(products, correlations, rcond=1e-10)
        share, df = min(float(correlations @ coefficients), 1 - 1e-15), self.df_resid - int(rank)
        statistic = float(share / rank / ((1 - share) / df))
        own = dict(zip(self._squares.names, correlations**2, strict=False))
        culprit = max(
            (name for name in own if own[name] > share / 2), key=own.__getitem__, default=""
        )
        p_value = float(special.fdtrc(rank, df, statistic))
        return AssumptionCheck("linearity", "RESET", statistic, p_value, share, culprit)

    def _independence(self) -> AssumptionCheck:
        """Durbin and Watson's test of consecutive rows. The size is their correlation."""
        from statsmodels.stats.stattools import durbin_watson

        if _in_order(self.fit.outcome) and not self._follows_a_predictor():
            return AssumptionCheck("independence", detail="the rows are sorted by the outcome")
        statistic = float(durbin_watson(self.fit.residuals))
        mean, variance = self._durbin_watson_moments()
        p_value = float(2 * special.ndtr(-abs(statistic - mean) / variance**0.5))
        return AssumptionCheck(
            "independence", "Durbin-Watson", statistic, p_value, (mean - statistic) / 2
        )

    def _follows_a_predictor(self) -> bool:
        """Whether a predictor runs in order too, as time does in a series that only grows."""
        return any(map(_in_order, self.fit.design.training_values(self.fit.group).values()))

    def _durbin_watson_moments(self) -> tuple[float, float]:
        """Its exact mean and variance, for the p-value that statsmodels does not give."""
        n, df_resid = self.fit.n, self.df_resid
        steps = np.diff(self.basis, axis=0)
        products, second_steps = steps.T @ steps, np.diff(steps, axis=0)
        ends = steps[0] @ steps[0] + steps[-1] @ steps[-1]
        first = 2 * (n - 1) - np.trace(products)
        second = (
            2 * (3 * n - 4)
            - 2 * (np.einsum("ij,ij", second_steps, second_steps) + ends)
            + (products**2).sum()
        )
        mean = first / df_resid
        return float(mean), max(
            float(2 * (second - first * mean) / (df_resid * (df_resid + 2))), 1e-12
        )

    def _equal_variance(self, residuals: Floats) -> AssumptionCheck:
        """Koenker's form of the Breusch-Pagan test, which does not assume normal residuals.

        The size compares the residuals' spread in the fifths of the rows where the predictors
        expect it to be widest and narrowest.
        """
        from statsmodels.stats.diagnostic import het_breuschpagan

        if not (df := self._varying.shape[1]):
            return AssumptionCheck("equal_variance", detail="the model has no predictor")
        squares = residuals * residuals
        expected = self._varying @ (self._varying.T @ squares)
        if expected.std() <= 1e-10 * squares.mean():
            return AssumptionCheck("equal_variance", "Breusch-Pagan", 0.0, 1.0, 1.0)
        # The predictors' best combination explains as much as they all do, and is far quicker to
        # fit. Only the degrees of freedom must count them all.
        predictors = np.array([np.ones(self.fit.n), _standardised(expected)]).T
        statistic = float(het_breuschpagan(residuals, predictors)[0])
        narrow, wide = _extremes(expected)
        with np.errstate(divide="ignore"):
            ratio = np.sqrt(squares[wide].mean() / squares[narrow].mean()) if wide.any() else 1.0
        p_value, size = float(special.chdtrc(df, statistic)), max(float(ratio), 1.0)
        return AssumptionCheck("equal_variance", "Breusch-Pagan", statistic, p_value, size)

    @cached_property
    def _varying(self) -> Floats:
        """The basis without its constant."""
        if self.fit.design.formula.intercept:
            return self.basis[:, 1:]
        directions, sizes, _ = np.linalg.svd(self.basis - self.basis.mean(axis=0), False)
        return directions[:, sizes > 1e-7]


def normal_quantiles(count: int) -> Floats:
    """Where the sorted values of a standard normal sample are expected to lie (Blom's rule)."""
    quantiles: Floats = special.ndtri((np.arange(count) + 0.625) / (count + 0.25))
    return quantiles


def _normality(residuals: Floats) -> AssumptionCheck:
    """The size is the share of the residuals' variance that lies off the Q-Q plot's line."""
    from scipy.stats import shapiro
    from statsmodels.stats.stattools import jarque_bera

    n, standard = len(residuals), _standardised(residuals)
    if not standard.any():
        return AssumptionCheck("normality", detail="the residuals are all the same")
    expected = normal_quantiles(n)
    size = float(1 - (np.sort(standard) @ expected) ** 2 / (n * (expected @ expected)))
    statistic, p_value, skew, kurtosis = map(float, jarque_bera(standard))
    test, shape = "Jarque-Bera", "heavy-tailed" if kurtosis > 3 else "flat or in clumps"
    if abs(skew) > 0.5 and skew**2 > (kurtosis - 3) / 4:
        shape = f"skewed to the {'right' if skew > 0 else 'left'}"
    if n <= _SHAPIRO_ROWS:
        test, (statistic, p_value) = "Shapiro-Wilk", map(float, shapiro(standard))
    return AssumptionCheck("normality", test, statistic, p_value, size, shape)


def _in_order(values: Floats) -> bool:
    rises = np.diff(values)
    return bool((rises >= 0).all() or (rises <= 0).all())


def _standardised(values: Floats) -> Floats:
    """Mean 0 and standard deviation 1; all zeros for a constant."""
    mean, spread = values.mean(), values.std()
    return (values - mean) / spread if spread > 1e-12 * abs(mean) else np.zeros(len(values))


def _extremes(scores: Floats) -> tuple[Flags, Flags]:
    """The lowest and the highest fifth of the rows. Rows that tie stay together."""
    tolerance = 1e-9 * np.ptp(scores)
    low, high = np.quantile(scores, [0.2, 0.8])
    lowest, highest = scores <= low + tolerance, scores >= high - tolerance
    if high - low > 2 * tolerance:
        return lowest, highest
    # Most rows tie, as those of one large level do. The rest are compared with them.
    return (~highest, highest) if lowest.all() else (lowest, ~lowest)
