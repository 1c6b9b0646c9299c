"""The network's training steps, as one vector kernel: forward, backward, and AdamW.

Most features are flags and ramps. A flag is nearly always off, and of a number's ramps all but one
are at an end. So the first layer sums the weights along each number's ramps beforehand, and a row
then needs only two of those sums for each number, and one row of weights for each flag that is on.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from nearwise.arrays import Ints, Singles
from nearwise.learning.vector_math import exp, product, sum_rows
from nearwise.search.simd.control_flow import Var, loop, vector_loop, when
from nearwise.search.simd.kernels import Struct, scratch, vector_kernel
from nearwise.search.simd.routines import TRANSPOSED, dot, transpose
from nearwise.search.simd.values import INT32, SINGLE, TILE_VECTORS, Pointer, Value

UNIT_BLOCK = 64  # a hidden layer has a multiple of this many units
SCALE_RATE = 3  # the inputs' scales learn this much faster than the weights
_TINY = 1e-20  # keeps clear of denormal numbers, which are slow


class Layers(NamedTuple):
    """Views of one flat array."""

    first: Singles  # features x units
    first_biases: Singles
    second: Singles
    second_biases: Singles
    last: Singles  # outputs x units
    last_biases: Singles
    log_scales: Singles  # by feature


class Moments(NamedTuple):
    """Flat arrays, each with an entry for every parameter."""

    weights: Singles
    gradient: Singles
    mean: Singles
    square: Singles
    average: Singles


class TrainingRows(NamedTuple):
    features: Singles
    targets: Singles
    weights: Singles
    scales: Singles  # by feature, before any is learned
    floors: Singles  # the value of a flag that is off, or of a ramp that is not reached
    chained: Singles  # 1 for a ramp that the next feature continues, else 0
    n_dense: int  # the first features, which are neither flags nor ramps


class Schedule(NamedTuple):
    """With no rates, the batches are only scored."""

    batches: Ints  # steps x rows
    rates: Singles
    paces: Singles  # at which the average follows the weights
    decay: float


@vector_kernel
def run_steps(
    rows: Struct,
    layers: Struct,
    gradients: Struct,
    moments: Struct,
    schedule: Struct,
    loss: Pointer,
) -> None:
    """Take a step on each batch, and add the squared errors to `loss[0]`."""
    steps, size = schedule.batches.shape
    batch, learns = _Batch(rows, layers, size), schedule.rates.shape[0] > 0
    with loop(0, steps) as step:
        with when(learns | step.equals(0)):
            batch.sum_weights()
        batch.gather(schedule.batches + step * size)
        batch.forward()
        batch.measure(schedule.batches + step * size, loss)
        with when(learns):
            batch.backward(gradients)
            batch.first_gradient(gradients)
            batch.unsum_gradients(gradients)
            _adam(moments, schedule.rates[step], schedule.paces[step], schedule.decay)


class _Batch:
    """The working arrays, with a row for each row of a batch."""

    def __init__(self, rows: Struct, layers: Struct, size: Value) -> None:
        self.rows, self.layers, self.size = rows, layers, size
        self.width, self.n_first = layers.first.shape
        self.n_outputs, self.n_second = layers.last.shape
        self.block = TILE_VECTORS * layers.first.lanes
        self.summed = scratch(SINGLE, self.width + 1, self.n_first)  # the last row is the biases
        self.dense = scratch(SINGLE, size, rows.n_dense + 1)
        room = size * (self.width - rows.n_dense) + UNIT_BLOCK
        self.places, self.amounts = scratch(INT32, room), scratch(SINGLE, room)
        self.starts = scratch(INT32, size + 1)
        self.first, self.first_slopes = (scratch(SINGLE, size, self.n_first) for _ in range(2))
        self.second, self.second_slopes = (scratch(SINGLE, size, self.n_second) for _ in range(2))
        self.errors = scratch(SINGLE, size, self.n_outputs)
        self.transposed = scratch(SINGLE, self.n_second, self.n_first)
        self.scales = scratch(SINGLE, self.width)

    def sum_weights(self) -> None:
        """Scale the first layer's weights, and sum them along each number's ramps."""
        rows, layers, n = self.rows, self.layers, self.n_first
        with vector_loop(self.width, self.scales.lanes) as at:
            self.scales[at] = rows.scales[at] * exp(layers.log_scales[at] * SCALE_RATE)
        with loop(0, n, self.block) as unit:
            biases = Var((layers.first_biases + unit).load(self.block))
            carried = Var(self.summed.full(0, self.block))
            with loop(0, self.width) as feature:
                own = (layers.first + feature * n + unit).load(self.block) * self.scales[feature]
                biases.set(own.fma(rows.floors[feature], biases))
                self.summed[feature * n + unit] = total = own + carried
                carried.set(total * rows.chained[feature])
            self.summed[self.width * n + unit] = biases

    def gather(self, chosen: Pointer) -> None:
        """Copy the dense features, and list the summed weights that each row needs."""
        rows, n_dense, lanes, count = self.rows, self.rows.n_dense, self.dense.lanes, Var(0)
        self.starts[0] = 0
        with loop(0, self.size) as row:
            features = rows.features + chosen[row] * self.width
            later = rows.features + chosen[(row + 4).min(self.size - 1)] * self.width
            with vector_loop(n_dense, lanes) as (first, inside):
                (later + first).prefetch()
                self.dense[row * n_dense + first, inside] = features[first, inside]
            with loop(n_dense, self.width, lanes) as first:
                (later + first).prefetch()
                places = first.arange(lanes)
                here, after = (first, places < self.width), (first + 1, places < self.width - 1)
                following = (features[after] - rows.floors[after]) * rows.chained[here]
                amounts = features[here] - rows.floors[here] - following
                needed = abs(amounts) > 0
                (self.places + count).compress_store(needed, places * self.n_first)
                (self.amounts + count).compress_store(needed, amounts)
                count.add(needed.count())
            self.starts[row + 1] = count

    def forward(self) -> None:
        layers, n, m = self.layers, self.n_first, self.n_second
        product(self.dense, (self.size, self.rows.n_dense), self.summed, self.first.__setitem__)
        with loop(0, n, self.block) as unit, loop(0, self.size) as row:
            biases = (self.summed + self.width * n + unit).load(self.block)
            sums = Var((self.first + row * n + unit).load(self.block) + biases)
            with loop(self.starts[row], self.starts[row + 1]) as entry:
                weights = (self.summed + self.places[entry] + unit).load(self.block)
                sums.set(weights.fma(self.amounts[entry], sums))
            self.first[row * n + unit], self.first_slopes[row * n + unit] = activated(sums.now())
        product(self.first, (self.size, n), layers.second, self.second.__setitem__)
        with loop(0, self.size) as row:
            with loop(0, m, self.second.lanes) as unit:
                at = row * m + unit
                sums = (self.second + at).load() + (layers.second_biases + unit).load()
                self.second[at], self.second_slopes[at] = activated(sums)
            with loop(0, self.n_outputs) as output:
                score = dot(self.second + row * m, layers.last + output * m, m)
                self.errors[row * self.n_outputs + output] = score + layers.last_biases[output]

    def measure(self, chosen: Pointer, loss: Pointer) -> None:
        """Turn the scores into weighted errors, which are also the gradient by each score."""
        n, total = self.n_outputs, Var(self.errors.full(0))
        with loop(0, self.size) as row:
            scores, targets = self.errors + row * n, self.rows.targets + chosen[row] * n
            with when(n > 1):
                _softmax(scores, n)
            with vector_loop(n, scores.lanes) as at:
                scores[at] = errors = (scores[at] - targets[at]) * self.rows.weights[chosen[row]]
                total.set(errors.fma(errors, total))
        loss[0] = loss[0] + total.reduce(Value.__add__)

    def backward(self, gradients: Struct) -> None:
        """Each layer's slopes are replaced by the gradient by its sums."""
        layers, size, outputs = self.layers, self.size, self.n_outputs
        n, m = self.n_first, self.n_second
        product(self.errors, (outputs, size), self.second, gradients.last.__setitem__, True)
        sum_rows(self.errors, gradients.last_biases)
        product(self.errors, (size, outputs), layers.last, _multiplying(self.second_slopes))
        product(self.first, (n, size), self.second_slopes, gradients.second.__setitem__, True)
        sum_rows(self.second_slopes, gradients.second_biases)
        with loop(0, n, TRANSPOSED) as first:
            some = [layers.second + (first + row) * m for row in range(TRANSPOSED)]
            transpose(some, m, self.transposed + first, n)
        product(self.second_slopes, (size, m), self.transposed, _multiplying(self.first_slopes))
        sum_rows(self.first_slopes, gradients.first_biases)

    def first_gradient(self, gradients: Struct) -> None:
        """By each of the summed weights."""
        size, n, n_dense, by_sum = self.size, self.n_first, self.rows.n_dense, self.first_slopes
        product(self.dense, (n_dense, size), by_sum, gradients.first.__setitem__, True)
        with loop(n_dense * n, self.width * n, self.block) as at:
            gradients.first[at] = by_sum.full(0, self.block)
        with loop(0, n, self.block) as unit, loop(0, size) as row:
            errors = (by_sum + row * n + unit).load(self.block)
            with loop(self.starts[row], self.starts[row + 1]) as entry:
                totals = gradients.first + self.places[entry] + unit
                totals[0] = errors.fma(self.amounts[entry], totals.load(self.block))

    def unsum_gradients(self, gradients: Struct) -> None:
        """Carry the gradient back along each number's ramps, and on to the input scales.

        Adam ignores a gradient's size, so the scales are left out of the chain rule.
        """
        rows, n, lanes = self.rows, self.n_first, self.summed.lanes
        carried = self.summed  # its first row is free until the next step
        with loop(0, n, lanes) as unit:
            carried[unit] = carried.full(0)
        with loop(0, self.width) as step:
            feature, by_scale = self.width - 1 - step, Var(carried.full(0))
            own, weights = gradients.first + feature * n, self.layers.first + feature * n
            with loop(0, n, lanes) as unit:
                total = (carried + unit).load().fma(rows.chained[feature], (own + unit).load())
                carried[unit] = total
                total = (gradients.first_biases + unit).load().fma(rows.floors[feature], total)
                own[unit] = total
                by_scale.set(total.fma((weights + unit).load(), by_scale))
            gradients.log_scales[feature] = by_scale.reduce(Value.__add__)


