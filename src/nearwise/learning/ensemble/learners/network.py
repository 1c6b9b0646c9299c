"""A small neural network: two hidden layers, with a learned scale for each input.

It is fitted by AdamW, and the weights that are kept are a running average.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nearwise.arrays import Floats, Ints, Singles, State
from nearwise.features.steps import stored_floats
from nearwise.learning.ensemble.learner import Checkpoints, FoldData, Learner, softmax
from nearwise.runtime.compiling import helper, kernel

Layers = list[Singles]  # the inputs' log scales, then each layer's weights and biases

_NARROW, _WIDE, _ROWS_FOR_WIDE = 96, 160, 2500  # units in a hidden layer
_RATE, _WEIGHT_DECAY, _WARM_UP = 0.015, 0.05, 20
_RAMP_SCALE = 0.4  # a number has many ramps, which together should not outweigh a category
_SCALE_RATE = 3  # the inputs' scales learn this much faster than the weights
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 30, 200, 1200
_LONGER_FOR_CLASSES = 2  # three or more classes have many more boundaries to learn
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES_PER_EPOCH = 32, 192, 26
_CHECKS, _PATIENCE = 12, 3
_AVERAGED_SHARE = 8  # the average covers about the last 1/8 of the steps
_ZERO, _QUARTER, _HALF, _ONE = (np.float32(value) for value in (0, 0.25, 0.5, 1))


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
        scales = np.ones(data.encoder.width, np.float32)
        scales[data.encoder.n_main :] = _RAMP_SCALE
        stages, errors = _Training(data, scales).run()

        def at(stage: int) -> Learner:
            log_scales, *layers = stages[:stage][-1]
            layers[0] = layers[0] * (scales * np.exp(_SCALE_RATE * log_scales))[:, None]
            return cls(*(np.vstack(layers[first : first + 2]) for first in (0, 2, 4)))

        return Checkpoints(int(np.argmin(errors)) + 1, at)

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


class _Training:
    """All the parameters lie in one flat array, so that a step of Adam is one call."""

    def __init__(self, data: FoldData, scales: Singles) -> None:
        self.data, self.scales, self.rng = data, scales, np.random.default_rng(data.seed)
        width, outputs = len(scales), data.targets.shape[1]
        n = _WIDE if len(data.training) >= _ROWS_FOR_WIDE else _NARROW
        self.shapes = [(width,), (width, n), (n,), (n, n), (n,), (n, outputs), (outputs,)]
        self.ends = np.cumsum([math.prod(shape) for shape in self.shapes])

    def run(self) -> tuple[list[Layers], list[float]]:
        """The averaged weights at each stage, and their errors on the validation rows."""
        weights, gradient, mean, square, average = np.zeros((5, self.ends[-1]), np.float32)
        layers, gradients = self._initialised(self._as_layers(weights)), self._as_layers(gradient)
        batches = self._batches()
        stages, errors, rows = [], [], self.data.validation
        for step, batch in enumerate(batches, 1):
            self._backward(layers, gradients, batch)
            rate = _RATE * min(step / _WARM_UP, 1, 2.02 - 2 * step / len(batches))
            _adam(weights, gradient, mean, square, average, rate, min(1, _AVERAGED_SHARE / step))
            if step % (len(batches) // _CHECKS):
                continue
            stages.append(self._as_layers(average.copy()))
            output = self._forward(stages[-1], rows)[0]
            errors.append(float(np.square(self._errors(output, rows)).sum()))
            if len(errors) - np.argmin(errors) > _PATIENCE:
                break
        return stages, errors

    def _as_layers(self, flat: Singles) -> Layers:
        parts = np.split(flat, self.ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def _initialised(self, layers: Layers) -> Layers:
        for weights, biases in (layers[1:3], layers[3:5]):
            weights[:] = self.rng.standard_normal(weights.shape) / math.sqrt(len(weights))
            biases[:] = 0.3 * self.rng.standard_normal(len(biases))
        if len(layers[-1]) > 1:  # start from the classes' shares
            layers[-1][:] = np.log(self.data.targets[self.data.training].mean(axis=0) + 1e-4)
        return layers

    def _batches(self) -> Ints:
        rows = self.data.training
        size = min(max(len(rows) // _BATCHES_PER_EPOCH, _SMALLEST_BATCH), _LARGEST_BATCH)
        steps = min(max(_EPOCHS * len(rows) // size, _FEWEST_STEPS), _MOST_STEPS)
        steps *= _LONGER_FOR_CLASSES if self.data.targets.shape[1] > 2 else 1
        epochs = self.rng.permuted(np.tile(rows, (steps * size // len(rows) + 1, 1)), axis=1)
        return epochs.ravel()[: steps * size].reshape(steps, size)

    def _forward(self, layers: Layers, rows: Ints) -> tuple[Singles, Layers, Layers]:
        """The output, each layer's input, and the slopes of the hidden layers."""
        inputs = self.data.features.take(rows, axis=0)
        inputs *= self.scales
        first = (inputs * np.exp(_SCALE_RATE * layers[0])) @ layers[1]
        first_slopes = _activate(first, layers[2])
        second = first @ layers[3]
        second_slopes = _activate(second, layers[4])
        return (
            second @ layers[5] + layers[6],
            [inputs, first, second],
            [first_slopes, second_slopes],
        )

    def _errors(self, output: Singles, rows: Ints) -> Singles:
        predicted = output if output.shape[1] == 1 else softmax(output)  # type: ignore[arg-type]
        errors: Singles = predicted - self.data.targets.take(rows, axis=0)  # type: ignore[assignment]
        if self.data.weights is not None:
            errors *= self.data.weights[rows, None]
        return errors

    def _backward(self, layers: Layers, gradients: Layers, rows: Ints) -> None:
        """Adam ignores a gradient's size, so the input scales are left out of the chain rule."""
        output, inputs, slopes = self._forward(layers, rows)
        errors = self._errors(output, rows)
        for layer in (2, 1, 0):
            np.dot(inputs[layer].T, errors, out=gradients[2 * layer + 1])
            np.add.reduce(errors, out=gradients[2 * layer + 2])
            if layer:
                errors = np.dot(errors, layers[2 * layer + 1].T)
                errors *= slopes[layer - 1]
        np.einsum("ij,ij->i", gradients[1], layers[1], out=gradients[0])


