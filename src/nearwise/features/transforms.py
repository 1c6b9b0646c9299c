"""Transforms that reshape a number column and keep its order: a power, the log, or ranks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats, State
from nearwise.errors import NearwiseError, check_choice, warn
from nearwise.features import powers
from nearwise.features.kernels import LARGEST
from nearwise.features.scaling import is_constant
from nearwise.features.steps import require, stored_floats
from nearwise.formatting import quoted

TRANSFORMS = ("boxcox", "yeojohnson", "log", "rank")
_LARGEST_LAMBDA = 10
_MOST_KNOTS = 4096
# x^lambda beyond these logs would lose all but a few digits beside the formula's 1, or overflow.
_TEXTBOOK_RANGE = (-20.0, 300.0)


class Transform(NamedTuple):
    """A transform as it is asked for. Without `lam`, the rows choose it."""

    name: str
    lam: float | None = None

    @classmethod
    def parse(cls, text: object) -> "Transform":
        name, colon, lam = text.partition(":") if isinstance(text, str) else (text, "", "")
        name = check_choice("transform (--transform)", name, TRANSFORMS)
        if colon and name not in ("boxcox", "yeojohnson"):
            raise NearwiseError(f"The transform {quoted(name)} has no lambda. Write it alone.")
        return cls(name, _checked_lambda(lam) if colon else None)

    def __str__(self) -> str:
        return self.name if self.lam is None else f"{self.name}:{self.lam}"

    @property
    def needs_positive(self) -> bool:
        return self.name in ("boxcox", "log")

    def for_any_sign(self) -> "Transform":
        """The nearest transform that is defined at 0 and below."""
        return Transform("signedlog") if self.name == "log" else Transform("yeojohnson", self.lam)


@dataclass(frozen=True)
class PowerTransform:
    name: str
    lam: float
    # The log of a value that the column is divided by first. That only shifts and stretches the
    # result, and keeps its digits.
    pivot: float = 0.0
    smallest: float = 1.0  # stands in for values that have no log

    @property
    def needs_positive(self) -> bool:
        return Transform(self.name).needs_positive and powers.snapped(self.lam) != 1

    def apply(self, values: Floats) -> Floats:
        if self.needs_positive:
            logs = np.log(np.where(values <= 0, self.smallest, values))
            return powers.power(logs - self.pivot, powers.snapped(self.lam))
        if self.name == "signedlog":
            return np.copysign(np.log1p(np.abs(values)), values)
        if self.name == "boxcox" or self.lam == 1:
            return values
        if self.pivot:
            return powers.power(np.log1p(np.maximum(values, 0)) - self.pivot, self.lam)
        return powers.yeo_johnson(values, self.lam)

    @property
    def shown_lambda(self) -> float | None:
        return self.lam if self.name in ("boxcox", "yeojohnson") else None

    def __str__(self) -> str:
        if self.name == "boxcox":
            effect = {0.0: " (the log)", 1.0: " (no change)"}.get(powers.snapped(self.lam), "")
            return f"Box-Cox{effect}"
        return {"yeojohnson": "Yeo-Johnson", "signedlog": "log(1 + x)", "log": "log"}[self.name]

    def to_state(self) -> State:
        return {"name": self.name, "numbers": [self.lam, self.pivot, self.smallest]}


@dataclass(frozen=True, eq=False)
class RankTransform:
    """A value's rank among the fitted rows, from 0 to 1, in straight lines between them."""

    knots: Floats
    ranks: Floats
    needs_positive = False
    shown_lambda = None

    def apply(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, np.interp(values, self.knots, self.ranks))

    def __str__(self) -> str:
        return "ranks"

    def to_state(self) -> State:
        return {"name": "rank", "knots": self.knots, "ranks": self.ranks}


FittedTransform = PowerTransform | RankTransform


def learn_transform(transform: Transform, values: Floats, textbook: bool) -> FittedTransform:
    """Learn a fitted. `textbook` asks for the formula's own values, as nothing rescales them."""
    usable = values[values > 0] if transform.needs_positive else values[~np.isnan(values)]
    if len(usable) == 0:
        usable = np.ones(1)
    if transform.name == "rank":
        return _fit_ranks(usable)
    return _fit_power(transform, usable, textbook)


def _fit_power(transform: Transform, values: Floats, textbook: bool) -> PowerTransform:
    name, smallest = transform.name, float(values.min())
    if name in ("log", "signedlog"):
        return PowerTransform(name, 0.0, smallest=smallest)
    lam = _likeliest_lambda(name, values) if transform.lam is None else transform.lam
    if smallest < 0:
        return PowerTransform(name, lam)
    pivot = float(np.mean(np.log(values) if name == "boxcox" else np.log1p(values)))
    # A pivot gives up Yeo-Johnson's branch below 0, so it gets one only where it must.
    if (textbook or name == "yeojohnson") and _is_textbook_safe(lam * pivot):
        pivot = 0.0
    return PowerTransform(name, lam, pivot, smallest)