def _multiplying(array: Pointer) -> Callable[[Value, Value], None]:
    return lambda at, factors: array.__setitem__(at, factors * (array + at).load(factors.lanes))


def activated(sums: Value) -> tuple[Value, Value]:
    """Hard swish, which is a value times its gate, and its slope."""
    gate = sums.fma(0.25, 0.5).max(0.0).min(1.0)
    return sums * gate, sums.fma(0.25, gate).where(abs(sums) < 2.0, gate)


def _softmax(scores: Pointer, n: Value) -> None:
    most, total = Var(scores.full(-math.inf)), Var(scores.full(0))
    with vector_loop(n, scores.lanes) as (first, inside):
        most.set(scores[first, inside].max(most).where(inside, most))
    largest = most.reduce(Value.max)
    with vector_loop(n, scores.lanes) as (first, inside):
        scores[first, inside] = powers = exp(scores[first, inside] - largest).where(inside, 0.0)
        total.add(powers)
    whole = total.reduce(Value.__add__)
    with vector_loop(n, scores.lanes) as at:
        scores[at] = scores[at] / whole


def _adam(moments: Struct, rate: Value, pace: Value, decay: Value) -> None:
    with loop(0, moments.weights.shape[0], moments.weights.lanes) as at:
        weights, gradient, mean, square = ((each + at).load() for each in moments[:4])
        moments.mean[at] = mean = (gradient - mean).fma(0.1, mean + _TINY)
        moments.square[at] = square = (gradient * gradient - square).fma(0.03, square + _TINY)
        change = weights.fma(decay, mean / (square.call("sqrt") + 1e-8))
        moments.weights[at] = weights = weights - change * rate
        with when(pace > 0):
            average = (moments.average + at).load()
            moments.average[at] = (weights - average).fma(pace, average)
