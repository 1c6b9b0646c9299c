"""A Gaussian process: a Matérn kernel on weighted columns, a linear one on all features, and noise.

Each column has a weight in the Matérn kernel, one for its straight line and one for its ramps. They
are learned by the marginal likelihood of random batches. Classes are fitted by least squares.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nearwise.arrays import Floats, Ints, Singles, State
from nearwise.features.steps import require, stored_floats
from nearwise.learning.ensemble.learner import Checkpoints, FoldData, Learner
from nearwise.learning.vector_math import exp
from nearwise.runtime.threads import chunks
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import scratch, vector_kernel
from nearwise.search.simd.values import DOUBLE, SINGLE, TILE_VECTORS, Pointer, Value

_MOST_TABLE_ROWS = 5000  # on more, the other models do as well in less time
_STEPS, _BATCH, _RATE = 22, 120, 0.17
_MOST_POINTS = 1280  # the final solve takes their cube
_STRIP = 80  # rows of the covariance
_COLUMN_PRIOR, _SHARED_PRIOR = 1.0, 0.1  # penalties on the squared log weights
_LEAST_NOISE = 2e-3
_LEAST_SHARE = 0.02  # least squares can give a class no share, which has no log
_RANK_SCALE = 3.4  # about one over the standard deviation of a rank from 0 to 1
_SHARED = 5  # log parameters that follow those of the columns: see `_Likelihood.unpack`


@dataclass(frozen=True, eq=False)
class GaussianProcess(Learner):
    """Feature j adds itself, times `weights[j]`, to coordinate `owners[j]` of the Matérn kernel."""

    kind: ClassVar[str] = "Gaussian process"
    prefers_symmetry: ClassVar[bool] = True

    owners: Ints
    weights: Singles
    points: Singles  # coordinates x fitted rows
    dual: Floats  # outputs x fitted rows
    slopes: Floats  # outputs x features, and then an intercept
    smoothness: float  # 0 is the Laplace kernel, and 1 is Matérn 3/2

    @classmethod
    def suits(cls, rows: int, outputs: int, weighted: bool) -> bool:
        return rows <= _MOST_TABLE_ROWS and not weighted

    @classmethod
    def fit(cls, data: FoldData) -> Checkpoints:
        rng, likelihood = np.random.default_rng(data.seed), _Likelihood(data)
        found = likelihood.unpack(likelihood.maximise(rng))
        rows = rng.permutation(data.training)[:_MOST_POINTS]
        points, lines = likelihood.points[rows] * found.matern, data.features[rows] * found.linear
        dual = _solve(points, lines, found, likelihood.targets[rows])
        dual *= likelihood.scale
        slopes = np.vstack([found.linear[:, None] * (lines.T @ dual), likelihood.center])
        if data.targets.shape[1] == 2:  # the first class has what the second has not
            dual, slopes = np.hstack([-dual, dual]), np.hstack([-slopes, slopes])
            slopes[-1, 0] += 1
        weights = likelihood.mixing * found.matern[likelihood.owners]
        fitted: tuple[Any, Any, Any] = (
            points.T.copy(),
            found.height * dual.T.copy(),
            slopes.T.copy(),
        )
        return Checkpoints(1, lambda _: cls(likelihood.owners, weights, *fitted, found.smoothness))

    def scores(self, features: Singles) -> Floats:
        out = np.empty((len(features), len(self.dual)))
        fitted = (self.points, self.dual, self.slopes, self.smoothness)
        _predict(features, self.owners, self.weights, *fitted, out)
        return out if out.shape[1] == 1 else np.log(np.clip(out, _LEAST_SHARE, 1))

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        owners, weights = (stored_floats(state, name, (width,)) for name in ("owners", "weights"))
        points = stored_floats(state, "points", (None, None))
        require(bool(np.isin(owners, range(len(points))).all()), "kernel")
        return cls(
            owners.astype(np.int64),
            weights.astype(np.float32),
            points.astype(np.float32),
            stored_floats(state, "dual", (outputs, points.shape[1])),
            stored_floats(state, "slopes", (outputs, width + 1)),
            float(state["smoothness"]),
        )


class _Hyperparameters(NamedTuple):
    matern: Singles  # by main feature
    linear: Singles  # by feature
    height: float
    noise: float
    smoothness: float


class _Likelihood:
    def __init__(self, data: FoldData) -> None:
        self.data, encoder = data, data.encoder
        targets = data.targets[:, 1:] if data.targets.shape[1] == 2 else data.targets
        self.center = targets[data.training].mean(axis=0)
        self.scale = math.sqrt(targets[data.training].var(axis=0).mean()) or 1.0
        self.targets = (targets - self.center) / self.scale
        # In the Matérn kernel a number is half its value and half its rank, the mean of its ramps.
        self.owners = np.append(np.arange(encoder.n_main), encoder.ramp_numbers)
        ramps = np.bincount(encoder.ramp_numbers, minlength=encoder.n_main)
        by_ramp = _RANK_SCALE / 2 / ramps[encoder.ramp_numbers]
        self.mixing = np.append(np.where(ramps > 0, 0.5, 1), by_ramp).astype(np.float32)
        mixed = data.features * self.mixing
        self.points = mixed[:, : encoder.n_main].copy()
        if len(numbers := np.flatnonzero(ramps)):
            firsts = encoder.n_main + np.cumsum(ramps[numbers]) - ramps[numbers]
            self.points[:, numbers] += np.add.reduceat(mixed, firsts, axis=1)
        # Which log weight each of the Matérn kernel's coordinates, and each feature, has.
        column = np.unique(encoder.inputs, return_inverse=True)[1]
        self.n_columns = n = int(column.max()) + 1
        self.of_matern, self.of_linear = (
            column,
            n + np.append(column, n + column[encoder.ramp_numbers]),
        )

    def unpack(self, logs: Floats) -> _Hyperparameters:
        matern_scale, linear_scale, height, noise, smoothness = np.exp(logs[-_SHARED:]).tolist()
        weights = (np.exp(logs[:-_SHARED]) / math.sqrt(self.n_columns)).astype(np.float32)
        return _Hyperparameters(
            matern_scale * weights[self.of_matern],
            0.3 * linear_scale * weights[self.of_linear],
            0.5 * height**2,
            0.2 * noise**2 + _LEAST_NOISE,
            smoothness**2 / (1 + smoothness**2),
        )

    def maximise(self, rng: np.random.Generator) -> Floats:
        """By Adam, at a rate that falls to 0 over the second half."""
        logs, mean, square = np.zeros((3, 3 * self.n_columns + _SHARED))
        batch_share = min(1, _BATCH / len(self.data.training))
        prior = np.repeat(
            [_COLUMN_PRIOR * batch_share, _SHARED_PRIOR], [len(logs) - _SHARED, _SHARED]
        )
        for step in range(1, _STEPS + 1):
            gradient = self.gradient(logs, rng.permutation(self.data.training)[:_BATCH])
            gradient += prior * logs
            mean += 0.3 * (gradient - mean)
            square += 0.1 * (gradient**2 - square)
            rate = _RATE * min(1, 2 - 2 * (step - 1) / _STEPS)
            logs -= rate * mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.9**step)) + 1e-6)
        return np.asarray(logs)

    def gradient(self, logs: Floats, rows: Ints) -> Floats:
        """Of minus the log likelihood of these rows, by each log parameter."""
        now = self.unpack(logs)
        points, lines = self.points[rows] * now.matern, self.data.features[rows] * now.linear
        distances = _distances(points, len(points))
        decay = now.height * np.exp(-distances)
        matern: Any = decay * (1 + now.smoothness * distances)
        inverse = _inverse(matern + lines @ lines.T, now.noise)
        dual = inverse @ self.targets[rows]
        by_cell = inverse - dual @ dual.T / dual.shape[1]
        by_decay = by_cell * decay
        by_gap = by_decay * (now.smoothness + (1 - now.smoothness) / (distances + 0.01))
        np.fill_diagonal(by_gap, 0)
        by_matern = (points * (by_gap @ points)).sum(axis=0) - by_gap.sum(axis=1) @ points**2
        by_linear = (lines * (by_cell @ lines)).sum(axis=0)
        places = np.append(self.of_matern, self.of_linear)
        gradient = np.bincount(places, np.append(by_matern, by_linear), len(logs))
        gradient[-_SHARED:] = (
            by_matern.sum(),
            by_linear.sum(),
            np.vdot(by_cell, matern),
            (now.noise - _LEAST_NOISE) * np.trace(by_cell),
            np.vdot(by_decay, distances) * now.smoothness * (1 - now.smoothness),
        )
        return np.asarray(gradient, np.float64)


def _distances(points: Singles, rows: int) -> Singles:
    """From the first few points to them all."""
    lengths = np.einsum("ij,ij->i", points, points)
    squares: Singles = (-2 * points[:rows]) @ points.T
    squares += lengths
    squares += lengths[:rows, None]
    np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _cholesky(strip_of: Callable[[slice], Singles], diagonal: Singles, noise: float) -> Singles:
    """The upper factor, with the noise added, and as much more as float32's rounding calls for.

    `strip_of` gives some rows of the covariance, from the diagonal on. By strips, which stay in the
    cache, it is twice as quick as one call of LAPACK, and lets other threads run.
    """
    from scipy.linalg import lapack

    factor, jitter = np.zeros((len(diagonal),) * 2, np.float32), 1e-4 * diagonal.mean()
    for boost in 10.0 ** np.arange(8):
        for some in chunks(len(factor), _STRIP):
            above = factor[: some.start, some.start :]
            strip = strip_of(some)
            np.fill_diagonal(strip, diagonal[some] + noise + boost * jitter)
            strip = strip - above[:, : len(strip)].T @ above
            corner, failed = lapack.spotrf(strip[:, : len(strip)], lower=1)
            if failed:
                break
            factor[some, some.start :] = lapack.strtri(corner, lower=1)[0] @ strip
            factor[some, some] = corner.T
        else:
            return factor
    raise ArithmeticError("the kernel is not positive definite")


def _solve(points: Singles, lines: Singles, now: _Hyperparameters, targets: Singles) -> Floats:
    from scipy.linalg import lapack

    def strip_of(some: slice) -> Singles:
        distances = _distances(points[some.start :], _STRIP)
        matern = np.exp(-distances) * (now.height * (1 + now.smoothness * distances))
        return np.asarray(matern + lines[some] @ lines[some.start :].T)

    factor = _cholesky(strip_of, now.height + np.square(lines).sum(axis=1), now.noise)
    return np.asarray(lapack.spotrs(factor.T, targets, lower=1)[0], np.float64)


def _inverse(covariance: Singles, noise: float) -> Singles:
    from scipy.linalg import lapack

    factor = _cholesky(
        lambda some: covariance[some, some.start :], covariance.diagonal().copy(), noise
    )
    root = lapack.strtri(factor.T, lower=1, overwrite_c=1)[0]
    return np.asarray(root.T @ root)


@vector_kernel
def _predict(
    rows: Pointer,
    owners: Pointer,
    weights: Pointer,
    points: Pointer,
    dual: Pointer,
    slopes: Pointer,
    smoothness: Value,
    out: Pointer,
) -> None:
    (count, width), (axes, n_points), outputs = rows.shape, points.shape, out.shape[1]
    queries = scratch(SINGLE, count, axes)
    with loop(0, count) as row:
        query, features = queries + row * axes, rows + row * width
        with loop(0, axes) as axis:
            query[axis] = 0.0
        with loop(0, width) as at:
            query[owners[at]] = query[owners[at]] + features[at] * weights[at]
        with loop(0, outputs) as output:
            own, line = slopes + output * (width + 1), Var(slopes.full(0))
            with vector_loop(width, slopes.lanes) as some:
                line.set(own[some].fma(features[some], line))
            out[row * outputs + output] = line.reduce(Value.__add__) + own[width]
    with (
        vector_loop(n_points, TILE_VECTORS * points.lanes) as (first, inside),
        loop(0, count) as row,
    ):
        squares = Var(points.full(0, inside.lanes))
        with loop(0, axes) as axis:
            gaps = points[axis * n_points + first, inside] - queries[row * axes + axis]
            squares.add(gaps * gaps)
        distances = squares.call("sqrt")
        matern = (exp(distances * -1.0) * distances.fma(smoothness, 1.0)).to(DOUBLE)
        with loop(0, outputs) as output:
            terms, total = matern * dual[output * n_points + first, inside], out + row * outputs
            total[output] = total[output] + terms.reduce(Value.__add__)
