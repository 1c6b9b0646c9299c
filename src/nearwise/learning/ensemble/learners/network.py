"""A small neural network: two hidden layers, with a learned scale for each input.

It is fitted by AdamW, in the kernel of `backpropagation`. The weights that are kept are a running
average.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from nearwise.arrays import Floats, Ints, Singles, State
from nearwise.features.steps import stored_floats
from nearwise.learning.ensemble.learner import Checkpoints, FoldData, Learner
from nearwise.learning.ensemble.learners.backpropagation import (
    SCALE_RATE,
    UNIT_BLOCK,
    Layers,
    Moments,
    Schedule,
    TrainingRows,
    activated,
    run_steps,
)
from nearwise.search.chunking import aligned
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import scratch, vector_kernel
from nearwise.search.simd.values import SINGLE, TILE_VECTORS, Pointer, Value, constant

# Units in the two hidden layers, for a small table and a large one. Three or more classes have many
# more boundaries to learn, so they get more units and more steps.
_UNITS, _UNITS_FOR_CLASSES = ((64, 64), (128, 64)), ((128, 64), (192, 128))
_ROWS_FOR_MORE_UNITS = 2500
_RATE, _WEIGHT_DECAY, _WARM_UP = 0.011, 0.2, 20
_RAMP_SCALE = 0.3  # a number has many ramps, which together should not outweigh a category
_FALLING_SHARE = 0.7  # of the steps, over which the rate falls to 0
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 30, 200, 1200
_LONGER_FOR_CLASSES = 2
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES_PER_EPOCH = 32, 192, 26
_ROWS_AT_ONCE = 4  # in predicting, they share each load of the weights
_CHECKS, _PATIENCE, _CHECKED_ROWS = 12, 3, 3000
_FIRST_CHECK = 0.04  # as a share of the steps
_AVERAGED_SHARE, _AVERAGED_EVERY = 4, 4  # the average covers about the last 1/4 of the steps


@dataclass(frozen=True, eq=False)
class Network(Learner):
    """Each matrix has a layer's weights, by input, and then a row of its biases."""

    kind: ClassVar[str] = "network"
    prefers_symmetry: ClassVar[bool] = True

    first: Singles
    second: Singles
    last: Singles

    @classmethod
    def suits(cls, rows: int, outputs: int, weighted: bool) -> bool:
        return True

    @classmethod
    def fit(cls, data: FoldData) -> Checkpoints:
        training = _Training(data)
        stages = training.run()

        def at(steps: int) -> Learner:
            layers = min(stages, key=lambda stage: abs(stage.steps - steps)).averaged
            scales = training.rows.scales * np.exp(SCALE_RATE * layers.log_scales)
            return cls(
                np.vstack([layers.first * scales[:, None], layers.first_biases]),
                np.vstack([layers.second, layers.second_biases]),
                np.vstack([layers.last.T, layers.last_biases]).copy(),
            )

        return Checkpoints(min(stages, key=lambda stage: stage.error).steps, at)

    def scores(self, features: Singles) -> Floats:
        out = np.empty((len(features), self.last.shape[1]))
        _predict(features, self.first, self.second, self.last, out)
        return out

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        first = stored_floats(state, "first", (width + 1, None))
        second = stored_floats(state, "second", (first.shape[1] + 1, None))
        last = stored_floats(state, "last", (second.shape[1] + 1, outputs))
        return cls(first.astype(np.float32), second.astype(np.float32), last.astype(np.float32))


class _Stage(NamedTuple):
    steps: int
    averaged: Layers
    error: float  # on the validation rows


