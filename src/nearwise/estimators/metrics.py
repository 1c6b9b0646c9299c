"""scikit-learn's metrics, each as a distance of the search after a linear change of coordinates."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, check_choice
from nearwise.estimators.inputs import Rows, as_refusal, dense
from nearwise.formatting import quoted
from nearwise.search import CustomDistance, Distance
from nearwise.search.custom import PRECOMPUTED
from nearwise.search.metrics import ALIASES, METRICS

_BY_POWER = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_PARAMETERS = {
    "minkowski": ("p", "w"),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
    "gower": ("categorical",),
}
# The rest of scikit-learn's metrics, which scipy measures in a plain scan.
_OF_NUMBERS = ("braycurtis", "canberra", "correlation", "sqeuclidean")
_OF_BOOLEANS = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


@dataclass(frozen=True, eq=False)
class EffectiveMetric:
    """`name` and `params` are scikit-learn's effective metric and its parameters."""

    name: Any
    params: dict[str, Any]
    distance: Distance
    transform: Floats | None = None  # a factor for each column, or a matrix

    @classmethod
    def of(cls, metric: Any, p: Any, metric_params: Any, X: Rows) -> "EffectiveMetric":
        if not isinstance(metric_params, Mapping | None):
            raise NearwiseError(
                f"metric_params must be a dict or None, not {quoted(metric_params)}."
            )
        params, width = dict(metric_params or {}), X.shape[1]
        if isinstance(metric, DistanceMetric):
            return cls(metric, params, CustomDistance.of(functools.partial(_by_object, metric)))
        if callable(metric):
            return cls(
                metric, params, CustomDistance.of(functools.partial(each_pair, metric, params))
            )
        known = {*METRICS, *ALIASES, *_PARAMETERS, *_OF_NUMBERS, *_OF_BOOLEANS, "precomputed"}
        name = ALIASES.get(check_choice("metric", metric, sorted(known)), metric)
        _check_params(name, params)
        if name == "minkowski":
            return _minkowski(params.get("p", p), params.get("w"), width)
        if name == "seuclidean":
            variances = _numbers(params.get("V"), "V", (width,))
            if not (variances > 0).all():
                raise NearwiseError("V in metric_params holds variances. Make each above 0.")
            return cls(metric, params, Distance(), variances**-0.5)
        if name == "mahalanobis":
            return cls(metric, params, Distance(), _whitening(params, width))
        if name == "precomputed":
            if X.shape[0] != width:
                raise NearwiseError(
                    f"A precomputed X must be square, and its shape is {X.shape}. Give the "
                    "distance from each row to every row."
                )
            return cls(metric, params, PRECOMPUTED)
        return cls(metric, params, Distance(name) if name in METRICS else _by_scipy(name))

    @property
    def is_precomputed(self) -> bool:
        return self.distance.name == PRECOMPUTED.name

    @property
    def keeps_sparse(self) -> bool:
        return self.is_precomputed or (self.transform is None and bool(self.distance.sparse_name))

    @property
    def categorical(self) -> Flags | None:
        given = self.params.get("categorical") if self.distance.name == "gower" else None
        return None if given is None else np.asarray(given)

    def check_weights(self, weights: Any) -> None:
        if self.distance.kind.signed and weights != "uniform":
            raise NearwiseError(
                f"The metric {quoted(self.name)} can be negative, so votes cannot be weighted by "
                "it. Use weights='uniform', or the metric 'cosine'."
            )

    def coordinates(self, rows: Rows) -> Rows:
        if self.transform is None:
            return rows if self.keeps_sparse else dense(rows)
        # A matrix product rounds differently by batch size, which would part a row from its copy.
        product = "ij,j->ij" if self.transform.ndim == 1 else "ij,kj->ik"
        return np.einsum(product, np.ascontiguousarray(dense(rows), np.float64), self.transform)


def each_pair(
    metric: Callable[..., float], params: dict[str, Any], queries: Floats, points: Floats
) -> Floats:
    return np.asarray(cdist(queries, points, functools.partial(metric, **params)))


def _by_object(metric: Any, queries: Floats, points: Floats) -> Floats:
    dtype = np.float32 if type(metric).__name__.endswith("32") else np.float64
    return np.asarray(metric.pairwise(queries.astype(dtype), points.astype(dtype)))


def _by_scipy(name: str, **params: Any) -> Distance:
    return CustomDistance.of(functools.partial(_scipy_table, name, params))


def _scipy_table(name: str, params: dict[str, Any], queries: Floats, points: Floats) -> Floats:
    if name not in _OF_BOOLEANS:
        return np.asarray(cdist(queries, points, name, **params))
    table: Floats = cdist(queries != 0, points != 0, name)  # NaN between two empty rows
    return np.nan_to_num(table)


def _check_params(name: str, params: dict[str, Any]) -> None:
    if params and name not in _PARAMETERS:
        raise NearwiseError(
            f"The metric {quoted(name)} has no parameters. Leave out metric_params."
        )
    for key in params:
        check_choice(f"A key of metric_params for {name}", key, _PARAMETERS[name])


def _minkowski(p: Any, w: Any, width: int) -> EffectiveMetric:
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) > 0:
        raise NearwiseError(
            f"p must be a number above 0, not {quoted(p)}. "
            "Use 1 for the Manhattan distance, or 2 for the Euclidean."
        )
    if (power := float(p)) in _BY_POWER:
        distance = Distance(_BY_POWER[power])
    else:
        distance = Distance("minkowski", power) if power > 1 else _by_scipy("minkowski", p=power)
    if w is None:
        params = {} if power in _BY_POWER else {"p": p, "w": None}
        return EffectiveMetric(_BY_POWER.get(power, "minkowski"), params, distance)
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