def _is_textbook_safe(log_of_power: float) -> bool:
    return _TEXTBOOK_RANGE[0] < log_of_power < _TEXTBOOK_RANGE[1]


def _likeliest_lambda(name: str, values: Floats) -> float:
    low, high = values.min(), values.max()
    if is_constant(low, high) or not ((values > low) & (values < high)).any():
        return 1.0  # no transform changes the shape of two values
    if name == "boxcox":
        return powers.boxcox_lambda(np.log(values))
    return powers.yeo_johnson_lambda(values)


def _fit_ranks(values: Floats) -> RankTransform:
    knots, counts = np.unique(values, return_counts=True)
    ranks = (np.cumsum(counts) - (counts + 1) / 2) / max(len(values) - 1, 1)
    if len(knots) > _MOST_KNOTS:
        # Both sides of each step are kept, so that a much-repeated value keeps its jump.
        above = np.searchsorted(ranks, np.linspace(0, ranks[-1], _MOST_KNOTS // 2))
        kept = np.union1d(above, np.maximum(above - 1, 0))
        knots, ranks = knots[kept], ranks[kept]
    return RankTransform(knots, ranks)


def transform_from_state(state: State) -> FittedTransform:
    name = state["name"]
    if name == "rank":
        knots = stored_floats(state, "knots", (None,))
        require(len(knots) > 0 and bool((knots[1:] > knots[:-1]).all()), "knots")
        return RankTransform(knots, stored_floats(state, "ranks", knots.shape))
    require(name in (*TRANSFORMS, "signedlog"), "transform")
    fitted = PowerTransform(name, *stored_floats(state, "numbers", (3,)).tolist())
    require(fitted.smallest > 0 or not fitted.needs_positive, "transform")
    return fitted


class BoxCox(NamedTuple):
    """The transformed `values` and the lambda, `lam`, as `nw.boxcox` returns them."""

    values: Floats
    lam: float


def boxcox(values: ArrayLike, lam: float | None = None) -> BoxCox:
    """Make a skewed column of numbers more symmetric with the Box-Cox transform.

    The transform is (x^lam - 1) / lam. With a lambda within 0.2 of 0 it is the log, and within
    0.2 of 1 the values are unchanged, as in caret.

    Parameters
    ----------
    values : list, array or series of numbers
        Missing values stay missing. If any value is 0 or less, the column gets the Yeo-Johnson
        transform instead, with a warning.
    lam : float, optional
        The lambda. By default it is the likeliest of -2 to 2, in steps of 0.1.

    Returns
    -------
    values : numpy array
        The transformed values.
    lam : float
        The lambda.

    Examples
    --------
    >>> import nearwise as nw
    >>> values, lam = nw.boxcox([1, 10, 100, 1000])
    >>> lam
    0.0
    >>> values.round(2).tolist()
    [0.0, 2.3, 4.61, 6.91]
    """
    column = _checked_column(values)
    transform = Transform("boxcox", None if lam is None else _checked_lambda(lam))
    if (column <= 0).any():
        name = getattr(values, "name", None)
        warn(
            f"Box-Cox needs values above 0, and {quoted(name) if name else 'this column'} has "
            "some that are not. It gets Yeo-Johnson instead, which allows them."
        )
        transform = transform.for_any_sign()
    fitted = learn_transform(transform, column, textbook=True)
    assert isinstance(fitted, PowerTransform)
    return BoxCox(fitted.apply(column), fitted.lam)


def _checked_column(values: ArrayLike) -> Floats:
    try:
        column = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise NearwiseError("boxcox needs numbers. Give it one column of them.") from error
    if column.ndim != 1 or np.isnan(column).all():
        raise NearwiseError("boxcox needs one column that holds at least one number.")
    if (too_large := np.abs(column) > LARGEST).any():
        raise NearwiseError(
            f"boxcox needs finite numbers, but row {too_large.argmax()} holds "
            f"{column[too_large][0]}. Correct it, or leave it out."
        )
    return column


def _checked_lambda(given: str | float) -> float:
    try:
        lam = float(given)
    except (TypeError, ValueError):
        lam = math.nan
    if not abs(lam) <= _LARGEST_LAMBDA:
        raise NearwiseError(
            f"Lambda must be a number from -{_LARGEST_LAMBDA} to {_LARGEST_LAMBDA}, "
            f"not {quoted(given)}."
        )
    return lam