class _Training:
    """All the parameters lie in one flat array, so that a step of Adam is one pass."""

    def __init__(self, data: FoldData) -> None:
        self.data, self.rows, self.rng = data, _rows_of(data), np.random.default_rng(data.seed)
        width, outputs = data.encoder.width, data.targets.shape[1]
        is_large = len(data.training) >= _ROWS_FOR_MORE_UNITS
        n, m = (_UNITS_FOR_CLASSES if outputs > 2 else _UNITS)[is_large]
        self.shapes = [(width, n), (n,), (n, m), (m,), (outputs, m), (outputs,), (width,)]
        self.ends = np.cumsum([math.prod(shape) for shape in self.shapes])

    def run(self) -> list[_Stage]:
        """A noisy table is learned in the first few steps, so the checks start close together."""
        moments = _zero_moments(int(self.ends[-1]))
        layers = self._initialised(self._as_layers(moments.weights))
        gradients, batches = self._as_layers(moments.gradient), self._batches()
        rates, paces = _rates_and_paces(len(batches))

        def loss(layers: Layers, batches: Ints, part: slice) -> float:
            schedule = Schedule(batches, rates[part], paces[part], _WEIGHT_DECAY)
            total = np.zeros(1)
            run_steps(self.rows, layers, gradients, moments, schedule, total)
            return float(total[0])

        checked = self._validation_batches()
        ends = np.geomspace(len(batches) * _FIRST_CHECK, len(batches), _CHECKS).round().astype(int)
        stages: list[_Stage] = []
        for part in map(slice, [0, *ends], ends):
            loss(layers, batches[part], part)
            averaged = self._as_layers(moments.average.copy())
            stages.append(_Stage(int(part.stop), averaged, loss(averaged, checked, slice(0))))
            if len(stages) - np.argmin([stage.error for stage in stages]) > _PATIENCE:
                break
        return stages

    def _as_layers(self, flat: Singles) -> Layers:
        parts = np.split(flat, self.ends)[:-1]
        return Layers(*map(np.reshape, parts, self.shapes))

    def _initialised(self, layers: Layers) -> Layers:
        for weights, biases in (layers[0:2], layers[2:4]):
            weights[:] = self.rng.standard_normal(weights.shape, np.float32)
            weights /= math.sqrt(len(weights))
            biases[:] = 0.3 * self.rng.standard_normal(len(biases))
        if len(layers.last) > 1:  # start from the classes' shares
            shares = self.data.targets[self.data.training].mean(axis=0)
            layers.last_biases[:] = np.log(shares + 1e-4)
        return layers

    def _batches(self) -> Ints:
        rows = self.data.training
        size = min(max(len(rows) // _BATCHES_PER_EPOCH, _SMALLEST_BATCH), _LARGEST_BATCH)
        steps = min(max(_EPOCHS * len(rows) // size, _FEWEST_STEPS), _MOST_STEPS)
        steps *= _LONGER_FOR_CLASSES if self.data.targets.shape[1] > 2 else 1
        epochs = self.rng.permuted(np.tile(rows, (steps * size // len(rows) + 1, 1)), axis=1)
        return epochs.ravel()[: steps * size].reshape(steps, size)

    def _validation_batches(self) -> Ints:
        """Of rows that are spread evenly through the table."""
        rows = self.data.validation
        wanted = min(len(rows), _CHECKED_ROWS)
        steps = math.ceil(wanted / _LARGEST_BATCH)
        places = np.linspace(0, len(rows), wanted // steps * steps, endpoint=False, dtype=int)
        return rows[places].reshape(steps, -1)


def _rates_and_paces(count: int) -> tuple[Singles, Singles]:
    steps = np.arange(1, count + 1, dtype=np.float32)
    rising, falling = steps / _WARM_UP, (1.01 - steps / count) / _FALLING_SHARE
    paces = np.minimum(1, _AVERAGED_SHARE * _AVERAGED_EVERY / steps)
    return _RATE * np.minimum(rising, falling).clip(max=1), paces * (steps % _AVERAGED_EVERY == 0)


def _rows_of(data: FoldData) -> TrainingRows:
    encoder, n_main = data.encoder, data.encoder.n_main
    n_dense = n_main - len(encoder.flag_columns)
    scales, floors, chained = np.zeros((3, encoder.width), np.float32)
    scales[:n_main], scales[n_main:] = 1, _RAMP_SCALE
    floors[n_dense:n_main], floors[n_main:] = -encoder.offsets[n_dense:], -0.5
    chained[n_main:-1] = np.diff(encoder.ramp_numbers) == 0
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    return TrainingRows(
        data.features, data.targets, weights.astype(np.float32), scales, floors, chained, n_dense
    )


def _zero_moments(parameters: int) -> Moments:
    """Each is padded to whole vectors, so that all start on a cache line."""
    rows = aligned((len(Moments._fields), parameters + -parameters % UNIT_BLOCK), np.float32)
    rows[:] = 0
    return Moments(*rows)


@vector_kernel
def _predict(rows: Pointer, first: Pointer, second: Pointer, last: Pointer, out: Pointer) -> None:
    """Each sum is taken in one order, so a row gets the same bits in any batch."""
    one, two = (scratch(SINGLE, _ROWS_AT_ONCE, layer.shape[1]) for layer in (first, second))
    with loop(0, rows.shape[0], _ROWS_AT_ONCE) as start:
        count = (rows.shape[0] - start).min(_ROWS_AT_ONCE)
        _apply_layer(rows + start * rows.shape[1], count, first, one, is_hidden=True)
        _apply_layer(one, count, second, two, is_hidden=True)
        _apply_layer(two, count, last, out + start * out.shape[1], is_hidden=False)


def _apply_layer(
    rows: Pointer, count: Value, layer: Pointer, out: Pointer, is_hidden: bool
) -> None:
    inputs, units = layer.shape[0] - 1, layer.shape[1]
    lanes = layer.lanes * (TILE_VECTORS if is_hidden else 1)
    with vector_loop(units, lanes) as (unit, inside):
        own = [constant(row).min(count - 1) for row in range(_ROWS_AT_ONCE)]
        sums = [Var(layer[inputs * units + unit, inside]) for _ in own]
        with loop(0, inputs) as at:
            weights = layer[at * units + unit, inside]
            for row, total in zip(own, sums, strict=True):
                total.add(weights * rows[row * inputs + at])
        for row, total in zip(own, sums, strict=True):
            out[row * units + unit, inside] = activated(total)[0] if is_hidden else total
