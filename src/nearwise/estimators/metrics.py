"""scikit-learn's metrics, each as a distance of the search after a linear change of coordinates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError, check_choice
from nearwise.estimators.inputs import as_refusal
from nearwise.formatting import listing, quoted
from nearwise.search import Distance

_BY_POWER = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_PARAMETERS = {
    "minkowski": ("p", "w"),
    "euclidean": (),
    "manhattan": (),
    "chebyshev": (),
    "cosine": (),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
}


@dataclass(frozen=True, eq=False)
class EffectiveMetric:
    """`name` and `params` are scikit-learn's effective metric and its parameters."""

    name: str
    params: dict[str, Any]
    distance: Distance
    transform: Floats | None = None  # a factor for each column, or a matrix

    @classmethod
    def of(cls, metric: Any, p: Any, metric_params: Any, width: int) -> "EffectiveMetric":
        name = _known_name(metric)
        params = _known_params(name, metric_params)
        if name == "minkowski":
            return _minkowski(params.get("p", p), params.get("w"), width)
        if name == "seuclidean":
            variances = _numbers(params.get("V"), "V", (width,))
            if not (variances > 0).all():
                raise NearwiseError("V in metric_params holds variances. Make each above 0.")
            return cls(metric, params, Distance(), variances**-0.5)
        if name == "mahalanobis":
            return cls(metric, params, Distance(), _whitening(params, width))
        return cls(metric, params, Distance(name))

    def coordinates(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self.transform is None:
            return rows
        # A matrix product rounds differently by batch size, which would part a row from its copy.
        product = "ij,j->ij" if self.transform.ndim == 1 else "ij,kj->ik"
        return np.asarray(
            np.einsum(product, np.ascontiguousarray(rows, np.float64), self.transform)
        )


def _known_name(metric: Any) -> str:
    if isinstance(metric, str) and (name := _ALIASES.get(metric, metric)) in _PARAMETERS:
        return name
    given = quoted(metric) if isinstance(metric, str) else "a function or an object"
    raise NearwiseError(
        f"metric cannot be {given}: nearwise measures rows itself, by "
        f"{listing(_PARAMETERS, limit=12, last='or')}. For any other, use scikit-learn's estimator."
    )


def _known_params(name: str, metric_params: Any) -> dict[str, Any]:
    if not isinstance(metric_params, Mapping | None):
        raise NearwiseError(f"metric_params must be a dict or None, not {quoted(metric_params)}.")
    params = dict(metric_params or {})
    if params and not _PARAMETERS[name]:
        raise NearwiseError(
            f"The metric {quoted(name)} has no parameters. Leave out metric_params."
        )
    for key in params:
        check_choice(f"A key of metric_params for {name}", key, _PARAMETERS[name])
    return params


def _minkowski(p: Any, w: Any, width: int) -> EffectiveMetric:
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= 1:
        raise NearwiseError(
            f"p must be a number of at least 1, not {quoted(p)}. "
            "Use 1 for the Manhattan distance, or 2 for the Euclidean."
        )
    power = float(p)
    distance = Distance(_BY_POWER[power]) if power in _BY_POWER else Distance("minkowski", power)
    if w is None:
        return EffectiveMetric(
            distance.name, {} if power in _BY_POWER else {"p": p, "w": None}, distance
        )
    weights = _numbers(w, "w", (width,))
    if (weights < 0).any():
        raise NearwiseError("w in metric_params has a negative weight. Make each 0 or more.")
    return EffectiveMetric(
        "minkowski", {"p": p, "w": w}, distance, (weights > 0) * weights ** (1 / power)
    )


def _whitening(params: dict[str, Any], width: int) -> Floats:
    """The matrix after which Mahalanobis distances are Euclidean."""
    key = "V" if params.get("VI") is None and "V" in params else "VI"
    matrix = _numbers(params.get(key), key, (width, width))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    if values[0] < -1e-12 * values[-1] or (key == "V" and values[0] <= 0):
        raise NearwiseError(
            f"{key} in metric_params is not positive definite. "
            "Give the columns' covariance matrix as V, or its inverse as VI."
        )
    return np.ascontiguousarray((vectors * values.clip(0) ** (0.5 if key == "VI" else -0.5)).T)


def _numbers(given: Any, key: str, shape: tuple[int, ...]) -> Floats:
    with as_refusal():
        values = np.asarray(given, np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise NearwiseError(
            f"This metric needs {quoted(key)} in metric_params: finite numbers of shape {shape}, "
            "to match the columns of X."
        )
    return values