@helper
def _gate(value: np.float32) -> np.float32:
    """The activation, hard swish, is a value times its gate."""
    return min(max(value * _QUARTER + _HALF, _ZERO), _ONE)


@kernel
def _activate(sums: Singles, biases: Singles) -> Singles:
    """Add the biases and apply the activation, in place. Give its slopes."""
    slopes = np.empty_like(sums)
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            value = sums[row, unit] + biases[unit]
            gate = _gate(value)
            sums[row, unit] = value * gate
            slopes[row, unit] = gate + (value * _QUARTER if (gate > 0) & (gate < 1) else _ZERO)
    return slopes


@kernel
def _adam(
    weights: Singles,
    gradient: Singles,
    mean: Singles,
    square: Singles,
    average: Singles,
    rate: float,
    averaging: float,
) -> None:
    step, pace, decay = np.float32(rate), np.float32(averaging), np.float32(_WEIGHT_DECAY)
    tiny = np.float32(1e-20)  # keeps clear of denormal numbers, which are slow
    for i in range(len(weights)):
        mean[i] += np.float32(0.1) * (gradient[i] - mean[i]) + tiny
        square[i] += np.float32(0.03) * (gradient[i] * gradient[i] - square[i]) + tiny
        weights[i] -= step * (
            mean[i] / (np.sqrt(square[i]) + np.float32(1e-8)) + decay * weights[i]
        )
        average[i] += pace * (weights[i] - average[i])


@kernel
def _predict(rows: Singles, first: Singles, second: Singles, last: Singles, out: Floats) -> None:
    """Row by row, because a matrix product rounds differently for each size of batch."""
    one, two = np.empty(first.shape[1], np.float32), np.empty(second.shape[1], np.float32)
    output = np.empty(last.shape[1], np.float32)
    for row in range(len(rows)):
        _apply_layer(rows[row], first, one, True)
        _apply_layer(one, second, two, True)
        _apply_layer(two, last, output, False)
        for unit in range(len(output)):
            out[row, unit] = output[unit]


@helper
def _apply_layer(inputs: Singles, layer: Singles, out: Singles, activated: bool) -> None:
    for unit in range(len(out)):
        out[unit] = layer[len(inputs), unit]
    for i in range(len(inputs)):
        value = inputs[i]
        for unit in range(len(out)):
            out[unit] += value * layer[i, unit]
    if activated:
        for unit in range(len(out)):
            out[unit] *= _gate(out[unit])
